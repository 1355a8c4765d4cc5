# SPDX-License-Identifier: MIT
"""NumPy arrays over buffers.  Only programs that use one need NumPy."""

import ast
import functools
import math
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy
from numpy.lib import format as npy

from ._sharc import Buffer, Heap


class Array(numpy.ndarray):  # type: ignore[type-arg]
    """An array that multiprocessing passes by reference, if its memory is shared."""


def make(heap: Heap, shape: Any, dtype: Any, zero: bool) -> Any:
    dtype = numpy.dtype(dtype)
    if dtype.hasobject:
        raise TypeError("an array of Python objects cannot be shared")
    size = math.prod(shape) if numpy.iterable(shape) else shape
    buffer: Any = heap.alloc(int(size) * dtype.itemsize, zero=zero)
    return Array(shape, dtype, buffer)


def _buffer_of(base: Any) -> Buffer | None:
    while isinstance(base, (numpy.ndarray, memoryview)):
        base = base.obj if isinstance(base, memoryview) else base.base
    return base if isinstance(base, Buffer) else None


@functools.lru_cache
def _describe(dtype: Any) -> str:
    return repr(npy.dtype_to_descr(dtype))  # type: ignore[no-untyped-call]


@functools.lru_cache
def _parse(description: str) -> Any:
    return npy.descr_to_dtype(ast.literal_eval(description))  # type: ignore[no-untyped-call]


def take_apart(heap: Heap, array: Any) -> tuple[Any, ...]:
    """An array that is not in the heap yet is copied there."""
    buffer = _buffer_of(array)
    if buffer is None or buffer.heap.name != heap.name:
        copy = make(heap, array.shape, array.dtype, False)
        copy[...] = array
        return take_apart(heap, copy)
    offset = array.__array_interface__["data"][0] - buffer.address if array.size else 0
    return buffer, offset, _describe(array.dtype), array.shape, array.strides


def put_together(heap: Heap, parts: tuple[Any, ...]) -> Any:
    buffer, offset, description, shape, strides = parts
    return Array(shape, _parse(description), buffer, offset, strides)


def _reduce(array: Any) -> Any:
    buffer = _buffer_of(array)
    if buffer is None:
        return array.view(numpy.ndarray).__reduce__()
    return put_together, (buffer.heap, take_apart(buffer.heap, array))


ForkingPickler.register(Array, _reduce)
