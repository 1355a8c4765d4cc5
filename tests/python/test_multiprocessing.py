# SPDX-License-Identifier: MIT
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import children
import sharc

FORK = multiprocessing.get_context("fork")


def run(context, target, *arguments):
    child = context.Process(target=target, args=arguments)
    child.start()
    child.join()
    return child


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_objects_outlive_their_sender(heap, method):
    context = multiprocessing.get_context(method)
    array = heap.array(1000, "i8")
    array[:] = 1
    ours, theirs = context.Pipe()
    child = run(context, children.double_and_answer, heap, array, theirs)
    heap.sync()
    assert child.exitcode == 0 and array[0] == 2
    assert list(ours.recv()) == [2000] * 3


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_sync_drops_the_arguments_of_a_killed_child(heap, method):
    child = run(multiprocessing.get_context(method), children.mark,
                children.OnArrival(signal.SIGKILL), heap.alloc(1))
    assert child.exitcode == -signal.SIGKILL and heap.stats()["objects"] == 1
    heap.sync()
    assert heap.stats()["objects"] == 0


def test_closing_a_killed_child_drops_its_arguments(heap):
    buffer = heap.alloc(1)
    child = run(multiprocessing.get_context("forkserver"), children.mark,
                children.OnArrival(signal.SIGKILL), buffer)
    assert buffer.references == 2
    child.close()
    assert buffer.references == 1


def test_arguments_go_if_the_child_cannot_be_started(heap):
    buffer = heap.alloc(1)
    with pytest.raises(TypeError):
        run(multiprocessing.get_context("spawn"), children.mark, buffer, threading.Lock())
    gc.collect()
    assert buffer.references == 1


def test_arguments_wait_for_a_slow_child(heap):
    buffer = heap.alloc(1)
    pid = start_stopped(buffer)
    try:
        gc.collect()
        heap.sync()
        assert run(FORK, gc.collect).exitcode == 0
    finally:
        os.kill(pid, signal.SIGCONT)
    for child in multiprocessing.active_children():
        child.join()
    assert bytes(buffer) == b"\1"


def start_stopped(buffer):
    child = multiprocessing.get_context("spawn").Process(
        target=children.mark, args=(children.OnArrival(signal.SIGSTOP), buffer))
    child.start()
    os.waitpid(child.pid, os.WUNTRACED)
    return child.pid


def test_arguments_do_not_keep_a_heap_open():
    heap = sharc.Heap()
    name = heap.name
    child = run(multiprocessing.get_context("forkserver"), children.mark,
                children.OnArrival(signal.SIGKILL), heap.alloc(1))
    del heap
    with pytest.raises(FileNotFoundError):
        sharc.Heap(name, create=False)
    child.close()


def test_drop_unreceived_frees_what_a_killed_receiver_had_read(heap):
    ours, theirs = FORK.Pipe()
    run(FORK, children.send_and_exit, heap, theirs)
    assert run(FORK, children.read_and_die, ours).exitcode == -signal.SIGKILL
    heap.sync()
    assert heap.stats()["objects"] == 1
    assert heap.drop_unreceived(older_than=0) == 1
    heap.sync()
    assert heap.stats()["objects"] == 0


def test_drop_unreceived_spares_the_young_and_other_names(heap, monkeypatch):
    ours, theirs = FORK.Pipe()
    other = "not python.ticket.0.0"
    heap.publish(other, 1)
    ours.send(heap.alloc(1))
    clock = time.monotonic_ns
    monkeypatch.setattr(time, "monotonic_ns", lambda: clock() + 1000 * 10**9)
    ours.send(heap.alloc(2))
    assert heap.drop_unreceived(older_than=900) == 1
    with pytest.raises(LookupError, match="drop_unreceived"):
        theirs.recv()
    assert len(theirs.recv()) == 2 and heap.lookup(other) == 1
    with pytest.raises(ValueError):
        heap.drop_unreceived(older_than=-1)


def test_drop_unreceived_runs_on_a_python_without_memfd_create(heap, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    ours, _theirs = FORK.Pipe()
    ours.send(heap.alloc(1))
    descriptors = os.listdir("/proc/self/fd")
    assert heap.drop_unreceived(older_than=0) == 1
    assert os.listdir("/proc/self/fd") == descriptors


def test_loader_example_survives_its_kills():
    example = Path(__file__).parents[2] / "examples/loader.py"
    output = subprocess.check_output([sys.executable, example], text=True)
    assert output.startswith("200 batches") and output.endswith(" 0 objects remain\n")
