"""What a cell's own reports show of its site: which beams are strong together, and which follow.

None of it relies on how the codebook is numbered.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Floats, Ints
from fairbeam.beam.algorithms.tracker.in_flight import Readings
from fairbeam.beam.messages import BeamShard

BEAM_FEATURES, CELL_FEATURES = 7, 6
OFFSET_MOVES, PAIR_MOVES = 0, 2
"""The features that hold the root of the share of moves which lead to a beam."""

_PAIRS = 1 << 16  # the most pairs of beams kept per cell
_MOST_MOVES = 4000  # counts are halved here, so that a site that changes is learned again
_MOST_READINGS = 200  # the memory of a mean
_CLOSE = 0.7  # an amplitude within 3 dB of the strongest
_CELL = np.dtype([(name, "f4") for name in ("reports", "moves", "move_rate", "jump_share")])
_MOVES, _AMPLITUDE, _READINGS = range(3)
_ARRIVALS, _WINS, _CONTESTS = range(3)


class SiteStatistics(NamedTuple):
    """A move is a change of a user's strongest beam. Amplitudes are relative to that beam."""

    totals: Array
    offsets: Floats
    """By the difference of two beams' numbers, which carries over to beams not yet seen."""
    beams: Floats
    pairs: Ints
    """Moves and amplitudes by pair. In a large codebook, beams take a row from each other."""
    owners: Ints
    last: Ints
    """Each user's strongest beam."""
    columns: int

    @classmethod
    def of(cls, shard: BeamShard) -> "SiteStatistics":
        cells, beams = shard.cells, shard.beams
        rows = min(beams, _PAIRS // beams)
        return cls(
            totals=np.zeros(cells, _CELL),
            offsets=np.zeros((cells, 3, 2 * beams), np.float32),
            beams=np.zeros((cells, 3, beams), np.float32),
            pairs=np.zeros((cells, rows, 2, beams), np.uint8),
            owners=np.full((cells, rows), -1),
            last=np.full(cells * shard.users, -1),
            columns=beams // shard.codebook_rows,
        )


@njit(cache=True, fastmath=True)
def observe(
    readings: Readings, statistics: SiteStatistics, by_beam: Floats, by_user: Floats
) -> None:
    """Record a report. Write the first rows of `by_beam` [N, ·, M] and `by_user` [N, ·]."""
    power, strongest, fresh = readings.power, readings.strongest, readings.fresh
    totals, offsets, beams, pairs, owners, last, columns = statistics
    for user, best in enumerate(strongest):
        cell = user // (len(strongest) // len(totals))
        if fresh[user]:
            last[user], by_beam[user], by_user[user] = -1, 0, 0
        if best < 0:
            continue
        row = best % owners.shape[1]
        if owners[cell, row] != best:
            owners[cell, row], pairs[cell, row] = best, 0
        site = (totals[cell], offsets[cell], beams[cell], pairs[cell], owners[cell])
        read = readings.read_beams[user, : readings.read_count[user]]
        second = _record_scan(power[user], read, best, site)
        if last[user] >= 0:
            _record_move(last[user], best, columns, site)
        last[user] = best
        _describe(best, second, columns, site, by_beam[user], by_user[user])


@njit(cache=True, fastmath=True)
def _record_scan(power: Floats, read: Ints, best: int, site: tuple[Array, ...]) -> int:
    """Returns the second strongest beam, or `best` if there is none."""
    total, offsets, beams, pairs, owners = site
    total["reports"] += 1
    count, second, second_power = len(power), best, 0.0
    pair = pairs[best % len(owners), _AMPLITUDE]
    for beam in read:
        amplitude = math.sqrt(power[beam] / power[best])
        stored = 1 + 254 * amplitude
        pair[beam] = round(0.75 * pair[beam] + 0.25 * stored if pair[beam] else stored)
        for offset in (count + beam - best, count + best - beam):
            seen = offsets[_READINGS, offset] = min(offsets[_READINGS, offset] + 1, _MOST_READINGS)
            offsets[_AMPLITUDE, offset] += (amplitude - offsets[_AMPLITUDE, offset]) / seen
        if amplitude > _CLOSE:
            seen = beams[_CONTESTS, beam] = min(beams[_CONTESTS, beam] + 1, _MOST_READINGS)
            beams[_WINS, beam] += ((beam == best) - 0.5 - beams[_WINS, beam]) / (seen + 4)
        if beam != best and power[beam] > second_power:
            second, second_power = beam, power[beam]
    return second


@njit(cache=True)
def _record_move(last: int, best: int, columns: int, site: tuple[Array, ...]) -> None:
    """A move also counts, by half, for the way back."""
    total, offsets, beams, pairs, owners = site
    total["move_rate"] += ((best != last) - total["move_rate"]) / min(total["reports"], 1000)
    if best == last:
        return
    total["moves"] += 1
    apart = max(abs(best % columns - last % columns), abs(best // columns - last // columns))
    total["jump_share"] += ((apart > 2) - total["jump_share"]) / min(total["moves"] + 1, 200)
    count = beams.shape[1]
    beams[_ARRIVALS, best] += 1
    for start, end, weight in ((last, best, 2), (best, last, 1)):
        offsets[_MOVES, count + end - start] += weight / 3
        if owners[start % len(owners)] == start:
            moves = pairs[start % len(owners), _MOVES]
            if moves[end] > 250:
                for beam in range(count):
                    moves[beam] //= 2
            moves[end] += weight
    if total["moves"] > _MOST_MOVES:
        total["moves"] /= 2
        for beam in range(count):
            beams[_ARRIVALS, beam] /= 2
            offsets[_MOVES, beam] /= 2
            offsets[_MOVES, count + beam] /= 2


@njit(cache=True, fastmath=True, error_model="numpy")
def _describe(
    best: int, second: int, columns: int, site: tuple[Array, ...], by_beam: Floats, by_user: Floats
) -> None:
    total, offsets, beams, pairs, owners = site
    count, one = beams.shape[1], np.float32(1)
    own = pairs[best % len(owners)]
    other = pairs[second % len(owners), _AMPLITUDE]
    other_scale = np.float32((second != best and owners[second % len(owners)] == second) / 255)
    moves, amplitudes = offsets[_MOVES, count - best :], offsets[_AMPLITUDE, count - best :]
    departures = 4
    for beam in range(count):
        departures += own[_MOVES, beam]
    per_move, per_departure = one / np.float32(total["moves"] + 4), one / np.float32(departures)
    usual = np.float32(1 + total["moves"] / count)
    for beam in range(count):
        by_beam[OFFSET_MOVES, beam] = math.sqrt(moves[beam] * per_move)
        by_beam[1, beam] = amplitudes[beam]
    for beam in range(count):
        by_beam[PAIR_MOVES, beam] = math.sqrt(np.float32(own[_MOVES, beam]) * per_departure)
        by_beam[3, beam] = np.float32(own[_AMPLITUDE, beam]) * np.float32(1 / 255)
    for beam in range(count):
        by_beam[4, beam] = np.float32(other[beam]) * other_scale
    for beam in range(count):
        by_beam[5, beam] = beams[_ARRIVALS, beam] / (beams[_ARRIVALS, beam] + usual)
        by_beam[6, beam] = beams[_WINS, beam]
    by_user[0] = total["moves"] / (total["moves"] + 50)
    by_user[1] = departures / (departures + 20)
    by_user[2] = math.sqrt(total["move_rate"])
    by_user[3] = total["jump_share"]
    by_user[4] = offsets[_AMPLITUDE, count + 1 if count > 1 else 0]
    by_user[5] = offsets[_AMPLITUDE, count + columns if columns < count else 0]
