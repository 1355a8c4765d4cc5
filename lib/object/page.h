/* SPDX-License-Identifier: MIT */
/* Pages of small blocks, and the stacks of free ones. */
#ifndef SHARC_OBJECT_PAGE_H
#define SHARC_OBJECT_PAGE_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

#define BIN_PAGES 16

/* The pages that a thread allocates from, for one size and layout. */
struct bin {
	void **top;
	void **stack; /* NULL, and then the free blocks that it has claimed in its pages */
	u32 room; /* how many pages' blocks that can take */
	u32 key;
	u32 cursor; /* the unit at which the search for a page goes on */
	u32 grant; /* pages to ask for next */
	u32 count;
	u32 units[BIN_PAGES]; /* oldest first */
};

/* For the results of the commands that make pages and spans. */
static inline bool lacks_room(int error)
{
	return error == -ENOSPC || error == -ENOMEM;
}

/* Sees to it that a bin has a free block on top.  Gives 0 or -errno. */
int sharc__refill(struct seat *seat, u32 number, u32 key);
/* Frees a small block.  Inside the gate. */
void sharc__free_block(struct seat *seat, void *object, u64 isa);
void sharc__return_pages(struct seat *seat);
/* Forgets the pages without returning them, because they are no longer this process's. */
void sharc__bins_free(struct seat *seat);

/* The block that bin @number would give next, or NULL. */
hot_inline char *top_block(const struct seat *seat, u32 number)
{
	return likely(number < seat->n_bins) ? *seat->bins[number]->top : NULL;
}

hot_inline void push_block(struct bin *bin, void *object)
{
	*++bin->top = object;
}

/* May fail for a page of the thread's own, which then gets the block back as from any other. */
hot_inline bool find_bin(const struct seat *seat, const char *object, struct bin **bin)
{
	u64 unit = (u64)(object - seat->base) >> SHARC_UNIT_SHIFT;
	const struct owned *owned = &seat->owned[unit % OWNED_PAGES];

	*bin = owned->bin;
	return likely(owned->unit == unit);
}

#pragma GCC visibility pop

#endif
