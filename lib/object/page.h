/* SPDX-License-Identifier: MIT */
/* Pages of small blocks, and the stacks of free ones. */
#ifndef SHARC_OBJECT_PAGE_H
#define SHARC_OBJECT_PAGE_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/* For the results of the commands that make pages and spans. */
static inline bool lacks_room(int error)
{
	return error == -ENOSPC || error == -ENOMEM;
}

/* Fills a bin that is empty, and waits if the gate is shut.  Gives 0 or -errno. */
int sharc__refill(struct seat *seat, u32 number, u32 key);
/* Frees a small block.  Inside the gate. */
void sharc__free_block(struct seat *seat, void *object, u64 isa);
void sharc__return_pages(struct seat *seat);
void sharc__free_bins(struct seat *seat);

hot_inline void **top_of(const struct seat *seat, u64 bin)
{
	return (void **)((uintptr_t)seat + seat->tops[bin]);
}

hot_inline void push_block(struct seat *seat, u64 bin, void *object)
{
	seat->tops[bin] += sizeof(void *);
	*top_of(seat, bin) = object;
}

#pragma GCC visibility pop

#endif
