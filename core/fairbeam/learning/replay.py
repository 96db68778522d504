"""A learner's memory of recent experience."""

import numpy as np
import torch

from fairbeam.arrays import Array, Ints
from fairbeam.errors import FairbeamError
from fairbeam.policy import Experience

_CACHE_LINE = 64


class Replay:
    """A ring of the newest `capacity` rows, which also bounds their age.

    Each row is one record on whole cache lines, so that drawing it is one trip to memory.
    """

    def __init__(self, capacity: int, rng: np.random.Generator, device: torch.device) -> None:
        self._capacity = capacity
        self._rng = rng
        self._device = device
        self._layout: dict[str, tuple[int, ...]] = {}
        self._added = 0
        self.columns: dict[str, Array] = {}

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, experience: Experience) -> None:
        layout = {name: rows.shape[1:] for name, rows in experience.items()}
        if not self._layout:
            self._layout, self._record = layout, _record(experience)
            size = self._capacity * self._record.itemsize
            memory = np.empty(size + _CACHE_LINE, np.uint8)
            self._rows = memory[-memory.ctypes.data % _CACHE_LINE :][:size].reshape(
                self._capacity, -1
            )
            self.columns = self._columns(self._rows)
        if layout != self._layout:
            raise FairbeamError(f"experience has {layout}, not {self._layout}")
        count = min(len(next(iter(experience.values()))), self._capacity)
        first = self._added % self._capacity
        fitting = min(count, self._capacity - first)
        for name, column in self.columns.items():
            column[first : first + fitting] = experience[name][:fitting]
            column[: count - fitting] = experience[name][fitting:count]
        self._added += count

    def draw(self, size: int) -> Ints:
        """`size` indices into `columns`, drawn evenly with replacement."""
        return self._rng.integers(len(self), size=size)

    def sample(self, size: int) -> dict[str, torch.Tensor]:
        """The rows of one `draw`. The tensors may not be contiguous."""
        drawn = self._rows.take(self.draw(size), 0)
        return {
            name: torch.from_numpy(column).to(self._device)
            for name, column in self._columns(drawn).items()
        }

    def _columns(self, rows: Array) -> dict[str, Array]:
        records = rows.view(self._record)[:, 0]
        return {name: records[name] for name in self._layout}


def _record(experience: Experience) -> np.dtype:
    widest_first = sorted(experience.items(), key=lambda item: -item[1].itemsize)
    formats = {name: (rows.dtype, rows.shape[1:]) for name, rows in widest_first}
    size = sum(np.dtype(part).itemsize for part in formats.values())
    step = min(_CACHE_LINE, 1 << (size - 1).bit_length())
    padded = size + -size % step
    return np.dtype({"names": list(formats), "formats": list(formats.values()), "itemsize": padded})
