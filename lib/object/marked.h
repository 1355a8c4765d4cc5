/* SPDX-License-Identifier: MIT */
/*
 * The next most common cases after those of <sharc/inline.h>: an entry that is not in its home
 * slot, or a count that has to change for a held object.  They work as the inline paths do,
 * after sharc_fast_enter(), and change nothing if they give up.
 */
#ifndef SHARC_OBJECT_MARKED_H
#define SHARC_OBJECT_MARKED_H

#include "object/count.h"

#pragma GCC visibility push(hidden)

/* Whether the count can change by a bare CAS.  Hooks are set with every table seized. */
hot_inline bool is_bare(const struct seat *seat, u64 isa, u64 need)
{
	return likely((isa & (ISA_STATE | SHARC_ISA_FROZEN | need)) == (ISA_INLINE | need)) &&
	       likely(!load(&seat->heap->hooked));
}

enum taken {
	NOT_TAKEN,
	TOOK_SPARE,
	TOOK_COUNT
};

/* @loaded: a field gave it, so it was a block, but it may be private again by now. */
hot_inline enum taken take_marked(struct seat *seat, void *object, bool loaded)
{
	u64 address = (uintptr_t)object, one = seat->fast->one, entry, isa;
	__u64 *slot = table_find(&seat->table, address, false);
	bool fresh = !slot;

	if (unlikely(address & SHARC_ENTRY_KIND))
		return NOT_TAKEN;
	if (fresh) {
		if (seat->fast->room <= 0 || !spend_credit(seat) ||
		    (!loaded && !is_block(seat->heap, object)))
			return NOT_TAKEN;
		slot = home_slot(&seat->table, address);
		if (load(slot) && !(slot = sharc__table_vacancy(seat, address)))
			return NOT_TAKEN;
		entry = sharc_entry(address, 1, false, seat->heap->slow);
	} else {
		if (entry_flip(slot, SHARC_ENTRY_NO_SPARE))
			return TOOK_SPARE;
		entry = load(slot);
		if (is_rider(entry) || sharc_entry_digit(entry) == SHARC_ENTRY_PAID_MAX ||
		    !(entry & SHARC_ENTRY_NO_SPARE))
			return NOT_TAKEN;
		entry = (entry & ~SHARC_ENTRY_NO_ROOM) + (1ULL << SHARC_ENTRY_PAID_SHIFT);
	}
	isa = load(isa_of(object));
	if (!is_bare(seat, isa, loaded ? SHARC_ISA_SHARED : 0) || isa + one < 2 * one ||
	    (fresh && !(isa & SHARC_ISA_SHARED) && sharc_isa_owner(isa) != seat->heap->id) ||
	    !cas(isa_of(object), &isa, isa + one))
		return NOT_TAKEN;
	store(slot, entry);
	if (fresh)
		store(&seat->fast->room, seat->fast->room - 1);
	return TOOK_COUNT;
}

/* As sharc_fast_load(), which has just given up. */
hot_inline bool load_marked(const uint64_t *field, void **result)
{
	struct sharc_fast *fast = sharc_fast_self();
	u64 bits = sharc_fast_covers(fast, field) ? load(field) : 0;
	void *object = (void *)(fast->base + bits);
	enum taken taken = NOT_TAKEN;

	if (sharc_fast_names(fast, bits) && sharc_fast_enter(fast, bits) && load(field) == bits)
		taken = take_marked(own_front()->seat, object, true);
	sharc_fast_leave(fast);
	*result = taken ? object : NULL;
	return taken == TOOK_SPARE || (taken && load(field) == bits);
}

/* Gives how much it took from the count, or -ESTALE. */
hot_inline int drop_marked(struct seat *seat, void *object)
{
	__u64 *slot = table_find(&seat->table, (uintptr_t)object, true);
	struct sharc_fast *fast = seat->fast;
	u64 entry, isa, left = 0, amount;

	if (!slot || (uintptr_t)object & SHARC_ENTRY_KIND)
		return -ESTALE;
	if (entry_flip(slot, SHARC_ENTRY_NO_ROOM))
		return 0;
	entry = load(slot);
	amount = sharc_entry_digit(entry);
	if (sharc_entry_held(entry) > 1) {
		left = sharc_entry((uintptr_t)object, amount - 1, !(entry & SHARC_ENTRY_NO_SPARE),
				   entry & SHARC_ENTRY_SLOW);
		amount = 1;
	} else if (is_rider(entry) || fast->room >= fast->most_room) {
		return -ESTALE;
	}
	isa = load(isa_of(object));
	if (!is_bare(seat, isa, 0) || (isa & SHARC_ISA_RC_MASK) <= amount * fast->one)
		return -ESTALE;
	store(slot, left);
	if (unlikely(!cas(isa_of(object), &isa, isa - amount * fast->one))) {
		store(slot, entry);
		return -ESTALE;
	}
	if (!left)
		store(&fast->room, fast->room + 1);
	return amount;
}

#pragma GCC visibility pop

#endif
