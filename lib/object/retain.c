// SPDX-License-Identifier: MIT
/*
 * Retain and release, past the common cases of <sharc/inline.h>.  The ledger says what the
 * process holds, so those look only there: a release leaves its share of the count as a
 * spare, and the next retain takes it back.
 */
#include "object/free.h"
#include "object/marked.h"
#include "object/misuse.h"
#include "object/trace.h"

static bool is_uncounted(const void *object)
{
	return !object || sharc__is_tagged(object);
}

/* False if it is not a live object. */
hot_inline bool retain_in(sharc_heap *heap, void *object)
{
	struct seat *seat = must_seat_in(heap);
	int result = RAISED;
	u64 isa;

	if (unlikely(!is_block(heap, object)))
		return false;
	isa = gate_pass_with(seat, object);
	if (!take_spare(seat, object)) {
		result = raise_count(seat, object, isa,
				     sharc_isa_owner(isa) == heap->id ? 0 : SHARC_ISA_SHARED, 0);
		if (likely(result == RAISED))
			record_borrowed(seat, object, isa);
	}
	gate_leave(seat);
	if (result == RAISED)
		trace(heap, object, TRACE_RETAIN);
	return result >= 0;
}

out_of_line void *sharc_default_retain(void *object)
{
	sharc_heap *heap = heap_of(object);

	if (unlikely(!heap || !retain_in(heap, object)) && !is_uncounted(object) &&
	    !sharc__is_tearing_down(heap, object))
		sharc__dead("retain", object);
	return object;
}

static out_of_line void *retain_with_hooks(void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap_of(object), object);

	return hooks && hooks->retain ? hooks->retain(object) : sharc_default_retain(object);
}

static out_of_line void *leave_and_retain(void *object, struct sharc_fast *fast)
{
	sharc_fast_leave(fast);
	return retain_with_hooks(object);
}

static out_of_line void *retain_searching(void *object, struct sharc_fast *fast)
{
	enum taken taken = take_marked(own_front()->seat, object, false);

	sharc_fast_leave(fast);
	return likely(taken) ? object : retain_with_hooks(object);
}

static out_of_line void *repay_with(void *object, struct sharc_fast *fast)
{
	sharc_slow_repay(fast);
	return object;
}

/* Every call is a jump, so it saves no register. */
void *sharc_slow_retain(void *object)
{
	struct sharc_fast *fast = sharc_fast_self();
	__u64 *slot;

	if (unlikely(!enter_marked(fast, object)))
		return leave_and_retain(object, fast);
	slot = at_home(fast, object, SHARC_ENTRY_NO_SPARE, SHARC_ENTRY_NO_SPARE);
	if (!slot || !add_to_entry(fast, slot, object))
		return retain_searching(object, fast);
	return likely(sharc_fast_unmark(fast)) ? object : repay_with(object, fast);
}

void *sharc_retain(void *object)
{
	return sharc_fast_retain(object);
}

void *sharc_try_retain(void *object)
{
	sharc_heap *heap = heap_of(object);

	if (is_uncounted(object) || (heap && retain_in(heap, object)))
		return object;
	if (!sharc_isa_dying(checked_isa(heap, object)))
		sharc__dead("retain", object);
	return NULL;
}

/* A finalizer may release its dying object, and one that runs at a close, what was dropped. */
static out_of_line void release_unheld(sharc_heap *heap, void *object)
{
	if (heap && (load(&heap->closing) || checked_isa(heap, object) & SHARC_ISA_PINNED ||
		     sharc__is_tearing_down(heap, object)))
		return;
	if (!is_uncounted(object))
		sharc__dead("release", object);
}

static bool is_counted(u64 isa)
{
	return sharc_isa_live(isa) && !(isa & SHARC_ISA_PINNED);
}

out_of_line void sharc_default_release(void *object)
{
	sharc_heap *heap = heap_of(object);
	struct seat *seat;
	int amount;
	u64 isa;

	if (unlikely(!heap || !is_block(heap, object)))
		return release_unheld(heap, object);
	if (unlikely(heap->trace) && sharc__holding(heap, object).paid)
		sharc__trace(heap, object, TRACE_RELEASE);
	seat = must_seat_in(heap);
	isa = gate_pass_with(seat, object);
	amount = likely(is_counted(isa)) ? forget_reference(seat, object, true) : -ESTALE;
	if (amount > 0)
		lower_count(seat, object, isa, amount);
	gate_leave(seat);
	if (unlikely(amount < 0))
		return release_unheld(heap, object);
	if (amount)
		sharc_fast_ended(seat->fast, object);
	settle(seat);
}

static out_of_line void release_with_hooks(void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap_of(object), object);

	if (hooks && hooks->release)
		hooks->release(object);
	else
		sharc_default_release(object);
}

static out_of_line void release_searching(void *object, struct sharc_fast *fast, bool entered)
{
	int ended = entered ? drop_marked(own_front()->seat, object) : -ESTALE;

	if (entered && ended < 0 && sharc__free_displaced(own_front()->seat, object))
		return;
	sharc_fast_leave(fast);
	if (unlikely(ended < 0))
		release_with_hooks(object);
	else if (ended)
		sharc_fast_ended(fast, object);
}

void sharc_slow_release(void *object)
{
	struct sharc_fast *fast = sharc_fast_self();
	__u64 *slot;

	if (unlikely(!enter_marked(fast, object)))
		return release_searching(object, fast, false);
	slot = at_home(fast, object, 0, 0);
	if (!slot || !holds_several(load(slot)) || !drop_one(fast, slot, object))
		return release_searching(object, fast, true);
	sharc_fast_leave(fast);
}

void sharc_release(void *object)
{
	sharc_fast_release(object);
}

uint64_t sharc_default_retain_count(const void *object)
{
	sharc_heap *heap = heap_of(object);
	struct sharc_cmd cmd = { 0 };
	struct sharc_holding own;
	u64 isa, count;

	if (is_uncounted(object))
		return object ? UINT64_MAX : 0;
	isa = checked_isa(heap, object);
	if (!sharc_isa_valid(isa))
		sharc__dead("retain count", object);
	if (!is_counted(isa))
		return sharc_isa_live(isa) ? UINT64_MAX : 0;

	/* Only the host sees the side count, and the spares of other processes. */
	own = sharc__holding(heap, object);
	count = isa >> heap->rc_shift;
	cmd.object = offset_in(heap, object);
	if ((isa & SHARC_ISA_HAS_SIDE || count > own.paid + 1) &&
	    !sharc__call(heap, SHARC_OP_COUNT, &cmd))
		return cmd.result;
	return sharc_count_less_spares(count, own.spares);
}

uint64_t sharc_retain_count(const void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap_of(object), object);

	return hooks && hooks->retain_count ? hooks->retain_count(object) :
					      sharc_default_retain_count(object);
}

bool sharc_is_unique(const void *object)
{
	sharc_heap *heap = heap_of(object);
	u64 isa;

	if (!heap || !is_block(heap, object))
		return false;
	for (;;) {
		struct sharc_holding own = { 0 };
		u32 kinds = sharc__glimpse_tables(heap, object, &own);

		isa = load(isa_of(object));
		if (own.paid - own.spares != 1 || isa & SHARC_ISA_PINNED ||
		    isa >> heap->rc_shift > own.paid)
			return false;
		if (!(kinds & GLIMPSED_RIDER))
			break;
		/* Riders that pass a reference around can each be idle when they are looked at. */
		sharc__recall(heap, (void *)object);
	}
	return !(isa & SHARC_ISA_HAS_SIDE) || sharc_default_retain_count(object) == 1;
}

void *sharc_make_immortal(void *object)
{
	u64 isa = checked_isa(heap_of(object), object);

	if (sharc_isa_live(isa))
		sharc__pin(object, 0);
	else if (!is_uncounted(object))
		sharc__dead("make immortal", object);
	return object;
}
