"""Random numbers that are a pure function of a key and a counter.

So a cell's channel and its scan noise cannot depend on what was scanned, or on other cells.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numba import njit

from fairbeam.arrays import Ints
from fairbeam.compiled import drop_stale_cache

drop_stale_cache(__file__)

Key: TypeAlias = Any
"""A uint64, as numba sees an element of an array."""


def user_keys(seed: int, cell_ids: Sequence[int], users: int) -> Ints:
    """uint64 [C, U]: one key per cell and user index."""
    return np.array(
        [np.random.SeedSequence([seed, cell]).generate_state(users, np.uint64) for cell in cell_ids]
    )


@njit(cache=True)
def branch(key: Key, counter: int) -> Key:
    """Output `counter` of the SplitMix64 generator seeded with `key`. It is itself a key."""
    z = key + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit(cache=True)
def uniform(key: Key, counter: int, low: float = 0.0, high: float = 1.0) -> float:
    """Strictly between `low` and `high`."""
    return low + (high - low) * (float(branch(key, counter) >> np.uint64(12)) + 0.5) * 2.0**-52


@njit(cache=True)
def phasor(key: Key, counter: int) -> complex:
    phase = uniform(key, counter, 0.0, 2 * math.pi)
    return complex(math.cos(phase), math.sin(phase))


@njit(cache=True)
def complex_normal(key: Key, counter: int) -> complex:
    """CN(0, 1). It uses `counter` and the one after."""
    return math.sqrt(-math.log(uniform(key, counter))) * phasor(key, counter + 1)
