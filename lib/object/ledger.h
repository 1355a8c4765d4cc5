/* SPDX-License-Identifier: MIT */
/* The entries of this process's ledger. */
#ifndef SHARC_OBJECT_LEDGER_H
#define SHARC_OBJECT_LEDGER_H

#include "object/class.h"
#include "object/gate.h"

#pragma GCC visibility push(hidden)

/* The library's bits of a ledger entry. */
#define ENTRY_NO_SPARE 2ULL /* keeps retain and release off their fast paths */
#define ENTRY_TAG_SHIFT 32
#define ENTRY_TAG_MASK (~0ULL << ENTRY_TAG_SHIFT)
#define ENTRY_PLACE_SHIFT 58 /* the top of the tag: where in its 32 bytes the object starts */
#define ENTRY_PLACE_MASK (31ULL << ENTRY_PLACE_SHIFT)
#define ENTRY_PAID_MASK (SHARC_ENTRY_PAID_MAX * SHARC_ENTRY_PAID_ONE)
#define TAG_NONE (1ULL << ENTRY_TAG_SHIFT) /* matches no entry */

bool sharc__entry_contend(struct seat *seat, __u64 *entry, u64 old, u64 value);
void sharc__bias_renew(struct seat *seat);
/*
 * These three need sharc__lock.  With the gate shut, the first returns once the
 * other threads have left it, and from then until the second no entry changes.
 */
void sharc__bias_suspend(const sharc_heap *heap);
void sharc__bias_resume(const sharc_heap *heap);
/* Sends the next use of every entry down the slow path. */
void sharc__bias_revoke_all(const sharc_heap *heap);

/* For an address in an open heap. */
hot_inline __u64 *entry_of(const void *object)
{
	const sharc_heap *heap = heap_of(object);

	return (__u64 *)(heap->ledger + SHARC_ENTRY_OF(offset_in(heap, object)));
}

/* The entry of any address, or 0 if no block of @heap starts there.  @heap may be NULL. */
static inline u64 checked_entry(const sharc_heap *heap, const void *object)
{
	return heap && is_block(heap, object) ? load(entry_of(object)) : 0;
}

hot_inline u64 place_of(u64 at)
{
	return at << ENTRY_PLACE_SHIFT & ENTRY_PLACE_MASK;
}

/* The low half of an entry, plus a huge number unless it has this seat's tag and is for @at. */
hot_inline u64 own_part(const struct seat *seat, u64 entry, u64 at)
{
	return entry ^ load(&seat->bias.tag) ^ place_of(at);
}

/* The paid units in a result of own_part(), plus a huge number unless it has just @flags. */
hot_inline u64 paid_with(u64 own, u64 flags)
{
	return (own ^ flags) >> 2 | (own ^ flags) << 62;
}

/* ENTRY_NO_SPARE if every retain and release of the object must be seen, else 0. */
hot_inline u64 spare_policy(const sharc_heap *heap, u64 isa)
{
	if (heap->policy || !(isa & SHARC_ISA_NONPOINTER))
		return ENTRY_NO_SPARE;
	if (unlikely(load(&heap->hooked)) && sharc__class_hooks(heap, sharc_isa_class(isa)))
		return ENTRY_NO_SPARE;
	return 0;
}

/*
 * Sets the paid units and the spare of an entry that was read as @old.  False if it has
 * changed.  Inside the gate.
 */
hot_inline bool entry_commit(struct seat *seat, const void *object, u64 isa, u64 old, u64 value)
{
	u64 at = (const char *)object - seat->base;

	value |= spare_policy(seat->heap, isa);
	if (unlikely(own_part(seat, old, at) >> ENTRY_TAG_SHIFT))
		return sharc__entry_contend(seat, entry_at(seat, at), old, value | place_of(at));
	store(entry_at(seat, at), (old & ENTRY_TAG_MASK) | value);
	return true;
}

/* The fast path of a retain: the process holds the object, and has a unit to spare. */
hot_inline bool take_spare(__u64 *entry, u64 old, u64 own)
{
	if (unlikely(paid_with(own, SHARC_ENTRY_SPARE) > SHARC_ENTRY_PAID_MAX))
		return false;
	store(entry, old - SHARC_ENTRY_SPARE);
	return true;
}

#pragma GCC visibility pop

#endif
