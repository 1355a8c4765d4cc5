# SPDX-License-Identifier: MIT
"""NumPy arrays over buffers.  Only programs that use one need NumPy.

They are plain ndarrays, since NumPy would hand a subclass on to every result.
"""

import math
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy

from . import dtypes
from ._sharc import Buffer, Heap

_WRITABLE, _READ_ONLY, _SCALAR = range(3)


def _over(buffer: Any, shape: Any, dtype: Any, offset: int = 0, strides: Any = None) -> Any:
    buffer._backs_array = True
    return numpy.ndarray(shape, dtype, buffer, offset, strides)


def make(heap: Heap, shape: Any, dtype: Any, zero: bool) -> Any:
    dtype = numpy.dtype(dtype)
    dtypes.refuse_objects(dtype)
    size = math.prod(shape) if numpy.iterable(shape) else shape
    return _over(heap.alloc(int(size) * dtype.itemsize, zero=zero), shape, dtype)


def _buffer_of(base: Any) -> Buffer | None:
    """NumPy's stride tricks put an object of their own in the chain, which has a base too."""
    while base is not None and not isinstance(base, Buffer):
        base = base.obj if isinstance(base, memoryview) else getattr(base, "base", None)
    return base


def _copy(heap: Heap, array: Any) -> Any:
    """Closes the gaps, but keeps the order of the axes in memory, and those that are broadcast."""
    strides, size = [0] * array.ndim, array.itemsize
    steps: list[int] = [abs(stride) for stride in array.strides]
    for axis in sorted(reversed(range(array.ndim)), key=steps.__getitem__):
        if steps[axis]:
            strides[axis] = size
            size *= array.shape[axis]
    copy = _over(heap.alloc(size, zero=False), array.shape, array.dtype, 0, strides)
    copy[...] = array
    return copy


def take_apart(heap: Heap, value: Any) -> tuple[Any, ...] | None:
    """Copies what is not in the heap yet.  Gives None for what would not come back the same."""
    # A memmap adds only the file, which no copy of it has.
    if type(value) in (numpy.ndarray, numpy.memmap):
        array, buffer = value, _buffer_of(value)
        # Unlike flags.writeable, this does not warn of what broadcast_arrays() gave.
        address, read_only = array.__array_interface__["data"]
        form = _READ_ONLY if read_only else _WRITABLE
    elif isinstance(value, numpy.generic) and type(value) is value.dtype.type:
        array, buffer, form = numpy.asarray(value), None, _SCALAR
        # An array drops the NULs at the end of a string.
        if isinstance(value, (str, bytes)) and len(array.item()) != len(value):
            return None
    else:
        return None
    description = dtypes.describe(array.dtype)
    if buffer is None or buffer.heap.name != heap.name:
        copy = _copy(heap, array)
        return copy.base, 0, description, copy.shape, copy.strides, form
    offset = address - buffer.address if array.size else 0
    return buffer, offset, description, array.shape, array.strides, form


def put_together(heap: Heap, parts: tuple[Any, ...]) -> Any:
    buffer, offset, description, shape, strides, form = parts
    array = _over(buffer, shape, dtypes.parse(description), offset, strides)
    if form == _READ_ONLY:
        array.flags.writeable = False
    # The scalar of a structure is a view of its array.
    return array.copy()[()] if form == _SCALAR else array


def _reduce(array: Any) -> Any:
    """A program's own view of a Buffer is copied, as it is before this module is imported."""
    buffer = _buffer_of(array)
    if buffer is None or not buffer._backs_array:
        return array.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
    return put_together, (buffer.heap, take_apart(buffer.heap, array))


ForkingPickler.register(numpy.ndarray, _reduce)
