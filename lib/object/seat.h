/* SPDX-License-Identifier: MIT */
/* Seats: what the library keeps for one thread in one heap. */
#ifndef SHARC_OBJECT_SEAT_H
#define SHARC_OBJECT_SEAT_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

#define BIN_NONE 0 /* always empty; then one for each size of object without fields */
#define BINS 32768
#define FAST_SIZE 64 /* the largest object that the fast paths make */
#define OWNED_PAGES 256

/* See table.c. */
struct table {
	__u64 *slots;
	u64 mask; /* of slot numbers */
	u32 probes;
	bool kept; /* it is counted in the heap's kept_bytes */
	u64 notes;
	u64 counts; /* during a fork: the entries that are not notes */
	struct parcel *parcel;
	uintptr_t glimpse; /* @slots plus their order, for threads that only look; or 0 */
};

/* See bias.c. */
struct bias {
	bool biased; /* its thread uses the table without the lock */
	bool locked; /* by its own thread */
	pid_t tid; /* of that thread, or 0 */
	u32 patience;
	u32 countdown; /* uses with the lock, before it is biased again */
	uint32_t gate_lender; /* as the record's @lender, for a fork that waits at the gate */
	struct lock lock;
};

/* The objects that a thread has yet to tear down, oldest first. */
struct dying {
	uintptr_t *items;
	size_t first, end, room;
};

/* See cursor.c. */
struct cursors {
	u64 key;
	void **held; /* by index: the reference of a cursor that counts, or NULL */
	size_t room;
};

/* One thread's place in one heap.  It passes to the next thread that gets the number. */
struct seat {
	/* Two views of the same words; NULL in a child that had nothing to inherit here. */
	union {
		struct sharc_fast *fast;
		struct sharc_record *record;
	};
	struct sharc_ledger *ledger;
	char *base;
	sharc_heap *heap;
	const struct sharc_layout *layouts;
	u64 plain_isa; /* without its class: an object that is as it was made; see free.c */
	struct bin **bins;
	u32 n_bins;
	u32 number; /* of its record */
	struct table table;
	struct bias bias;
	struct dying dying;
	bool draining;
	bool finalizing;
	bool must_flush;
	struct sharc_post *ring;
	u64 flush_at; /* the post before which the host has to hear of the others */
	u64 posted_bytes; /* of objects whose freeing waits in the ring */
	int64_t reminded_until; /* the host will come for what is posted before this time */
	struct cursors cursors;
	struct seat *last_giver; /* of an entry that this thread needed */
	struct seat *next_seized; /* with the next: under the heap's search_lock */
	bool is_seized;
	struct parcel *parcel;
	u32 thread;
	bool copied; /* during a fork: the child has its record */
	struct seat *older;
	/* Some of the pages in its bins, by unit number. */
	struct owned {
		u64 unit;
		struct bin *bin;
	} owned[OWNED_PAGES];
};

/* What a thread has for all heaps.  A fork wipes it, so a child cannot use its parent's seats. */
struct front {
	sharc_heap *heap; /* that it used last.  Whoever closes that one clears this. */
	struct seat *seat;
	void *orphan; /* a page that stands in for the record of a closed heap */
	uintptr_t distance; /* from @none to its seat's record, or 0 */
	struct sharc_fast none;
};

hot_inline struct front *own_front(void)
{
	return (struct front *)(sharc_fast_v1 - offsetof(struct front, none));
}

/* Makes @heap the one that this thread used last. */
struct seat *sharc__turn_to(sharc_heap *heap);
/* Lets the inline paths run again, unless something still keeps them off. */
void sharc__arm(struct seat *seat);
/* This thread's seat in @heap, if it has one. */
struct seat *sharc__own_seat(const sharc_heap *heap);

/* These need sharc__lock. */
/* In a forked child: the other threads are gone.  The second form is for each heap. */
void sharc__forget_threads(void);
int sharc__seats_inherit(sharc_heap *heap);
/* Before the heap is unmapped, and afterwards. */
void sharc__seats_retire(sharc_heap *heap);
void sharc__seats_free(sharc_heap *heap);

#define for_each_seat(heap, seat)                                                 \
	for ((seat) = load(&(heap)->newest_seat); (seat); (seat) = (seat)->older) \
		if (load(&(seat)->table.glimpse))

/* NULL, with the failure reported, only if there are too many threads or no memory. */
hot_inline struct seat *seat_in(sharc_heap *heap)
{
	const struct front *front = own_front();
	struct seat *seat = front->seat;

	if (unlikely(load(&front->heap) != heap))
		return sharc__turn_to(heap);
	if (unlikely(!load(&seat->fast->mask) || !load(&seat->fast->extent)))
		sharc__arm(seat);
	return seat;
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
