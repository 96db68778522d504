"""The fairness criterion for one cell, for use inside compiled loops."""

import math

import numpy as np
from numba import njit

from fairbeam.arrays import Floats
from fairbeam.gpf.fairness import JUDGED_QUANTILE, LEAST_FITTED_SHARE


@njit(cache=True, error_model="numpy")
def line_distance(shares: Floats, slope: float, lognormal: bool) -> tuple[float, int]:
    """d of ascending `shares`, as `fairness.distance` defines it, and the rank nearest the line."""
    count, mean, squares = len(shares), 0.0, 0.0
    for rank in range(count if lognormal else 0):
        log_share = np.log(max(shares[rank], np.float32(LEAST_FITTED_SHARE)))
        mean += log_share / count
        squares += log_share**2 / count
    spread = math.sqrt(max(squares - mean**2, 1e-12))
    least, nearest = 1.0, 0
    for rank in range(count):
        share, quantile = shares[rank], (rank + 1) / count
        if lognormal:
            log_share = np.log(max(share, np.float32(LEAST_FITTED_SHARE)))
            quantile = 0.5 * math.erfc((mean - log_share) / (spread * math.sqrt(2)))
        if quantile > JUDGED_QUANTILE + 1e-6:
            break
        if share - slope * quantile < least:
            least, nearest = share - slope * quantile, rank
    return least, nearest
