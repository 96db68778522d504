"""The tracker's policy: chooses scans, checks them, and adds audits as experience."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.beam.algorithms.tracker.beam_features import JITTER, BeamFeatures
from fairbeam.beam.algorithms.tracker.checks import add_checks, count_checks
from fairbeam.beam.algorithms.tracker.in_flight import (
    AUDIT,
    PLANNED,
    UNSCANNED,
    InFlightScans,
    Readings,
    Request,
)
from fairbeam.beam.algorithms.tracker.memory import Memory
from fairbeam.beam.algorithms.tracker.patch import bias_indices
from fairbeam.beam.algorithms.tracker.psb_control import PsbControl
from fairbeam.beam.algorithms.tracker.selection import Selector, beams_to_serve
from fairbeam.beam.algorithms.tracker.settings import TrackerSettings
from fairbeam.beam.messages import BeamControl, BeamReport, BeamShard
from fairbeam.binding import Binding
from fairbeam.errors import ModelError
from fairbeam.policy import Algorithm, Context, Experience, Policy

_AUDIT_BEAMS = 64  # in a larger codebook audits are rarer, so that they cost no more
_LEAN_PLAN, _USUAL_RATE, _MOST_RAISED_RATE = 2, 0.01, 0.3
_MOST_PARTIAL_AUDITS = 0.3  # of the scans, where a UE reports only its strongest beams
_AUDITS_IN_FLIGHT = 2  # per user, on average; this bounds their memory


class Audit(NamedTuple):
    """Sweeps that show the learner where the best beam really was."""

    users: Ints
    user_id: Ints
    rows: dict[str, Array]


class Tracker(Policy[BeamShard, BeamReport, BeamControl]):
    def __init__(
        self, shard: BeamShard, settings: TrackerSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(shard, settings, rng)
        self._in_flight, self._readings = InFlightScans(shard), Readings(shard)
        self._memory = memory = Memory(shard)
        self._features = features = BeamFeatures(shard)
        self._selector, self._control = Selector(shard, settings), PsbControl(shard, settings)
        self._partial_reports = False
        self._context: Context | None = None
        self._predicted = np.zeros_like(self._readings.power)
        self._inputs = {
            "features": memory.features,
            "far": memory.far,
            "near_taps": memory.near_taps,
            "home_taps": memory.home_taps,
            "places": np.tile(bias_indices(shard.beams), (len(memory.far), 1)),
            # Models of version 0.1 take only the inputs above.
            "by_beam": features.by_beam,
            "by_user": features.by_user,
        }
        self._predict = Binding(*self._inputs.values())

    def decide(self, report: BeamReport, context: Context) -> tuple[BeamControl, Audit | None]:
        readings, cells = self._readings, self._control.cells
        if context is not self._context:
            self._context = context
            self._set_objective(context)
        self._partial_reports |= report.reported is not None
        reported = self._in_flight.find(report.applied_slot)
        readings.read(report, reported)
        count_checks(cells, readings, reported)
        self._memory.observe(readings)
        self._features.observe(readings)

        predicted = self._predict(context.network)[0]
        if predicted.shape != self._predicted.shape:
            raise ModelError(f"the model yields {predicted.shape}, not {self._predicted.shape}")
        self._predicted[:] = predicted
        request, kept = self._in_flight.add(report.slot)
        self._selector.select(
            self._predicted, self._features.plausibility, readings, cells, request
        )
        psb, low, high, attainable = self._control.update(request)
        audit = None
        if kept:
            add_checks(cells, report.slot, self._in_flight.stride, request)
            if context.exploration and context.learning:
                audit = self._audit(context, request)
        serve = None
        if self._partial_reports:  # a UE's own reports, whose readings err
            serve = beams_to_serve(self._predicted, self._features.by_user[:, JITTER])
        control = BeamControl(
            (request.role != UNSCANNED).reshape(report.scanned.shape),
            psb.repeat(self.shard.users).reshape(report.user_id.shape),
            serve=None if serve is None else serve.reshape(report.user_id.shape),
            psb_low=low,
            psb_high=high,
            attainable=attainable,
        )
        return control, audit

    def experience(self, memo: Audit, outcome: BeamReport, cells: Bools) -> Experience | None:
        shape = self._predicted.shape
        power = outcome.power.reshape(shape)[memo.users]
        usable = outcome.user_id.ravel()[memo.users] == memo.user_id
        usable &= cells[memo.users // self.shard.users] & power.any(1)
        if not usable.any():
            return None
        rows = memo.rows | {"scanned": outcome.scanned.reshape(shape)[memo.users], "power": power}
        return rows if usable.all() else {name: part[usable] for name, part in rows.items()}

    def _set_objective(self, context: Context) -> None:
        """Under a real cap no audit shows that a user is lost, so training imitates one."""
        self._cap = cap = np.minimum(context.objective["max_beams"], self.shard.beams)
        if context.learning and context.exploration == 1 and self.settings.capped_cells:
            capped = np.arange(len(cap)) < self.settings.capped_cells
            imitated = [1 + hash((cell, cell)) % 4 for cell in self.shard.cell_ids]
            cap = np.where(capped, np.minimum(cap, imitated), cap)
        self._control.set_objective(context.objective["psb_target"], cap)

    def _audit(self, context: Context, request: Request) -> Audit | None:
        """Widen the scans of a random few users: to every beam, or as many as the cap allows."""
        shard, user_id = self.shard, self._readings.user_id
        rate = _audit_rates(request.role, context.exploration)
        most = _AUDITS_IN_FLIGHT / (1 + shard.control_delay // shard.report_period)
        if self._partial_reports:  # an audit's beams push the planned ones out of such reports
            most = min(most, _MOST_PARTIAL_AUDITS)
        draws = self.rng.random(len(user_id)) / self._in_flight.stride
        (users,) = (draws < np.minimum(rate, most)).nonzero()
        if len(users):
            users = users[(user_id[users] != 0) & context.explore[users // shard.users]]
        if not len(users):
            return None
        role, probability = request.role[users], request.probability[users]
        added = role == UNSCANNED
        cap = self._cap[users // shard.users, None]
        if cap.min() < shard.beams:
            added &= np.where(added, -probability, -np.inf).argsort(1).argsort(1) < cap
        role[added] = AUDIT
        request.role[users] = role
        rows = {name: part[users] for name, part in self._inputs.items() if name != "places"}
        for name in ("near_taps", "home_taps"):
            rows[name] = rows[name].astype(np.uint8)
        return Audit(users, user_id[users], rows | {"probability": probability})


@njit(cache=True)
def _audit_rates(role: Ints, exploration: float) -> Floats:
    """[N]. A wide plan shows that the model has much to learn, and makes an audit cheap."""
    users, beams = role.shape
    gain = min(exploration / _USUAL_RATE, 1)  # usually an audited beam for each beyond a lean plan
    rates = np.full(users, exploration * min(1, _AUDIT_BEAMS / beams) if exploration < 1 else 1.0)
    for user in range(users):
        planned = 0
        for beam in range(beams):
            planned += role[user, beam] == PLANNED
        rates[user] = max(
            rates[user], min(gain * (planned - _LEAN_PLAN) / beams, _MOST_RAISED_RATE)
        )
    return rates


DEFAULT = Algorithm(
    "A learned tracker that measures its own PSB, and scans as many beams as the target needs.",
    Tracker,
    TrackerSettings,
    learner="fairbeam.beam.algorithms.tracker.learner:TrackerLearner",
    pretrained=Path(__file__).with_name("pretrained.onnx"),
    steers=True,
)
