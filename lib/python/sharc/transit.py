# SPDX-License-Identifier: MIT
"""Objects on their way through multiprocessing.

A pickle carries a ticket: a name that holds the object, so that it outlives a sender that
exits first.  The receiver removes the name.  Nothing tells a pickle that is lost from one
that is waiting in a pipe, except where it was made for a child that has since ended.
"""

import contextlib
import os
import re
import time
import weakref
from multiprocessing.context import get_spawning_popen
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ._sharc import Buffer, Heap, Object, Queue

_TICKET = re.compile(rb"python\.ticket\.(\d+)\.\w+")

# For each ticket among the arguments of a child: what removes it when the child's handle goes.
_for_children: dict[str, weakref.finalize] = {}


def _remove(heap: Heap, ticket: str) -> bool:
    try:
        heap.publish(ticket, None)
    except FileNotFoundError:
        return False
    return True


def _redeem(heap: Heap, ticket: str) -> Any:
    with contextlib.suppress(KeyError):
        value = heap.lookup(ticket)
        _remove(heap, ticket)
        return value
    raise LookupError("the object was received before, or dropped by drop_unreceived()")


def _child_ended(parent: int, heap_name: str, ticket: str) -> None:
    """By name, because a reference would keep the heap open."""
    del _for_children[ticket]
    # A fork of the parent lets go of its copy of the handle while the child runs.
    if os.getpid() == parent:
        with contextlib.suppress(FileNotFoundError):
            _remove(Heap(heap_name, create=False), ticket)


def _reduce(value: Object) -> Any:
    ticket = f"python.ticket.{time.monotonic_ns()}.{os.urandom(12).hex()}"
    value.heap.publish(ticket, value)
    # multiprocessing holds this handle for as long as the child may be running.
    child = get_spawning_popen()
    if child is not None:
        _for_children[ticket] = weakref.finalize(child, _child_ended, os.getpid(),
                                                 value.heap.name, ticket)
        _for_children[ticket].atexit = False
    return _redeem, (value.heap, ticket)


def drop_for_ended_children() -> None:
    for finalizer in _for_children.copy().values():
        pending = finalizer.peek()
        if pending and pending[0].returncode is not None:
            finalizer()


def drop_older_than(heap: Heap, seconds: float) -> int:
    if not seconds >= 0:
        raise ValueError("an age is in seconds that are not negative")
    latest = time.monotonic_ns() - seconds * 1e9
    tickets = filter(None, map(_TICKET.fullmatch, heap._names().split(b"\0")))
    return sum(_remove(heap, found[0].decode()) for found in tickets if int(found[1]) <= latest)


# Only for multiprocessing: a pickle on disk could not keep a heap alive.
for _type in Object, Buffer, Queue:
    ForkingPickler.register(_type, _reduce)
