"""A shard of simulated LTE cells."""

from collections.abc import Mapping

import numpy as np

from fairbeam.arrays import Array, Bools, Floats
from fairbeam.compiled import bound
from fairbeam.gpf import scoring
from fairbeam.gpf.messages import GpfControl, GpfReport, GpfShard, UserQos
from fairbeam.gpf.spec import GPF
from fairbeam.wire.fields import F32, FLAG, U32
from fairbeam.wire.messages import Answer
from fairbeam_sim.lte import scheduler, traffic
from fairbeam_sim.lte.allocation import work_arrays
from fairbeam_sim.lte.class_kpis import class_kpis
from fairbeam_sim.lte.fading import ROWS, Fading
from fairbeam_sim.lte.replay import TraceBank
from fairbeam_sim.lte.state import CELL, CELL_LOG, FILES, FULL, PACKET, USER_LOG

_BUFFERED_VALUES = 1 << 16  # scored together: amortises numpy's calls and stays in the CPU's cache


class LteCells:
    """Implements `fairbeam_sim.cells.Cells`.

    The local rule holds α and β. Weights outlive their control by one averaging window, which
    bridges a few lost controls, and then return to 1. `profiles` are the USER records [U] from
    which each cell starts: the traffic and the QoS of each user index.
    """

    def __init__(
        self,
        shard: GpfShard,
        rules: Array,
        profiles: Array,
        fading: Fading,
        bank: TraceBank,
        seed: int,
        duration_slots: int,
        log: bool,
        report_qos: bool,
    ) -> None:
        self.shard = shard
        self.duration_slots = duration_slots
        self.slot_s = float(rules["slot_s"][0])
        self._rules, self._fading = rules, fading
        self._traces = bank.traces.copy()
        self._traces["samples_per_tti"] *= shard.slot_ms
        self._warmup_ttis = int(rules["warmup_ttis"][0])
        self._cells = _new_cells(seed, shard, float(rules["files_per_tti"][0]))
        self._users = _new_users(seed, shard, profiles)
        entries = traffic.QUEUE_FILES if rules["files_per_tti"][0] else traffic.QUEUE_PACKETS
        entries *= bool((profiles["traffic"] != FULL).any())
        self._packets = np.zeros((*self._users.shape, entries), PACKET)
        self._histograms = np.zeros((4, traffic.BINS), np.int64)
        self._fixed_qos = _fixed_qos(self._users) if report_qos else None
        self._objective: Mapping[str, Floats] = GPF.stack_objectives(shard)
        self._next_slot = 0
        self._in_force: Answer[GpfControl] | None = None
        self._equal_weights = np.ones(self._users.shape, np.float32)
        self._all_cells = np.ones(shard.cells, bool)

        rows = max(_BUFFERED_VALUES // self._users.size, 4)
        self._average_mbps = np.empty((rows, *self._users.shape), np.float32)
        self._counted = np.empty(self._average_mbps.shape, bool)
        self._buffered = 0
        self._sums = np.zeros((len(scoring.SUMS), shard.cells))
        self._user_log = np.zeros((rows if log else 0, *self._users.shape), USER_LOG)
        self._cell_log = np.zeros(self._user_log.shape[:2], CELL_LOG)
        self._log = [self._log_rows(slice(0))] if log else None

        state = (self._cells, self._users, rules, fading.levels)
        world = (fading.peaks, self._traces, bank.samples, self._packets, self._histograms)
        rows_out = (self._average_mbps, self._counted, self._user_log, self._cell_log)
        work = work_arrays(shard.users, fading.levels.shape[1])
        self._simulate = bound(scheduler.simulate, (*state, *world, *rows_out, *work), 0, 0, 0)
        self._observe = bound(scheduler.observe, state, 0, *self._empty_report())

    def advance(self, slots: int, answer: Answer[GpfControl] | None) -> None:
        if answer is not None and answer is not self._in_force:
            self._apply(answer)
        while slots:
            count = min(slots, len(self._counted) - self._buffered)
            self._simulate(self._next_slot, count, self._buffered)
            self._next_slot += count
            self._buffered += count
            slots -= count
            if self._buffered == len(self._counted):
                self._score()

    def report(self, slot: int, applied_slot: int, applied: Bools) -> GpfReport:
        user_id, alpha, beta, average_mbps, capacity_mbps, backlogged = arrays = (
            self._empty_report()
        )
        self._observe(self._next_slot - 1, *arrays)
        return GpfReport(
            slot=slot,
            applied_slot=applied_slot,
            applied=applied,
            user_id=user_id,
            alpha=alpha,
            beta=beta,
            throughput_mbps=average_mbps,
            capacity_mbps=capacity_mbps,
            backlogged=backlogged,
            qos=None if self._fixed_qos is None else self._qos(self._fixed_qos),
        )

    def set_objective(self, objective: Mapping[str, Floats]) -> None:
        self._score()
        self._objective = {**self._objective, **objective}

    def totals(self) -> dict[str, Floats]:
        self._score()
        totals: dict[str, Floats] = dict(zip(scoring.SUMS, self._sums.copy(), strict=True))
        totals |= {name: self._cells[name].astype(np.float64) for name in scoring.COUNTS}
        for name in (*scoring.SUMS, "unattainable_ttis"):
            totals[name] *= self.shard.slot_ms  # a counted TTI is 1 ms
        return totals

    def class_kpis(self) -> dict[str, float | None]:
        """The KPIs of each traffic class and slice so far. Packets that still wait count."""
        if not self._rules["accounts"][0]:
            return {}
        users, histograms = self._users.copy(), self._histograms.copy()
        for own, packets in zip(users, self._packets, strict=True):
            traffic.drop_queues(own, self._rules[0], packets, histograms, self._next_slot, True)
        scored_slots = max(self._next_slot - self._warmup_ttis, 0)
        return class_kpis(users, histograms, self._rules, scored_slots)

    def gauges(self) -> dict[str, Floats]:
        now = self.report(self._next_slot - 1, -1, self._all_cells)
        counted = now.backlogged & self._users["elastic"]
        scores = scoring.judge(now.throughput_mbps, counted, self._objective, self.shard.cdf)
        users = np.count_nonzero(now.user_id, axis=1).astype(np.float32)
        return {"alpha": now.alpha, "beta": now.beta, "users": users, **scores.gauges}

    def snapshot(self) -> dict[str, Array]:
        users = self._users[0]
        return {"throughput_mbps": np.where(users["id"], users["average_mbps"], np.float32("nan"))}

    def log(self) -> dict[str, Array]:
        """Arrays [scored TTIs, U] or [scored TTIs], cell after cell."""
        if self._log is None:
            return {}
        self._score()
        log = {}
        for name in self._log[0]:
            joined = np.concatenate([block[name] for block in self._log], axis=1)
            log[name] = joined.reshape(-1, *joined.shape[2:])
        log["cell"] = np.repeat(self.shard.cell_ids, joined.shape[1])
        if self._rules["accounts"][0]:
            shape = log["user_id"].shape
            log["slice_id"] = np.broadcast_to(self._users["slice_id"][0], shape)
            log["traffic"] = np.broadcast_to(self._users["traffic"][0].astype(np.uint8), shape)
        return log

    def _empty_report(self) -> tuple[Array, ...]:
        """numpy makes these several times as fast as numba hands its own over."""
        users = self._users.shape
        return (
            np.empty(users, U32),
            np.empty(users[0], F32),
            np.empty(users[0], F32),
            np.empty(users, F32),
            np.empty(users, F32),
            np.empty(users, FLAG),
        )

    def _qos(self, fixed: Mapping[str, Array]) -> UserQos:
        queue_bytes, hol_delay_ms, resource_share = scheduler.observe_queues(
            self._users, self._rules, self._packets, self._next_slot - 1
        )
        return UserQos(
            queue_bytes=queue_bytes,
            hol_delay_ms=hol_delay_ms,
            resource_share=resource_share,
            **fixed,
        )

    def _apply(self, answer: Answer[GpfControl]) -> None:
        self._in_force = answer
        control = answer.control
        weights = control.weights if self.shard.accepts_weights else None
        scheduler.apply_control(
            self._cells,
            self._users,
            self.shard.average_ttis,
            answer.slot,
            answer.valid_until_slot,
            answer.active,
            control.alpha,
            control.beta,
            self._equal_weights if weights is None else weights,
            self._all_cells if control.attainable is None else control.attainable,
        )

    def _score(self) -> None:
        unscored = max(self._warmup_ttis - (self._next_slot - self._buffered), 0)
        rows, self._buffered = slice(unscored, self._buffered), 0
        average_mbps, counted = self._average_mbps[rows], self._counted[rows]
        if len(counted):
            scores = scoring.judge(average_mbps, counted, self._objective, self.shard.cdf)
            self._sums += np.array([*scores.amounts.values()], np.float64).sum(1)
            if self._log is not None:
                self._log.append(self._log_rows(rows))

    def _log_rows(self, rows: slice) -> dict[str, Array]:
        """[C, rows, ...] each."""
        arrays = {"throughput": self._average_mbps, "backlogged": self._counted}
        arrays |= {name: self._user_log[name] for name in ("user_id", "delivered_mbps")}
        if self._rules["accounts"][0]:
            arrays |= {name: self._user_log[name] for name in ("queue_megabits", "blocks")}
        arrays |= {name: self._cell_log[name] for name in CELL_LOG.names or ()}
        return {name: array[rows].swapaxes(0, 1).copy() for name, array in arrays.items()}


def _new_cells(seed: int, shard: GpfShard, files_per_tti: float) -> Array:
    """Empty cells under proportional fair, each seeded by its own id."""
    cells = np.zeros(shard.cells, CELL)
    cells["alpha"] = cells["beta"] = 1
    for cell, cell_id in zip(cells, shard.cell_ids, strict=True):
        rng = np.random.default_rng([seed, cell_id])
        for stream in ("population_stream", "traffic_stream", "loss_stream"):
            cell[stream] = rng.integers(1 << 64, dtype=np.uint64)
        cell["fading_start"], cell["first_trace"] = rng.integers(ROWS, size=2)
        cell["next_file_slot"] = rng.exponential() / files_per_tti if files_per_tti else np.inf
    return cells


def _new_users(seed: int, shard: GpfShard, profiles: Array) -> Array:
    """Each source of traffic has its own stream, and starts at a random phase."""
    users = np.tile(profiles, (shard.cells, 1))
    sources = profiles["period_slots"] > 0
    users["next_arrival_slot"] = np.inf
    for own, cell_id in zip(users, shard.cell_ids, strict=True) if sources.any() else ():
        rng = np.random.default_rng([seed, cell_id, 1])
        own["traffic_stream"] = rng.integers(1 << 64, size=len(own), dtype=np.uint64)
        draws = rng.random(len(own))
        periods = np.where(own["traffic"] == FILES, -np.log1p(-draws), draws)
        own["next_arrival_slot"][sources] = (periods * own["period_slots"])[sources]
    return users


def _fixed_qos(users: Array) -> dict[str, Array]:
    """A user's `ue_id` is its index plus one."""
    ue_id = np.tile(np.arange(1, users.shape[1] + 1, dtype=np.uint64), (len(users), 1))
    names = ("slice_id", "guaranteed_mbps", "delay_budget_ms")
    return {name: users[name].copy() for name in names} | {"ue_id": ue_id}
