"""Data augmentation of measured passes, so that a model trained at few sites generalises."""

import numpy as np

from fairbeam.arrays import Floats, Ints

_MOST_ROWS = 400
_SPEED = (0.5, 2.5)
_JUMP_PROBABILITY, _LONGEST_JUMP_ROWS = 0.002, 20
_FADE_PROBABILITY, _FADE_ROWS = 0.002, (0.5, 4.0)
_CONTRAST_SPREAD = 0.3
_LEVEL_SPREAD_DB = 0.3
_OTHER_RADIO_PROBABILITY = 0.2
# The largest standard deviations of (a beam's gain error, a single reading's noise).
_SAME_RADIO_DB, _OTHER_RADIO_DB = (0.1, 0.05), (0.25, 0.15)
_SHIFT_PROBABILITY, _LARGEST_SHIFT = 0.2, 3


def varied_db(power: Floats, rng: np.random.Generator) -> Floats:
    """A random variant in dB of the pass `power` [rows, M], which is relative to the noise."""
    power = power[:: rng.choice((1, -1))]
    power_db = 10 * np.log10(power[_resampled_rows(len(power), rng)])
    rows, beams = power_db.shape
    other_radio = rng.random() < _OTHER_RADIO_PROBABILITY
    if other_radio and rng.random() < _SHIFT_PROBABILITY:
        shift = rng.integers(-_LARGEST_SHIFT, _LARGEST_SHIFT + 1)
        power_db = power_db.take(np.arange(beams) + shift, 1, mode="clip")
    gain_db, reading_db = rng.uniform(0, _OTHER_RADIO_DB if other_radio else _SAME_RADIO_DB)
    power_db *= _contrast(rows, rng)[:, None]
    power_db += rng.normal(0, _LEVEL_SPREAD_DB) + rng.normal(0, gain_db, beams)
    return power_db + rng.normal(0, reading_db, power_db.shape)


def _resampled_rows(rows: int, rng: np.random.Generator) -> Ints:
    """The row indices to play: mostly at another speed, which may change once, with a few gaps."""
    speed = np.exp(rng.uniform(*np.log(_SPEED))) if rng.random() < 0.75 else 1.0
    steps = np.full(_MOST_ROWS, speed)
    if rng.random() < 0.3:
        steps[rng.integers(int(rows / speed) + 1) :] *= rng.uniform(0.3, 2)
    steps += (rng.random(_MOST_ROWS) < _JUMP_PROBABILITY) * rng.uniform(
        0, _LONGEST_JUMP_ROWS, _MOST_ROWS
    )
    steps[0] = rng.uniform(0, max(rows - steps.sum(), rows * rng.choice((0, 0.5))))
    played = steps.cumsum().astype(np.int64)
    return played[played < rows]


def _contrast(rows: int, rng: np.random.Generator) -> Floats:
    """[rows]: a factor on the dB above the noise, with a few fades towards 0."""
    contrast = np.full(rows, np.exp(rng.normal(0, _CONTRAST_SPREAD)))
    for middle in np.flatnonzero(rng.random(rows) < _FADE_PROBABILITY):
        apart = (np.arange(rows) - middle) / rng.uniform(*_FADE_ROWS)
        contrast *= 1 - rng.uniform(0.2, 1) * np.exp(-(apart**4))
    return contrast
