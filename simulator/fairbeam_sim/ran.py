"""The timing of controls (report period, delay, expiry), shared by all tasks and clocks."""

from collections import deque
from typing import Any

import numpy as np

from fairbeam.wire.messages import Answer
from fairbeam_sim.cells import Cells


class Ran:
    """Runs one shard from report to report, applying the answers that `offer` got in time."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.shard = cells.shard
        self.slot = -1
        """The last slot that was simulated."""
        self.late_controls = 0
        self.fallback_slots = np.zeros(self.shard.cells, np.int64)
        """[C]: slots after the first control was due in which the local rule ran."""
        self.in_force: Answer[Any] | None = None
        self._waiting: deque[tuple[int, Answer[Any]]] = deque()  # (acts after slot, answer)
        self._newest = -1
        self._none_applied = np.zeros(self.shard.cells, bool)

    @property
    def finished(self) -> bool:
        return self.slot + 1 >= self.cells.duration_slots

    def offer(self, answer: Answer[Any], took_slots: int = 0) -> bool:
        """Queue `answer`, which came `took_slots` whole slots after its report.

        A repeated, reordered or expired one is dropped and counted.
        """
        if answer.objective:
            self.cells.set_objective(answer.objective)
        after = max(answer.slot + max(self.shard.control_delay, took_slots), self.slot)
        if not self._newest < answer.slot <= self.slot or after >= answer.valid_until_slot:
            self.late_controls += 1
            return False
        self._newest = answer.slot
        self._waiting.append((after, answer))
        return True

    def step(self, slots: int | None = None) -> Any:
        """Simulate up to the next report, or `slots` slots, and return the report."""
        # The first report follows the first slot, so that control starts at once.
        last = self.slot + (slots or (self.shard.report_period if self.slot >= 0 else 1))
        while self.slot < last:
            self._advance(last)
        answer = self.in_force
        if answer is None:
            return self.cells.report(self.slot, -1, self._none_applied)
        return self.cells.report(self.slot, answer.slot, answer.active)

    def _advance(self, last: int) -> None:
        """Simulate up to slot `last`, stopping early when the answer in force changes."""
        delay, waiting = self.shard.control_delay, self._waiting
        while waiting and waiting[0][0] <= self.slot:
            self.in_force = waiting.popleft()[1]
        if self.in_force is not None and self.in_force.valid_until_slot <= self.slot:
            self.in_force = None
        answer = self.in_force
        if waiting:
            last = min(last, waiting[0][0])
        if answer is None:
            self.fallback_slots += max(0, last - max(self.slot, delay))
        else:
            last = min(last, answer.valid_until_slot)
            if 0 in answer.active.tobytes():  # several times as quick as numpy's own tests
                self.fallback_slots += ~answer.active * (last - self.slot)
        self.cells.advance(last - self.slot, answer)
        self.slot = last
