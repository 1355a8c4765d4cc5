# SPDX-License-Identifier: MIT
import os
import pickle
import signal
import threading
from pathlib import Path

import numpy
import pytest

import sharc


def test_runs_on_the_chosen_host(heap):
    assert heap.host == os.environ["SHARC_HOST"]


def test_brings_its_own_keeper(monkeypatch):
    monkeypatch.setenv("SHARC_HOST", "keeper")
    monkeypatch.delenv("SHARC_KEEPER", raising=False)
    assert sharc.Heap().host == "keeper"
    assert os.access(Path(sharc.__file__).parent / "sharc/sharc-keeper", os.X_OK)


@pytest.mark.parametrize("value, error", [
    (2**63, OverflowError), ([1], TypeError), (("long enough to be an object", {}), TypeError),
    (None, OSError), (numpy.array([object()]), TypeError)])
def test_bad_values_are_refused(heap, value, error):
    with pytest.raises(error):
        heap.queue(1).send(value)


def test_view_keeps_its_buffer_and_heap_alive():
    buffer = sharc.Heap().alloc(16)
    weak, view = sharc.Weak(buffer), numpy.frombuffer(buffer, "u1")
    del buffer
    view[:] = 7
    assert bytes(weak()) == b"\7" * 16
    del view
    assert weak() is None


def test_names_and_ids(heap):
    buffer = heap.alloc(1)
    heap.publish("cache", buffer, weak=True, exclusive=True)
    with pytest.raises(FileExistsError):
        heap.publish("cache", buffer, exclusive=True)
    assert heap.lookup("cache") == heap.from_id(buffer.id) == buffer
    del buffer
    with pytest.raises(KeyError):
        heap.lookup("cache", timeout=0.01)
    with pytest.raises(FileNotFoundError):
        sharc.Heap("no such heap", create=False)
    with pytest.raises(MemoryError):
        sharc.Heap(max_bytes=1 << 20).alloc(1 << 21)
    with pytest.raises(TypeError):
        pickle.dumps(heap.alloc(1))


def test_waiting_lets_other_threads_run(heap):
    queue = heap.queue(1)
    with pytest.raises(TimeoutError):
        queue.receive(timeout=0.01)
    sender = threading.Timer(0.05, lambda: (queue.send(1), queue.send(2), queue.shutdown()))
    sender.start()
    assert list(queue) == [1, 2]
    sender.join()
    with pytest.raises(BrokenPipeError):
        queue.send(3)


@pytest.mark.parametrize("error, wait", [
    (TimeoutError, lambda heap: heap.lookup("never", timeout=None)),
    (BrokenPipeError, lambda heap: list(heap.queue(1)))])
def test_waiting_passes_on_what_a_signal_handler_raises(heap, error, wait):
    def handler(*_):
        raise error("the handler's")

    signal.signal(signal.SIGALRM, handler)
    with pytest.raises(error, match="the handler's"):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        wait(heap)


def test_weak_is_generic_as_its_stub_says():
    assert sharc.Weak[sharc.Buffer].__args__ == (sharc.Buffer,)


def test_waiting_obeys_ctrl_c(heap):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    queue = heap.queue(1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        queue.receive()
