/* SPDX-License-Identifier: MIT */
/* Seats: what the library keeps for one thread in one heap. */
#ifndef SHARC_OBJECT_SEAT_H
#define SHARC_OBJECT_SEAT_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

#define BINS 32768
#define BIN_NONE 0 /* always empty; then one for each size of object without fields */
#define BIN_PAGES 16
#define FAST_SIZE 64 /* the largest object that the fast paths make */

/* The pages that a thread allocates from, for one size and layout. */
struct bin {
	u32 key;
	u32 cursor; /* the unit at which the search for a page goes on */
	u32 grant; /* pages to ask for next */
	u32 count;
	u32 units[BIN_PAGES]; /* oldest first */
	void **stack; /* NULL, and then the free blocks that it has claimed in them */
};

/* A seat's claim on ledger entries; see bias.c. */
struct bias {
	u64 tag; /* entries with this tag take plain stores.  Any thread may make it TAG_NONE. */
	u64 alive; /* the tag that others have to revoke, or 0 */
	/* The rest is the owner's. */
	u64 mint; /* the tag to leave in entries, or 0 */
	u64 last;
	u32 patience;
	u32 countdown; /* entries to change by CAS before it takes a new tag */
};

/* One thread's place in one heap.  It passes to the next thread that gets the number. */
struct seat {
	void *const no_stack; /* what the top of a bin is until it has one */
	/* Ledgers and pages are busiest at their start, and equal offsets fight over a cache set. */
	char gap[0x900 - sizeof(void *)];
	struct sharc_record *record;
	char *base;
	__u64 *entries;
	const struct sharc_layout *layouts;
	u64 plain_isa; /* without its class: an object that needs no teardown; see count.c */
	u64 rc_one;
	u64 fast_policy; /* the heap's policy, unless it is attentive: then 0 */
	struct bias bias;
	sharc_heap *heap;
	struct sharc_post *ring;
	u32 number;
	u32 top_bin;
	u64 flush_at; /* the post before which the host has to hear of the others */
	u64 posted_bytes; /* of objects whose freeing waits in the ring */
	u64 first_dying, last_dying; /* linked through their notes */
	bool draining;
	bool finalizing;
	bool must_flush;
	uintptr_t tops[BINS]; /* of each bin's stack, counted from the seat */
	struct bin bins[BINS];
	uint16_t bin_of[]; /* for each unit: the bin that has it, or BIN_NONE */
};

struct thread {
	struct recent *recent; /* that of its number */
	u32 number;
};

extern __thread struct thread sharc__self __attribute__((tls_model("initial-exec")));

struct seat *sharc__make_seat(sharc_heap *heap);
void sharc__free_seats(sharc_heap *heap);
/* In a forked child: the other threads are gone. */
void sharc__forget_threads(void);

/* Makes the heap of @address the recent one.  False unless this thread has a seat there. */
hot_inline bool turn_to(const void *address)
{
	const sharc_heap *heap = heap_of(address);
	struct seat *seat = heap ? heap->seats[sharc__self.number] : NULL;
	struct recent *recent = sharc__self.recent;

	if (seat) {
		recent->base = heap->base;
		recent->seat = seat;
		store(&recent->size, heap->size);
	}
	return seat;
}

/* Needs sharc__lock. */
#define for_each_seat(heap, seat)                                             \
	for (u32 number_ = 1; number_ <= ledger_of(heap)->threads; number_++) \
		if (((seat) = (heap)->seats[number_]))

/* NULL, with the failure reported, only if there are too many threads or no memory. */
hot_inline struct seat *seat_in(sharc_heap *heap)
{
	struct seat *seat = heap->seats[sharc__self.number];

	return likely(seat) ? seat : sharc__make_seat(heap);
}

/* For calls that cannot fail. */
_Noreturn void sharc__no_seat(void);

hot_inline struct seat *must_seat_in(sharc_heap *heap)
{
	struct seat *seat = seat_in(heap);

	if (unlikely(!seat))
		sharc__no_seat();
	return seat;
}

#pragma GCC visibility pop

#endif
