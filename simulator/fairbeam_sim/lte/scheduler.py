"""The compiled TTI loop: arrivals, allocation and delivery; and what the RAN reports of it."""

from typing import Any

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.compiled import drop_stale_cache, in_place
from fairbeam.gpf.cqi import BLOCK_MBPS
from fairbeam.gpf.messages import MAX_DELAY_MS, MAX_QUEUE_BYTES
from fairbeam_sim.lte import traffic
from fairbeam_sim.lte.allocation import (
    CQI,
    LEAST_MBPS,
    allocate,
    fading_row,
    set_baseline_weights,
    sinr_step,
)
from fairbeam_sim.lte.population import MOVE_TTIS, follow_traces, update_population
from fairbeam_sim.lte.prefetch import prefetch
from fairbeam_sim.lte.random_numbers import uniform
from fairbeam_sim.lte.state import FULL, GPF, LANES

drop_stale_cache(__file__)

_MBPS = BLOCK_MBPS[CQI].astype(np.float32)
_CACHE_LINE = 64

# Capacities are summed as small integers, which is quicker than as floats.
_RATE_UNIT_MBPS = float(BLOCK_MBPS[-1]) / 32_000
_RATES = np.rint(BLOCK_MBPS[CQI] / _RATE_UNIT_MBPS).astype(np.int16)


@njit(cache=True)
def _transmit(users: Array, rules: Any, levels: Array, slot: int, winners: Ints) -> None:
    """A block carries the rate of its reported CQI, or of its present one if that is lower."""
    age = rules.cqi_age_ttis
    for band in range(len(winners)):
        for block in range(LANES):
            if winners[band, block] > 0:
                user = users[np.uint64(winners[band, block] - 1)]
                sinr = sinr_step(levels[fading_row(user, slot), band, block], user.snr_step)
                if age:
                    level = levels[fading_row(user, slot - age), band, block]
                    sinr = min(sinr, sinr_step(level, user.reported_snr_step))
                user.sent_mbps += _MBPS[np.uint16(sinr)]
                user.blocks += 1


@njit(cache=True)
def _deliver(cell: Any, users: Array, rules: Any, scored: bool, T: Floats, counted: Bools) -> None:
    """Drain the queues, update the average throughputs, and fill `T` and `counted` [U]."""
    forget = np.float32(1 / rules.average_ttis)
    megabits, longest_gap = 0.0, 0
    for user_index in range(len(users)):
        user = users[user_index]
        if not user.id:
            T[user_index], counted[user_index] = np.nan, False
            continue
        mbps, user.sent_mbps = user.sent_mbps * rules.block_scale, 0
        if rules.block_loss:
            cell.loss_stream, draw = uniform(cell.loss_stream)
            mbps *= np.float32(draw >= rules.block_loss)
        waiting = user.queue_megabits > 0
        delivered = user.last_megabits = min(mbps * rules.slot_s, user.queue_megabits)
        user.queue_megabits -= delivered
        megabits += delivered
        user.gap_ttis = (user.gap_ttis + 1) * (scored & waiting & (mbps == 0))
        longest_gap = max(longest_gap, user.gap_ttis)
        average = user.average_mbps
        average += forget * (np.float32(delivered * rules.slots_per_s) - average)
        user.average_mbps = average if average >= LEAST_MBPS else np.float32(0)
        T[user_index] = user.average_mbps
        counted[user_index] = user.elastic & (user.queue_megabits > 0)
    if scored:
        cell.delivered_megabits += megabits
        cell.unattainable_ttis += cell.unattainable
        cell.longest_gap_ttis = max(cell.longest_gap_ttis, longest_gap)


@njit(cache=True)
def _note(cell: Any, users: Array, rules: Any, slot: int, user_log: Array, cell_log: Any) -> None:
    cell_log.tti, cell_log.uncovered_users = slot, cell.uncovered_users
    cell_log.alpha, cell_log.beta, cell_log.unattainable = cell.alpha, cell.beta, cell.unattainable
    for index in range(len(users)):
        user, entry = users[index], user_log[index]
        entry.user_id, entry.blocks = user.id, user.blocks
        entry.delivered_mbps = user.last_megabits * rules.slots_per_s if user.id else 0
        entry.queue_megabits = user.queue_megabits if user.id else 0


@in_place
def simulate(
    cells: Array,
    users: Array,
    rules_array: Array,
    levels: Array,
    peaks: Array,
    traces: Array,
    samples: Floats,
    packets: Array,
    histograms: Ints,
    averages_mbps: Floats,
    counted: Bools,
    user_log: Array,
    cell_log: Array,
    tree: Ints,
    winners: Ints,
    first_slot: int,
    slots: int,
    first_row: int,
) -> None:
    """Run `slots` TTIs, and note each in a row of `averages_mbps` and `counted` [rows, C, U].

    `user_log` [rows, C, U] and `cell_log` [rows, C] get a row too, unless they are empty.
    `tree` and `winners` are `allocate`'s.
    """
    rules = rules_array[0]
    for index in range(len(cells)):
        cell, own, queues = cells[index], users[index], packets[index]
        for slot in range(first_slot, first_slot + slots):
            if slot % MOVE_TTIS == 0 or slot % rules.load_period_ttis == 0:
                update_population(cell, own, rules, traces, samples, slot)
                if rules.accounts:
                    traffic.drop_queues(own, rules, queues, histograms, slot, np.bool_(False))
            if len(traces):
                follow_traces(own, rules, traces, samples, slot)
            if rules.files_per_tti:
                traffic.receive_files(cell, own, rules, queues, slot)
            elif rules.fit_to_queue:
                traffic.receive_packets(own, queues, slot)
            if slot == cell.weights_end_slot:
                cell.unattainable = False
                for user in own:
                    user.log_weight = 0.0
            if rules.scheduler != GPF:
                set_baseline_weights(cell, own, rules, queues, slot)
            allocate(cell, own, rules, levels, peaks, slot - rules.cqi_age_ttis, tree, winners)
            _transmit(own, rules, levels, slot, winners)
            row, scored = first_row + slot - first_slot, slot >= rules.warmup_ttis
            _deliver(cell, own, rules, scored, averages_mbps[row, index], counted[row, index])
            if rules.accounts:
                traffic.account(own, rules, queues, histograms, slot)
            if len(cell_log):
                _note(cell, own, rules, slot, user_log[row, index], cell_log[row, index])


@in_place
def apply_control(
    cells: Array,
    users: Array,
    average_ttis: int,
    answered_slot: int,
    valid_until_slot: int,
    active: Bools,
    alpha: Floats,
    beta: Floats,
    weights: Floats,
    attainable: Bools,
) -> None:
    """Put a control in force. Users who joined after `answered_slot` keep a weight of 1."""
    for index in range(len(cells)):
        if active[index]:
            cell = cells[index]
            cell.alpha, cell.beta = alpha[index], beta[index]
            cell.unattainable = not attainable[index]
            cell.weights_end_slot = min(valid_until_slot, 1 << 62) + 1 + average_ttis
            for user_index in range(users.shape[1]):
                user = users[index, user_index]
                known = user.id and user.joined_slot <= answered_slot
                user.log_weight = np.log(weights[index, user_index]) if known else 0.0


@njit(cache=True, inline="always")
def _capacity_mbps(user: Any, rules: Any, levels: Array, slot: int) -> float:
    row, total = fading_row(user, slot), 0
    for band in range(levels.shape[1]):
        for block in range(min(rules.resource_blocks - band * LANES, LANES)):
            level = levels[row, band, np.uint64(block)]
            total += _RATES[np.uint16(sinr_step(level, user.reported_snr_step))]
    return total * _RATE_UNIT_MBPS * rules.block_scale


@in_place
def observe(
    cells: Array,
    users: Array,
    rules_array: Array,
    levels: Array,
    slot: int,
    ids: Ints,
    alpha: Floats,
    beta: Floats,
    average_mbps: Floats,
    capacity_mbps: Floats,
    backlogged: Bools,
) -> None:
    """Fill in the last six: user ids, α, β, T, whole-band capacity and backlog."""
    rules = rules_array[0]
    measured_slot, row_bytes = slot - rules.cqi_age_ttis, np.uint64(levels.strides[0])
    for index in range(len(cells)):
        alpha[index], beta[index] = cells[index].alpha, cells[index].beta
        for user in users[index]:
            if user.id:
                row = levels.ctypes.data + fading_row(user, measured_slot) * row_bytes
                for offset in range(0, rules.resource_blocks + _CACHE_LINE, _CACHE_LINE):
                    prefetch(row + np.uint64(offset))
        for user_index in range(users.shape[1]):
            user = users[index, user_index]
            at, present = (index, user_index), user.id != 0
            ids[at], backlogged[at] = user.id, present and user.queue_megabits > 0
            average_mbps[at] = user.average_mbps if present else 0
            capacity_mbps[at] = _capacity_mbps(user, rules, levels, measured_slot) if present else 0


@njit(cache=True)
def observe_queues(
    users: Array, rules_array: Array, packets: Array, slot: int
) -> tuple[Floats, Floats, Floats]:
    """Queue in bytes, head-of-line delay in ms (NaN for a full buffer) and resource share."""
    table = np.zeros((3, users.shape[0], users.shape[1]), np.float32)
    for index in range(users.shape[0]):
        for user_index in range(users.shape[1]):
            user = users[index, user_index]
            if not user.id:
                continue
            waited = np.nan if user.traffic == FULL else 0.0
            if user.packet_count:
                waited = slot + 1 - packets[index, user_index, user.first_packet].arrival_slot
                waited = min(1000 * waited * rules_array[0].slot_s, MAX_DELAY_MS)
            table[0, index, user_index] = min(user.queue_megabits * 1e6 / 8, MAX_QUEUE_BYTES)
            table[1, index, user_index] = waited
            table[2, index, user_index] = user.resource_share
    return table[0], table[1], table[2]
