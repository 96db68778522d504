"""The `default` scheduler controller: a control law with learned parameters, inside safety rules.

Each report passes through up to four compiled loops. `classify` finds the full buffers, `shape`
steers them to the fairness line, and `serve_guarantees` and `serve_slices` raise the weights of
those who were promised something. With nothing to do, the control is proportional fair.
"""

from pathlib import Path

import numpy as np

from fairbeam.arrays import Bools, Floats, Ints
from fairbeam.errors import ModelError
from fairbeam.gpf.algorithms.airtime import parameters
from fairbeam.gpf.algorithms.airtime.exploration import Trials
from fairbeam.gpf.algorithms.airtime.guarantees import serve_guarantees
from fairbeam.gpf.algorithms.airtime.settings import AirtimeSettings
from fairbeam.gpf.algorithms.airtime.slices import serve_slices
from fairbeam.gpf.algorithms.airtime.state import CELL, LOOP, USER
from fairbeam.gpf.algorithms.airtime.step import classify_and_shape
from fairbeam.gpf.messages import GpfControl, GpfReport, GpfShard, UserQos
from fairbeam.gpf.targets import UserTargets
from fairbeam.policy import Algorithm, Context, Experience, Network, Policy
from fairbeam.wire.fields import F32, FLAG, U8

Memo = tuple[Bools, Experience]

_LONGEST_GAP = 1e4  # in averaging windows; all is forgotten long before


class Airtime(Policy[GpfShard, GpfReport, GpfControl]):
    def __init__(
        self, shard: GpfShard, settings: AirtimeSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(shard, settings, rng)
        self._cells = np.zeros(shard.cells, CELL)
        self._cells["full_load"] = 1
        self._users = np.zeros((shard.cells, shard.users), USER)
        self._users["by_share"] = np.arange(shard.users)
        self._loop = np.zeros(1, LOOP)
        self._loop["lag"] = parameters.lag_windows(shard)
        self._loop["gain"] = min(parameters.LAGS[-1] / parameters.lag_windows(shard), 1)
        self._loop["window_ms"] = shard.average_ttis * shard.slot_ms
        self._loop["weights"] = shard.accepts_weights
        self._loop["lifts"] = parameters.uses_lifts(shard)
        self._loop["empirical"] = shard.cdf == "empirical"
        self._cases = np.tile(parameters.case_weights(shard), (shard.cells, 1))
        self._beta = np.ones(shard.cells, np.float32)
        self._nobody = self._guaranteed = np.zeros(self._users.shape, bool)
        self._sliced = False
        self._network: Network | None = None
        self._learned: Floats = np.zeros((shard.cells, parameters.COUNT), np.float32)
        self._trials: Trials | None = None
        self._context: Context | None = None
        self._targets: UserTargets | None = None
        self._report: GpfReport | None = None

    def decide(self, report: GpfReport, context: Context) -> tuple[GpfControl, Memo | None]:
        shard, cells, users = self.shard, self._cells, self._users
        if context is not self._context:
            self._adopt(context)
        memo = None
        if self._trials is not None and report.slot >= self._trials.next_turn_slot:
            memo = self._trials.begin_turn(report.slot, context)
            self._set_parameters(context)
        targets = None if report.qos is None else context.targets.for_users(report)
        if targets is not self._targets:
            self._adopt_targets(targets)
        slots = max(report.slot - self._report.slot, 1) if self._report else shard.report_period
        self._report, elapsed = report, min(slots / shard.average_ttis, _LONGEST_GAP)

        count = len(cells)
        alpha, weights = np.empty(count, F32), np.empty(users.shape, F32)
        attainable, cause = np.empty(count, FLAG), np.empty(count, U8)
        classify_and_shape(
            cells,
            users,
            self._loop,
            report.user_id,
            report.throughput_mbps,
            report.capacity_mbps,
            report.backlogged,
            self._guaranteed,
            report.applied,
            elapsed,
            alpha,
            weights,
            attainable,
            cause,
        )
        unmet = None
        if targets is not None and report.qos is not None:
            unmet = self._serve(report, report.qos, targets, elapsed, weights)
        sent = weights if shard.accepts_weights else None
        return GpfControl(alpha, self._beta, sent, attainable, cause, unmet), memo

    def prepare(self) -> None:
        if self._trials and self._report and self._context:
            self._trials.score(self._report, self._context)

    def experience(self, memo: Memo, outcome: GpfReport, cells: Bools) -> Experience | None:
        valid, rows = memo
        kept = valid & cells
        return {name: column[kept] for name, column in rows.items()} if kept.any() else None

    def _serve(
        self, report: GpfReport, qos: UserQos, targets: UserTargets, elapsed: float, weights: Floats
    ) -> Ints:
        unmet = np.zeros(weights.shape, np.uint8)
        reported = report.throughput_mbps, report.backlogged, report.applied
        state = self._cells, self._users, self._loop, *reported
        queues = qos.queue_bytes, qos.hol_delay_ms
        owed = targets.guaranteed_mbps, targets.delay_budget_ms
        serve_guarantees(*state, *queues, *owed, elapsed, weights, unmet)
        if self._sliced:
            owed = targets.share, targets.total_guaranteed_mbps
            serve_slices(*state, qos.slice_id, qos.resource_share, *owed, elapsed, weights, unmet)
        return unmet

    def _adopt(self, context: Context) -> None:
        """Take in a new objective, model or permission to explore."""
        for key in ("line_slope", "xi", "max_cost"):
            self._cells[key] = context.objective[key]
        if context.network is not self._network:
            self._learned, self._network = _run(context.network, self._cases), context.network
        if self._trials is None and context.learning and context.exploration:
            self._trials = Trials(self.shard, self.rng)
        self._set_parameters(context)
        self._context = context

    def _adopt_targets(self, targets: UserTargets | None) -> None:
        self._targets, self._guaranteed, self._sliced = targets, self._nobody, False
        self._cells["sliced"] = False
        if targets is not None:
            self._guaranteed = (targets.guaranteed_mbps > 0) | (targets.delay_budget_ms > 0)
            self._sliced = bool(((targets.share > 0) | (targets.total_guaranteed_mbps > 0)).any())

    def _set_parameters(self, context: Context) -> None:
        tried = self._learned + (self._trials.change(context) if self._trials else 0)
        values = parameters.values(self._cases, tried).astype(np.float32)
        self._cells["parameters"] = values.view(parameters.PARAMETERS)[:, 0]


def _run(network: Network, cases: Floats) -> Floats:
    """The model's output [C, COUNT]."""
    try:
        return network(cases)[0].reshape(len(cases), parameters.COUNT)
    except ModelError:
        raise
    except Exception:  # ONNX Runtime's errors share no base class
        raise ModelError(
            "the model has the wrong shape for gpf policy 'default'. A model from Fairbeam 0.1.0 "
            "is for the controller that this one replaced: use the shipped model, or train anew"
        ) from None


DEFAULT = Algorithm(
    "Steers full buffers to the fairness line, serves guarantees, and leaves other traffic alone.",
    Airtime,
    AirtimeSettings,
    "fairbeam.gpf.algorithms.airtime.learner:AirtimeLearner",
    Path(__file__).with_name("default.onnx"),
    steers=True,
    follows=frozenset(
        {"max_cost", "guaranteed_mbps", "delay_budget_ms", "share", "total_guaranteed_mbps"}
    ),
)
