"""The beam KPIs, and the counters and gate score that an agent gets from reports alone."""

from collections.abc import Mapping

import numpy as np

from fairbeam.arrays import Array, Floats
from fairbeam.beam.messages import BeamControl, BeamReport, BeamShard
from fairbeam.tasks.kpis import Kpi, KpiTable

_USERS = ("user_slots",)
TOP_KS = (1, 2, 4)
GAPS_DB = (1, 2, 3, 6, 10)
"""The points of the CDF of the gap from the best beam to the one served."""


def _true_share(name: str, label: str, meaning: str) -> Kpi:
    total = f"{name}_user_slots"
    return Kpi(
        f"{name}_pct", label, meaning, total, _USERS, 100, "%", role="detail", ground_truth=True
    )


KPIS = KpiTable(
    Kpi(
        "psb_pct",
        "PSB %",
        "Slots in which the best beam was among those scanned.",
        "aligned_user_slots",
        _USERS,
        100,
        "%",
        role="goal",
        thresholds=(90, 80),
        ground_truth=True,
        estimate="psb_estimate_pct",
    ),
    Kpi(
        "beams_per_slot",
        "beams per slot",
        "Beams scanned per user, sweeps included.",
        "scanned_beams",
        _USERS,
        better="lower",
        role="cost",
    ),
    Kpi(
        "power_loss_db",
        "power loss, dB",
        "How far the served beam is below the best one.",
        "power_loss_db",
        _USERS,
        unit="dB",
        better="lower",
        ground_truth=True,
    ),
    Kpi(
        "aesr",
        "AESR, bit/s/Hz",
        "A cell's sum rate, net of the time spent scanning.",
        "effective_rate",
        ("slots",),
        unit="bit/s/Hz",
    ),
    Kpi(
        "psb_estimate_pct",
        "PSB % (own estimate)",
        "The policy's estimate of its PSB.",
        "psb_estimate",
        ("estimated_user_slots",),
        100,
        "%",
        role="detail",
        optional=True,
    ),
    Kpi(
        "unattainable_pct",
        "unattainable %",
        "Slots in which the policy said that the PSB target cannot be met.",
        "unattainable_slots",
        ("judged_slots",),
        100,
        "%",
        better="lower",
        role="detail",
        optional=True,
    ),
    # The KPIs of 3GPP's study of beam prediction.
    *(
        _true_share(
            f"top{k}",
            f"Top-{k} %",
            f"Slots in which the best beam is in the top {k}: the served one, then the strongest.",
        )
        for k in TOP_KS
    ),
    *(
        _true_share(
            f"within_{gap}db", f"within {gap} dB %", f"Slots served within {gap} dB of the best."
        )
        for gap in GAPS_DB
    ),
    Kpi(
        "overhead_pct",
        "overhead %",
        "The share of the codebook that is scanned per user.",
        "scanned_share",
        _USERS,
        100,
        "%",
        better="lower",
        role="detail",
    ),
)


def observe(
    shard: BeamShard, objective: Mapping[str, Floats], report: BeamReport, control: BeamControl
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Returns (counter increments per slot, gauges), each [C] by name."""
    present = report.user_id != 0
    users = present.sum(-1)
    scanned = (report.scanned.sum(-1) * present).sum(-1)
    requested = control.scan.sum(-1) * present
    # A policy's estimates are for its own scans, and say nothing of the RAN's rule or a hold.
    steered = report.applied if control.held is None else report.applied & ~control.held
    estimated = steered & (control.psb_estimate is not None)
    estimate = (present * (0 if control.psb_estimate is None else control.psb_estimate)).sum(-1)
    estimate = estimate * estimated
    amounts = {
        "slots": np.ones(shard.cells),
        "user_slots": users,
        "scanned_beams": scanned,
        "scanned_share": scanned / shard.beams,
        "requested_beams": requested.sum(-1),
        "effective_rate": (report.rate * present).sum(-1),
        "estimated_user_slots": users * estimated,
        "psb_estimate": estimate,
    }
    capped = requested.max(-1) >= objective["max_beams"]
    short = estimated & capped & (estimate < objective["psb_target"] * users)
    low, high = (
        np.where(steered, np.nan if end is None else end, np.nan)
        for end in (control.psb_low, control.psb_high)
    )
    return amounts, {
        "users": users,
        "psb_target": objective["psb_target"],
        "psb_low": low,
        "psb_high": high,
        "attainable": ~short if control.attainable is None else control.attainable,
    }


def score(shard: BeamShard, objective: Mapping[str, Floats], report: BeamReport) -> Floats:
    """[C]: the mean user's rate net of overhead, in tens of bit/s/Hz. NaN with no user."""
    present = report.user_id != 0
    users = present.sum(-1)
    return (report.rate * present).sum(-1) / np.where(users, 10 * users, np.nan)
