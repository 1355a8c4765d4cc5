# SPDX-License-Identifier: MIT
"""NumPy's dtypes as strings and tuples, which a heap can hold.

NumPy's own descriptions leave out a structure's alignment, cannot give fields out of order,
and turn another package's dtype into raw bytes.
"""

from typing import Any

import numpy


def refuse_objects(dtype: Any) -> None:
    if dtype.hasobject:
        raise TypeError("an array of Python objects cannot be shared")


def describe(dtype: Any) -> Any:
    refuse_objects(dtype)
    if dtype.metadata:
        raise TypeError("a heap cannot hold a dtype with metadata")
    if dtype.subdtype:
        return describe(dtype.base), dtype.shape
    if dtype.names is not None and dtype.type in (numpy.void, numpy.record):
        fields = tuple(_describe_field(name, *dtype.fields[name]) for name in dtype.names)
        return fields, dtype.itemsize, int(dtype.isalignedstruct), dtype.type.__name__
    if dtype.names is not None or dtype.type.__module__ != "numpy":
        raise TypeError(f"a heap cannot hold the dtype {dtype}")
    return dtype.str


def _describe_field(name: str, dtype: Any, offset: int, title: Any = None) -> tuple[Any, ...]:
    return name, describe(dtype), offset, title


def parse(description: Any) -> Any:
    if isinstance(description, str):
        return numpy.dtype(description)
    if len(description) == 2:
        base, shape = description
        return numpy.dtype((parse(base), shape))
    fields, itemsize, aligned, scalar = description
    layout: Any = {"names": [field[0] for field in fields],
                   "formats": [parse(field[1]) for field in fields],
                   "offsets": [field[2] for field in fields],
                   "titles": [field[3] for field in fields],
                   "itemsize": itemsize, "aligned": bool(aligned)}
    dtype = numpy.dtype(layout)
    return numpy.dtype((numpy.record, dtype)) if scalar == "record" else dtype
