"""Tells the users who take all that they are given from those whose traffic is finite.

The fairness criterion is meant for the former. A user that wants only 2 Mb/s is not weak, and
lowering its priority would only delay its packets.
"""

from typing import Any

import numpy as np
from numba import njit

from fairbeam.arrays import Array, Bools, Floats, Ints

# Times are in averaging windows.
_CAPACITY_MEMORY, _RECENT_MEMORY = 2.0, 0.7
_LONGEST_SILENCE = 0.5
_LONGEST_PROBATION = 100.0
_PROBATION_PER_DRAIN = 10.0  # per unit of time with an emptied queue; never having sent counts 1
_UNDERUSE, _LONGEST_UNDERUSE = 0.3, 3.0
_LOAD_MEMORY = 20.0
_MUCH_FINITE_LOAD = 0.02  # eight voice calls stay below it, and one video stream does not
_ANY_FINITE_LOAD = 1e-4


@njit(cache=True, inline="always")
def _admit(user: Any, user_id: int, throughput_mbps: float) -> None:
    user.id, user.inherited_mbps, user.airtime = user_id, throughput_mbps, 1
    user.capacity_mbps = user.recent_mbps = 0
    user.age = user.silence = user.underuse = user.probation = 0
    user.lift = user.waited = user.rate_lift = user.delay_lift = user.slice_lift = 0
    user.usual_mbps = user.slow = user.late = user.slice_short = user.refusal = 0
    user.shaped = False


@njit(cache=True, error_model="numpy")
def classify(
    cells: Array,
    users: Array,
    loops: Array,
    user_id: Ints,
    throughput_mbps: Floats,
    capacity_mbps: Floats,
    backlogged: Bools,
    guaranteed: Bools,
    elapsed: float,
) -> None:
    """Take in a report, `elapsed` windows after the last. Set `shaped` and `left_to_pf`."""
    decay = np.exp(-elapsed)
    # Without weights, a lower α would lower the priority of even the lightest traffic.
    much = _MUCH_FINITE_LOAD if loops[0].weights else _ANY_FINITE_LOAD
    recent_rate = min(elapsed / _RECENT_MEMORY, 1.0)
    least_rate = min(elapsed / _CAPACITY_MEMORY, 0.25)
    for index in range(len(cells)):
        cell = cells[index]
        load, offered, promised = 0.0, 0.0, False
        for user_index in range(users.shape[1]):
            user, mbps = users[index, user_index], throughput_mbps[index, user_index]
            if user.id != user_id[index, user_index]:
                cell.settled *= not user.shaped
                _admit(user, user_id[index, user_index], mbps)
            elif user.inherited_mbps > 0:
                user.inherited_mbps *= decay * (user.inherited_mbps > 1e-9)
            if not user.id:
                continue
            capacity = capacity_mbps[index, user_index]
            user.age = min(user.age + elapsed, max(_CAPACITY_MEMORY, 4 * elapsed))
            user.capacity_mbps += max(elapsed / user.age, least_rate) * (
                capacity - user.capacity_mbps
            )
            user.capacity_mbps = max(user.capacity_mbps, 1e-6)
            user.recent_mbps += max(elapsed / user.age, recent_rate) * (capacity - user.recent_mbps)
            user.recent_mbps = max(user.recent_mbps, 1e-6)
            user.silence = 0 if capacity > 0 else user.silence + elapsed
            load += min(mbps / user.capacity_mbps, 2.0)
            promised |= guaranteed[index, user_index]
            offered += user.airtime * backlogged[index, user_index]

        finite_load = 0.0
        cell.cut_off = cell.others = False
        for user_index in range(users.shape[1]):
            user, mbps = users[index, user_index], throughput_mbps[index, user_index]
            if not user.id:
                continue
            waiting, elastic = backlogged[index, user_index], not guaranteed[index, user_index]
            reachable = user.silence <= max(_LONGEST_SILENCE, 3 * elapsed)
            user.waited = user.waited + elapsed if waiting else 0
            if waiting:
                user.probation = max(user.probation - elapsed, 0)
            else:
                used = min(max(mbps - 1.05 * user.inherited_mbps, 0) / user.capacity_mbps, 1.0)
                finite_load += used * elastic
                penalty = elapsed * (_PROBATION_PER_DRAIN if used > 1e-6 else 1)
                user.probation = min(user.probation + penalty, _LONGEST_PROBATION)
            # A RAN that reports no backlogs calls an idle user backlogged.
            underused = mbps * offered < _UNDERUSE * user.capacity_mbps * load * user.airtime
            underused &= waiting & elastic & (user.silence == 0)
            user.underuse = user.underuse + elapsed if underused else 0
            if user.underuse > max(_LONGEST_UNDERUSE, 4 * elapsed):
                finite_load += 1
            shaped = waiting and elastic and reachable and (promised or user.probation == 0)
            cell.settled *= shaped == user.shaped
            user.shaped = shaped
            cell.cut_off |= waiting and elastic and not reachable
            cell.others |= not shaped

        cell.age = min(cell.age + elapsed, max(_LOAD_MEMORY, elapsed))
        cell.settled += elapsed
        cell.load = load
        cell.finite_load += (finite_load - cell.finite_load) * elapsed / cell.age
        cell.finite_load = min(cell.finite_load, 4 * much)
        cell.any_finite = cell.finite_load > _ANY_FINITE_LOAD
        if promised:
            # The RAN has named the users who cannot wait, but only weights can spare them.
            cell.left_to_pf = not loops[0].weights
        else:
            cell.left_to_pf = cell.finite_load > much / (2 if cell.left_to_pf else 1)
