"""A RAN outside the pods that notes, in wall time, when each of its cells is controlled."""

import threading
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import pairwise
from typing import NamedTuple

from fairbeam.wire.link import Link
from fairbeam_sim.ran import Ran
from fairbeam_sim.scenarios import load_scenario

RAN_ID = "lab"
_PERIOD_S = 0.1
# Scheduler streams reopen often, so also at the worst moments. Beam streams stay open until their
# pod goes, as a client's do by default.
_RENEWAL = {"gpf": {"renew_s": 10}, "beam": {}}


class Gap(NamedTuple):
    seconds: float
    start: str
    late_controls: int
    """Controls that came during it, but had expired. They point to a starved node."""


class OutsideRan:
    """`targets` gives each (task, cell) its address. Each has a stream of its own."""

    def __init__(self, targets, tls):
        self._stack = ExitStack()
        self._controls = defaultdict(list)
        self._late = defaultdict(list)
        self._objectives = defaultdict(list)
        self._streams = {}
        for (task, cell), target in targets.items():
            ran = Ran(load_scenario(task).build(0, [cell], ran_id=RAN_ID))
            link = self._stack.enter_context(Link(ran.shard, target, tls, **_RENEWAL[task]))
            self._streams[task, cell] = link, ran
            link.send(ran.step())
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        self._stack.close()

    def versions(self, since):
        """The model versions that have controlled each cell."""
        return {key: {v for at, v in self._controls[key] if at > since} for key in self._streams}

    def objectives(self, key, name, since):
        """The values of an objective that the cell was told. Each new stream tells it anew."""
        return [told[name].item() for at, told in self._objectives[key] if at > since]

    def longest_gaps(self, since):
        now, gaps = time.monotonic(), {}
        for key in self._streams:
            times = [since, *(at for at, _ in self._controls[key] if since < at < now), now]
            seconds, start = max((later - earlier, earlier) for earlier, later in pairwise(times))
            late = sum(start < at < start + seconds for at in self._late[key])
            gaps[key] = Gap(seconds, time.ctime(time.time() - now + start), late)
        return gaps

    def _run(self):
        while not self._stop.wait(_PERIOD_S):
            for key, (link, ran) in self._streams.items():
                while arrival := link.receive():
                    answer = arrival.answer
                    if answer.objective:
                        self._objectives[key].append((time.monotonic(), answer.objective))
                    if not ran.offer(answer):
                        self._late[key].append(time.monotonic())
                    elif answer.active.all():
                        self._controls[key].append((time.monotonic(), answer.model_version.item()))
                link.send(ran.step())
