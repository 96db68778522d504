"""Which user gets each resource block (Comşa et al., eq. 1).

A user's metric has one value per CQI. So the pairs of a user and a CQI are visited from the largest
metric down, and each takes the free blocks on which that user has that CQI. This gives what a
search of every user for every block would, and most users are never visited.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Ints
from fairbeam.gpf.cqi import BLOCK_MBPS, THRESHOLDS_DB
from fairbeam_sim.lte.fading import FLOOR_DB, LEVELS_PER_DB, ROWS
from fairbeam_sim.lte.state import (
    LANES,
    LEAST_SNR_DB,
    ROUND_ROBIN,
    SNR_STEPS,
    STEPS_PER_DB,
)

LEAST_MBPS = 1e-12  # a smaller average is zero

# An SINR is snr_step + level × _STEPS_PER_LEVEL.
_STEPS_PER_LEVEL = STEPS_PER_DB // LEVELS_PER_DB
THRESHOLDS = np.rint((THRESHOLDS_DB - LEAST_SNR_DB - FLOOR_DB) * STEPS_PER_DB).astype(np.int16)
CQI = np.searchsorted(THRESHOLDS, np.arange(SNR_STEPS + 256 * _STEPS_PER_LEVEL), "right").astype(
    np.uint8
)
"""The CQI of each SINR."""

_LOG_UNIT = 1 / 8192
_LOG_RATES = np.rint(np.r_[0, np.log(BLOCK_MBPS[1:]) / _LOG_UNIT]).astype(np.float32)
_NOBODY = np.iinfo(np.int64).min
_ONE, _TWO = np.uint64(1), np.uint64(2)


@njit(cache=True, inline="always")
def fading_row(user: Any, slot: int) -> np.uint64:
    return np.uint64((user.fading_start + slot) & (ROWS - 1) if user.fading_start >= 0 else ROWS)


@njit(cache=True, inline="always")
def sinr_step(level: int, snr_step: int) -> np.int16:
    return np.int16(np.int16(level) * np.int16(_STEPS_PER_LEVEL) + np.int16(snr_step))


@njit(cache=True, inline="always")
def _rank(user: Any, slope: np.float32) -> Any:
    """An integer that orders users by their metric at `user.cqi`, and then by the lowest T."""
    metric = slope * _LOG_RATES[user.cqi] + user.priority + np.float32(0)  # −0 becomes 0
    bits = np.int64(np.float32(metric).view(np.int32))
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    rank = (ordered << 32) - np.int64(np.float32(user.average_mbps).view(np.int32))
    return rank if user.cqi else _NOBODY


@njit(cache=True, inline="always")
def _take_all(user: Any, number: int, levels: Array, row: np.uint64, winners: Ints) -> Any:
    """Give the user every free block that has its CQI or better, and count them."""
    least, snr_step, taken = THRESHOLDS[user.cqi - 1], user.reported_snr_step, np.int16(0)
    for band in range(len(winners)):
        for block in range(LANES):
            good = sinr_step(levels[row, band, block], snr_step) >= least
            take = np.int16(good & (winners[band, block] == 0))
            winners[band, block] += np.int16(number) & np.int16(-take)
            taken = np.int16(taken + take)
    return taken


@njit(cache=True, inline="always")
def _take_needed(user: Any, number: int, levels: Array, row: np.uint64, winners: Ints) -> int:
    """The same, but no more blocks than its queue fills."""
    least, taken = THRESHOLDS[user.cqi - 1], 0
    for band in range(len(winners)):
        for block in range(LANES):
            good = sinr_step(levels[row, band, block], user.reported_snr_step) >= least
            if good and winners[band, block] == 0 and user.needed_mbps > 0:
                winners[band, block] = number
                user.needed_mbps -= BLOCK_MBPS[user.cqi]
                taken += 1
    return taken


def work_arrays(users: int, bands: int) -> tuple[Ints, Ints]:
    """The `tree` and `winners` of `allocate`."""
    return np.full(2 << (users - 1).bit_length(), _NOBODY), np.empty((bands, LANES), np.int16)


@njit(cache=True)
def allocate(
    cell: Any,
    users: Array,
    rules: Any,
    levels: Array,
    peaks: Array,
    measured_slot: int,
    tree: Ints,
    winners: Ints,
) -> None:
    """Give each block to the largest weight × r^β / T^α. Ties go to the lowest T.

    `winners` [bands, LANES] gets 1 + the user's index, or 0 or less for nobody. `tree` is room for
    a tournament: its second half holds the users, and node n the larger of nodes 2n and 2n + 1.
    """
    slope, leaves = np.float32(cell.beta * _LOG_UNIT), len(tree) // 2
    for index in range(len(users)):
        user, rank = users[index], _NOBODY
        user.blocks = 0
        if user.id and user.queue_megabits > 0:
            average = max(user.average_mbps, np.float32(LEAST_MBPS))
            user.priority = user.log_weight - cell.alpha * np.log(average)
            peak = peaks[fading_row(user, measured_slot)]
            user.cqi = CQI[np.uint16(sinr_step(peak, user.reported_snr_step))]
            user.needed_mbps = np.inf
            if rules.fit_to_queue:
                user.needed_mbps = user.queue_megabits * rules.slots_per_s / rules.block_scale
            rank = _rank(user, slope)
        tree[np.uint64(leaves + index)] = rank
    for parent in range(leaves - 1, 0, -1):
        node = np.uint64(parent)
        tree[node] = max(tree[_TWO * node], tree[_TWO * node + _ONE])
    free = rules.resource_blocks
    for band in range(len(winners)):
        for block in range(LANES):
            winners[band, block] = -np.int16(band * LANES + block >= free)
    while free and tree[1] != _NOBODY:
        node, best = _ONE, tree[1]
        while node < np.uint64(leaves):
            node = _TWO * node + np.uint64(tree[_TWO * node] != best)
        index = int(np.int64(node)) - leaves
        user = users[index]
        row = fading_row(user, measured_slot)
        if user.needed_mbps == np.inf:
            free -= _take_all(user, index + 1, levels, row, winners)
        else:
            free -= _take_needed(user, index + 1, levels, row, winners)
        user.cqi = user.cqi - 1 if user.needed_mbps > 0 else 0
        rank = _rank(user, slope)
        while node:
            tree[node] = rank
            rank = max(rank, tree[node ^ _ONE])
            node >>= _ONE


@njit(cache=True)
def set_baseline_weights(cell: Any, users: Array, rules: Any, packets: Array, slot: int) -> None:
    """Round robin and M-LWDF, as weights that the RAN sets in each TTI."""
    cell.alpha = cell.beta = 0 if rules.scheduler == ROUND_ROBIN else 1
    for index in range(len(users)):
        user = users[index]
        if rules.scheduler == ROUND_ROBIN:
            user.log_weight = slot - user.scheduled_slot
        elif user.packet_count and user.budget_slots < np.inf:
            waited = slot + 1 - packets[index, user.first_packet].arrival_slot
            user.log_weight = math.log(rules.mlwdf_gain * waited / user.budget_slots)
        else:
            user.log_weight = 0
