# SPDX-License-Identifier: MIT
"""What the tests' children run.  Apart, since importing pytest takes long in a guest."""

import signal


def double_and_answer(heap, array, pipe):
    array *= 2
    answer = heap.array(3, "i8")
    answer[:] = array.sum()
    pipe.send(answer)


def send_and_exit(heap, pipe):
    pipe.send(heap.alloc(7))


def read_and_die(pipe):
    pipe.recv_bytes()
    signal.raise_signal(signal.SIGKILL)


def mark(_, buffer):
    memoryview(buffer)[0] = 1


class OnArrival:
    """An argument that signals the child before it has read the later ones."""

    def __init__(self, number):
        self.number = number

    def __reduce__(self):
        return signal.raise_signal, (self.number,)
