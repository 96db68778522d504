"""The NGMN fairness criterion (Comşa et al., eq. 3 to 5 and section IV.A).

Every function takes any leading axes, such as TTIs and cells, before the user axis.
"""

from enum import IntEnum

import numpy as np

from fairbeam.arrays import Bools, Floats, Ints
from fairbeam.gpf.messages import Cdf

JUDGED_QUANTILE = 0.7
"""The criterion looks at the CDF up to here."""

LEAST_FITTED_SHARE = 1e-4  # keeps the logarithm of an unserved user finite
_LEAST_SPREAD = 1e-6


class Status(IntEnum):
    UNFAIR = 0
    FEASIBLE = 1
    OVERFAIR = 2
    UNDEFINED = 3
    """Fewer than two users are counted, or none has throughput: there is nothing to compare."""


def sorted_shares(throughput: Floats, counted: Bools) -> tuple[Floats, Floats]:
    """x = T / mean(T) ascending [..., U], +inf past the counted users; and their number [..., 1].

    A row whose status is undefined is all NaN.
    """
    ones = counted.astype(np.float32)
    users = np.vecdot(ones, ones)[..., None]
    total = np.vecdot(np.where(counted, throughput, np.float32(0)), ones)[..., None]
    shares = np.where(counted, throughput, np.float32(np.inf))
    shares.sort(-1)
    shares *= users / np.where((users > 1) & (total > 1e-20), total, np.float32(np.nan))
    return shares, users


def percentile(shares: Floats, users: Floats, percent: float) -> Floats:
    """A percentile [...] of the output of `sorted_shares`, interpolated as numpy's is."""
    rank = np.maximum(users - 1, 0) * np.float32(percent / 100)
    below, above = (
        np.take_along_axis(shares, whole.astype(np.intp), -1)
        for whole in (np.floor(rank), np.ceil(rank))
    )
    return (below + (above - below) * (rank % 1))[..., 0]


def lognormal_fit(shares: Floats, users: Floats) -> tuple[Floats, Floats]:
    """Mean and standard deviation [..., 1] of ln x, from the output of `sorted_shares`."""
    counted = shares != np.inf
    logs = np.log(np.maximum(shares, np.float32(LEAST_FITTED_SHARE)))
    count = np.maximum(users, 1)
    mean = np.where(counted, logs, 0).sum(-1, keepdims=True) / count
    variance = np.square(np.where(counted, logs - mean, 0)).sum(-1, keepdims=True) / count
    return mean, np.sqrt(variance)


def quantiles(shares: Floats, users: Floats, cdf: Cdf) -> Floats:
    """F_i [..., U]: i / U, or the CDF of the fitted log-normal at x_i."""
    if cdf == "empirical":
        return np.arange(1, shares.shape[-1] + 1, dtype=np.float32) / np.maximum(users, 1)
    from scipy.special import ndtr  # slow to import, and only this CDF needs it

    mean, spread = lognormal_fit(shares, users)
    logs = np.log(np.maximum(shares, np.float32(LEAST_FITTED_SHARE)))
    return ndtr((logs - mean) / np.maximum(spread, np.float32(_LEAST_SPREAD)))


def line_distance(shares: Floats, quantile: Floats, line_slope: Floats | float = 1.0) -> Floats:
    """d = min(x_i − slope × F_i) over F_i ≤ 0.7. `line_slope` broadcasts against the result."""
    gaps = shares - np.asarray(line_slope, np.float32)[..., None] * quantile
    gaps[quantile > np.float32(JUDGED_QUANTILE)] = np.inf
    return np.where(np.isnan(shares[..., 0]), np.float32(np.nan), gaps.min(-1))


def distance(
    throughput: Floats, counted: Bools, line_slope: Floats | float = 1.0, cdf: Cdf = "empirical"
) -> Floats:
    """The distance d [...] of `throughput` [..., U] from the line; NaN where it is undefined."""
    shares, users = sorted_shares(throughput, counted)
    return line_distance(shares, quantiles(shares, users, cdf), line_slope)


def status(d: Floats, xi: Floats | float) -> Ints:
    """Unfair if d < 0, feasible if 0 ≤ d ≤ ξ, otherwise over-fair."""
    return np.where(np.isnan(d), Status.UNDEFINED.value, (d >= 0).astype(np.int8) + (d > xi))
