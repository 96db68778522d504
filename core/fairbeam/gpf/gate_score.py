"""The score by which the gate and the learner compare models. The client never imports this."""

import math
from collections.abc import Mapping

import numpy as np
from numba import boolean, float32, njit, void

from fairbeam.arrays import Bools, Floats
from fairbeam.gpf.compiled_fairness import line_distance
from fairbeam.gpf.kpis import elastic
from fairbeam.gpf.messages import GpfReport, GpfShard
from fairbeam.wire.field_table import readable

_SCORED_RANGE = (0.02, 20.0)  # of a user's scaled throughput, so that no one user rules the score
_GUARANTEE_MET = 0.98


def score(shard: GpfShard, objective: Mapping[str, Floats], report: GpfReport) -> Floats:
    """[C]: near 1. NaN with fewer than two elastic users.

    With x = T × users / mean capacity, which depends little on the load, it is 1 + 2 ln mean(x) +
    mean(ln x) + ln median(x) / 2. An unfair cell loses 0.5. A feasible one gains up to 0.5, and
    nothing if its users' channels are alike. The share of promises that are broken is subtracted.
    """
    counted = elastic(report)
    ordered = np.where(counted, report.throughput_mbps, np.inf).astype(np.float32, copy=False)
    ordered.sort(-1)
    capacity = np.ascontiguousarray(report.capacity_mbps, np.float32)
    slope, xi = (np.full(len(ordered), objective[key], np.float32) for key in ("line_slope", "xi"))
    scores = np.empty(len(ordered), np.float32)
    _score(
        ordered,
        capacity,
        np.ascontiguousarray(counted),
        slope,
        xi,
        shard.cdf == "lognormal",
        scores,
    )
    return scores - _broken_share(report)


def _broken_share(report: GpfReport) -> Floats | float:
    """[C]: of the users with a guarantee or a delay budget, those who are short of it now."""
    if (qos := report.qos) is None:
        return 0.0
    promised = ((qos.guaranteed_mbps > 0) | (qos.delay_budget_ms > 0)) & (report.user_id != 0)
    late = (qos.delay_budget_ms > 0) & (qos.hol_delay_ms > qos.delay_budget_ms)
    slow = report.throughput_mbps < _GUARANTEE_MET * qos.guaranteed_mbps
    return (report.backlogged & (late | slow)).sum(-1) / np.maximum(promised.sum(-1), 1)


@njit(cache=True)
def _log(x: float) -> float:
    return np.log(np.float32(min(max(x, _SCORED_RANGE[0]), _SCORED_RANGE[1])))


_BY_CELL = (float32[::1], float32[::1], boolean, float32[::1])


@njit(void(float32[:, ::1], readable(float32, 2), readable(boolean, 2), *_BY_CELL), cache=True)
def _score(
    ordered_mbps: Floats,
    capacity_mbps: Floats,
    counted: Bools,
    slope: Floats,
    xi: Floats,
    lognormal: bool,
    scores: Floats,
) -> None:
    """`ordered_mbps` [C, U] has the counted users first, ascending. It is overwritten."""
    for cell in range(len(scores)):
        users, capacity, logs, squares = 0, 0.0, 0.0, 0.0
        for user in range(counted.shape[1]):
            if counted[cell, user]:
                log = float(np.log(max(capacity_mbps[cell, user], np.float32(1e-3))))
                users, capacity = users + 1, capacity + capacity_mbps[cell, user]
                logs, squares = logs + log, squares + log * log
        shares = ordered_mbps[cell, :users]
        total = shares.sum()
        if users < 2 or not total > 1e-20:
            scores[cell] = np.nan
            continue
        mean_x = total / max(capacity / users, 1e-6)
        utility = 2 * _log(mean_x)
        for rank in range(users):
            shares[rank] *= users / total
            utility += _log(shares[rank] * mean_x) / users
        utility += _log((shares[(users - 1) // 2] + shares[users // 2]) / 2 * mean_x) / 2
        d, _ = line_distance(shares, slope[cell], lognormal)
        spread = math.sqrt(max(squares / users - (logs / users) ** 2, 0))
        scores[cell] = 1 + utility + (0 <= d <= xi[cell]) * min(spread, 0.5) - (d < 0) / 2
