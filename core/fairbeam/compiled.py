"""Calling numba's loops cheaply, and keeping their cache true."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from numba import njit, typeof

in_place: Any = partial(cast(Any, njit), cache=True, _nrt=False)
"""Compiles a loop that makes no arrays, nor do those it calls. Its views need no reference counts,
which are atomic and can take a fifth of its time."""


class _Bound(partial[Any]):
    made_from: tuple[Any, ...]

    def __reduce__(self) -> Any:
        """Machine code cannot be pickled, so a copy is bound anew."""
        return bound, self.made_from


def bound(loop: Any, fixed: tuple[Any, ...], *examples: Any) -> Callable[..., Any]:
    """`loop` with its first arguments `fixed`, and compiled for further ones like `examples`.

    A call skips numba's dispatch on types, which takes longer than a small cell's decision. So
    nothing checks them: pass only arrays of the examples' dtype, axes and layout.
    """
    call = _Bound(loop.compile(tuple(map(typeof, (*fixed, *examples)))), *fixed)
    call.made_from = (loop, fixed, *examples)
    return call


def drop_stale_cache(module_file: str) -> None:
    """Delete the compiled loops in a module's folder that are older than any source there.

    numba watches only a loop's own file, so it would miss a change in a loop that it calls.
    """
    folder = Path(module_file).parent
    changed_at = max(path.stat().st_mtime for path in folder.glob("*.py"))
    for index in folder.glob("__pycache__/*.nbi"):
        with suppress(OSError):  # another process was quicker, or the folder is read-only
            if index.stat().st_mtime < changed_at:
                index.unlink()
