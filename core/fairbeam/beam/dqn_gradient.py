"""The gradient of the distributed DQN's loss, worked out by hand for the CPU.

Of a row's twelve Q-values only one has an error e. With x a row's state and a 1, the sums
G[a, u] = Σ e x, over the rows with action a in which unit u is on, give both layers' gradients.
So a row costs two products with the first layer's shape, which is the least that it can.
"""

import numpy as np
import torch
from numba import njit
from torch import nn

from fairbeam.arrays import Floats, Ints
from fairbeam.beam.state import STATE_SIZE
from fairbeam.prefetch import prefetch

_BIN_ROWS = 192  # whose hidden units stay in the CPU's first cache
_ROWS_AHEAD = 32  # as many as are binned in the time that main memory takes
_ZERO = np.float32(0)


def set_gradient(
    network: nn.Module, rows: Ints, state: Floats, action: Ints, reward: Floats
) -> float:
    """Give the parameters of a one-layer ReLU network the gradient of mean (Q(s, a) − r)².

    The mean is over `rows` of the other arrays. Returns that loss.
    """
    parameters = list(network.parameters())
    weight, bias, output_weight, output_bias = (each.detach().numpy() for each in parameters)
    layer = np.concatenate((weight, bias[:, None]), 1)
    sums, errors, squares = _sum_up(rows, state, action, reward, layer, output_weight, output_bias)
    sums *= 2 / len(rows)
    first = (output_weight[..., None] * sums).sum(0)
    slopes = (first[:, :-1], first[:, -1], np.vecdot(sums, layer), errors * (2 / len(rows)))
    for parameter, slope in zip(parameters, slopes, strict=True):
        parameter.grad = torch.from_numpy(slope.copy())
    return squares / len(rows)


@njit(cache=True)
def _sum_up(
    rows: Ints,
    state: Floats,
    action: Ints,
    reward: Floats,
    layer: Floats,
    output_weight: Floats,
    output_bias: Floats,
) -> tuple[Floats, Floats, float]:
    """G, Σ e per action, and Σ e². Each action has a bin of rows, which is emptied when full."""
    actions = len(output_bias)
    bins = np.ones((actions, STATE_SIZE + 1, _BIN_ROWS), np.float32)
    bin_errors = np.empty((actions, _BIN_ROWS), np.float32)
    filled = np.zeros(actions, np.uint32)
    levels, part = np.empty((len(layer), _BIN_ROWS), np.float32), np.empty_like(layer)
    sums = np.zeros((actions, *layer.shape), np.float32)
    errors, squares = np.zeros(actions, np.float32), np.zeros(1)

    def empty(chosen: np.integer) -> None:
        x, filled[chosen] = bins[chosen], 0
        total, square = _gate(np.dot(layer, x, levels), output_weight[chosen], bin_errors[chosen])
        np.dot(levels, x.T, part)
        for unit in range(len(layer)):
            for column in range(STATE_SIZE + 1):
                sums[chosen, unit, column] += part[unit, column]
        errors[chosen] += total
        squares[0] += square

    for index, row in enumerate(rows):
        ahead = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
        prefetch(state.ctypes.data + np.uint64(ahead * state.strides[0]))
        chosen = np.uint32(action[row])
        place = filled[chosen]
        for column in range(STATE_SIZE):
            bins[chosen, column, place] = state[row, column]
        bin_errors[chosen, place] = output_bias[chosen] - reward[row]
        filled[chosen] += 1
        if filled[chosen] == _BIN_ROWS:
            empty(chosen)
    for begun in filled.nonzero()[0]:
        # A row of zeros turns no unit on, and has no error.
        bins[begun, :, filled[begun] :] = 0
        bin_errors[begun, filled[begun] :] = 0
        empty(begun)
    return sums, errors, squares[0]


@njit(cache=True, fastmath=True)
def _gate(levels: Floats, weight: Floats, error: Floats) -> tuple[np.float32, np.float32]:
    """Add the units' part of Q to `error`, and return Σ e and Σ e².

    `levels` [units, rows] become e where a unit is on, and 0 where it is off.
    """
    for unit in range(len(weight)):
        for row in range(len(error)):
            error[row] += weight[unit] * max(levels[unit, row], _ZERO)
    for unit in range(len(weight)):
        for row in range(len(error)):
            levels[unit, row] = error[row] * np.float32(levels[unit, row] > _ZERO)
    total = squares = _ZERO
    for row in range(len(error)):
        total += error[row]
        squares += error[row] ** 2
    return total, squares
