"""Each cell's measured PSB with its interval, and the loop that steers it to the target."""

import math

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Bools, Floats
from fairbeam.beam.algorithms.tracker.checks import MISS_FLOORS, RING_ENDS, RINGS
from fairbeam.beam.algorithms.tracker.in_flight import PLANNED, Request
from fairbeam.beam.messages import BeamShard

# The share of scans whose check reaches each ring, and the most beams per scan that a ring costs.
_CHECK_RATE = (0.07, 0.02, 0.006, 0.003)
_MOST_RING_BEAMS = 0.3
_MOST_CHECK_FACTOR = 6.0
_EARLY_SCANS, _EARLY_GROWTH = 60, 1 / 5  # the scans between a new cell's sweeps, and their growth
_EARLY_BEAMS = 64  # a larger ring gets fewer of them, so that they cost no more

# Until checks say otherwise, the misses are those predicted plus a margin, and fall thus by ring.
_PRIOR_SHARE = (0.6, 0.22, 0.12, 0.06)
_MARGIN_SHARE, _MOST_MARGIN = 0.1, 0.005  # the share is of the allowed misses
_PRIOR_CHECKS = (25.0, 15.0, 10.0, 8.0)
# A ring forgets over this many scans, and sooner if it has counted this many misses.
_MEMORY_SCANS, _MEMORY_MISSES = 20_000, (40, 20, 12, 12)
_RECENT_SCANS = 400
_Z = 1.96

_QUICKEST_SCANS, _SLOWEST_SCANS = 100, 600  # the threshold's time constant
_LARGEST_STEP = 0.1  # up, in the threshold's logarithm, per report
_PRIOR_MISSES = 3.0  # the weight of the prediction in steering
_LEAST_RATIO = 0.4  # of real to predicted misses
# The threshold's ceiling, over the allowed miss rate, starts here and grows by 1 in so many scans.
_FIRST_CEILING, _CEILING_SCANS, _HIGHEST_THRESHOLD = 0.5, 3000, 0.4
# The share of a prediction that is not the network's: per point of the interval's lower half, per
# point of misses that the network did not foresee, and at most.
_GUESS_PER_DOUBT, _GUESS_PER_SURPRISE, _MOST_GUESS_SHARE = 0.11, 0.3, 0.3

# It counts reports, the RAN's own sweeps among them, and per ring: the scans that covered it, the
# weight of those whose check came back, and their misses.
_CELL = np.dtype(
    [
        *((name, "i8") for name in ("id", "cap", "audit_cap", "explore")),
        *(
            (name, "f8")
            for name in ("target", "threshold", "guess_share", "scans", "steered_scans")
        ),
        *(
            (name, "f8")
            for name in ("margin", "predicted_miss", "capped_share", "reports", "sweeps")
        ),
        *((name, "f8", RINGS) for name in ("covered", "checked_weight", "misses")),
        ("check_rate", "f8", RINGS),
    ]
)


def new_cells(shard: BeamShard) -> Array:
    cells = np.zeros(shard.cells, _CELL)
    cells["id"], cells["guess_share"] = shard.cell_ids, _GUESS_PER_DOUBT / 2
    return cells


def set_objective(cells: Array, target: Floats, cap: Floats) -> None:
    """Per cell, the PSB to reach and the most beams to plan."""
    changed = (cells["target"] != target) | (cells["cap"] != cap)
    cells["target"], cells["cap"] = target, cap
    cells["margin"] = np.minimum(_MARGIN_SHARE * (1 - target), _MOST_MARGIN)
    cells["threshold"][changed] = _FIRST_CEILING * (1 - target[changed])
    cells["steered_scans"][changed] = cells["capped_share"][changed] = 0


@njit(cache=True)
def update(
    cells: Array,
    request: Request,
    miss_share: float,
    check_factor: float,
    psb: Floats,
    low: Floats,
    high: Floats,
    attainable: Bools,
) -> None:
    """Steer after a decision. Fill in `psb` [C, U], and per cell its bounds and `attainable`.

    Checks measure, ring by ring, the real misses per predicted miss. That ratio times the recently
    predicted misses is the cell's miss rate. It needs no trust in the network's own confidence, and
    it follows a change of the threshold at once. Integral control moves the threshold until it is
    `miss_share` of what the target allows. While the interval is wide, or the misses exceed the
    prediction, the network is not trusted alone.
    """
    role, requests = request.role, request.users
    users, beams = len(role) // len(cells), role.shape[1]
    for index, cell in enumerate(cells):
        scans, predicted, capped = 0, 0.0, 0
        for user in range(index * users, (index + 1) * users):
            if requests[user]["user_id"]:
                scans += 1
                predicted += requests[user]["predicted_miss"]
                if cell["cap"] < beams:
                    planned = 0
                    for beam in range(beams):
                        planned += role[user, beam] == PLANNED
                    capped += planned >= cell["cap"] - 1
        if scans:
            _record(cell, scans, predicted / scans, capped / scans)
        miss, least, most = _measured_miss(cell, beams)
        if cell["cap"] < min(beams, RING_ENDS[1]):  # checks this small understate a high miss rate
            raised = max(cell["predicted_miss"] - miss, 0)
            miss, most = miss + raised, most + raised
        if scans:
            aim, recent = miss_share * (1 - cell["target"]), cell["predicted_miss"] + 1e-9
            steered = max(_pooled_miss(cell), least)
            ratio = max(steered / recent, _LEAST_RATIO)
            _steer(cell, scans, ratio * predicted / scans / aim, beams)
            surprise = _GUESS_PER_SURPRISE * max(steered - recent, 0)
            cell["guess_share"] = min(
                _GUESS_PER_DOUBT * (most - miss) + surprise, _MOST_GUESS_SHARE
            )
            _set_check_rates(cell, steered / aim, check_factor, beams)
        psb[index], low[index], high[index] = max(1 - miss, 0), max(1 - most, 0), max(1 - least, 0)
        attainable[index] = not (cell["capped_share"] > 0.5 and psb[index, 0] < cell["target"])


@njit(cache=True)
def _measured_miss(cell: Array, beams: int) -> tuple[float, float, float]:
    """The miss rate, and Fay and Feuer's interval for such a weighted sum of Poisson counts."""
    miss, variance, largest, predicted = 1e-9, 0.0, 0.0, cell["predicted_miss"]
    for ring in range(RINGS):
        if ring and RING_ENDS[ring - 1] >= beams - 1:
            break
        # A beam that a check or a sweep covers is not missed in that slot.
        uncovered = 1 - cell["covered"][ring] / (cell["reports"] + 1)
        checks = cell["checked_weight"][ring] / (predicted + MISS_FLOORS[ring])
        each = uncovered / (checks + _PRIOR_CHECKS[ring])
        misses = cell["misses"][ring] + _PRIOR_CHECKS[ring] * _PRIOR_SHARE[ring] * (
            predicted + cell["margin"]
        )
        miss += each * misses
        variance += each * each * misses
        largest = max(largest, each)
    most = _gamma_quantile(miss + largest, variance + largest**2, _Z)
    return miss, _gamma_quantile(miss, variance, -_Z), most


@njit(cache=True)
def _pooled_miss(cell: Array) -> float:
    """The miss rate if the network errs by one factor in all rings.

    It is steadier than the measurement, in which a single miss in a rare sweep weighs several
    points. Steering follows it until the measurement's interval rules it out.
    """
    predicted = cell["predicted_miss"]
    found = expected = _PRIOR_MISSES
    for ring in range(RINGS):
        checks = cell["checked_weight"][ring] / (predicted + MISS_FLOORS[ring])
        found += cell["misses"][ring]
        expected += checks * _PRIOR_SHARE[ring] * (predicted + cell["margin"])
    return (predicted + cell["margin"]) * found / expected


@njit(cache=True)
def _gamma_quantile(mean: float, variance: float, z: float) -> float:
    """Wilson and Hilferty's approximation, at the normal quantile `z`."""
    spread = math.sqrt(variance) / (3 * mean)
    return mean * max(1 - spread * spread + z * spread, 0) ** 3


@njit(cache=True)
def _record(cell: Array, scans: int, predicted_miss: float, capped_share: float) -> None:
    cell["scans"] += scans
    cell["steered_scans"] += scans
    rate = min(scans / min(float(cell["steered_scans"]), _RECENT_SCANS), 1)
    cell["predicted_miss"] += rate * (predicted_miss - cell["predicted_miss"])
    cell["capped_share"] += rate * (capped_share - cell["capped_share"])
    kept = 1 - scans / _MEMORY_SCANS
    cell["reports"] *= kept
    cell["sweeps"] *= kept
    for ring in range(RINGS):
        cell["covered"][ring] *= kept
        share = kept * min(_MEMORY_MISSES[ring] / (cell["misses"][ring] + 1e-9), 1)
        cell["checked_weight"][ring] *= share
        cell["misses"][ring] *= share


@njit(cache=True)
def _steer(cell: Array, scans: int, miss_over_aim: float, beams: int) -> None:
    allowed = 1 - cell["target"]
    time_constant = min(max(float(cell["steered_scans"]), _QUICKEST_SCANS), _SLOWEST_SCANS)
    step = min(max((1 - miss_over_aim) * scans / time_constant, -1), _LARGEST_STEP)
    if step > 0 or cell["capped_share"] < 0.98:
        threshold = cell["threshold"] * math.exp(step)
        ceiling = (_FIRST_CEILING + cell["scans"] / _CEILING_SCANS) * allowed
        cell["threshold"] = min(max(threshold, 0.01 * allowed / beams), ceiling, _HIGHEST_THRESHOLD)


@njit(cache=True)
def _set_check_rates(cell: Array, miss_over_aim: float, check_factor: float, beams: int) -> None:
    """More checks while the cell is new or misses too often, and fewer if the RAN sweeps."""
    # Where scans fill the cap, each further check would push out a likely beam.
    factor = min(max(miss_over_aim * (1 - cell["capped_share"]), 1), _MOST_CHECK_FACTOR)
    early = 1 / (_EARLY_SCANS + _EARLY_GROWTH * cell["scans"])
    swept = cell["sweeps"] / (cell["reports"] + 1)
    for ring in range(RINGS):
        size = min(RING_ENDS[ring], beams) - (RING_ENDS[ring - 1] if ring else 0)
        rate = min(_CHECK_RATE[ring], _MOST_RING_BEAMS / max(size, 1))
        if cell["cap"] < beams:  # a capped check is small, so the outer rings need more of them
            rate = _CHECK_RATE[0] * (RINGS - ring) / RINGS
        rate = max(rate, early * min(_EARLY_BEAMS / max(size, 1), 1))
        cell["check_rate"][ring] = check_factor * factor * rate - swept
