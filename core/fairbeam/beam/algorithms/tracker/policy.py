"""The tracker's policy: chooses scans, checks them, and adds audits as experience."""

from pathlib import Path

import numpy as np

from fairbeam.arrays import Array, Bools, Floats
from fairbeam.beam.algorithms.tracker import psb_control, step
from fairbeam.beam.algorithms.tracker.beam_features import JITTER, BeamFeatures
from fairbeam.beam.algorithms.tracker.in_flight import InFlightScans, Readings
from fairbeam.beam.algorithms.tracker.memory import LONG_TERM, Memory
from fairbeam.beam.algorithms.tracker.patch import bias_indices
from fairbeam.beam.algorithms.tracker.selection import Selector, beams_to_serve
from fairbeam.beam.algorithms.tracker.settings import TrackerSettings
from fairbeam.beam.algorithms.tracker.site import SiteStatistics
from fairbeam.beam.messages import BeamControl, BeamReport, BeamShard
from fairbeam.binding import Binding
from fairbeam.compiled import bound
from fairbeam.errors import ModelError
from fairbeam.policy import Algorithm, Context, Experience, Policy
from fairbeam.wire.fields import F32, FLAG

_MOST_PARTIAL_AUDITS = 0.3  # of the scans: an audit's beams push the planned ones out of a report
_AUDITS_IN_FLIGHT = 2  # per user, on average; this bounds their memory


Audit = dict[str, Array]
"""Of the audited users: their indices and ids, and what the network knew and said of them."""


class Tracker(Policy[BeamShard, BeamReport, BeamControl]):
    def __init__(
        self, shard: BeamShard, settings: TrackerSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(shard, settings, rng)
        self._shape = (shard.cells, shard.users, shard.beams)
        self._in_flight, self._cells = InFlightScans(shard), psb_control.new_cells(shard)
        readings, memory, features = Readings.of(shard), Memory.of(shard), BeamFeatures.of(shard)
        self._load, self._predicted = readings.loader(shard), np.zeros_like(readings.power)
        observed = (self._cells, readings, memory, SiteStatistics.of(shard), features)
        self._choice = step.Choice(
            self._cells,
            self._predicted,
            features.plausibility,
            readings,
            Selector.of(shard, settings),
            np.zeros_like(readings.fresh),
            np.zeros(shard.beams, np.int64),
            self._in_flight.stride,
            settings.miss_share,
            settings.check_factor,
        )
        request = self._in_flight.find(-1)
        self._observe = bound(step.observe, observed, request)
        self._choose = bound(
            step.choose, (self._choice,), request, 0, True, 0.0, 0.0, self._new_control()
        )
        self._inputs: dict[str, Array] = {
            "features": memory.features,
            "far": memory.far.reshape(-1, shard.beams, LONG_TERM),
            "near_taps": memory.near_taps,
            "home_taps": memory.home_taps,
            "places": np.tile(bias_indices(shard.beams), (len(memory.far), 1)),
            # Models of version 0.1 take only the inputs above.
            "by_beam": features.by_beam,
            "by_user": features.by_user,
        }
        self._predict = Binding(*self._inputs.values())
        self._most_audits = _AUDITS_IN_FLIGHT / (1 + shard.control_delay // shard.report_period)
        self._partial_reports = False
        self._context: Context | None = None
        self._unfilled: tuple[Audit, Floats] | None = None

    def decide(self, report: BeamReport, context: Context) -> tuple[BeamControl, Audit | None]:
        if context is not self._context:
            self._adopt(context)
        if report.reported is not None:
            self._partial_reports = True
            self._most_audits = min(self._most_audits, _MOST_PARTIAL_AUDITS)
        self._load(report)
        self._observe(self._in_flight.find(report.applied_slot))

        predicted = self._predict(context.network)[0]
        if predicted.shape != self._predicted.shape:
            raise ModelError(f"the model yields {predicted.shape}, not {self._predicted.shape}")
        self._predicted[...] = predicted
        request, kept = self._in_flight.add(report.slot)
        exploration = context.exploration if context.learning else 0.0
        scan, psb, low, high, attainable = arrays = self._new_control()
        audits = self._choose(request, report.slot, kept, exploration, self._most_audits, arrays)
        serve = None
        if self._partial_reports:  # a UE's own reports, whose readings err
            jitter = self._inputs["by_user"][:, JITTER]
            serve = beams_to_serve(self._predicted, jitter).reshape(psb.shape)
        control = BeamControl(scan, psb, serve, low, high, attainable)
        if not audits:
            return control, None
        self._unfilled = {}, request.probability
        return control, self._unfilled[0]

    def prepare(self) -> None:
        """Fill in the last decision's memo, which its control need not wait for."""
        if self._unfilled is None:
            return
        (audit, probability), self._unfilled = self._unfilled, None
        (users,) = self._choice.audited.nonzero()
        sources = {"user_id": self._choice.readings.user_id, "probability": probability}
        for name, part in (self._inputs | sources).items():
            if name != "places":
                rows = part.take(users, 0)
                audit[name] = rows.astype(np.uint8) if name.endswith("taps") else rows
        audit["users"] = users

    def experience(self, memo: Audit, outcome: BeamReport, cells: Bools) -> Experience | None:
        self.prepare()
        shape, rows = self._predicted.shape, dict(memo)
        users, user_id = rows.pop("users"), rows.pop("user_id")
        rows["power"] = outcome.power.reshape(shape).take(users, 0)
        rows["scanned"] = outcome.scanned.reshape(shape).take(users, 0)
        usable = outcome.user_id.take(users) == user_id
        usable &= cells.take(users // self.shard.users) & rows["power"].any(1)
        if (count := np.count_nonzero(usable)) == len(users):
            return rows
        return {name: part[usable] for name, part in rows.items()} if count else None

    def _new_control(self) -> step.ControlArrays:
        cells, users, beams = self._shape
        return (
            np.empty((cells, users, beams), FLAG),
            np.empty((cells, users), F32),
            np.empty(cells, F32),
            np.empty(cells, F32),
            np.empty(cells, FLAG),
        )

    def _adopt(self, context: Context) -> None:
        """Take in a new objective or permission to explore."""
        self._context, cells = context, self._cells
        cap = np.minimum(context.objective["max_beams"], self.shard.beams)
        cells["audit_cap"], cells["explore"] = cap, context.explore
        if context.learning and context.exploration == 1 and self.settings.capped_cells:
            # Under a real cap no audit shows that a user is lost, so training imitates one.
            capped = np.arange(len(cap)) < self.settings.capped_cells
            imitated = [1 + hash((cell, cell)) % 4 for cell in self.shard.cell_ids]
            cap = np.where(capped, np.minimum(cap, imitated), cap)
        psb_control.set_objective(cells, context.objective["psb_target"], cap)


DEFAULT = Algorithm(
    "A learned tracker that measures its own PSB, and scans as many beams as the target needs.",
    Tracker,
    TrackerSettings,
    learner="fairbeam.beam.algorithms.tracker.learner:TrackerLearner",
    pretrained=Path(__file__).with_name("pretrained.onnx"),
    steers=True,
)
