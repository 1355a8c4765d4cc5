/* SPDX-License-Identifier: MIT */
/* What this process holds: the entries of all its threads' tables. */
#ifndef SHARC_OBJECT_LEDGER_H
#define SHARC_OBJECT_LEDGER_H

#include "object/class.h"
#include "object/gate.h"
#include "object/rider.h"

#pragma GCC visibility push(hidden)

/* These need the gate, with the object named. */
/* For an entry that is full, or that there was no room for.  It also needs the table. */
void sharc__record_slow(struct seat *seat, void *object);
/* As forget_reference(), when the thread's own table has no plain entry. */
int sharc__forget_elsewhere(struct seat *seat, void *object);
/* An allocation asks first, so that it does not take the room that a retain cannot do without. */
bool sharc__ledger_has_room(struct seat *seat);
/* @key is an address and a kind of note.  False if there is no memory. */
bool sharc__note(struct seat *seat, u64 key);
/* False if no thread has that note. */
bool sharc__unnote(struct seat *seat, u64 key);

/* This only looks, so it may be wrong about an object that other threads are changing. */
struct sharc_holding sharc__holding(const sharc_heap *heap, const void *object);
/* The same, as sharc__table_glimpse() of every table. */
u32 sharc__glimpse_tables(const sharc_heap *heap, const void *object, struct sharc_holding *sum);
/* For any address.  Outside the gate. */
bool sharc__is_tearing_down(sharc_heap *heap, const void *object);

/* After hooks were set: keeps the inline paths off the objects that have them.  Needs sharc__lock. */
void sharc__heed_hooks(const sharc_heap *heap);

/* SHARC_ENTRY_SLOW if the library must see every retain and release of the object, else 0. */
hot_inline u64 slowness(const sharc_heap *heap, u64 isa)
{
	if (heap->slow || !(isa & SHARC_ISA_NONPOINTER))
		return SHARC_ENTRY_SLOW;
	if (unlikely(load(&heap->hooked)) && sharc__class_hooks(heap, sharc_isa_class(isa)))
		return SHARC_ENTRY_SLOW;
	return 0;
}

/* For struct sharc_fast.  The inline paths make no entry where it may have to be a slow one. */
static inline u64 inline_isa(const sharc_heap *heap)
{
	return heap->slow || load(&heap->hooked) ? ~0ULL : ISA_INLINE | SHARC_ISA_SHARED;
}

/* Changes an entry, but not what it is for or whether it is slow. */
hot_inline void entry_set(struct seat *owner, __u64 *slot, u64 digit, bool spare)
{
	u64 entry = load(slot);

	if (unlikely(is_rider(entry)))
		sharc__rider_ends(owner->heap, entry);
	store(slot, sharc_entry(entry & SHARC_ENTRY_KEY, digit, spare, entry & SHARC_ENTRY_SLOW));
}

/* Takes the spare of an entry or leaves one, unless it has the bit @unless or is slow. */
hot_inline bool entry_flip(__u64 *slot, u64 unless)
{
	return sharc_fast_flip(slot, &(uintptr_t){ 0 }, load(slot) & SHARC_ENTRY_KEY, unless);
}

/* Makes a reference of the process from one that this thread has added to a count, or been handed. */
hot_inline void record_reference(struct seat *seat, void *object, u64 isa)
{
	__u64 *slot;

	invariant(is_inside(seat));
	table_enter(seat);
	slot = table_find(&seat->table, (uintptr_t)object, false);
	if (slot && likely(sharc_entry_digit(load(slot)) < SHARC_ENTRY_PAID_MAX))
		entry_set(seat, slot, sharc_entry_digit(load(slot)) + 1,
			  sharc_entry_has_spare(load(slot)));
	else if (slot || !table_insert(seat, sharc_entry((uintptr_t)object, 1, false,
							 slowness(seat->heap, isa))))
		sharc__record_slow(seat, object);
	table_leave(seat);
}

/* Ends one of the references of an entry.  Gives how much the caller has to take from the count. */
hot_inline int entry_forget(struct seat *owner, __u64 *slot, bool may_leave_spare)
{
	u64 entry = load(slot), digit = sharc_entry_digit(entry);
	bool spare = !(entry & SHARC_ENTRY_NO_SPARE);

	if (may_leave_spare && entry_flip(slot, SHARC_ENTRY_NO_ROOM))
		return 0;
	if (digit - spare == 1) {
		table_remove(owner, slot);
		return digit;
	}
	entry_set(owner, slot, digit - 1, spare);
	return 1;
}

/*
 * entry_forget() for any entry of @object in the process; -ESTALE if it has none.  An atomic
 * instruction and sharc_fast_ended() have to follow, unless it gives 0.
 */
hot_inline int forget_reference(struct seat *seat, void *object, bool may_leave_spare)
{
	int amount = -ESTALE;
	__u64 *slot;

	invariant(is_inside(seat));
	table_enter(seat);
	slot = table_find(&seat->table, (uintptr_t)object, true);
	if (likely(slot))
		amount = entry_forget(seat, slot, may_leave_spare);
	table_leave(seat);
	return likely(slot) ? amount : sharc__forget_elsewhere(seat, object);
}

/* Makes this thread's spare a reference again, if it has one.  That is not worth a lock. */
hot_inline bool take_spare(struct seat *seat, const void *object)
{
	__u64 *slot;
	bool taken;

	invariant(is_inside(seat));
	if (unlikely(!load(&seat->bias.biased)))
		return false;
	table_enter(seat);
	slot = table_find(&seat->table, (uintptr_t)object, false);
	taken = slot && entry_flip(slot, SHARC_ENTRY_NO_SPARE);
	table_leave(seat);
	return taken;
}

#pragma GCC visibility pop

#endif
