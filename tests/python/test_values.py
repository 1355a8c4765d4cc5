# SPDX-License-Identifier: MIT
"""A value arrives as it was sent, or is refused."""

import array as stdarray
import collections
import ctypes
import enum
import multiprocessing
import pickle

import numpy
import pytest
from numpy.lib.stride_tricks import sliding_window_view


def by_queue(heap, value):
    queue = heap.queue(1)
    queue.send(value)
    return queue.receive()


def by_name(heap, value):
    heap.publish("value", (value,))
    value, = heap.lookup("value")
    heap.publish("value", None)
    return value


def by_pipe(heap, value):
    ours, theirs = multiprocessing.Pipe()
    ours.send(value)
    return theirs.recv()


ROUTES = by_queue, by_name, by_pipe


class Series:
    """What sharc could see of one from pandas."""

    dtype, shape = numpy.dtype("i8"), (2,)

    def __array__(self, dtype=None, copy=None):
        return numpy.array([1, 2])


class Tensor:
    """Likewise of torch.tensor([[3]])."""

    def __index__(self):
        return 3


def derived(base, *arguments):
    return type("Derived", (base,), {})(*arguments)


def test_lookalikes_are_refused(heap):
    shared = heap.array((2, 2))
    for value in (
            True, enum.IntEnum("Colour", "red").red, enum.Enum("Mode", {"a": "a"}, type=str).a,
            collections.namedtuple("Point", "x y")(1, 2), Series(), Tensor(), [1], 1j,
            derived(int, 1), derived(float, 1), derived(str, "a"), derived(bytes, b"a"),
            derived(bytearray, b"a"), derived(numpy.float32, 1), numpy.float32, numpy.str_("a\0"),
            numpy.ma.array([1, 2, -9999], mask=[0, 0, 1]), numpy.ma.array(shared), numpy.ma.masked,
            shared.view(numpy.matrix), numpy.rec.array([(1, 2)]),
            stdarray.array("d", [1]), ctypes.c_int(1), memoryview(bytes(8)).cast("d"),
            memoryview(bytes(8)).cast("b"), memoryview(bytes(8)).cast("B", (2, 4))):
        for route in by_queue, by_name:
            with pytest.raises(TypeError, match="a heap cannot hold"):
                route(heap, value)


def test_dtypes_that_would_change_are_refused(heap):
    tagged = numpy.dtype("i4", metadata={"unit": "m"})
    by_queue(heap, heap.array(2, "i4"))
    for dtype in tagged, [("x", tagged, 2)], ("i4", [("low", "i2"), ("high", "i2")]):
        for route in ROUTES:
            with pytest.raises(TypeError, match="a heap cannot hold"):
                route(heap, heap.array(2, dtype))
    for dtype in object, [("x", object)]:
        with pytest.raises(TypeError, match="Python objects"):
            by_queue(heap, numpy.zeros(2, dtype))


def test_scalars_come_back(heap):
    for value in (0, -2**63, 2**63 - 1, 1.5, 2.0, -0.0, float("nan"), "", "a\0é" * 99, (),
                  (1, (None,)), numpy.uint8(200), numpy.int64(-1), numpy.uint64(2**64 - 1),
                  numpy.float32(0.1), numpy.float64(0.1), numpy.bool_(True), numpy.complex64(1j),
                  numpy.datetime64("2020-02"), numpy.timedelta64(3, "ms"), numpy.str_(""),
                  numpy.str_("é"), numpy.bytes_(b"a"), numpy.ones(1, "i4,f8")[0]):
        for route in by_queue, by_name:
            got = route(heap, value)
            assert (type(got), repr(got)) == (type(value), repr(value))


def test_bytes_come_back_as_a_buffer(heap):
    for value in b"abc", bytearray(b"abc"), memoryview(b"abc"), memoryview(b"a-b-c")[::2]:
        assert bytes(by_queue(heap, value)) == b"abc"


def properties(array):
    flags = array.flags
    return (type(array), repr(array.dtype), array.shape, array.tolist(), flags.writeable,
            flags.c_contiguous, flags.f_contiguous, array.strides if array.size else None)


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


DENSE_VIEWS = (lambda a: a, read_only, lambda a: a.T, lambda a: a.transpose(1, 2, 0),
               lambda a: numpy.broadcast_to(a[1, 1], (5, 4)), lambda a: a[1, 1, 1, ...],
               lambda a: a[:0], lambda a: a[2:, :, 4:])


@pytest.mark.parametrize("route", ROUTES)
def test_views_stay_as_they_were(heap, route):
    array = heap.array((2, 3, 4), "i4")
    for view in (*DENSE_VIEWS, numpy.asarray, lambda a: a[::-1, 1:, ::2],
                 lambda a: sliding_window_view(a, 2, axis=2)):
        array[...] = 0
        got = route(heap, view(array))
        array.flat = range(24)
        assert properties(got) == properties(view(array))


def test_fields_of_a_slice_are_not_copied(heap):
    array = heap.array((4, 6), [("x", "<f4"), ("y", "<i8")])
    by_queue(heap, array[1:, ::-2])["y"] = 5
    assert array["y"].sum() == 45 and array["y"][1, 5] == 5


def test_copies_keep_their_layout(heap, tmp_path):
    array = numpy.arange(24).reshape(2, 3, 4)
    for view in DENSE_VIEWS:
        got = by_queue(heap, view(array))
        assert properties(got) == properties(view(array))
        assert not numpy.shares_memory(got, array)
    assert properties(by_queue(heap, array[::-1, :, ::2])) == properties(array[::-1, :, ::2].copy())
    numpy.save(tmp_path / "file.npy", array)
    mapped = numpy.load(tmp_path / "file.npy", mmap_mode="r")
    assert properties(by_queue(heap, mapped)) == properties(read_only(array))


@pytest.mark.parametrize("route", ROUTES)
def test_dtypes_stay_as_they_were(heap, route):
    packed = numpy.dtype("u1,>i4")
    for dtype in (">f4", "?", "g", "M8[3ms]", ">m8[D]", "S3", ">U2", "V3", packed, "i4,i4",
                  numpy.dtype("i4,i4", align=True), numpy.dtype("u1,f8", align=True),
                  numpy.dtype([("a", "u1"), ("b", packed, (2,)), ("c", "f8")], align=True),
                  packed[["f1", "f0"]], packed[["f1"]], [(("title", "x"), "i2")],
                  (numpy.record, packed)):
        shared = heap.array(2, dtype)
        for array in (shared,) if route is by_pipe else (shared, shared.copy()):
            got = route(heap, array)
            assert (got.dtype, repr(got.dtype)) == (array.dtype, repr(array.dtype))
            assert got.shape == array.shape and (got == array).all()


def test_renaming_fields_changes_no_other_array(heap):
    array = heap.array(1, "i4,i4")
    by_queue(heap, array).dtype.names = "x", "y"
    assert by_queue(heap, array).dtype.names == ("f0", "f1")


def test_results_are_numpys_own(heap):
    made, plain = heap.array((2, 2)), numpy.ones((2, 2))
    made[...] = 1
    for array in made, by_queue(heap, made), by_pipe(heap, made):
        for compute in (numpy.sum, numpy.mean, numpy.max, numpy.all, numpy.copy, numpy.sort,
                        lambda a: a + 1, lambda a: a[0] @ a[1], lambda a: a[[0]],
                        lambda a: a.astype(int), lambda a: round(a.mean()), pickle.dumps):
            got, wanted = compute(array), compute(plain)
            assert (type(got), repr(got)) == (type(wanted), repr(wanted))


def test_multiprocessing_copies_other_arrays_as_ever(heap):
    for array in (heap.array(2) + 1, numpy.array([{}, 1]), numpy.ones((2, 3), order="F"),
                  numpy.frombuffer(heap.alloc(8))):
        got = by_pipe(heap, array)
        assert properties(got) == properties(array) and not numpy.shares_memory(got, array)
