"""Checks all the packed arrays of a report in one compiled loop. The client never imports this."""

from functools import lru_cache
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, njit, types

from fairbeam.arrays import Array
from fairbeam.wire.fields import F32, FLAG, I32, not_flags, out_of_range, wrong_size

CELLS, USERS, BEAMS = 1, 2, 3
"""The axes of a field: [C], [C, U] or [C, U, M]."""

BYTES = types.Bytes(types.uint8, 1, "C", readonly=True)

_UNCHECKED, _FLOATS, _FLAGS, _BEAM_INDICES = range(4)
_RULE = np.dtype(
    [
        *((name, "i4") for name in ("kind", "itemsize", "axes")),
        ("most", "f4"),
        *((name, "?") for name in ("optional", "nan")),
    ],
    align=True,
)


def readable(kind: Any, axes: int) -> Any:
    """The numba type of a contiguous array. Writable and read-only ones share one compiled loop."""
    return types.Array(kind, axes, "C", readonly=True)


class Field(NamedTuple):
    """F32 values lie in [0, most], flags are 0 or 1, and I32 values are beam indices."""

    name: str
    dtype: np.dtype
    axes: int
    most: float = inf
    optional: bool = False
    nan: bool = False
    """Whether NaN is allowed, for a missing value."""


class FieldTable:
    def __init__(self, *fields: Field, prefix: str = "") -> None:
        """Loads the compiled loop. Errors put `prefix` before a field's name."""
        self._fields, self._prefix = fields, prefix
        self._parts = attrgetter(*(field.name for field in fields))
        self._rows = lru_cache(maxsize=256)(self._row_types)
        kinds = {F32: _FLOATS, FLAG: _FLAGS, I32: _BEAM_INDICES}
        self._rules = np.array(
            [(kinds.get(f.dtype, _UNCHECKED), f.dtype.itemsize, *f[2:]) for f in fields], _RULE
        )
        parts, shape = types.UniTuple(BYTES, len(fields)), types.UniTuple(types.int64, 3)
        self._first_invalid = _first_invalid.compile((parts, from_dtype(_RULE)[::1], shape))

    def read(self, message: Any, shape: tuple[int, int, int]) -> list[Any]:
        """Each field as an array, or None where an optional one is empty. `shape` is (C, U, M)."""
        parts = self._parts(message)
        field, element = self._first_invalid(parts, self._rules, shape)
        if field >= 0:
            raise self._error(self._fields[field], parts[field], element, shape)
        rows = self._rows(shape)
        return [np.frombuffer(data, rows[at]) if data else None for at, data in enumerate(parts)]

    def _row_types(self, shape: tuple[int, int, int]) -> list[np.dtype]:
        """Each field's dtype for one cell, which gives an array its shape at no further cost."""
        return [np.dtype((field.dtype, shape[1 : field.axes])) for field in self._fields]

    def _error(self, field: Field, data: bytes, element: int, shape: tuple[int, ...]) -> Exception:
        name = self._prefix + field.name
        if element < 0:
            return wrong_size(name, data, field.dtype, shape[: field.axes])
        if field.dtype == FLAG:
            return not_flags(name)
        most = field.most if field.dtype == F32 else shape[2] - 1
        value = np.frombuffer(data, field.dtype).item(element)
        return out_of_range(name, element, value, most, ", or NaN" * field.nan)


@njit(cache=True)
def _first_outside(values: Array, least: Any, most: Any, nan: bool) -> int:
    """The index of the first value outside [least, most], or −1."""
    wrong = False
    for index in range(len(values)):  # without an exit, this loop becomes vector instructions
        wrong |= _outside(values[index], least, most, nan)
    if wrong:
        for index in range(len(values)):
            if _outside(values[index], least, most, nan):
                return index
    return -1


@njit(cache=True, inline="always")
def _outside(value: float, least: float, most: float, nan: bool) -> bool:
    return (value < least) | (value > most) | ((value != value) & (not nan))


@njit(cache=True)
def _first_invalid(
    parts: tuple[bytes, ...], rules: Array, shape: tuple[int, int, int]
) -> tuple[int, int]:
    """The first invalid field, or −1; and its first invalid element, or −1 for a wrong size."""
    cells, users, beams = shape
    counts = (cells, cells * users, cells * users * beams)
    for field, rule in enumerate(rules):
        data, element = np.frombuffer(parts[field], np.uint8), -1
        if rule.optional and not len(data):
            continue
        if len(data) != counts[rule.axes - 1] * rule.itemsize:
            return field, -1
        if rule.kind == _FLOATS:
            element = _first_outside(data.view(np.float32), np.float32(0), rule.most, rule.nan)
        elif rule.kind == _FLAGS:
            element = _first_outside(data, np.uint8(0), np.uint8(1), False)
        elif rule.kind == _BEAM_INDICES:
            element = _first_outside(data.view(np.int32), 0, beams - 1, False)
        if element >= 0:
            return field, element
    return -1, -1
