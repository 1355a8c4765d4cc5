/* SPDX-License-Identifier: MIT */
/*
 * The next most common cases after those of <sharc/inline.h>: a count that has to change for a
 * held object, or an entry that is not in its home slot.  They work as the inline paths do,
 * after sharc_fast_enter(), and change nothing if they give up.
 */
#ifndef SHARC_OBJECT_MARKED_H
#define SHARC_OBJECT_MARKED_H

#include "object/count.h"

#pragma GCC visibility push(hidden)

#define PAID_ONE (1ULL << SHARC_ENTRY_PAID_SHIFT)

/* Enters for an address that may be an object of the heap that this thread used last. */
hot_inline bool enter_marked(struct sharc_fast *fast, const void *object)
{
	return sharc_fast_covers(fast, object) && likely(!((uintptr_t)object & SHARC_ENTRY_KIND)) &&
	       sharc_fast_enter(fast, (uintptr_t)object - fast->base);
}

/* The home slot, if it has an entry for @object whose bits in @mask are @flags. */
hot_inline __u64 *at_home(struct sharc_fast *fast, const void *object, u64 mask, u64 flags)
{
	__u64 *slot = (__u64 *)sharc_fast_slot(fast, (uintptr_t)object);

	return likely(((load(slot) ^ (uintptr_t)object) & (SHARC_ENTRY_KEY | mask)) == flags) ?
		       slot :
		       NULL;
}

/* Whether the count can change by a bare CAS.  Hooks are set with every table seized. */
hot_inline bool is_bare(u64 isa, u64 need, bool may_have_hooks)
{
	return likely((isa & (ISA_STATE | SHARC_ISA_FROZEN | need)) == (ISA_INLINE | need)) &&
	       !(may_have_hooks && unlikely(load(&own_front()->seat->heap->hooked)));
}

hot_inline bool raise_bare(struct sharc_fast *fast, void *object, u64 need, bool may_have_hooks)
{
	u64 isa = load(isa_of(object)), raised = isa + fast->one;

	return is_bare(isa, need, may_have_hooks) && likely(raised >> 1 >= fast->one) &&
	       likely(cas(isa_of(object), &isa, raised));
}

/* For an entry without a spare. */
hot_inline bool add_to_entry(struct sharc_fast *fast, __u64 *slot, void *object)
{
	u64 entry = load(slot);

	if (unlikely(is_rider(entry) || (int64_t)(entry + PAID_ONE) < 0) ||
	    !raise_bare(fast, object, 0, entry & SHARC_ENTRY_SLOW))
		return false;
	store(slot, (entry + PAID_ONE) & ~SHARC_ENTRY_NO_ROOM);
	return true;
}

/* Takes @amount from an entry, which leaves it as @left, and then from the count. */
hot_inline bool take_from_entry(struct sharc_fast *fast, __u64 *slot, void *object, u64 amount,
				u64 left)
{
	u64 entry = load(slot), isa = load(isa_of(object)), less = amount * fast->one;

	if (!is_bare(isa, 0, entry & SHARC_ENTRY_SLOW) || unlikely(isa < less + fast->one))
		return false;
	store(slot, left);
	if (likely(cas(isa_of(object), &isa, isa - less)))
		return true;
	store(slot, entry);
	return false;
}

hot_inline bool holds_several(u64 entry)
{
	return entry >= (entry & SHARC_ENTRY_NO_SPARE ? 2 * PAID_ONE : 3 * PAID_ONE);
}

/* For an entry that holds several. */
hot_inline bool drop_one(struct sharc_fast *fast, __u64 *slot, void *object)
{
	u64 left = load(slot) - PAID_ONE;

	return take_from_entry(fast, slot, object, 1,
			       left < 2 * PAID_ONE ? left | SHARC_ENTRY_NO_ROOM : left);
}

enum taken {
	NOT_TAKEN,
	TOOK_SPARE,
	TOOK_COUNT
};

/* @loaded: a field gave it, so it was a block, but it may be private again by now. */
hot_inline enum taken take_marked(struct seat *seat, void *object, bool loaded)
{
	struct sharc_fast *fast = seat->fast;
	u64 address = (uintptr_t)object;
	__u64 *slot = table_find(&seat->table, address, false);

	if (slot && entry_flip(slot, SHARC_ENTRY_NO_SPARE))
		return TOOK_SPARE;
	if (slot)
		return load(slot) & SHARC_ENTRY_NO_SPARE && add_to_entry(fast, slot, object) ?
			       TOOK_COUNT :
			       NOT_TAKEN;
	if (fast->room <= 0 || !spend_credit(seat) || (!loaded && !is_block(seat->heap, object)))
		return NOT_TAKEN;
	slot = home_slot(&seat->table, address);
	if (load(slot))
		slot = sharc__table_vacancy(seat, address);
	/* A private object of this process is the only kind that it need not find shared. */
	if (!slot || !raise_bare(fast, object,
				 loaded || sharc_isa_owner(load(isa_of(object))) != seat->heap->id ?
					 SHARC_ISA_SHARED :
					 0,
				 true))
		return NOT_TAKEN;
	store(slot, sharc_entry(address, 1, false, seat->heap->slow));
	store(&fast->room, fast->room - 1);
	return TOOK_COUNT;
}

/* As sharc_fast_load(), which has just given up. */
hot_inline bool load_marked(const uint64_t *field, void **result)
{
	struct sharc_fast *fast = sharc_fast_self();
	u64 bits = sharc_fast_covers(fast, field) ? load(field) : 0;
	void *object = (void *)(fast->base + bits);
	enum taken taken = NOT_TAKEN;

	if (sharc_fast_names(fast, bits) && enter_marked(fast, object) && load(field) == bits)
		taken = take_marked(own_front()->seat, object, true);
	sharc_fast_leave(fast);
	*result = taken ? object : NULL;
	return taken == TOOK_SPARE || (taken && load(field) == bits);
}

/* Gives 1 if an entry ended, 0 if it stays, or -ESTALE. */
hot_inline int drop_marked(struct seat *seat, void *object)
{
	__u64 *slot = table_find(&seat->table, (uintptr_t)object, true);
	struct sharc_fast *fast = seat->fast;
	u64 entry;

	if (!slot)
		return -ESTALE;
	if (entry_flip(slot, SHARC_ENTRY_NO_ROOM))
		return 0;
	entry = load(slot);
	if (holds_several(entry))
		return drop_one(fast, slot, object) ? 0 : -ESTALE;
	if (is_rider(entry) || fast->room >= fast->most_room ||
	    !take_from_entry(fast, slot, object, sharc_entry_digit(entry), 0))
		return -ESTALE;
	store(&fast->room, fast->room + 1);
	return 1;
}

#pragma GCC visibility pop

#endif
