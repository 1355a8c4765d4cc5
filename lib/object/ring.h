/* SPDX-License-Identifier: MIT */
/* A thread's ring of posts to the host. */
#ifndef SHARC_OBJECT_RING_H
#define SHARC_OBJECT_RING_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

u32 sharc__batch_size(const sharc_heap *heap);
/* Returns once the host has taken every post. */
int sharc__flush(struct seat *seat);
/* The same, but a keeper is only told to. */
void sharc__flush_soon(struct seat *seat);
/* Has the host come for what is posted, in a while.  True if that took a call, as few do. */
bool sharc__flush_later(struct seat *seat);
/* Makes room for another batch. */
int sharc__ring_turn(struct seat *seat);

/* Makes room in the ring for one post. */
hot_inline int ring_reserve(struct seat *seat)
{
	return likely(seat->record->tail / 2 < seat->flush_at) ? 0 : sharc__ring_turn(seat);
}

/* Until ring_commit(), the host takes the post as something that may have happened. */
hot_inline void ring_begin(struct seat *seat, u64 field, u64 old, u64 new)
{
	u64 tail = seat->record->tail;

	invariant(tail % 2 == 0);
	seat->ring[tail / 2 % SHARC_RING_POSTS] = (struct sharc_post){ field, old, new };
	store(&seat->record->tail, tail + 1);
	/* A keeper has read the ring on another processor. */
	__builtin_prefetch(&seat->ring[(tail / 2 + 16) % SHARC_RING_POSTS], 1);
}

hot_inline void ring_commit(struct seat *seat)
{
	store(&seat->record->tail, seat->record->tail + 1);
}

#pragma GCC visibility pop

#endif
