"""The limits that every scheduler control keeps, whichever policy made it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numba import float32

from fairbeam.arrays import Floats
from fairbeam.compiled import in_place
from fairbeam.errors import ModelError
from fairbeam.gpf.messages import (
    MAX_ALPHA,
    MAX_BETA,
    MAX_WEIGHT,
    MIN_WEIGHT,
    GpfControl,
    GpfReport,
    GpfShard,
)
from fairbeam.wire.field_table import readable


class GpfBounds:
    """Clips α, β and the weights, and drops weights that the RAN does not accept."""

    def __init__(self, shard: GpfShard, objective: Mapping[str, Floats]) -> None:
        self._shard = shard
        self._equal_weights = np.ones((shard.cells, shard.users), np.float32)

    def __call__(self, control: GpfControl, report: GpfReport) -> GpfControl:
        alpha, beta, weights = control.alpha, control.beta, control.weights
        cells, users = report.alpha.shape, report.user_id.shape
        if weights is None or self._shard.accepts_weights:
            given = self._equal_weights if weights is None else weights
            if (alpha.shape, beta.shape, given.shape) == (cells, cells, users):
                try:
                    if _within_limits(alpha, beta, given):
                        return control
                except TypeError:  # they are not contiguous float32, which clipping makes them
                    pass
        if weights is not None and self._shard.accepts_weights:
            weights = _clip("weights", weights, users, MIN_WEIGHT, MAX_WEIGHT)
        return replace(
            control,
            alpha=_clip("alpha", alpha, cells, 0.0, MAX_ALPHA),
            beta=_clip("beta", beta, cells, 0.0, MAX_BETA),
            weights=weights if self._shard.accepts_weights else None,
        )


def _clip(name: str, values: Floats, shape: tuple[int, ...], low: float, high: float) -> Floats:
    if values.shape != shape:
        raise ModelError(f"{name} has shape {values.shape}; it must be {shape}")
    if np.isnan(values).any():
        raise ModelError(f"{name} is NaN")
    return values.clip(low, high).astype(np.float32)


@in_place((readable(float32, 1), readable(float32, 1), readable(float32, 2)))
def _within_limits(alpha: Floats, beta: Floats, weights: Floats) -> bool:
    within = True
    for cell in range(len(alpha)):
        within &= (0 <= alpha[cell] <= MAX_ALPHA) & (0 <= beta[cell] <= MAX_BETA)
        for user in range(weights.shape[1]):
            weight = weights[cell, user]
            within &= (weight >= float32(MIN_WEIGHT)) & (weight <= float32(MAX_WEIGHT))
    return within
