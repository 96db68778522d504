"""Each user's place between the beams and its velocity, in rows and columns of the codebook."""

import math

import numpy as np
from numba import njit

from fairbeam.arrays import Floats, Ints

BEAM_FEATURES, USER_FEATURES = 2, 3
_PLACE, _QUICK, _STEADY, _SUMMARY = range(4)
_ERROR, _REPORTS = range(2)
STATE = (4, 2)
"""The shape of a user's state: its place, two velocities, and their error and age."""
_RATES = (0.35, 0.08)
_REACH = (2, 5)  # rows and columns from the strongest beam that count as its lobe
_LONGEST_STEP = 6.0  # anything further is another path


@njit(cache=True, fastmath=True, error_model="numpy")
def _centroid(power: Floats, read: Ints, best: int, grid: Floats) -> tuple[float, float]:
    """Of the strongest lobe. The weights follow its contrast, so wide and narrow beams both do."""
    row, column, spread, count = grid[0, best], grid[1, best], 0.02, 1
    for beam in read:
        if beam != best and _in_lobe(grid, beam, best):
            spread, count = spread + 1 - power[beam] / power[best], count + 1
    spread /= max(count - 1, 1)
    total = down = across = 0.0
    for beam in read:
        if _in_lobe(grid, beam, best):
            weight = math.exp(-2 * (1 - power[beam] / power[best]) / spread)
            total += weight
            down += weight * (grid[0, beam] - row)
            across += weight * (grid[1, beam] - column)
    return row + down / total, column + across / total


@njit(cache=True, inline="always")
def _in_lobe(grid: Floats, beam: int, best: int) -> bool:
    rows, columns = abs(grid[0, beam] - grid[0, best]), abs(grid[1, beam] - grid[1, best])
    return rows <= _REACH[0] and columns <= _REACH[1]


@njit(cache=True, fastmath=True, error_model="numpy")
def record(power: Floats, read: Ints, best: int, grid: Floats, state: Floats) -> None:
    """Add a user's scan, the beams `read` of `power`, to `state`. `grid` [2, M] places beams."""
    place = _centroid(power, read, best, grid)
    down, across = place[0] - state[_PLACE, 0], place[1] - state[_PLACE, 1]
    state[_PLACE, 0], state[_PLACE, 1] = place
    state[_SUMMARY, _REPORTS] += 1
    steps = state[_SUMMARY, _REPORTS] - 1
    error = math.hypot(down - state[_QUICK, 0], across - state[_QUICK, 1])
    if not steps or error > _LONGEST_STEP:
        return
    state[_SUMMARY, _ERROR] += max(0.1, 1 / steps) * (error + 1e-9 - state[_SUMMARY, _ERROR])
    for index, rate in enumerate(_RATES):
        velocity, rate = state[_QUICK + index], max(rate, 1 / (steps + 0.5))
        velocity[0] += rate * (down + 1e-9 - velocity[0])
        velocity[1] += rate * (across + 1e-9 - velocity[1])


@njit(cache=True, fastmath=True, error_model="numpy")
def describe(state: Floats, grid: Floats, horizon: float, by_beam: Floats, by_user: Floats) -> None:
    """Write a user's last features, for the place that it should reach in `horizon` reports.

    Per beam: how near it is to that place, and whether it lies before or behind it. Per user: its
    speed, how erratic that is, and how much it has changed of late.
    """
    quick, steady, place = state[_QUICK], state[_STEADY], state[_PLACE]
    row = np.float32(place[0] + horizon * (quick[0] + steady[0]) / 2)
    column = np.float32(place[1] + horizon * (quick[1] + steady[1]) / 2)
    error, speed = state[_SUMMARY, _ERROR], math.hypot(steady[0], steady[1])
    width, four = np.float32(2 * (1 + 2 * error * math.sqrt(horizon)) ** 2), np.float32(4)
    scale = np.float32(4 / (speed + 0.02))
    heading = (steady[0] * scale, steady[1] * scale)
    nearness, lead = by_beam[-2], by_beam[-1]
    for beam in range(grid.shape[1]):
        down, across = grid[0, beam] - row, grid[1, beam] - column
        square = down * down + across * across
        nearness[beam] = width / (square + width)
        lead[beam] = (down * heading[0] + across * heading[1]) / (square + four)
    turn = math.hypot(quick[0] - steady[0], quick[1] - steady[1])
    by_user[-3], by_user[-2] = speed / (speed + 0.2), error / (error + 0.4)
    by_user[-1] = turn / (turn + 0.2)
