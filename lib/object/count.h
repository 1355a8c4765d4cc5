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
bool sharc__lower_slow(struct seat *seat, void *object, u32 units);
/* Makes an object immortal, if it is live and has the isa bits @need.  False if it is not, or was. */
bool sharc__pin(void *object, u64 need);
void sharc__pin_overheld(void *object);

/* record_reference() and gate_leave().  Gives @object. */
void *sharc__record_and_leave(struct seat *seat, void *object);
/* lower_count() by one, gate_leave() and settle(). */
void sharc__lower_and_leave(void *object, struct seat *seat);

#define ISA_STATE (SHARC_ISA_MAGIC_MASK | SHARC_ISA_NONPOINTER | SHARC_ISA_PINNED)
#define ISA_INLINE (SHARC_ISA_MAGIC | SHARC_ISA_NONPOINTER)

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

/*
 * Adds a unit to the count and sets the isa bits @set, if the object is live and
 * has the bits @need.  @isa is a recent value.  Gives RAISED, PINNED or -ESTALE.
 */
hot_inline int raise_count(struct seat *seat, void *object, u64 isa, u64 set, u64 need)
{
	u64 one = seat->heap->rc_one;

	invariant(is_inside(seat));
	/* Both bounds at once: the inline count is not zero, and has room. */
	while (likely((isa & (ISA_STATE | need)) == (ISA_INLINE | need) && isa + one >= 2 * one))
		if (likely(cas(isa_of(object), &isa, (isa + one) | set)))
			return RAISED;
	return sharc__raise_slow(seat, object, set, need);
}

/* Whether a fast path may change the count in @isa, which must also have the bits @need. */
hot_inline bool is_ordinary(u64 isa, u64 need)
{
	return (isa & (ISA_STATE | SHARC_ISA_FROZEN | need)) == (ISA_INLINE | need);
}

/* raise_count() with one CAS, or not at all. */
hot_inline bool raise_once(const struct seat *seat, void *object, u64 need)
{
	u64 isa = load(isa_of(object)), new;

	/* What the process holds is live, even with an inline count of zero. */
	return likely(is_ordinary(isa, need)) && (!need || likely(isa >= seat->rc_one)) &&
	       likely(!__builtin_add_overflow(isa, seat->rc_one, &new)) &&
	       likely(cas(isa_of(object), &isa, new));
}

/* Takes away units that this thread has to account for.  Call settle() outside the gate. */
hot_inline void lower_count(struct seat *seat, void *object, u64 isa, u32 units)
{
	u64 less = units * seat->heap->rc_one;

	invariant(is_inside(seat));
	while (likely((isa & ISA_STATE) == ISA_INLINE && (isa & SHARC_ISA_RC_MASK) > less))
		if (likely(cas(isa_of(object), &isa, isa - less)))
			return;
	if (sharc__lower_slow(seat, object, units))
		sharc__died(seat, object);
}

/* Makes a unit that this thread has raised or been handed into a reference of the process. */
hot_inline void record_reference(struct seat *seat, void *object, u64 isa)
{
	__u64 *entry = entry_at(seat, (char *)object - seat->base);
	u64 old, value;

	do {
		old = load(entry);
		if (unlikely((old & ENTRY_PAID_MASK) == ENTRY_PAID_MASK))
			return sharc__pin_overheld(object);
		value = (old & (ENTRY_PAID_MASK | SHARC_ENTRY_SPARE)) + SHARC_ENTRY_PAID_ONE;
	} while (!entry_commit(seat, object, isa, old, value));
}

#pragma GCC visibility pop

#endif
