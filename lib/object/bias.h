/* SPDX-License-Identifier: MIT */
/* Who may change a thread's table, and when. */
#ifndef SHARC_OBJECT_BIAS_H
#define SHARC_OBJECT_BIAS_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/* Takes the lock of the thread's own table, in place of its mark. */
void sharc__table_lock(struct seat *seat);
/* Between these two, the caller alone uses the table of another thread, or of none. */
void sharc__table_seize(struct seat *owner);
void sharc__table_yield(struct seat *owner);

/* Gives up a futex through which another thread has lent this one its priority. */
void sharc__repay(uint32_t *lender);

/* These need sharc__lock. */
/* The calling thread takes the seat. */
void sharc__bias_begin(struct seat *seat);
/* Returns once the seat's thread uses nothing of the ledger but its record's first page. */
void sharc__bias_end(struct seat *seat);
/* With the gate shut, returns once the other threads are out of it and of their inline paths. */
void sharc__bias_still(const sharc_heap *heap);

/* Between these two, a thread alone uses its own table.  It must wait for no other thread. */
hot_inline void table_enter(struct seat *seat)
{
	sharc_fast_mark(seat->fast, SHARC_BUSY_NOTHING);
	if (unlikely(!load(&seat->bias.biased)))
		sharc__table_lock(seat);
}

hot_inline void table_leave(struct seat *seat)
{
	if (likely(!seat->bias.locked))
		return sharc_fast_leave(seat->fast);
	seat->bias.locked = false;
	unlock(&seat->bias.lock);
}

static inline bool has_table(const struct seat *seat)
{
	return load(&seat->fast->mark) || is_held_here(&seat->bias.lock);
}

#pragma GCC visibility pop

#endif
