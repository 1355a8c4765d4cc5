/* SPDX-License-Identifier: MIT */
/* Spares of objects that another thread holds. */
#ifndef SHARC_OBJECT_RIDER_H
#define SHARC_OBJECT_RIDER_H

#include "object/table.h"

#pragma GCC visibility push(hidden)

#define FIRST_CREDIT 256

/* Inside the gate, when the thread has made a reference and is out of credit. */
void sharc__rider_try(struct seat *seat, const void *object);
/* Outside the gate: ends the idle riders of an object, and makes the rest ordinary. */
void sharc__recall(sharc_heap *heap, void *object);
/* In a forked child, which gets none. */
void sharc__riders_forget(sharc_heap *heap);

/* Outside its table, the thread shares this word with whoever recalls its riders. */
hot_inline bool spend_credit(struct seat *seat)
{
	int64_t credit = load(&seat->fast->credit) - 1;

	store(&seat->fast->credit, credit);
	return credit > 0;
}

#pragma GCC visibility pop

#endif
