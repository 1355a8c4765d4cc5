# SPDX-License-Identifier: MIT
"""A data loader whose workers are killed as it goes.  No batch is lost, copied or leaked."""

import multiprocessing
import random

import sharc

BATCHES = 200
WORKERS = 3


def work(heap: sharc.Heap, jobs: sharc.Queue, batches: sharc.Queue) -> None:
    while True:
        index, receipt, _attempt = jobs.take()
        batch = heap.array((32, 3, 64, 64), "float32", zero=False)
        batch[...] = index
        batches.send((index, batch))
        jobs.acknowledge(receipt)


def load(heap: sharc.Heap) -> int:
    jobs, batches = heap.queue(BATCHES, acknowledge=True), heap.queue(4)

    def start() -> multiprocessing.Process:
        worker = multiprocessing.Process(target=work, args=(heap, jobs, batches), daemon=True)
        worker.start()
        return worker

    for index in range(BATCHES):
        jobs.send(index)
    workers = [start() for _ in range(WORKERS)]
    seen, killed = set[int](), 0
    while len(seen) < BATCHES:
        # A worker that dies between its send and its acknowledgement causes a repeat.
        index, batch = batches.receive()
        assert batch.mean() == index
        seen.add(index)
        del batch  # or the next fork would inherit it
        if random.random() < 0.1:
            workers[0].kill()
            workers.pop(0).join()
            workers.append(start())
            killed += 1
    for worker in workers:
        worker.kill()
        worker.join()
    return killed


def main() -> None:
    heap = sharc.Heap()
    killed = load(heap)
    heap.sync()
    print(f"{BATCHES} batches, {killed} workers killed, {heap.stats()['objects']} objects remain")


if __name__ == "__main__":
    main()
