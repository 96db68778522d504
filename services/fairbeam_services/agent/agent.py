"""The state that an agent's streams share, and its background sync with the store."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from prometheus_client import CollectorRegistry

from fairbeam.model import Model
from fairbeam.process.cell_metrics import CellCollector, CellValues
from fairbeam.process.logs import Throttle
from fairbeam.runtime.policy_config import PolicyConfig
from fairbeam.runtime.validation import validate_model
from fairbeam.tasks import TASKS
from fairbeam.tasks.spec import Task
from fairbeam.wire.messages import Shard
from fairbeam_services.agent.admission import OpenStreams
from fairbeam_services.agent.context import AgentContext
from fairbeam_services.agent.desired_state import StateWatcher
from fairbeam_services.agent.excerpts import ExcerptPublisher
from fairbeam_services.agent.idle_gaps import IdleGapScheduler
from fairbeam_services.agent.membership import Membership
from fairbeam_services.agent.metrics import AgentMetrics
from fairbeam_services.agent.mirror import Mirror
from fairbeam_services.agent.observer import Observer
from fairbeam_services.agent.outbox import Outbox
from fairbeam_services.agent.reply_batch import ReplyBatch
from fairbeam_services.agent.session import Session
from fairbeam_services.agent.settings import AgentSettings
from fairbeam_services.store.documents import AgentStatus
from fairbeam_services.store.interface import Store, StoreError
from fairbeam_services.store.orders import OrderWatcher
from fairbeam_services.store.store_keys import PolicyKeys, TaskKeys

log = logging.getLogger(__name__)

_FLUSH_S = 0.1
_READ_S = 0.5
_STATES_PER_STEP, _STEP_PAUSE_S = 3, 0.001  # all streams' states at once would make reports late
_KEEP_CLOSED_S = 60.0
_KEEP_POLICY_S = 5.0  # so that a reopened stream keeps its policy's state
_KEEP_POLICY_CELLS = 128  # streams reopen one at a time, and the state takes memory


def _load_compiled_code(task: Task) -> None:
    """Before the agent listens, since no stream is served while numba loads or compiles."""
    shard, reports = task.probe({})
    report = task.codec.decode_report(task.codec.encode_report(next(reports)), shard)
    task.bounds(shard, objective := task.stack_objectives(shard))
    task.score(shard, objective, report)


class Agent:
    def __init__(
        self, task: str, settings: AgentSettings, store: Store | None, registry: CollectorRegistry
    ) -> None:
        fixed_model = Model.load(settings.model) if settings.model else None
        self.settings = settings
        self.codec = TASKS[task].codec
        self.policy_config = PolicyConfig.find(
            task, settings.policy, settings.policy_settings, fixed_model
        )
        self.policy_config.check_runs_outside_ran()
        _load_compiled_code(TASKS[task])
        model = fixed_model or (self.policy_config.pretrained() if settings.pretrained else None)
        self.metrics = AgentMetrics(task, registry)
        self.idle_gaps = IdleGapScheduler()
        self.reply_batch = ReplyBatch()
        model = model and validate_model(model, self.policy_config)
        self._membership = Membership(task, settings, given_store=store is not None)
        store = self.idle_gaps.paced(store or settings.open_store())
        self._task_keys = TaskKeys(store, task)
        self._policy_keys = PolicyKeys(store, task, self.policy_config.name)
        self._orders = OrderWatcher(self._task_keys, self._membership.at_start)
        follows_plan = self.policy_config.algorithm.uses_model and fixed_model is None
        self.watcher = StateWatcher(
            self.policy_config,
            self.metrics,
            self._orders,
            self._policy_keys if follows_plan else None,
            model,
            self.idle_gaps.wait,
        )
        self.outbox = Outbox(self.metrics)
        self._context = AgentContext(
            codec=self.codec,
            policy_config=self.policy_config,
            learning=self.policy_config.algorithm.learner is not None and fixed_model is None,
            shadow=settings.shadow,
            watcher=self.watcher,
            outbox=self.outbox,
            metrics=self.metrics,
        )
        self.streams = OpenStreams(TASKS[task], settings)
        self.sessions = self.streams.sessions
        self._excerpts = ExcerptPublisher(task, self.streams, store)
        self.mirrors: list[Mirror] = [self._excerpts]
        self.reported_at = time.monotonic()
        self._old_observers: dict[bytes, Observer] = {}
        self._old_sessions: dict[bytes, Session] = {}
        self._warnings = Throttle(log)
        self._export(registry)

    def open(self, shard: Shard, opening: bytes) -> Session:
        """Start a session for a new stream. It takes over its cells from any older stream."""
        self.streams.check_room(shard)
        desired = self.watcher.current
        if (incumbent := desired.models.get(desired.plan(shard.ran_id).incumbent)) is not None:
            incumbent.check_fits(shard)
        observer = self._old_observers.pop(opening, None) or Observer(
            self.policy_config.task, shard
        )
        session = Session(self._context, shard, opening, observer)
        if (previous := self._old_sessions.pop(opening, None)) is not None:
            session.resume_from(previous)
        self.streams.add(session)
        return session

    def close(self, session: Session) -> None:
        self.streams.remove(session)
        session.observer.close()
        room = _KEEP_POLICY_CELLS - session.shard.cells
        for opening, earlier in reversed(self._old_sessions.copy().items()):
            if (room := room - earlier.shard.cells) < 0:
                self._old_sessions.pop(opening, None)
        self._old_sessions[session.opening] = session
        self._old_observers[session.opening] = session.observer
        if len(self._old_observers) > self.settings.max_streams:
            self._old_observers.pop(next(iter(self._old_observers.copy())), None)

    def exchange(self, stop: threading.Event) -> None:
        """Sync with the store until `stop`. Only this thread ever blocks on the store."""
        wait = self._task_keys.store.listener()
        read_at = time.monotonic() + _READ_S
        while not stop.is_set():
            notified = False
            try:
                notified = wait(_FLUSH_S)
            except StoreError:
                stop.wait(_FLUSH_S)
            due = notified or time.monotonic() >= read_at
            if due:
                read_at = time.monotonic() + _READ_S
            self.synchronise(due)
        self.synchronise(read=False)
        with suppress(StoreError):
            self._task_keys.remove_statuses([self.outbox.agent])

    def synchronise(self, read: bool = True) -> None:
        """Each step fails on its own: a full Redis refuses writes, but still serves overrides."""
        flush = partial(self.outbox.flush, self._policy_keys)
        steps: list[Callable[[], None]] = [flush]
        if read:
            steps = [self._read, self._put_status, self._orders.restore, flush]
            steps.append(self._excerpts.publish)
        failed = False
        for step in steps:
            self.idle_gaps.wait()
            try:
                step()
            except StoreError as error:
                failed = True
                self._warnings.warning("store unavailable", cause=str(error))
        if read or failed:
            self.metrics.store_up.set(not failed)
            self._forget_closed()
        self.watcher.end_orphaned_tests()
        if self.sessions and (missing := self.watcher.current.waiting_for):
            hint = "start that service, or set standalone=true"
            self._warnings.warning("no cell is steered", cause=f"waiting for {missing}; {hint}")

    def _read(self) -> None:
        self.watcher.read()
        if self._orders.member:
            self._membership.remember()

    def _forget_closed(self) -> None:
        now = time.monotonic()
        for opening, observer in self._old_observers.copy().items():
            if now - observer.reported_at > _KEEP_CLOSED_S:
                self._old_observers.pop(opening, None)
        for opening, session in self._old_sessions.copy().items():
            if now - session.observer.reported_at > _KEEP_POLICY_S:
                self._old_sessions.pop(opening, None)

    def _put_status(self) -> None:
        at = self._task_keys.store.now()
        shards = []
        for index, session in enumerate(self.sessions.copy()):
            if index % _STATES_PER_STEP == 0:
                self.idle_gaps.wait(_STEP_PAUSE_S)
            if session.live:
                shards.append(session.state(time.monotonic()))
        self.idle_gaps.wait()
        status = AgentStatus(
            at=at,
            name=self.outbox.agent,
            grpc_port=self.settings.grpc_port or TASKS[self.policy_config.task].port,
            policy=self.policy_config.name,
            steers=self.policy_config.algorithm.steers,
            shadow=self.settings.shadow,
            highest_version=self.watcher.highest_version,
            refused=self.watcher.refused,
            damaged=self.watcher.damaged,
            model_order=self.watcher.model_order,
            waiting_for=self.watcher.current.waiting_for,
            shards=shards,
        )
        self._task_keys.put_status(self.outbox.agent, status)

    def _served_version(self) -> int:
        """The highest incumbent among the connected RANs."""
        desired = self.watcher.current
        return max(desired.plan(ran).incumbent for ran in list(self.streams.per_ran) or [""])

    def _export(self, registry: CollectorRegistry) -> None:
        def cell_values() -> list[CellValues]:
            live = [session.observer for session in reversed(self.sessions.copy())]
            return [observer.values for observer in (*live, *self._old_observers.copy().values())]

        metrics = self.metrics
        registry.register(CellCollector("agent", cell_values))
        metrics.streams.set_function(lambda: len(self.sessions))
        metrics.cells.set_function(lambda: len(self.streams.owners))
        metrics.report_age.set_function(lambda: time.monotonic() - self.reported_at)
        metrics.model_version.set_function(self._served_version)
        metrics.orders_known.set_function(lambda: not self.watcher.current.waiting_for)
        metrics.shadow.set(self.settings.shadow)
