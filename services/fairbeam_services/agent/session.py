"""One stream's control loop: `answer` is the decision path, and `after_reply` does the rest."""

import logging
import time
from dataclasses import replace
from typing import Any

import numpy as np

from fairbeam.errors import ModelError
from fairbeam.process.logs import Throttle
from fairbeam.runtime.controller import Controller
from fairbeam.wire.messages import Answer, Report, Shard
from fairbeam_services.agent.context import AgentContext
from fairbeam_services.agent.desired_state import DesiredState
from fairbeam_services.agent.observer import Observer
from fairbeam_services.agent.routing import AbSchedule, SplitNetwork
from fairbeam_services.agent.slots import SlotCounter
from fairbeam_services.store.documents import ShardState, cell_keys
from fairbeam_services.store.plans import RanPlan

faults = Throttle(logging.getLogger(__name__))

_BAN_S = 5.0  # how long a stream avoids a model that failed on it
_MAX_RESUME_GAP_REPORTS = 10
_RECENT_S = 1.0
_NEVER = float("inf")


class Session:
    _controller: Controller
    _desired: DesiredState
    _holds: dict[int, dict[str, Any]]
    """The operator's controls, by cell index."""
    _score_slot: float

    def __init__(
        self, context: AgentContext, shard: Shard, opening: bytes, observer: Observer
    ) -> None:
        self.shard = shard
        self.keys = cell_keys(shard)
        self.observer = observer
        self.owned = np.ones(shard.cells, bool)
        """False for cells that a newer stream has taken."""
        self.superseded = False
        self._context = context
        self.opening = opening
        self.reported_at, self.report_gap_s = time.monotonic(), 0.0
        self._rng = np.random.default_rng()
        self._schedule = AbSchedule(
            context.policy_config.task, shard, self._rng, context.outbox.comparisons.append
        )
        self._slots = SlotCounter(shard)
        self._banned: dict[int, float] = {}
        self._failed: dict[int, str] = {}
        self._turn_index = -1
        self._resumable: tuple[Controller, SlotCounter] | None = None
        self._restart()

    @property
    def live(self) -> bool:
        """Whether real cells act on this stream's controls."""
        return not (self.superseded or self.shard.replayed)

    def answer(self, data: bytes) -> bytes | None:
        """The control for one report, or None if the report is repeated or out of order."""
        codec = self._context.codec
        sent = codec.decode_report(data, self.shard)
        if self._resumable is not None:
            self._resume(*self._resumable, sent.slot)
        if (report := self._slots.accept(sent)) is None:
            return None
        if self._context.watcher.current is not self._desired:
            self.apply_desired_state()
        # What the RAN applied in a held cell was not the policy's control.
        own = replace(report, applied=report.applied & self._automatic) if self._holds else report
        try:
            answer = self._controller.answer(own)
        except Exception as error:  # whatever a model or a plug-in does, the RAN gets an answer
            answer = self._recover(own, error)
        if self._holds:
            answer = self._apply_holds(answer, report)
        self._last = report, answer
        if offset := self._slots.offset:
            until = answer.valid_until_slot - offset
            answer = replace(answer, slot=sent.slot, valid_until_slot=until)
        return codec.encode_answer(answer)

    def after_reply(self, now: float, streams: int) -> None:
        """Queue experience, scores and KPIs for the answered report, and prepare for the next."""
        report, answer = self._last
        context, controller = self._context, self._controller
        self.report_gap_s = now - self.reported_at
        self.observer.reported_at = self.reported_at = now
        try:
            experience = controller.experience(report, self._usable)
            controller.prepare()
        except Exception as error:
            self._count_fault(error)
        else:
            if experience is not None:
                context.outbox.add(self.shard.ran_id, experience)
        if report.slot >= self._score_slot:
            self._score(report)
        if now >= self.observer.due_at:
            self.observer.sample(controller, report, answer, now, streams)
        if now >= self._unban_at:
            self.apply_desired_state()
        elif report.slot >= self._turn_slot:
            self._route()

    def apply_desired_state(self) -> None:
        """Apply the latest models, overrides and objectives to the cells that this stream owns."""
        old, new = self._desired, self._context.watcher.current
        self._desired = new
        if new.objectives is not old.objectives:
            self._controller.set_objective([new.objectives.for_cell(key) for key in self.keys])
        if new.overrides is not old.overrides:
            overrides = [new.overrides.get(key) for key in self.keys]
            self._automatic = np.array([not o or o.mode == "auto" for o in overrides])
            self._holds = {i: o.control for i, o in enumerate(overrides) if o and o.mode == "hold"}
            self._controller.forget_decisions()
        now = time.monotonic()
        self._banned = {v: end for v, end in self._banned.items() if end > now and v in new.models}
        self._failed = {v: cause for v, cause in self._failed.items() if v in new.models}
        self._unban_at = min(self._banned.values(), default=_NEVER)
        self._route()

    def state(self, now: float) -> ShardState:
        recent = self.observer.applied_at > self.observer.reported_at - _RECENT_S - self._lag_s()
        orders = self._context.watcher.current.overrides
        return ShardState(
            opening=self.opening.hex(),
            cells=self.keys,
            explore=list(self.shard.explorable),
            automatic=self._usable.tolist(),
            applied=(recent & self._controller.active).tolist(),
            attainable=(self.observer.attainable > 0.5).tolist(),
            model_version=self._controller.model_version.tolist(),
            objectives_revision=self._desired.objectives.revision,
            report_age_s=now - self.observer.reported_at,
            target_status=self._controller.target_status(),
            orders={key: orders[key] for key in self.keys if key in orders},
            failed=self._failed,
            figures=self.observer.figures(now),
        )

    def _lag_s(self) -> float:
        return max(0.0, self.observer.due_at - self.observer.reported_at)

    def resume_from(self, previous: "Session") -> None:
        """Reuse a just-closed stream's controller, if the first report continues its slot count."""
        self._resumable = previous._controller, previous._slots

    def _resume(self, controller: Controller, slots: SlotCounter, slot: int) -> None:
        self._resumable = None
        gap = slot + slots.offset - slots.last
        if 0 < gap <= _MAX_RESUME_GAP_REPORTS * self.shard.report_period:
            self._slots = slots
            self._restart(controller)

    def _restart(self, controller: Controller | None = None) -> None:
        """Begin with `controller`, or a new one whose state the next few reports rebuild."""
        context = self._context
        learning = context.learning and self.live
        self._controller = controller or Controller(
            context.policy_config, self.shard, self._rng, learning, bound_memos=True
        )
        self._desired = DesiredState()
        self._automatic = np.ones(self.shard.cells, bool)
        self._holds = {}
        self.apply_desired_state()

    def _plan(self) -> RanPlan:
        """The plan of this stream's RAN, without the models that do not work on this stream."""
        plan, models = self._desired.plan(self.shard.ran_id), self._desired.models
        for version in plan.versions - self._banned.keys():
            try:
                models[version].check_fits(self.shard)
            except ModelError as error:
                faults.warning("model does not fit", cell=self.keys[0], cause=str(error))
                self._ban(version, _NEVER, str(error))
        if plan.versions.isdisjoint(self._banned):
            return plan
        incumbent = next(v for v in (plan.incumbent, plan.fallback, 0) if v not in self._banned)
        return RanPlan(incumbent=incumbent, newest=plan.newest * (plan.newest not in self._banned))

    def _ban(self, version: int, seconds: float, cause: str) -> None:
        self._banned[version] = time.monotonic() + seconds
        self._failed = self._failed | {version: cause}

    def _route(self) -> None:
        """Choose each cell's model for the next report."""
        plan, schedule, controller = self._plan(), self._schedule, self._controller
        slot, period = self._slots.last, self.shard.report_period
        turn_index = (slot + period) // schedule.turn_slots
        self._turn = turn = schedule.turn(plan, turn_index)
        self._turn_slot = (turn_index + 1) * schedule.turn_slots - period if plan.tests else _NEVER
        if not turn.compared.any():
            self._score_slot = _NEVER
        elif turn_index != self._turn_index:
            self._score_slot = slot + schedule.settle_slots
        self._turn_index = turn_index
        self._usable = self._automatic & self.owned
        controller.active = self._usable & (not (self._context.shadow or self._desired.waiting_for))
        if not self._context.policy_config.algorithm.uses_model:
            return
        controller.active &= turn.versions != 0
        versions = set(turn.versions.tolist()) - {0}
        if not versions:
            controller.route(None, turn.versions, turn.explore, 0.0)
            return
        models = self._desired.models
        latest = models[max(versions)]
        run = np.where(turn.versions, turn.versions, max(versions))
        network = latest if len(versions) == 1 else SplitNetwork(models, run)
        exploration = models.get(plan.newest, latest).info.exploration
        controller.route(network, turn.versions, turn.explore & controller.active, exploration)

    def _score(self, report: Report) -> None:
        self._score_slot = report.slot + self._schedule.sample_slots
        controller = self._controller
        if self._context.shadow or not self.live:
            return
        scores = controller.task.score(self.shard, controller.context.objective, report)
        scorable = self._turn.compared & self._usable & (report.applied == controller.active)
        self._schedule.add(scores, self._turn.versions, scorable)

    def _apply_holds(self, answer: Answer[Any], report: Report) -> Answer[Any]:
        controller = self._controller
        held = np.zeros(self.shard.cells, bool)
        held[list(self._holds)] = True
        control = controller.task.hold(answer.control, self._holds)
        return replace(
            answer,
            control=controller.bound(control, report),
            active=answer.active | (held & self.owned & (not self._context.shadow)),
            model_version=np.where(held, 0, answer.model_version),
        )

    def _recover(self, report: Report, error: Exception) -> Answer[Any]:
        """Drop the newest model in use until one answers. Other streams are not affected."""
        while True:
            self._count_fault(error)
            suspect = int(self._controller.model_version.max())
            if suspect:
                self._ban(suspect, _BAN_S, _cause(error))
            self._restart()
            if not suspect:
                return self._controller.abstain(report)
            try:
                return self._controller.answer(report)
            except Exception as again:
                error = again

    def _count_fault(self, error: Exception) -> None:
        self._context.metrics.policy_faults.inc()
        faults.warning("policy failed", cell=self.keys[0], cause=_cause(error))


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:300]
