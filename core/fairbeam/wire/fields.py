"""Packed arrays on the wire. Each reader checks its field and names it when it is wrong."""

from math import prod

import numpy as np

from fairbeam.arrays import Array, Bools, Floats, Ints
from fairbeam.errors import MessageError

F32 = np.dtype("<f4")
U32 = np.dtype("<u4")
I32 = np.dtype("<i4")
U8 = np.dtype(np.uint8)
FLAG = np.dtype(np.bool_)

Shape = tuple[int, ...]


def pack(values: Array | None, dtype: np.dtype) -> bytes:
    return b"" if values is None else np.asarray(values, dtype).tobytes()


def read_array(name: str, data: bytes, dtype: np.dtype, shape: Shape) -> Array:
    if len(data) != prod(shape) * dtype.itemsize:
        raise wrong_size(name, data, dtype, shape)
    return np.ndarray(shape, dtype, data)


def read_ids(name: str, data: bytes, shape: Shape) -> Ints:
    return read_array(name, data, U32, shape)


def read_flags(name: str, data: bytes, shape: Shape) -> Bools:
    flags = read_array(name, data, FLAG, shape)
    if data.translate(None, b"\0\1"):
        raise not_flags(name)
    return flags


def read_floats(name: str, data: bytes, shape: Shape, most: float) -> Floats:
    """Values in [0, most]."""
    values = read_array(name, data, F32, shape)
    if not data:
        return values
    # Read as integers, negatives and NaNs sort above every valid value: one pass checks all.
    worst = np.ndarray(shape, U32, data).argmax()
    if not 0 < values.item(worst) <= most:
        wrong = ~((values >= 0) & (values <= most))  # a zero, which may be −0, hides the rest
        if wrong.any():
            index = int(wrong.argmax())
            raise out_of_range(name, index, values.item(index), most)
    return values


def wrong_size(name: str, data: bytes, dtype: np.dtype, shape: Shape) -> MessageError:
    size = prod(shape) * dtype.itemsize
    return MessageError(
        f"{name}: got {len(data)} bytes, but {dtype.name} {list(shape)} takes {size}"
    )


def not_flags(name: str) -> MessageError:
    return MessageError(f"{name}: every flag must be 0 or 1")


def out_of_range(name: str, index: int, value: float, most: float, hint: str = "") -> MessageError:
    return MessageError(f"{name}: element {index} is {value:g}; it must be in [0, {most:g}]{hint}")
