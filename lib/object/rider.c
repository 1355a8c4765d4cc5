// SPDX-License-Identifier: MIT
/*
 * A thread that keeps retaining what another thread holds would change the count each time,
 * since its own entry ends with each release.  So it may make that entry a rider, which stays
 * when it has only a spare.  That needs an anchor: an entry that is no rider, in any table.
 *
 *   to make a rider                      after any entry has ended
 *   change the entry                     pass an atomic instruction
 *   count it in riders[], atomically     if riders[] has any, and no table has an anchor,
 *   with no anchor, change it back       recall them: end the idle, make the rest ordinary
 *
 * So one of the two sees the other, and an object still dies in its last release.  A recall
 * ends the bias of the rider's table, so that thread then makes none for a long while.
 */
#include <string.h>

#include "object/count.h"

#define MAX_RIDERS 24576
#define CREDIT_PER_SEAT 64 /* that a search for an anchor looked at in vain */
#define CREDIT_PER_PATIENCE 32

/* A bucket that has once been full stays so. */
static void count_rider(sharc_heap *heap, u64 address, int change)
{
	uint8_t *bucket = &heap->riders[SHARC_FAST_BUCKET(address)], old = load(bucket);

	while (old != UINT8_MAX && !cas(bucket, &old, old + change))
		;
	__atomic_add_fetch(&heap->n_riders, change, __ATOMIC_SEQ_CST);
}

void sharc__rider_ends(sharc_heap *heap, u64 entry)
{
	count_rider(heap, sharc_entry_address(entry), -1);
}

void sharc__riders_forget(sharc_heap *heap)
{
	if (heap->n_riders)
		memset(heap->riders, 0, sizeof(heap->riders));
	heap->n_riders = 0;
}

/* The kinds of entries that all tables but that of @except have, or only some if one is an anchor. */
static u32 glimpse_all(const sharc_heap *heap, u64 address, const struct seat *except, u32 *seats)
{
	struct seat *seat;
	u32 kinds = 0;

	for_each_seat(heap, seat) {
		if (seat != except)
			kinds |= sharc__table_glimpse(seat, address, NULL);
		if (kinds & GLIMPSED_REFERENCES)
			break;
		++*seats;
	}
	return kinds;
}

/* Ends or makes ordinary each rider for @address in a table.  Gives the spares that it took. */
static u32 recall_from(struct seat *owner, u64 address)
{
	u32 spares = 0;

	for (u32 probe = 0; probe < owner->table.probes; probe++) {
		__u64 *slot = &owner->table.slots[sharc_probe(address, probe) & owner->table.mask];

		if ((load(slot) & SHARC_ENTRY_KEY) != address || !is_rider(load(slot)))
			continue;
		if (is_idle(load(slot))) {
			table_remove(owner, slot);
			spares++;
			probe = -1; /* the table may have moved */
		} else {
			entry_set(owner, slot, 1, false);
		}
	}
	return spares;
}

static bool make_rider(struct seat *seat, u64 address)
{
	__u64 *slot;
	bool made;

	table_enter(seat);
	slot = table_find(&seat->table, address, true);
	made = slot && load(slot) == address + SHARC_FAST_SINGLE;
	if (made) {
		store(slot, load(slot) & ~SHARC_ENTRY_NO_ROOM);
		count_rider(seat->heap, address, 1);
	}
	table_leave(seat);
	return made;
}

void sharc__rider_try(struct seat *seat, const void *object)
{
	sharc_heap *heap = seat->heap;
	u64 address = (uintptr_t)object;
	u32 seats = 0, spares;

	if (load(&heap->n_riders) >= MAX_RIDERS ||
	    !(glimpse_all(heap, address, seat, &seats) & GLIMPSED_REFERENCES) ||
	    !make_rider(seat, address)) {
		store(&seat->fast->credit, FIRST_CREDIT + CREDIT_PER_SEAT * seats);
		return;
	}
	store(&seat->fast->credit, 1);
	if (glimpse_all(heap, address, NULL, &seats) & GLIMPSED_REFERENCES)
		return;
	table_enter(seat);
	spares = recall_from(seat, address);
	table_leave(seat);
	if (spares)
		lower_count(seat, (void *)object, load(isa_of(object)), spares);
}

/*
 * Enters the gate if @object has a rider.  The caller may hold no reference, so only a rider
 * that it sees from inside says that the block is an object, and that the host keeps its page.
 */
static bool enter_if_ridden(struct seat *seat, const void *object)
{
	for (;;) {
		gate_pass(seat, offset_in(seat->heap, object));
		if (!(sharc__glimpse_tables(seat->heap, object, NULL) & GLIMPSED_RIDER)) {
			gate_leave(seat);
			return false;
		}
		if (!is_frozen(seat, load(isa_of(object))))
			return true;
		sharc__gate_wait(seat);
	}
}

void sharc__recall(sharc_heap *heap, void *object)
{
	struct seat *seat = must_seat_in(heap), *owner;
	u64 address = (uintptr_t)object;
	u32 spares = 0;

	if (!enter_if_ridden(seat, object))
		return;
	for_each_seat(heap, owner) {
		if (!(sharc__table_glimpse(owner, address, NULL) & GLIMPSED_RIDER))
			continue;
		sharc__table_seize(owner);
		spares += recall_from(owner, address);
		store(&owner->fast->credit, (int64_t)CREDIT_PER_PATIENCE * owner->bias.patience);
		sharc__table_yield(owner);
	}
	if (spares)
		lower_count(seat, object, load(isa_of(object)), spares);
	gate_leave(seat);
	settle(seat);
}

void sharc_slow_recall(void *object)
{
	sharc_heap *heap = heap_of(object);
	u32 seats = 0, kinds = glimpse_all(heap, (uintptr_t)object, NULL, &seats);

	if (kinds & GLIMPSED_RIDER && !(kinds & GLIMPSED_REFERENCES))
		sharc__recall(heap, object);
}
