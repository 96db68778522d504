"""What the controller remembers of each cell and user, as records for its compiled loops.

Times are in averaging windows. A user's share is T / mean(T) among the elastic users, and its
airtime is its use of the band relative to what proportional fair (PF) would give it.
"""

from typing import Any

import numpy as np
from numba import from_dtype, types

from fairbeam.compiled import drop_stale_cache
from fairbeam.gpf.algorithms.airtime.parameters import PARAMETERS

drop_stale_cache(__file__)  # here, since the loops that compile on import need this module


def _record(**kinds: Any) -> np.dtype:
    return np.dtype(list(kinds.items()), align=True)


USER = _record(
    id=np.uint32,
    age=np.float32,
    capacity_mbps=np.float32,  # averaged
    recent_mbps=np.float32,  # the same, over a shorter time
    inherited_mbps=np.float32,  # what is left in T of the value that the user started with
    silence=np.float32,  # how long it has reported no capacity
    underuse=np.float32,  # how long it has used far less airtime than it was offered
    probation=np.float32,  # how much longer it must stay backlogged to count as a full buffer
    share=np.float32,  # infinite unless `shaped`
    lift=np.float32,  # the integral part of its log weight
    airtime=np.float32,
    waited=np.float32,  # how long it has been backlogged
    usual_mbps=np.float32,  # T over the last ten windows
    rate_lift=np.float32,  # integrals, for its guaranteed rate, delay budget and slice
    delay_lift=np.float32,
    slice_lift=np.float32,
    slow=np.float32,  # the recent fractions of reports in which each of those was missed
    late=np.float32,
    slice_short=np.float32,
    refusal=np.float32,  # how much longer its guarantees are refused
    by_share=np.int16,  # the index of the user whose rank is this user's index
    shaped=np.bool_,  # a reachable full buffer without a guarantee
)

CELL = _record(
    parameters=PARAMETERS,
    line_slope=np.float32,
    xi=np.float32,
    max_cost=np.float32,
    age=np.float32,
    settled=np.float32,  # the time since the set of shaped users changed
    load=np.float32,  # Σ T / capacity; 1 in a full cell without fading or overhead
    full_load=np.float32,  # its recent value with the band in full use
    finite_load=np.float32,  # the recent part of that from users whose queues had emptied
    best_mbps=np.float32,  # the largest capacity of a shaped user
    fewness=np.float32,  # 0 with 60 shaped users, 1 with 10
    swing=np.float32,  # how much the shaped users' capacities change within a window or two
    exponent=np.float32,  # the integral part of the exponent; 0 until the cell is steered
    caution=np.float32,  # added to every margin, as a share
    credit=np.float32,  # throughput that fairness might have cost and did not, in windows of PF's
    cost=np.float32,  # this and the next two are recent averages
    limited=np.float32,
    unfair=np.float32,
    any_finite=np.bool_,
    left_to_pf=np.bool_,
    cut_off=np.bool_,  # a backlogged user cannot be reached
    others=np.bool_,  # the cell has users who are not shaped
    sliced=np.bool_,
)

LOOP = _record(
    lag=np.float32,  # report period plus control delay
    gain=np.float32,  # below 1 if the lag is longer than any that the parameters were trained for
    window_ms=np.float32,
    weights=np.bool_,
    lifts=np.bool_,
    empirical=np.bool_,
)

USERS, CELLS, LOOPS = from_dtype(USER)[:, ::1], from_dtype(CELL)[::1], from_dtype(LOOP)[::1]


def reported(kind: Any, axes: int) -> Any:
    """The numba type of a report's array. Writable and read-only ones share one compiled loop."""
    return types.Array(kind, axes, "A", readonly=True)
