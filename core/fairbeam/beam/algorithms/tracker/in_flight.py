"""The scans that were requested and not yet reported, and what a report says of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.beam.messages import BeamReport, BeamShard

UNSCANNED, PLANNED, CHECK, AUDIT = range(4)
"""Why a beam is in a scan: the tracker expects it to win, checks itself, or labels experience."""

_LATE_REPORTS = 3  # how many reports past the declared delay a request is kept
_MOST_REQUESTS = 8
_UNREPORTED_SHARE = 0.4  # the power assumed for an unreported beam, over the weakest reported
_TINY = 1e-37
_REQUEST = np.dtype(
    [("user_id", "u4"), ("rings", "i4"), ("sampled_share", "f4"), ("predicted_miss", "f4")]
)


class Request(NamedTuple):
    """The scans of one control, for N = C × U users."""

    role: Ints
    """uint8 [N, M]: UNSCANNED, PLANNED, CHECK or AUDIT."""
    probability: Floats
    """[N, M]: that each beam is the best."""
    users: Array
    """[N] records: the user; how many rings its check covers; the share of the last ring that it
    samples, or 0 if it scans all of them whole; and the probability that PLANNED misses."""


class InFlightScans:
    """Keeps a few requests whatever the delay: under a long one, only every `stride`-th."""

    def __init__(self, shard: BeamShard) -> None:
        awaited = shard.control_delay // shard.report_period + _LATE_REPORTS
        self.stride = -(-awaited // _MOST_REQUESTS)
        shape = (shard.cells * shard.users, shard.beams)
        self._unkept, *self._free = (
            Request(np.zeros(shape, np.uint8), np.zeros(shape, "f4"), np.zeros(shape[0], _REQUEST))
            for _ in range(min(awaited, _MOST_REQUESTS) + 1)
        )
        self._kept: dict[int, Request] = {}
        self._decisions = -1

    def add(self, slot: int) -> tuple[Request, bool]:
        """A request to fill in for the answer to `slot`, and whether it will be kept."""
        self._decisions += 1
        if self._decisions % self.stride:
            return self._unkept, False
        if slot not in self._kept:
            oldest = None if self._free else next(iter(self._kept))
            self._kept[slot] = self._free.pop() if oldest is None else self._kept.pop(oldest)
        return self._kept[slot], True

    def find(self, slot: int) -> Request:
        """The request that answered `slot`, or else one that is for no user."""
        if (request := self._kept.get(slot)) is None:
            request = self._unkept
            request.users["user_id"] = 0
        return request


class Readings(NamedTuple):
    """One report, as the tracker's memory takes it in. A loader and then `read` refill it."""

    user_id: Ints
    applied: Bools
    scanned: Bools
    reported: Floats
    """[N, M]: the report's powers, 0 where it has none."""
    power: Floats
    """[N, M]: without audits, so that a model never needs them, and with a guess for each
    beam that was scanned but not reported. It is 0 for the others."""
    strongest: Ints
    """[N]: the strongest beam in `power`, or −1 if the user is absent or its report lost."""
    fresh: Bools
    """[N]: the users that have just arrived."""
    requested: Bools
    """[N]: the users that were scanned as the request asked."""
    known_id: Ints
    read_beams: Ints
    read_count: Ints
    """A user's first `read_count` of `read_beams` [N, M] are those with a `power`, ascending."""

    @classmethod
    def of(cls, shard: BeamShard) -> "Readings":
        users = shard.cells * shard.users
        return cls(
            user_id=np.zeros(users, np.uint32),
            applied=np.zeros(shard.cells, bool),
            scanned=np.zeros((users, shard.beams), bool),
            reported=np.zeros((users, shard.beams), np.float32),
            power=np.zeros((users, shard.beams), np.float32),
            strongest=np.zeros(users, np.int64),
            fresh=np.zeros(users, bool),
            requested=np.zeros(users, bool),
            known_id=np.zeros(users, np.uint32),
            read_beams=np.zeros((users, shard.beams), np.int16),
            read_count=np.zeros(users, np.int64),
        )

    def loader(self, shard: BeamShard) -> Callable[[BeamReport], None]:
        """Copies give the compiled loops one signature, whatever arrays a report holds."""
        shape = (shard.cells, shard.users, shard.beams)
        user_id, applied = self.user_id.reshape(shape[:2]), self.applied
        scanned, reported = self.scanned.reshape(shape), self.reported.reshape(shape)

        def load(report: BeamReport) -> None:
            user_id[...], applied[...] = report.user_id, report.applied
            scanned[...], reported[...] = report.scanned, report.power

        return load


@njit(cache=True)
def read(readings: Readings, request: Request) -> None:
    user_id, applied, scanned, reported, power, strongest, fresh, requested = readings[:8]
    known_id, read_beams, read_count = readings[8:]
    role, requests = request.role, request.users
    users, beams = power.shape
    for user in range(users):
        fresh[user] = user_id[user] != known_id[user]
        known_id[user] = user_id[user]
        applies = applied[user // (users // len(applied))]
        asked = applies & (user_id[user] != 0) & (requests[user]["user_id"] == user_id[user])
        for beam in range(beams):  # some RANs list only the beams that the UE reported
            scanned[user, beam] |= asked & (role[user, beam] != UNSCANNED)
            power[user, beam] = 0
        count, best, peak, weakest = 0, -1, np.float32(0), np.float32(np.inf)
        for beam in range(beams):
            if scanned[user, beam]:
                value = reported[user, beam]
                weakest = min(weakest, value) if value > 0 else weakest
                if not (asked and role[user, beam] == AUDIT):
                    read_beams[user, count], count = beam, count + 1
                    if value > peak:
                        best, peak = beam, value
        if user_id[user] == 0 or best < 0:
            count, best = 0, -1
        requested[user], strongest[user], read_count[user] = asked, best, count
        assumed = max(_UNREPORTED_SHARE * float(weakest), _TINY)
        for beam in read_beams[user, :count]:
            value = reported[user, beam]
            power[user, beam] = value if value > 0 else assumed
