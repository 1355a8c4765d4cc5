# SPDX-License-Identifier: MIT
"""Times handing a new NumPy array to another process, beside multiprocessing.shared_memory.

The sender makes and fills the array.  The receiver reads one element of each
page, lets go of it, and answers.
"""

import multiprocessing
import statistics
import time
from multiprocessing import resource_tracker, shared_memory

import numpy

import sharc

SIZES = {"4 KiB": 4 << 10, "1 MiB": 1 << 20, "64 MiB": 64 << 20}
SAMPLES = 7
SECONDS = 0.2


def read(array):
    return int(array[::4096].sum())


def start(target):
    multiprocessing.get_context("fork").Process(target=target, daemon=True).start()


def with_sharc():
    heap = sharc.Heap()
    out, back = heap.queue(1), heap.queue(1)

    def serve():
        while True:
            back.send(read(out.receive()))

    def hand_over(size):
        array = heap.array(size, "u1", zero=False)
        array[:] = 1
        out.send(array)
        del array
        return back.receive()

    start(serve)
    return hand_over


def with_shared_memory():
    resource_tracker.ensure_running()
    ours, theirs = multiprocessing.Pipe()

    def serve():
        while True:
            name, size = theirs.recv()
            memory = shared_memory.SharedMemory(name)
            answer = read(numpy.ndarray(size, "u1", memory.buf))
            memory.close()
            memory.unlink()
            theirs.send(answer)

    def hand_over(size):
        memory = shared_memory.SharedMemory(create=True, size=size)
        numpy.ndarray(size, "u1", memory.buf)[:] = 1
        ours.send((memory.name, size))
        memory.close()
        return ours.recv()

    start(serve)
    return hand_over


def sample(hand_over, size):
    for _ in range(3):
        assert hand_over(size) == size // 4096
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        hand_over(size)
        count += 1
    return (time.perf_counter() - began) / count * 1e6


def main():
    sides = with_sharc(), with_shared_memory()
    print("\n### Python\n\n| New NumPy array handed over | sharc | shared_memory | Ratio | Goal |")
    print("| --- | --: | --: | --: | --- |")
    for label, size in SIZES.items():
        samples = [[sample(side, size) for side in sides] for _ in range(SAMPLES)]
        ours, theirs = map(statistics.median, zip(*samples))
        print(f"| {label} | {ours:.1f} µs | {theirs:.1f} µs | {theirs / ours:.2f}x better "
              f"| 2x, {'met' if theirs >= 2 * ours else 'MISSED'} |")


if __name__ == "__main__":
    main()
