"""What the network knows of each single beam: its last readings, their age, and the site."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Floats, Ints
from fairbeam.beam.algorithms.tracker import motion, site
from fairbeam.beam.algorithms.tracker.in_flight import Readings
from fairbeam.beam.messages import BeamShard

# The rows of `by_beam` that follow the site's. A deficit is a reading's distance in dB below the
# strongest of its own scan, and a gap its distance below the strongest of the latest scan.
(
    _DEFICIT,
    _GAP,
    _SMOOTH_GAP,
    _EXTRAPOLATED_DEFICIT,
    _DEFICIT_CHANGE,
    _UNREPORTED,
    _FRESHNESS,
    _AGE,
    _CHANGE_SINCE,
    _WON_LATELY,
    _NEIGHBOUR_STRENGTH,
    _COLUMNS_APART,
    _ROWS_APART,
) = range(site.BEAM_FEATURES, site.BEAM_FEATURES + 13)
BEAM_FEATURES = _ROWS_APART + 1 + motion.BEAM_FEATURES
# The same for `by_user`. Jitter is the mean change of the strongest beam's reading, j dB,
# as j / (j + 1).
_MOVE_RATE, JITTER, _UNREPORTED_SHARE, _LOST, _USER_AGE, _PERIOD = range(
    site.CELL_FEATURES, site.CELL_FEATURES + 6
)
USER_FEATURES = _PERIOD + 1 + motion.USER_FEATURES

_LEVEL_DB, _SMOOTH_DB, _DEFICIT_DB, _SLOPE_DB, _REPORTS_AGO, _CHANGES = range(6)
_USER = np.dtype(
    [("best", "i4"), *((name, "f4") for name in ("reports", "lost", "move_rate", "jitter_db"))]
)
_WON_DECAY, _LEAST_WON = np.float32(0.99), np.float32(1e-4)
_NEVER = 1e4  # the age of a beam that has no reading


class BeamFeatures(NamedTuple):
    """Holds the network's last two inputs, for N = C × U users. All lie between −1 and 2."""

    by_beam: Floats
    by_user: Floats
    plausibility: Floats
    """A guess at the best beam that needs no network. It is not normalised."""
    users: Array
    history: Floats
    motions: Floats
    grid: Floats
    """[2, M]: each beam's row and column."""
    strength: Floats
    """Room for one user's beams, with a row of zeros on each side."""
    columns: int
    horizon: float
    """The reports until a control has acted."""
    log_period: float

    @classmethod
    def of(cls, shard: BeamShard) -> "BeamFeatures":
        users, beams = shard.cells * shard.users, shard.beams
        columns = beams // shard.codebook_rows
        return cls(
            by_beam=np.zeros((users, BEAM_FEATURES, beams), np.float32),
            by_user=np.zeros((users, USER_FEATURES), np.float32),
            plausibility=np.zeros((users, beams), np.float32),
            users=np.zeros(users, _USER),
            history=np.zeros((users, 6, beams), np.float32),
            motions=np.zeros((users, *motion.STATE), np.float32),
            grid=np.array(np.divmod(np.arange(beams), columns), np.float32),
            strength=np.zeros(beams + 2 * columns, np.float32),
            columns=columns,
            horizon=1 + shard.control_delay / shard.report_period,
            log_period=min(math.log(shard.report_period) / 2, 2.0),
        )


@njit(cache=True, fastmath=True)
def observe(readings: Readings, features: BeamFeatures) -> None:
    """Record a report, after the site's statistics have written their features."""
    power, reported = readings.power, readings.reported
    strongest, fresh = readings.strongest, readings.fresh
    by_beam, by_user, plausibility, users, history, motions, grid = features[:7]
    strength, columns, horizon, log_period = features[7:]
    for index, best in enumerate(strongest):
        user, own, summary = users[index], history[index], by_user[index]
        if fresh[index]:
            user["reports"] = user["lost"] = user["move_rate"] = user["jitter_db"] = 0
            own[:], own[_REPORTS_AGO], own[_DEFICIT_DB] = 0, _NEVER, 30
            motions[index] = 0
        if best >= 0:
            read = readings.read_beams[index, : readings.read_count[index]]
            unreported = _record(
                power[index], reported[index], read, best, user, own, by_beam[index]
            )
            motion.record(power[index], read, best, grid, motions[index])
            rate = 1 / min(float(user["reports"]), 30)
            summary[_UNREPORTED_SHARE] += rate * (unreported + 1e-9 - summary[_UNREPORTED_SHARE])
        elif user["reports"]:
            user["lost"] += 1
            for beam in range(power.shape[1]):
                own[_REPORTS_AGO, beam] += 1
        else:
            continue
        _describe(user["best"], own, grid, horizon, by_beam[index])
        _describe_neighbours(columns, strength, by_beam[index])
        motion.describe(motions[index], grid, horizon + user["lost"], by_beam[index], summary)
        _guess(by_beam[index], plausibility[index])
        summary[_MOVE_RATE] = math.sqrt(user["move_rate"])
        summary[JITTER] = user["jitter_db"] / (user["jitter_db"] + 1)
        summary[_LOST] = 2 * user["lost"] / (user["lost"] + 1)
        summary[_USER_AGE] = user["reports"] / (user["reports"] + 10)
        summary[_PERIOD] = log_period


@njit(cache=True, fastmath=True)
def _record(
    power: Floats,
    reported: Floats,
    read: Ints,
    best: int,
    user: Array,
    own: Floats,
    by_beam: Floats,
) -> bool:
    """Add one scan to a user's history. Returns whether it had beams that were not reported."""
    peak_db, last, change = 10 * math.log10(power[best]), user["best"], 0.0
    if user["reports"]:
        rate = 1 / min(float(user["reports"]), 30)
        step_db = min(abs(peak_db - own[_LEVEL_DB, last]), 6.0)
        user["jitter_db"] += rate * (step_db + 1e-9 - user["jitter_db"])
        user["move_rate"] += rate * ((best != last) + 1e-9 - user["move_rate"])
        change = (best != last) + step_db / 6
    user["best"], user["lost"] = best, 0
    user["reports"] += 1
    for beam in range(len(power)):
        own[_REPORTS_AGO, beam] += np.float32(1)
        own[_CHANGES, beam] += np.float32(change)
    unreported = False
    for beam in range(len(power)):
        by_beam[_WON_LATELY, beam] = max(_WON_DECAY * by_beam[_WON_LATELY, beam], _LEAST_WON)
    for beam in read:
        level_db, ago = 10 * math.log10(power[beam]), own[_REPORTS_AGO, beam]
        guessed = reported[beam] == 0
        closer_db = own[_DEFICIT_DB, beam] - (peak_db - level_db)
        if guessed or by_beam[_UNREPORTED, beam] or ago >= _NEVER:
            closer_db = 1e-9
        weight = ago / (ago + 2)
        own[_SLOPE_DB, beam] += weight * (closer_db / ago + 1e-9 - own[_SLOPE_DB, beam])
        own[_SMOOTH_DB, beam] += weight * (level_db - own[_SMOOTH_DB, beam])
        own[_LEVEL_DB, beam], own[_DEFICIT_DB, beam] = level_db, peak_db - level_db
        own[_REPORTS_AGO, beam] = own[_CHANGES, beam] = 0
        by_beam[_DEFICIT_CHANGE, beam] = _squash(closer_db, 1)
        by_beam[_UNREPORTED, beam] = guessed
        unreported |= guessed
    by_beam[_WON_LATELY, best] = 1
    return unreported


@njit(cache=True, inline="always")
def _squash(value: float, half: float) -> np.float32:
    """Into (−1, 1), with `half` at 0.5."""
    return np.float32(value) / (abs(np.float32(value)) + np.float32(half))


@njit(cache=True, fastmath=True, error_model="numpy")
def _describe(best: int, own: Floats, grid: Floats, horizon: float, by_beam: Floats) -> None:
    """Short loops, which the compiler turns into vector instructions."""
    beams, one = own.shape[1], np.float32(1)
    peak_db, smooth_db = own[_LEVEL_DB, best], own[_SMOOTH_DB, best]
    row, column = grid[0, best], grid[1, best]
    for beam in range(beams):
        by_beam[_DEFICIT, beam] = _squash(own[_DEFICIT_DB, beam], 1.5)
        by_beam[_GAP, beam] = _squash(peak_db - own[_LEVEL_DB, beam], 10)
    for beam in range(beams):
        by_beam[_SMOOTH_GAP, beam] = _squash(smooth_db - own[_SMOOTH_DB, beam], 3)
        by_beam[_CHANGE_SINCE, beam] = _squash(own[_CHANGES, beam], 5)
    for beam in range(beams):
        gained_db = own[_SLOPE_DB, beam] * (own[_REPORTS_AGO, beam] + np.float32(horizon))
        by_beam[_EXTRAPOLATED_DEFICIT, beam] = _squash(own[_DEFICIT_DB, beam] - gained_db, 1.5)
    for beam in range(beams):
        by_beam[_FRESHNESS, beam] = one - _squash(own[_REPORTS_AGO, beam], 2)
        by_beam[_AGE, beam] = _squash(own[_REPORTS_AGO, beam], 40)
    for beam in range(beams):
        by_beam[_ROWS_APART, beam] = _squash(abs(grid[0, beam] - row), 1)
        by_beam[_COLUMNS_APART, beam] = _squash(abs(grid[1, beam] - column), 2)


@njit(cache=True, fastmath=True)
def _describe_neighbours(columns: int, padded: Floats, by_beam: Floats) -> None:
    """How strong the strongest of each beam's four neighbours was of late."""
    beams, one = by_beam.shape[1], np.float32(1)
    above, left, right = padded, padded[columns - 1 :], padded[columns + 1 :]
    strength, below = padded[columns:], padded[2 * columns :]
    for beam in range(beams):
        strength[beam] = (one - by_beam[_SMOOTH_GAP, beam]) * (one - by_beam[_AGE, beam])
    for beam in range(beams):
        by_beam[_NEIGHBOUR_STRENGTH, beam] = max(above[beam], left[beam], right[beam], below[beam])


@njit(cache=True, fastmath=True)
def _guess(by_beam: Floats, plausibility: Floats) -> None:
    """Beams that were nearly the strongest, their neighbours, and those that follow at the site."""
    one, half = np.float32(1), np.float32(0.5)
    for beam in range(len(plausibility)):
        close, beside = one - by_beam[_DEFICIT, beam], by_beam[_NEIGHBOUR_STRENGTH, beam]
        plausibility[beam] = close * close * close + half * beside * beside * beside
    for beam in range(len(plausibility)):
        by_offset, by_pair = by_beam[site.OFFSET_MOVES, beam], by_beam[site.PAIR_MOVES, beam]
        plausibility[beam] += by_offset * by_offset + by_pair * by_pair
