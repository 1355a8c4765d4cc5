/* SPDX-License-Identifier: MIT */
/* Tearing down dying objects. */
#ifndef SHARC_OBJECT_TEARDOWN_H
#define SHARC_OBJECT_TEARDOWN_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/* This thread has taken @object's count to zero.  Inside the gate. */
void sharc__died(struct seat *seat, void *object);
/* False if the seat is gone, because a finalizer closed the heap or forked. */
bool sharc__drain(struct seat *seat);

/*
 * Runs the finalizers that the host has for this process.  Gives how many; -ECANCELED
 * if one of them closed the heap; or another -errno.
 */
int sharc__adopt(sharc_heap *heap);

/* Tears down what died inside the gate.  Do it last, or heed the result of sharc__drain(). */
hot_inline bool settle(struct seat *seat)
{
	return likely(seat->dying.first == seat->dying.end) || sharc__drain(seat);
}

#pragma GCC visibility pop

#endif
