"""Calling numba's loops cheaply, and keeping their cache true."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import typeof


def entry_point(loop: Any, *examples: Any) -> Callable[..., Any]:
    """`loop`, compiled for arguments like `examples`, without the dispatch on their types.

    That dispatch takes longer than a small cell's decision. Nothing checks the types any more, so
    pass only arrays of the examples' dtype, axes and layout.
    """
    return loop.compile(tuple(map(typeof, examples)))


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
