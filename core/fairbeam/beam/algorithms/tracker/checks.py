"""Randomised checks of the beams that the tracker did not plan to scan.

Those beams are ranked by probability and cut into rings. A check scans the first ring, or the first
two, and so on up to a full sweep. A miss is put down to the innermost ring that beats the planned
beams. Every check that reaches a ring has seen all rings inside it, so each miss counts once,
however many beams beat the plan, and the rings' rates add up to the miss rate.
"""

import math

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Floats, Ints
from fairbeam.beam.algorithms.tracker.in_flight import (
    AUDIT,
    CHECK,
    PLANNED,
    UNSCANNED,
    Readings,
    Request,
)
from fairbeam.wire.limits import MAX_BEAMS

RING_ENDS = (2, 8, 32, MAX_BEAMS)
"""How many unplanned beams lie in each ring and those inside it."""
RINGS = len(RING_ENDS)
MISS_FLOORS = (0.003, 0.01, 0.03, 0.05)
"""A scan's weight in a ring is its predicted miss probability plus this. The further out a miss is,
the less it has to do with what the network foresees."""
_LEAST_NOISE_SAMPLES = 8


@njit(cache=True)
def uniform(cell: int, user_id: int, slot: int, draw: int) -> float:
    """SplitMix64 of its arguments, so that a cell's checks are alike in any shard and process."""
    z = np.uint64(0)
    for part in (np.uint64(cell), np.uint64(user_id), np.uint64(slot), np.uint64(draw)):
        z += part + np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
    return (z >> np.uint64(11)) * 2.0**-53


@njit(cache=True)
def add_checks(cells: Array, slot: int, stride: int, asked: Request, ranked: Ints) -> None:
    """Add checks to `asked`, at the rates in `cells`, for one decision in `stride`."""
    role, probability, requests = asked
    for user in range(len(role)):
        cell, request = cells[user // (len(role) // len(cells))], requests[user]
        key = (cell["id"], request["user_id"], slot)
        draw = uniform(*key, 0) / stride
        rings = 0
        while rings < RINGS and draw < cell["check_rate"][rings]:
            rings += 1
        if not (rings and request["user_id"] and cell["cap"] > 1):
            continue
        own, likely = role[user], probability[user]
        planned = count(own, PLANNED)
        if planned == cell["cap"] < len(own):  # the least likely planned beam makes room
            least = -1
            for beam in range(len(own)):
                if own[beam] == PLANNED and (least < 0 or likely[beam] < likely[least]):
                    least = beam
            own[least], planned = UNSCANNED, planned - 1
            request["predicted_miss"] += likely[least]
        others = rank_unplanned(own, likely, RING_ENDS[min(rings, RINGS - 1) - 1], ranked)
        request["rings"] = rings
        while rings > 1 and RING_ENDS[rings - 2] >= others:  # the outer rings are empty
            rings -= 1
        first, end, room = 0, min(RING_ENDS[rings - 1], others), cell["cap"] - planned
        if end > room:  # under a cap, take a random sample of the outermost ring alone
            first = RING_ENDS[rings - 2] if rings > 1 else 0
            room = min(room, end - first)
            request["rings"], request["sampled_share"] = rings, room / (end - first)
            for rank in range(first, first + room):
                other = rank + int((end - rank) * uniform(*key, 1 + rank))
                ranked[rank], ranked[other] = ranked[other], ranked[rank]
            end = first + room
        for rank in range(first, end):
            own[ranked[rank]] = CHECK


@njit(cache=True)
def rank_unplanned(role: Ints, probability: Floats, ranks: int, beams: Ints) -> int:
    """List the unplanned beams in `beams`, the `ranks` likeliest first. Returns their number."""
    found = 0
    for beam in range(len(role)):
        if role[beam] != PLANNED:
            beams[found], found = beam, found + 1
    for rank in range(min(ranks, found)):
        best = rank
        for other in range(rank + 1, found):
            if _before(probability, beams[other], beams[best]):
                best = other
        beams[rank], beams[best] = beams[best], beams[rank]
    return found


@njit(cache=True)
def count(values: Array, wanted: int) -> int:
    found = 0
    for index in range(len(values)):
        found += values[index] == wanted
    return found


@njit(cache=True)
def _before(probability: Floats, one: int, other: int) -> bool:
    return probability[one] > probability[other] or (
        probability[one] == probability[other] and one < other
    )


@njit(cache=True)
def _shows_best_beam(reported: Floats) -> bool:
    """Not if the report was lost, or if it looks like single samples of the noise alone."""
    heard, total, least, most = 0, 0.0, np.inf, 0.0
    for power in reported:
        if power > 0:
            heard, total = heard + 1, total + power
            least, most = min(least, power), max(most, power)
    if heard < _LEAST_NOISE_SAMPLES:
        return heard > 0
    return not (least < 0.3 and 0.5 < total / heard < 2 and most < math.log(heard) + 3)


@njit(cache=True)
def count_checks(cells: Array, readings: Readings, asked: Request) -> None:
    """Add the outcome of `asked` to the counts in `cells`. Any full sweep serves as a check."""
    requested, scanned, reported = readings.requested, readings.scanned, readings.reported
    role, probability, requests = asked
    users, beams = role.shape
    for user in range(users):
        if not requested[user]:
            continue
        cell, request, own = cells[user // (users // len(cells))], requests[user], role[user]
        cell["reports"] += 1
        rings, share = request["rings"], request["sampled_share"]
        audited = by_ran = False
        if count(scanned[user], True) == beams:
            audited, by_ran = count(own, AUDIT) > 0, count(own, UNSCANNED) > 0
        swept = audited or by_ran
        if swept:
            rings, share = RINGS, 0.0
        if not rings:
            continue
        cell["sweeps"] += by_ran
        planned, planned_peak = 0, 0.0
        for beam in range(beams):
            if own[beam] == PLANNED:
                planned, planned_peak = planned + 1, max(planned_peak, reported[user, beam])
        telling = _shows_best_beam(reported[user])
        for ring in range(rings - 1 if share else 0, rings):
            if telling:
                weight = request["predicted_miss"] + MISS_FLOORS[ring]
                cell["checked_weight"][ring] += weight * (share or 1.0)
            if not audited:
                cell["covered"][ring] += share or 1.0
        first = -1
        for beam in range(beams):
            seen = own[beam] == CHECK or (swept and own[beam] != PLANNED)
            beats = seen and reported[user, beam] > planned_peak
            if beats and (first < 0 or _before(probability[user], beam, first)):
                first = beam
        if first < 0 or not telling:
            continue
        if share:
            # The unseen beams hide how many beat the plan. For a lost user, many do.
            rivals = request["predicted_miss"] * (beams - cell["cap"]) / (planned + 1)
            cell["misses"][rings - 1] += 1 / (1 + rivals)
            continue
        rank = ring = 0
        for beam in range(beams):
            rank += own[beam] != PLANNED and _before(probability[user], beam, first)
        while RING_ENDS[ring] <= rank:
            ring += 1
        cell["misses"][ring] += 1
