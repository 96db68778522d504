"""Array types. Shapes are written with C cells, U user places and M beams."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]


def constant(value: float) -> Floats:
    """A float32 operand for the decision path: numpy would convert a scalar anew in each call."""
    array = np.array(value, np.float32)
    array.setflags(write=False)
    return array
