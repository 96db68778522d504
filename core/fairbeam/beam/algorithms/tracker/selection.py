"""Chooses the beams to scan from each beam's probability of being the best."""

from typing import NamedTuple

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Floats, Ints
from fairbeam.beam.algorithms.tracker.in_flight import PLANNED, UNSCANNED, Readings, Request
from fairbeam.beam.algorithms.tracker.settings import TrackerSettings
from fairbeam.beam.messages import BeamShard

_UNIFORM_PER_MARGIN = 0.4  # this much of each prediction is uniform, so that no beam is ruled out
_BACKLOG_DECAY = np.float32(0.998)
# A search's gain is halved once recent ones have taken this many beams. They are forgotten slowly.
_SEARCHED_BEAMS, _SEARCH_DECAY = 80, 0.97
_NEW_SCANS = 700  # a new cell has no proof that it misses little, so its backlog weighs double
_SERVED_PROBABILITY = 0.7
_NOISY_JITTER = 0.5  # readings that change by 1 dB from one report to the next
_PATH_BEAMS, _PATH_POINTS = 8, 4


class Selector(NamedTuple):
    """Scans the beams whose priority is above the cell's threshold.

    A beam's priority is its probability, which is the best rule for a single slot, plus a share of
    its backlog: the probability summed since its last scan. So an unlikely beam still gets a turn,
    before it can be missed for long. A user who may well be lost gets a lower threshold, but
    less so if its last searches were long and did not help.

    The probability is a blend of the network's and of a guess that needs no network.
    """

    backlogs: Floats
    search_wait: Ints
    searched: Floats
    priority: Floats
    """[M]: room for one user's."""
    timing: tuple[int, int, int]
    """The codebook's columns, the delay and the report period."""
    backlog_weight: float
    search_gain: float

    @classmethod
    def of(cls, shard: BeamShard, settings: TrackerSettings) -> "Selector":
        users, columns = shard.cells * shard.users, shard.beams // shard.codebook_rows
        return cls(
            backlogs=np.zeros((users, shard.beams), np.float32),
            search_wait=np.zeros(users, np.int64),
            searched=np.zeros(users),
            priority=np.zeros(shard.beams, np.float32),
            timing=(columns, shard.control_delay, shard.report_period),
            backlog_weight=settings.backlog_weight,
            search_gain=settings.search_gain,
        )


def beams_to_serve(predicted: Floats, jitter: Floats) -> Ints:
    """[N]: the likeliest beam where it beats the strongest of noisy readings, and elsewhere −1."""
    sure = (predicted.max(1) > _SERVED_PROBABILITY) & (jitter > _NOISY_JITTER)
    return np.where(sure, predicted.argmax(1), -1)


@njit(cache=True, fastmath=True)
def select(
    predicted: Floats,
    plausibility: Floats,
    readings: Readings,
    cells: Array,
    selector: Selector,
    asked: Request,
) -> None:
    """Fill in `asked`. The first two are [N, M], and `cells` are those of `psb_control`."""
    user_id, fresh, strongest = readings.user_id, readings.fresh, readings.strongest
    power, (role, probability, requests) = readings.power, asked
    backlogs, search_wait, searched, priority, timing, backlog_weight, search_gain = selector
    count, beams = predicted.shape
    for user in range(count):
        cell, own, backlog = cells[user // (count // len(cells))], probability[user], backlogs[user]
        if fresh[user]:
            backlog[:], search_wait[user], searched[user] = 0, 0, 0
        for beam in range(beams):
            own[beam] = predicted[user, beam]
        if timing[2] > 1 and strongest[user] >= 0:
            _spread_over_period(predicted[user], strongest[user], timing, own)
        weight = np.float32(backlog_weight * (1 + _NEW_SCANS / (_NEW_SCANS + cell["scans"])))
        uniform = _UNIFORM_PER_MARGIN * cell["margin"]
        _blend(plausibility[user], cell["guess_share"], uniform, own)
        for beam in range(beams):
            earlier = np.float32(0) if power[user, beam] > 0 else _BACKLOG_DECAY * backlog[beam]
            priority[beam] = own[beam] + weight * earlier
            backlog[beam] = earlier + own[beam]
        planned, miss = _mark(priority, cell["threshold"], own, role[user])
        search_wait[user] -= 1
        if search_wait[user] <= 0:
            gain = search_gain / (1 + (searched[user] / _SEARCHED_BEAMS) ** 2)
            lower = cell["threshold"] / (1 + gain * miss * miss)
            before, (planned, miss) = planned, _mark(priority, lower, own, role[user])
            searched[user] = _SEARCH_DECAY * searched[user] + (planned - before) + 1e-9
            if planned > 2 * before + 2:  # the next search waits for this one's result
                search_wait[user] = 1 + timing[1] // timing[2]
        if not 1 <= planned <= cell["cap"]:
            _mark_likeliest(priority, cell["cap"] if planned else 1, role[user])
        foreseen, floor = np.float32(0), np.float32(uniform / beams)
        for beam in range(beams):
            left_out = np.float32(role[user, beam] == UNSCANNED)
            backlog[beam] *= left_out
            foreseen += left_out * (predicted[user, beam] + floor)
        request = requests[user]
        request["user_id"], request["predicted_miss"] = user_id[user], min(max(foreseen, 0), 1)
        request["rings"], request["sampled_share"] = 0, 0


@njit(cache=True, fastmath=True)
def _blend(plausibility: Floats, share: float, uniform: float, probability: Floats) -> None:
    total = np.float32(1e-9)
    for beam in range(len(probability)):
        total += plausibility[beam]
    kept, scale = np.float32(1 - share - uniform), np.float32(share / total)
    floor = np.float32(uniform / len(probability))
    for beam in range(len(probability)):
        probability[beam] = kept * probability[beam] + scale * plausibility[beam] + floor


@njit(cache=True, fastmath=True)
def _mark(priority: Floats, threshold: float, probability: Floats, role: Ints) -> tuple[int, float]:
    """Plan the beams above `threshold`. Returns their number, and the probability of the rest."""
    planned, miss = 0, np.float32(0)
    for beam in range(len(role)):
        chosen = priority[beam] > np.float32(threshold)
        role[beam] = PLANNED if chosen else UNSCANNED
        planned += chosen
        miss += np.float32(0) if chosen else probability[beam]
    return planned, float(miss)


@njit(cache=True)
def _mark_likeliest(priority: Floats, count: int, role: Ints) -> None:
    """Plan exactly `count` beams."""
    role[:] = UNSCANNED
    for _ in range(count):
        beam = 0
        for other in range(len(role)):
            if priority[other] > priority[beam]:
                beam = other
        role[beam], priority[beam] = PLANNED, -np.inf


@njit(cache=True)
def _spread_over_period(
    predicted: Floats, start: int, timing: tuple[int, int, int], probability: Floats
) -> None:
    """The network predicts a control's last slot. Share that out over the beams on the way."""
    columns, delay, period = timing
    points = min(period, _PATH_POINTS)
    for end in range(len(predicted)):
        if predicted[end] < 1e-3:
            continue
        down, across = end // columns - start // columns, end % columns - start % columns
        for point in range(1, points):
            way = (delay + period * point / points) / (delay + period)
            if max(abs(down), abs(across)) > _PATH_BEAMS:  # a jump has no beams on the way
                way = 0.0
            moved = predicted[end] / points
            probability[end] -= moved
            # Half goes to each side, since the user may be anywhere within its beam.
            for shift in (-0.25, 0.25):
                row = round(down * way + shift * np.sign(down) * (way > 0))
                column = round(across * way + shift * np.sign(across) * (way > 0))
                probability[start + row * columns + column] += moved / 2
