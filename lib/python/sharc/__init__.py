# SPDX-License-Identifier: MIT
"""Reference-counted objects shared between processes."""

import os
from multiprocessing.reduction import ForkingPickler
from typing import Any

from . import _sharc
from ._sharc import Buffer, Object, Queue, Weak, unlink

__all__ = ["Buffer", "Heap", "Object", "Queue", "Weak", "unlink"]


class Heap(_sharc.Heap):
    """A heap: anonymous, or opened by name.  It closes when nothing refers to it."""

    def array(self, shape: int | tuple[int, ...], dtype: Any = float, *, zero: bool = True) -> Any:
        """Make a NumPy array that passes between processes without a copy."""
        from . import arrays

        return arrays.make(self, shape, dtype, zero)


def _reopen(name: str) -> Heap:
    return Heap(name, create=False)


def _redeem(heap: Heap, ticket: str) -> Any:
    value = heap.lookup(ticket)
    heap.publish(ticket, None)
    return value


def _reduce(value: Object) -> Any:
    """A name holds the object in transit, so it outlives a sender that exits first."""
    ticket = f"python.ticket.{os.urandom(12).hex()}"
    value.heap.publish(ticket, value)
    return _redeem, (value.heap, ticket)


# Only for multiprocessing: a pickle on disk could not keep a heap alive.
ForkingPickler.register(Heap, lambda heap: (_reopen, (heap.name,)))
for _type in Object, Buffer, Queue:
    ForkingPickler.register(_type, _reduce)
