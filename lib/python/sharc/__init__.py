# SPDX-License-Identifier: MIT
"""Reference-counted objects shared between processes."""

from multiprocessing.reduction import ForkingPickler
from typing import Any

from . import _sharc, transit
from ._sharc import Buffer, Object, Queue, Weak, unlink

__all__ = ["Buffer", "Heap", "Object", "Queue", "Weak", "unlink"]


class Heap(_sharc.Heap):
    """A heap: anonymous, or opened by name.  It closes when nothing refers to it."""

    def array(self, shape: int | tuple[int, ...], dtype: Any = float, *, zero: bool = True) -> Any:
        """Make a NumPy array that passes between processes without a copy."""
        from . import arrays

        return arrays.make(self, shape, dtype, zero)

    def sync(self) -> None:
        """Wait until the dead are reaped, and drop what joined children never received."""
        transit.drop_for_ended_children()
        super().sync()

    def drop_unreceived(self, older_than: float) -> int:
        """Drop what multiprocessing has had in transit for so many seconds, and count it."""
        return transit.drop_older_than(self, older_than)


def _reopen(name: str) -> Heap:
    return Heap(name, create=False)


ForkingPickler.register(Heap, lambda heap: (_reopen, (heap.name,)))
