// SPDX-License-Identifier: MIT
/*
 * Storing into strong fields.  Inside the gate, with both objects named, a store raises the
 * count of the new value, changes the field, and lowers the count of the old one.
 */
#include "object/field.h"
#include "object/misuse.h"

#define PAID(digit) ((u64)(digit) << SHARC_ENTRY_PAID_SHIFT)
#define SPARE_FLAGS (SHARC_ENTRY_NO_SPARE | SHARC_ENTRY_NO_ROOM)
#define NOT_ITS_OWN (SHARC_ENTRY_KEY | SHARC_ENTRY_SLOW) /* in an entry less an address */

/* The isa of the object that @bits name, or 0. */
hot_inline u64 isa_at(const struct seat *seat, u64 bits)
{
	return sharc_target(bits) ? load(isa_of(seat->base + sharc_target(bits))) : 0;
}

static out_of_line int exchange(sharc_strong *field, void *value, const void *const *expected)
{
	sharc_heap *heap = sharc__field_heap(field, SHARC_FIELD_STRONG);
	uint64_t bits, old;
	struct seat *seat;
	u64 isa, old_isa;
	bool stored;

	if (unlikely(!heap || sharc__encode(heap, value, &bits) || !(seat = seat_in(heap))))
		return -errno;
	if (unlikely(sharc_target(bits) && !is_block(heap, value)))
		return sharc__dead("store", value);
	do {
		old = load(&field->bits);
		if (expected && sharc__decode(heap, old) != *expected) {
			settle(seat);
			return sharc__fail(EAGAIN, "the field has another value");
		}
		if (old == bits)
			break;
		stored = false;
		if (!gate_enter_both(seat, sharc_target(bits), sharc_target(old))) {
			sharc__gate_wait(seat);
			continue;
		}
		/* Only while the field names it is the old value sure to be an object. */
		if (unlikely(load(&field->bits) != old)) {
			gate_leave_both(seat);
			continue;
		}
		isa = isa_at(seat, bits);
		old_isa = isa_at(seat, old);
		if (is_frozen(seat, isa) || is_frozen(seat, old_isa)) {
			sharc__gate_wait(seat);
			continue;
		}
		if (sharc_target(bits) && raise_count(seat, value, isa, SHARC_ISA_SHARED, 0) < 0) {
			gate_leave_both(seat);
			return sharc__dead("store", value);
		}
		stored = cas(&field->bits, &old, bits);
		if (likely(stored) && sharc_target(old))
			lower_count(seat, seat->base + old, old_isa, 1);
		else if (!stored && sharc_target(bits))
			lower_count(seat, value, load(isa_of(value)), 1);
		gate_leave_both(seat);
	} while (unlikely(!stored));
	settle(seat);
	return 0;
}

/*
 * A field can have this thread's spare of its new value, and what it had in the old one can
 * become a spare.  Each saves an atomic instruction, so neither is worth a search or a lock.
 * @state is the entry in @slot, less the address.  Neither touches a rider, or ends an entry.
 */
hot_inline bool spend_spare(sharc_fast_word *slot, uintptr_t object, u64 state)
{
	if (likely(state == (PAID(2) | SHARC_ENTRY_NO_ROOM)))
		store(slot, object + SHARC_FAST_SINGLE);
	else if (!(state & SHARC_ENTRY_NO_SPARE) && state >= PAID(3))
		store(slot, object + ((state - PAID(1)) ^ SPARE_FLAGS));
	else
		return false;
	return true;
}

hot_inline bool keep_spare(struct sharc_fast *fast, uintptr_t object)
{
	sharc_fast_word *slot = sharc_fast_slot(fast, object);
	u64 state = SHARC_READ(*slot) - object;

	if (state & NOT_ITS_OWN)
		return false;
	if (likely(state == SHARC_FAST_SINGLE))
		store(slot, object + (PAID(2) | SHARC_ENTRY_NO_ROOM));
	else if (state & SHARC_ENTRY_NO_SPARE && state >= PAID(2) &&
		 state < PAID(SHARC_ENTRY_PAID_MAX))
		store(slot, object + ((state + PAID(1)) ^ SPARE_FLAGS));
	else
		return false;
	return true;
}

/* False also for a field that only a search of its layout would find. */
hot_inline bool is_plainly_strong(const sharc_heap *heap, const sharc_strong *field, u64 at)
{
	const struct sharc_layout *layout;
	const char *object;
	u64 offset, size;

	if (!find_holder(heap, at, &object, &layout) || !has_its_fields(load(isa_of(object))))
		return false;
	offset = (const char *)field - object;
	size = size_of(object);
	if (likely(offset < layout->size) && unlikely(offset >= SHARC_MASKED_BYTES))
		return false;
	return likely(sharc_is_field(layout, NULL, size, offset, SHARC_FIELD_STRONG));
}

/* Gets the field its share of @value's count.  False, with nothing changed, if that is not easy. */
hot_inline bool pay_for(const sharc_heap *heap, struct sharc_fast *fast, void *value)
{
	sharc_fast_word *slot = sharc_fast_slot(fast, (uintptr_t)value);
	u64 state = SHARC_READ(*slot) - (uintptr_t)value, isa;

	if (state & NOT_ITS_OWN && unlikely(!is_block(heap, value)))
		return false;
	isa = load(isa_of(value));
	if (unlikely(isa & SHARC_ISA_FROZEN))
		return false;
	if (!(state & NOT_ITS_OWN) && isa & SHARC_ISA_SHARED &&
	    spend_spare(slot, (uintptr_t)value, state))
		return true;
	return can_raise(isa, fast->one, 0) &&
	       sharc_fast_count((uintptr_t)value, isa, (isa + fast->one) | SHARC_ISA_SHARED);
}

/* Leaves the table, and then the gate, where it lowers the count of @object unless that is NULL. */
hot_inline void leave(struct seat *seat, void *object)
{
	sharc_fast_leave(seat->fast);
	if (object)
		lower_count(seat, object, load(isa_of(object)), 1);
	gate_leave_both(seat);
}

static out_of_line int finish(void *object)
{
	struct seat *seat = own_front()->seat;

	leave(seat, object);
	settle(seat);
	return 0;
}

/* Takes back what was @paid for the value.  Whatever dies of that is left for exchange(). */
static out_of_line int start_again(sharc_strong *field, void *value, const void *const *expected,
				   bool paid)
{
	leave(own_front()->seat, paid ? value : NULL);
	return exchange(field, value, expected);
}

/*
 * The common case: objects or NULL, in the heap that the thread used last, at the first try.
 * It has the table all the while, so the mask tells whether the gate is open.
 */
hot_inline int exchange_at_hand(sharc_strong *field, void *value, const void *const *expected)
{
	struct sharc_fast *fast = sharc_fast_self();
	const sharc_heap *heap = load(&own_front()->heap);
	u64 bits = 0, isa;
	uint64_t old;
	char *leaving;

	if (!sharc_fast_covers(fast, field) ||
	    !is_plainly_strong(heap, field, (uintptr_t)field - fast->base))
		return exchange(field, value, expected);
	if (likely(value) && !sharc_fast_names(fast, bits = (uintptr_t)value - fast->base))
		return exchange(field, value, expected);
	old = load(&field->bits);
	leaving = (char *)(fast->base + old);
	if ((likely(old) && !sharc_fast_names(fast, old)) ||
	    (expected && unlikely((old ? leaving : NULL) != *expected)))
		return exchange(field, value, expected);
	if (unlikely(old == bits))
		return 0;

	store(&fast->busy[1], old);
	store(&fast->busy[0], likely(value) ? bits : SHARC_BUSY_NOTHING);
	if (!sharc_fast_enter(fast, SHARC_BUSY_NOTHING) || unlikely(load(&field->bits) != old) ||
	    (likely(old) && unlikely(load(isa_of(leaving)) & SHARC_ISA_FROZEN)) ||
	    (likely(value) && unlikely(!pay_for(heap, fast, value))))
		return start_again(field, value, expected, false);
	if (unlikely(!cas(&field->bits, &(uint64_t){ old }, bits)))
		return start_again(field, value, expected, true);
	if (likely(old) && !keep_spare(fast, (uintptr_t)leaving)) {
		isa = load(isa_of(leaving));
		if (!can_lower(isa, fast->one) ||
		    !sharc_fast_count((uintptr_t)leaving, isa, isa - fast->one))
			return finish(leaving);
	}
	store(&fast->mark, 0);
	store(&fast->busy[1], 0);
	store(&fast->busy[0], 0);
	light_fence();
	/* Repaying is left to finish(), so that this function makes no call. */
	if (unlikely(SHARC_READ(fast->lender) & SHARC_FAST_TID) ||
	    unlikely(load(&own_front()->seat->bias.gate_lender)))
		return finish(NULL);
	return 0;
}

int sharc_store(sharc_strong *field, void *value)
{
	return exchange_at_hand(field, value, NULL);
}

int sharc_compare_and_store(sharc_strong *field, const void *expected, void *value)
{
	return exchange_at_hand(field, value, &expected);
}
