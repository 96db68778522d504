"""The compiled part of every decision, as one call from Python."""

from numba import boolean, float32, float64, uint8, uint32, void

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.compiled import in_place
from fairbeam.gpf.algorithms.airtime.shaping import shape
from fairbeam.gpf.algorithms.airtime.state import CELLS, LOOPS, USERS, reported
from fairbeam.gpf.algorithms.airtime.traffic import classify

_BY_USER = (reported(kind, 2) for kind in (uint32, float32, float32, boolean, boolean))
_CONTROL = (float32[::1], float32[:, ::1], boolean[::1], uint8[::1])


@in_place(void(CELLS, USERS, LOOPS, *_BY_USER, reported(boolean, 1), float64, *_CONTROL))
def classify_and_shape(
    cells: Array,
    users: Array,
    loops: Array,
    user_id: Ints,
    throughput_mbps: Floats,
    capacity_mbps: Floats,
    backlogged: Bools,
    guaranteed: Bools,
    applied: Bools,
    elapsed: float,
    alpha: Floats,
    weights: Floats,
    attainable: Bools,
    cause: Ints,
) -> None:
    state = (cells, users, loops)
    classify(*state, user_id, throughput_mbps, capacity_mbps, backlogged, guaranteed, elapsed)
    shape(*state, throughput_mbps, applied, elapsed, alpha, weights, attainable, cause)
