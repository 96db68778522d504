"""Each user's scan history, as patches of the codebook round its strongest beams.

The rules are fixed, not learned. So any model version can take over at any report, and stored
models and experience stay valid.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from fairbeam.arrays import Floats, Ints
from fairbeam.beam.algorithms.tracker.in_flight import Readings
from fairbeam.beam.algorithms.tracker.patch import TAPS, neighbours
from fairbeam.beam.messages import BeamShard
from fairbeam.wire.limits import MAX_BEAMS

# A scan gives a beam a level, ln(1 + P) / 4; an amplitude, √(P / peak); and a lead, (P / peak)⁸.
# The long-term statistics are peaks of these, which decay by the factors below per report:
# the constant 1; scanned, level, lead; scanned, level, lead; level.
_DECAY = np.array([0, 0, 0, 0, 0.9, 0.9, 0.97, 0.995], np.float32)
LONG_TERM = len(_DECAY)
SCANNED, _RECENT_SCAN, RECENT_LEVEL, _HELD_LEVEL = 1, 4, 5, 7
_FORGOTTEN = 0.01  # of _RECENT_SCAN, which is 44 reports after a scan
# The short-term ones: the lead's peak, decaying by 0.8; the amplitude; whether it was scanned one
# report ago; the amplitude one and two reports ago; the lead one, two and three reports ago.
_STATS = 2 * LONG_TERM
_FLOOR = np.float32(1e-4)  # denormal numbers are slow
_DECAYS = np.tile(_DECAY, MAX_BEAMS)
_FLOORS = np.tile(np.array([1] + [_FLOOR] * (LONG_TERM - 1), np.float32), MAX_BEAMS)

NEAR = slice(0, TAPS * _STATS)
HOME = slice(NEAR.stop, NEAR.stop + TAPS * LONG_TERM)
# The summary: 0; the peak's level; its drop from each of the last three peaks and from three moving
# averages; the strongest beam's position; the codebook's size; the delay; planar; circular; zeros.
_HOME, _SUMMARY = HOME.start, HOME.stop
POSITION, CIRCULAR, FEATURES = _SUMMARY + 8, _SUMMARY + 12, _SUMMARY + 16
_AVERAGING = (0.2, 0.03, 0.003)


class Memory(NamedTuple):
    """Holds the network's first four inputs, for N = C × U users."""

    features: Floats
    """The statistics of the patch NEAR the strongest beam; the long-term ones round HOME, the
    strongest beam of late, which may now be blocked; and the summary."""
    far: Floats
    """[N, M × LONG_TERM]: the long-term statistics of every beam."""
    near_taps: Ints
    """Each beam's tap (position) in the NEAR patch, or TAPS if it is outside."""
    home_taps: Ints
    short: Floats
    patches: Ints
    position: Floats
    log_peaks: Floats

    @classmethod
    def of(cls, shard: BeamShard) -> "Memory":
        users, beams, rows = shard.cells * shard.users, shard.beams, shard.codebook_rows
        features = np.zeros((users, FEATURES), np.float32)
        features[:, POSITION + 1 : CIRCULAR + 1] = (
            math.log2(beams / 64) / 2,
            math.log1p(shard.control_delay / shard.report_period),
            rows > 1,
            shard.circular,
        )
        return cls(
            features,
            far=np.zeros((users, beams * LONG_TERM), np.float32),
            near_taps=np.full((users, beams), TAPS),
            home_taps=np.full((users, beams), TAPS),
            short=np.zeros((users, beams * LONG_TERM), np.float32),
            patches=neighbours(beams, rows, shard.circular),
            position=np.tile(np.linspace(-1, 1, beams // rows), rows),
            log_peaks=np.zeros(users),
        )


@njit(cache=True, fastmath=True)
def observe(readings: Readings, memory: Memory) -> None:
    """Record a report. Where one was lost, the user's history stands still."""
    power, strongest, fresh = readings.power, readings.strongest, readings.fresh
    features, far, near_taps, home_taps, short, patches, position, log_peaks = memory
    beams = power.shape[1]
    for user in range(len(power)):
        own, long, last, best = features[user], far[user], short[user], strongest[user]
        if fresh[user]:
            long[:], last[:], own[:POSITION] = 0, 0, 0
        if best < 0:
            continue
        _age(long, last)
        read = readings.read_beams[user, : readings.read_count[user]]
        home = _record(power[user], read, power[user, best], long, last)
        log_peak = math.log(1.0 + power[user, best])
        _update_summary(own[_SUMMARY:], log_peak, log_peaks[user])
        own[POSITION], log_peaks[user] = position[best], log_peak
        for beam in range(beams):
            near_taps[user, beam] = home_taps[user, beam] = TAPS
        for tap in range(TAPS):
            near_beam, home_beam = patches[best, tap], patches[home, tap]
            if near_beam < beams:
                near_taps[user, near_beam] = tap
            if home_beam < beams:
                home_taps[user, home_beam] = tap
            _copy(long, near_beam, own, tap * _STATS)
            _copy(last, near_beam, own, tap * _STATS + LONG_TERM)
            _copy(long, home_beam, own, _HOME + tap * LONG_TERM)


@njit(cache=True, inline="always")
def _copy(statistics: Floats, beam: int, features: Floats, first: int) -> None:
    """A beam outside the codebook has zeros."""
    inside, at = np.float32(beam * LONG_TERM < len(statistics)), beam * LONG_TERM
    values = _load(statistics, min(at, len(statistics) - LONG_TERM))
    for index in range(LONG_TERM):
        features[np.uint64(first) + np.uint64(index)] = inside * values[index]


@njit(cache=True, inline="always")
def _load(row: Floats, first: int) -> tuple[float, ...]:
    """One beam's statistics. Unsigned indices, and loads before stores, allow vector code."""
    at, u = np.uint64(first), np.uint64
    return (
        row[at],
        row[at + u(1)],
        row[at + u(2)],
        row[at + u(3)],
        row[at + u(4)],
        row[at + u(5)],
        row[at + u(6)],
        row[at + u(7)],
    )


@njit(cache=True, fastmath=True)
def _age(long: Floats, last: Floats) -> None:
    for at in range(0, len(long), LONG_TERM):
        if long[at + _RECENT_SCAN] < _FORGOTTEN:  # its short-term statistics are at their floor
            continue
        old, was = _load(long, at), _load(last, at)
        trail = max(np.float32(0.8) * was[0], _FLOOR)
        new = (trail, _FLOOR, old[SCANNED], was[1], was[3], old[3], was[5], was[6])
        for index in range(LONG_TERM):
            last[np.uint64(at) + np.uint64(index)] = new[index]
    for index in range(len(long)):
        long[index] = max(_DECAYS[index] * long[index], _FLOORS[index])


@njit(cache=True, fastmath=True)
def _record(power: Floats, read: Ints, peak: float, long: Floats, last: Floats) -> int:
    """Returns the home beam."""
    for beam in read:
        at, share = beam * LONG_TERM, max(power[beam] / peak, 1e-8)
        level, lead = _level(math.log(1.0 + power[beam])), max(share**8, 1e-4)
        for index, value in enumerate((1.0, level, lead, 1.0, level, lead, level)):
            long[at + 1 + index] = max(long[at + 1 + index], value)
        last[at], last[at + 1] = max(last[at], lead), math.sqrt(share)
    home, held = 0, np.float32(0)
    for beam in range(len(power)):
        if long[beam * LONG_TERM + _HELD_LEVEL] > held:
            home, held = beam, long[beam * LONG_TERM + _HELD_LEVEL]
    return home


@njit(cache=True)
def _level(log_power: float) -> float:
    """It flattens above 43 dB, where the noise no longer matters and is often only a guess."""
    return min(log_power, 9 + log_power / 10) / 4


@njit(cache=True)
def _update_summary(summary: Floats, log_peak: float, last_log_peak: float) -> None:
    drop = last_log_peak - log_peak if summary[1] else 0.0
    summary[1] = _level(log_peak)
    summary[4], summary[3], summary[2] = drop + summary[3], drop + summary[2], drop
    for index, rate in enumerate(_AVERAGING):
        summary[5 + index] = drop + (1 - rate) * summary[5 + index] + 1e-12
