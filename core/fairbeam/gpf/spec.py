"""The scheduler control task."""

from fairbeam.gpf import holds, kpis
from fairbeam.gpf.codec import GpfCodec
from fairbeam.gpf.probe import probe
from fairbeam.gpf.target_status import target_status
from fairbeam.gpf.targets import ShardTargets
from fairbeam.lazy import lazy
from fairbeam.tasks.spec import A1Type, Task

GPF = Task(
    name="gpf",
    title="Scheduler control",
    service="gpf-controller",
    port=50052,
    codec=GpfCodec(),
    algorithms={
        "default": "fairbeam.gpf.algorithms.airtime.policy:DEFAULT",
        "pf": "fairbeam.gpf.algorithms.static.policy:PF",
        "max-throughput": "fairbeam.gpf.algorithms.static.policy:MAX_THROUGHPUT",
        "max-fairness": "fairbeam.gpf.algorithms.static.policy:MAX_FAIRNESS",
        "round-robin": "fairbeam.gpf.baselines:ROUND_ROBIN",
        "mlwdf": "fairbeam.gpf.baselines:MLWDF",
        "pi": "fairbeam.gpf.algorithms.pi.policy:PI",
        "double-q": "fairbeam.gpf.algorithms.q_learning.policy:DOUBLE_Q",
        "qv2": "fairbeam.gpf.algorithms.q_learning.policy:QV2",
        "qvmax": "fairbeam.gpf.algorithms.q_learning.policy:QVMAX",
        "qvmax2": "fairbeam.gpf.algorithms.q_learning.policy:QVMAX2",
        "cacla1": "fairbeam.gpf.algorithms.cacla.policy:CACLA1",
        "cacla2": "fairbeam.gpf.algorithms.cacla.policy:CACLA2",
    },
    from_scratch_policy="cacla2",
    a1_type=A1Type(id="fairbeam_fairness_1.0.0", title="Fairness"),
    kpis=kpis.KPIS,
    plotted_gauges={
        "alpha": "α, as applied",
        "beta": "β, as applied",
        "distance": "Distance from the fairness line",
    },
    own_rule="proportional fair",
    cell_view="fairbeam.gpf.view:VIEW",
    bounds=lazy("fairbeam.gpf.bounds:GpfBounds"),
    neutral=holds.neutral,
    held=holds.GpfHold,
    hold=holds.hold,
    observe=kpis.observe,
    probe=probe,
    targets=ShardTargets,
    target_status=target_status,
    score=lazy("fairbeam.gpf.gate_score:score"),
    turn_slots=400,
)
