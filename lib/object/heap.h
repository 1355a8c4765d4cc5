/* SPDX-License-Identifier: MIT */
/*
 * An open heap, as this process sees it, and finding one from an address.
 *
 * Locks, in order: a heap's adopt_lock; those that a fork holds, which are the events',
 * the trace's and sharc__lock (the list of heaps, their classes and seats); the gate;
 * a seat's table; and last the lock of a heap's parcels or debts, of its link,
 * or of its view of the tables.
 */
#ifndef SHARC_OBJECT_HEAP_H
#define SHARC_OBJECT_HEAP_H

#include <sharc.h>
#include <uapi/layout.h>

#include "base/atomic.h"
#include "base/lock.h"
#include "base/view.h"
#include "host/link.h"

#pragma GCC visibility push(hidden)

/* A thread has the same number in every heap.  0 is none. */
#define THREADS (SHARC_MAX_THREADS + 1)
#define LARGEST_PAGE 65536

/* The library's own classes. */
enum builtin {
	/* The first are the kinds of values. */
	BUILTIN_PROXY = 8,
	BUILTIN_QUEUE,
	BUILTINS
};

struct sharc_heap {
	char *base;
	const char *tables;
	char *ledger;
	const struct sharc_layout *layouts;
	const struct sharc_unit *units;
	u64 size;
	u64 fixed_tables; /* bytes at @tables; @blocks has the rest */
	u64 rc_one;
	u64 extent; /* how much of @size is open; the rest is only reserved */
	u64 slow; /* SHARC_ENTRY_SLOW if no object keeps a spare, else 0 */
	u32 rc_shift;
	u32 page_size;
	u32 id; /* this process, in isa words */
	u64 birth; /* greater for a heap that this process opened later */
	bool hooked; /* some class has hooks */
	bool finalizes; /* some class has a finalizer */
	bool zombies;
	bool strict; /* the kernel does not overcommit: see sharc__populate() */
	bool hostless; /* nobody is left to thaw anything */
	bool closing;

	struct seat *newest_seat; /* the list only grows, so it can be walked under no lock */
	struct parcels *parcels;
	u64 kept_bytes; /* of tables that stay although they are nearly empty */
	bool has_grown; /* this process got more memory; see give_guarded() */
	u32 n_riders; /* with the last member: see rider.c */
	struct view blocks;
	struct lock blocks_lock;
	struct link link;
	struct lock adopt_lock;
	struct lock search_lock; /* inside the gate, before several tables */
	struct events *events; /* the queue layer's, as is the next */
	struct debts *debts;
	struct trace *trace; /* NULL unless SHARC_TRACE is set */
	const sharc_class *builtins[BUILTINS];
	const sharc_class *bytes;

	/* Under sharc__lock. */
	sharc_heap *next;
	u64 serial; /* changes when the seats go: at the last close, and in a forked child */
	unsigned int opens;
	pthread_t closer; /* while @closing */
	u32 bins;
	u32 top_class;
	bool forking;
	int unborn; /* while @forking: the descriptor of the child's session, or -errno */
	struct forfeit *forfeit; /* in a child that could not get its references */
	struct seat *seats[THREADS];
	sharc_class *classes[SHARC_MAX_CLASSES];
	uint8_t riders[UINT16_MAX + 1];
};

extern struct lock sharc__lock;
extern sharc_heap *sharc__heaps;

/*
 * An arena starts at a multiple of a GiB, so a table by GiB finds an address's heap, and
 * the tool can tell an offset from any process's pointer.  The table has two levels.
 */
#define ADDRESS_BITS 48
#define REGION_SHIFT 30
#define REGION_SIZE (1ULL << REGION_SHIFT)
#define REGIONS (1 << (ADDRESS_BITS - REGION_SHIFT))
#define LEAF_REGIONS 512

/* Other mappings may follow the arena, and a look at one must not touch a handle being freed. */
struct region {
	sharc_heap *heap;
	uintptr_t end; /* of its arena, or 0 */
};

/* The margins let whole pages around the rest be wiped by a fork. */
extern struct regions {
	char before[LARGEST_PAGE];
	struct region *leaves[REGIONS / LEAF_REGIONS]; /* never freed */
	char after[LARGEST_PAGE];
} sharc__regions;

hot_inline sharc_heap *heap_of(const void *address)
{
	uintptr_t index = (uintptr_t)address >> REGION_SHIFT;
	const struct region *region;

	if (unlikely(index >= REGIONS))
		return NULL;
	region = load(&sharc__regions.leaves[index / LEAF_REGIONS]);
	if (unlikely(!region))
		return NULL;
	region += index % LEAF_REGIONS;
	return likely((uintptr_t)address < load(&region->end)) ? load(&region->heap) : NULL;
}

/* False in a child that did not get a copy of the references. */
static inline bool is_attached(const sharc_heap *heap)
{
	return heap_of(heap->base) == heap;
}

static inline struct sharc_ledger *ledger_of(const sharc_heap *heap)
{
	return (struct sharc_ledger *)heap->ledger;
}

void sharc__extend(const sharc_heap *heap);

/* Opens all that the arena has grown to.  It comes after reading an offset, and before using it. */
hot_inline void reach(const sharc_heap *heap)
{
	if (unlikely(load(&ledger_of(heap)->pause) & SHARC_PAUSE_EXTENT))
		sharc__extend(heap);
}

/* sharc__link_call() for a heap.  The second form reports a failure. */
int sharc__call(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd);
int sharc__request(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd, const char *what);

#pragma GCC visibility pop

#endif
