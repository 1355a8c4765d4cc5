/* SPDX-License-Identifier: MIT */
/*
 * The steps from which every change to a count is made.  Inside the gate, a thread raises
 * a count before it makes a reference, and ends a reference before it lowers the count.
 */
#ifndef SHARC_OBJECT_COUNT_H
#define SHARC_OBJECT_COUNT_H

#include "object/ledger.h"
#include "object/teardown.h"

#pragma GCC visibility push(hidden)

/* Deals with a count that is not inline, or that does not fit there. */
int sharc__raise_slow(struct seat *seat, void *object, u64 set, u64 need);
bool sharc__lower_slow(struct seat *seat, void *object, u32 amount);
/* Makes an object immortal, if it is live and has the isa bits @need.  False if it is not, or was. */
bool sharc__pin(void *object, u64 need);

/*
 * Whether only this process's references lead to an object.  A program may keep
 * a bare pointer until a finalizer or a hook tells it to stop.
 */
hot_inline bool is_out_of_reach(const sharc_heap *heap, u64 isa)
{
	return !(isa & SHARC_ISA_SHARED) && !load(&heap->hooked) &&
	       !load(&heap->layouts[sharc_isa_class(isa)].finalizers);
}

enum {
	RAISED,
	PINNED
};

/* Both bounds at once: the inline count is not zero, and has room for @one. */
hot_inline bool can_raise(u64 isa, u64 one, u64 need)
{
	return likely((isa & (ISA_STATE | need)) == (ISA_INLINE | need)) &&
	       likely(isa + one >= 2 * one);
}

/* Whether the inline count stays above zero without @less. */
hot_inline bool can_lower(u64 isa, u64 less)
{
	return likely((isa & ISA_STATE) == ISA_INLINE) && likely((isa & SHARC_ISA_RC_MASK) > less);
}

/*
 * Adds one to the count and sets the isa bits @set, if the object is live and
 * has the bits @need.  @isa is a recent value.  Gives RAISED, PINNED or -ESTALE.
 */
hot_inline int raise_count(struct seat *seat, void *object, u64 isa, u64 set, u64 need)
{
	u64 one = seat->heap->rc_one;

	invariant(is_inside(seat));
	while (can_raise(isa, one, need))
		if (likely(cas(isa_of(object), &isa, (isa + one) | set)))
			return RAISED;
	return sharc__raise_slow(seat, object, set, need);
}

/* Takes away an amount that this thread has to account for.  Call settle() outside the gate. */
hot_inline void lower_count(struct seat *seat, void *object, u64 isa, u32 amount)
{
	u64 less = amount * seat->heap->rc_one;

	invariant(is_inside(seat));
	while (can_lower(isa, less))
		if (likely(cas(isa_of(object), &isa, isa - less)))
			return;
	if (sharc__lower_slow(seat, object, amount))
		sharc__died(seat, object);
}

/* record_reference(), for an object that another thread may well hold. */
hot_inline void record_borrowed(struct seat *seat, void *object, u64 isa)
{
	record_reference(seat, object, isa);
	if (unlikely(!spend_credit(seat)))
		sharc__rider_try(seat, object);
}

#pragma GCC visibility pop

#endif
