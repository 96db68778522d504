"""Steers the full buffers of each cell to its fairness line, within the limit on cost.

A user's airtime is share^(1 − exponent) × e^lift. The exponent is one number per cell, and has
the effect of the scheduler's α. A lift acts on one user, and only near the line.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.gpf.compiled_fairness import line_distance
from fairbeam.gpf.fairness import JUDGED_QUANTILE
from fairbeam.gpf.messages import MAX_ALPHA, Cause

# The safety rules, which no model can change. Times are in averaging windows.
_LEAST_EXPONENT, _MOST_EXPONENT = 0.1, 4.0
_EQUAL_CHANNELS = 0.3  # ln(best / worst capacity) below which the least exponent rises to PF's
_MOST_LIFT = 3.0
_ALLOWED_UNFAIR = 0.012
_CAUTION_START, _CAUTION_GROWTH = 0.015, 2.0  # a share, and a factor, per window of unfairness
_BLAME_IF_FAIRER = 0.15
_MOST_CAUTION = 0.4
_SETTLING = 2.0  # after users come or go, when unfairness says little about the margins
_COST_RESERVE = 0.85  # the part of max_cost that is spent, since cost is an estimate
_CREDIT_MEMORY = 30.0
_STATUS_MEMORY = 5.0
_LEAST_SHARE = 1e-3

_compiled = njit(cache=True, error_model="numpy")


@_compiled
def _rank(users: Array, throughput_mbps: Floats) -> int:
    """Set each user's `share` and `by_share`. Returns the number of users to shape."""
    count, total_mbps = 0, 0.0
    for index in range(len(users)):
        if users[index].shaped:
            count += 1
            total_mbps += throughput_mbps[index]
    if count < 2 or total_mbps < 1e-12:
        return 0
    for index in range(len(users)):
        share = max(throughput_mbps[index] * (count / total_mbps), _LEAST_SHARE)
        users[index].share = share if users[index].shaped else np.inf
    # An insertion sort, since the order changes little from one report to the next.
    for rank in range(1, len(users)):
        moved, to = users[rank].by_share, rank
        share = users[moved].share
        while to and users[users[to - 1].by_share].share > share:
            users[to].by_share = users[to - 1].by_share
            to -= 1
        users[to].by_share = moved
    return count


@_compiled
def _survey(cell: Any, users: Array, count: int, step: float) -> float:
    """Note what the shaped users' channels are like. Returns the least exponent for them."""
    best_mbps, worst_mbps, swing = 0.0, np.inf, 0.0
    for rank in range(count):
        user = users[users[rank].by_share]
        best_mbps = max(best_mbps, user.capacity_mbps)
        worst_mbps = min(worst_mbps, user.capacity_mbps)
        swing += min(abs(user.recent_mbps / user.capacity_mbps - 1), 1.0)
    cell.swing += (swing / count - cell.swing) * min(step / _STATUS_MEMORY, 1.0)
    cell.best_mbps = best_mbps
    cell.fewness = math.log(60 / min(max(count, 5), 120)) / math.log(6)
    # Among equal channels a low exponent gains nothing, and would only make the users unequal.
    return max(1 - math.log(best_mbps / worst_mbps) / _EQUAL_CHANNELS, _LEAST_EXPONENT)


@_compiled
def _caution(cell: Any, loop: Any, unfair: bool, step: float) -> tuple[float, float]:
    """The margins to add: for all users, and for the one nearest the line."""
    p, blame = cell.parameters, 0.0
    if unfair:
        # Unfairness that comes with a gain over PF is of the controller's own making.
        blame = 1.0 if cell.cost < 0 else _BLAME_IF_FAIRER * (cell.limited < 0.1)
    if cell.settled < _SETTLING and not cell.any_finite:
        blame *= min(loop.lag / _SETTLING, 1.0)  # only a slow loop stays unfair for long after that
    rate = (_CAUTION_START + _CAUTION_GROWTH * cell.caution) * loop.gain
    caution = cell.caution + rate * (blame - _ALLOWED_UNFAIR) * step
    cell.caution = min(max(caution, 0.0), _MOST_CAUTION)
    caution = cell.caution + p.swing * cell.swing**2
    # With lifts, that user takes little of a small caution, so that it stays within ξ.
    return caution, caution**2 / (caution + cell.xi) if loop.lifts else caution


@_compiled
def _lift(
    cell: Any, users: Array, loop: Any, excess: float, added: Any, step: float, lifts: Floats
) -> float:
    """Set `lifts` [rank] from a leaky PI loop on each user's shortfall. Returns their mean."""
    p, xi, count = cell.parameters, cell.xi, len(lifts)
    gain = p.few_lift**cell.fewness * loop.gain
    kept = max(1 - p.brake * max(excess, 0.0) / xi, 0.0) * p.few_margin**cell.fewness
    first_margin = p.first_margin * p.few_first**cell.fewness * xi + added[1]
    leak, total = math.exp(-p.lift_leak * step), 0.0
    for rank in range(count):
        user = users[users[rank].by_share]
        line = cell.line_slope * min((rank + 1) / count, JUDGED_QUANTILE)
        margin = p.target * xi + kept * (p.margin + p.margin_slope * line) + added[0]
        wanted = line + (margin if rank else first_margin)
        if user.share > wanted and user.lift == 0:
            continue
        shortfall = 2 * (wanted - user.share) / (wanted + user.share)
        # A weak channel gains least from a higher weight, as it has few good blocks.
        own_gain = gain * (1 + p.weakness * min(np.log(cell.best_mbps / user.capacity_mbps), 4.0))
        lift = user.lift * leak + p.lift_ki * own_gain * shortfall * step
        user.lift = min(max(lift, 0.0), _MOST_LIFT)
        depth = min(max((wanted - user.share) / (wanted - line + p.barrier_width * line), 0.0), 2.0)
        lift = user.lift + own_gain * (p.lift_kp * shortfall + p.barrier * depth**2)
        lifts[rank] = min(max(lift, 0.0), _MOST_LIFT)
        total += lifts[rank]
    return total / count


@_compiled
def _set_airtime(users: Array, log_airtime: Floats, effort: float) -> float:
    """Give each user e^(effort × log_airtime), at a mean of 1. Returns the estimated cost.

    PF gives all users the same airtime, and a user's throughput is about its airtime times its
    capacity. So the cost is 1 − (the mean capacity weighted by airtime) / (the plain mean).
    """
    count = len(log_airtime)
    total = weighted_mbps = plain_mbps = 0.0
    for rank in range(count):
        user = users[users[rank].by_share]
        user.airtime = np.exp(np.float32(effort) * log_airtime[rank])
        total += user.airtime
        weighted_mbps += user.airtime * user.capacity_mbps
        plain_mbps += user.capacity_mbps
    for rank in range(count):
        users[users[rank].by_share].airtime *= count / total
    return 1 - weighted_mbps / total * count / plain_mbps


@_compiled
def _limit_cost(cell: Any, users: Array, log_airtime: Floats, step: float) -> float:
    """Set the airtimes, moved towards PF's as far as `max_cost` needs. Returns the effort, 0 to 1.

    What a cell did not spend in the last seconds it may spend now, so the limit holds on average.
    Beside finite traffic, fairness may cost nothing.
    """
    allowance = 0.0 if cell.any_finite else _COST_RESERVE * cell.max_cost
    limit, effort = allowance + cell.credit + 1e-6, 1.0
    cost = _set_airtime(users, log_airtime, effort)
    if cost > limit:
        effort = 0.0
        for halving in range(1, 8):
            if _set_airtime(users, log_airtime, effort + 0.5**halving) <= limit:
                effort += 0.5**halving
        cost = _set_airtime(users, log_airtime, effort)
    credit = cell.credit + (allowance - max(cost, 0.0)) * min(step, 1.0)
    cell.credit = min(max(credit, 0.0), _CREDIT_MEMORY * allowance)
    cell.cost += (cost - cell.cost) * min(step / _STATUS_MEMORY, 1.0)
    return effort


@_compiled
def _propose(
    cell: Any, users: Array, loop: Any, d: float, nearest: int, step: float, log_airtime: Floats
) -> float:
    """Set `log_airtime` [rank], up to a constant. Returns the α to send with it."""
    p, count = cell.parameters, len(log_airtime)
    least, most = _survey(cell, users, count, step), _MOST_EXPONENT if loop.lifts else MAX_ALPHA
    if cell.exponent == 0:
        # Begin at PF and approach the line from above, unless another agent has left it there.
        cell.exponent = p.exponent if loop.lifts and 0 <= d <= cell.xi else 1
    added = _caution(cell, loop, d < 0, step)
    excess = min(d - p.target * cell.xi - added[1], p.largest_excess)
    error = -excess * (p.unfair_gain if excess < 0 else 1) * p.few_gain**cell.fewness * loop.gain
    drift = p.ki * error
    log_airtime[:] = 0
    if loop.lifts:
        mean_lift = _lift(cell, users, loop, excess, added, step, log_airtime)
        drift += loop.gain * (p.relief * mean_lift + p.exponent_leak * (p.exponent - cell.exponent))
    cell.exponent = min(max(cell.exponent + drift * step, least), most)
    alpha = exponent = top_exponent = min(max(cell.exponent + p.kp * error, least), most)

    if loop.lifts:
        top_exponent = max(exponent * p.top_exponent * p.few_top**cell.fewness, least)
        alpha = min(max(p.alpha * p.few_alpha**cell.fewness, exponent), _MOST_EXPONENT)
    for rank in range(count):
        log_share = np.log(users[users[rank].by_share].share)
        log_airtime[rank] += (1 - (top_exponent if log_share > 0 else exponent)) * log_share
    if loop.lifts and excess > 0:
        # Holding a user back must gain throughput, so its priority stays above the top user's.
        share, top_share = (
            users[users[nearest].by_share].share,
            users[users[count - 1].by_share].share,
        )
        room = log_airtime[nearest] - log_airtime[count - 1]
        room += (1 - least + _LEAST_EXPONENT) * math.log(top_share / share)
        pull = p.pull * p.few_pull**cell.fewness * loop.gain * excess / share
        log_airtime[nearest] -= min(pull, p.most_pull, max(room, 0.0))
    # At α = 1, a user of weight 1 has exactly the priority that PF would give it.
    return 1.0 if cell.others and loop.weights else alpha


@_compiled
def shape(
    cells: Array,
    users: Array,
    loops: Array,
    throughput_mbps: Floats,
    applied: Bools,
    elapsed: float,
    alpha: Floats,
    weights: Floats,
    attainable: Bools,
    cause: Ints,
) -> None:
    """Fill `alpha` [C], `weights` [C, U] and `cause` [C], a `Cause`."""
    loop = loops[0]
    for index in range(len(cells)):
        cell, own = cells[index], users[index]
        for user in own:
            user.airtime = 1
        alpha[index], effort, unfair = 1, 1.0, False
        # Nothing is integrated while the RAN ignores the control, nor across a gap in the reports.
        step = min(elapsed, max(loop.lag, 0.5)) * applied[index]
        count = _rank(own, throughput_mbps[index])
        if count:
            ranked = weights[index, :count]  # free until the weights are set
            for rank in range(count):
                ranked[rank] = own[own[rank].by_share].share
            d, nearest = line_distance(ranked, cell.line_slope, not loop.empirical)
            unfair = d < 0
            if cell.left_to_pf:
                cell.exponent = 0
            else:
                log_airtime = ranked
                proposed = _propose(cell, own, loop, d, nearest, step, log_airtime)
                effort = _limit_cost(cell, own, log_airtime, step)
                alpha[index] = 1 + effort * (proposed - 1)

        power = alpha[index] - np.float32(1)
        for user_index in range(len(own)):
            user = own[user_index]
            weights[index, user_index] = user.airtime
            if power and loop.weights and user.shaped:
                weights[index, user_index] *= user.share**power

        rate = min(step / max(_STATUS_MEMORY, 4 * loop.lag), 1.0)
        cell.limited += ((effort < 1) - cell.limited) * rate * (cell.limited > 1e-9 or effort < 1)
        cell.unfair += (unfair - cell.unfair) * rate * (cell.unfair > 1e-9 or unfair)
        cause[index] = Cause.NONE.value
        if cell.cut_off:
            cause[index] = Cause.CHANNEL.value
        elif cell.unfair > 0.5 and (cell.left_to_pf or cell.any_finite):
            cause[index] = Cause.TRAFFIC.value
        elif cell.unfair > 0.5 and cell.limited > 0.4:
            cause[index] = Cause.COST.value
        elif cell.unfair > 0.9:
            cause[index] = Cause.GUARANTEES.value if cell.sliced else Cause.CONTROL.value
        attainable[index] = not cause[index]
