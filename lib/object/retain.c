// SPDX-License-Identifier: MIT
/*
 * Retain and release.  The ledger says what the process holds, so the common
 * cases look only there: a release leaves its unit in the count as a spare, and
 * the next retain takes it back.
 */
#include "object/count.h"
#include "object/misuse.h"
#include "object/page.h"
#include "object/trace.h"

static bool is_uncounted(const void *object)
{
	return !object || sharc__is_tagged(object);
}

/* False if it is not a live object. */
hot_inline bool retain_in(sharc_heap *heap, void *object)
{
	struct seat *seat = must_seat_in(heap);
	__u64 *entry = entry_of(object);
	u64 old = load(entry), isa;
	int result = RAISED;

	if (unlikely(!is_block(heap, object)))
		return false;
	isa = gate_pass_with(seat, object);
	if (likely(!(old & SHARC_ENTRY_SPARE)) ||
	    !entry_commit(seat, object, isa, old, old & ENTRY_PAID_MASK)) {
		result = raise_count(seat, object, isa,
				     sharc_isa_owner(isa) == heap->id ? 0 : SHARC_ISA_SHARED, 0);
		if (likely(result == RAISED))
			record_reference(seat, object, isa);
	}
	gate_leave(seat);
	if (result == RAISED)
		trace(heap, object, TRACE_RETAIN);
	return result >= 0;
}

out_of_line void *sharc_default_retain(void *object)
{
	sharc_heap *heap = heap_of(object);

	if (likely(heap && retain_in(heap, object)) || is_uncounted(object))
		return object;
	if (!(checked_entry(heap, object) & SHARC_ENTRY_NOTE))
		sharc__dead("retain", object);
	return object;
}

static out_of_line void *retain_slow(void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap_of(object), object);

	return hooks && hooks->retain ? hooks->retain(object) : sharc_default_retain(object);
}

out_of_line void *sharc__record_and_leave(struct seat *seat, void *object)
{
	record_reference(seat, object, ISA_INLINE);
	gate_leave(seat);
	return object;
}

static out_of_line void *retain_elsewhere(void *object)
{
	return turn_to(object) ? sharc_retain(object) : retain_slow(object);
}

/* Without a spare unit, an object that the process holds takes one CAS. */
void *sharc_retain(void *object)
{
	const struct recent *recent = sharc__self.recent;
	u64 at = (uintptr_t)object - (uintptr_t)recent->base, old, own;
	struct seat *seat = recent->seat;
	struct gate gate;
	__u64 *entry;

	if (unlikely(at >= load(&recent->size)))
		return is_uncounted(object) ? object : retain_elsewhere(object);
	gate = gate_of(seat);
	entry = entry_behind(gate, at);
	gate_mark(gate, SHARC_BUSY_NOTHING);
	old = load(entry);
	own = own_part(seat, old, at);
	if (!take_spare(entry, old, own)) {
		if (unlikely(paid_with(own, load(&seat->fast_policy)) - 1 >=
				     SHARC_ENTRY_PAID_MAX - 1 ||
			     !gate_step_in(gate, at) || !raise_once(seat, object, 0))) {
			gate_step_out(gate);
			return retain_slow(object);
		}
		store(entry, old + SHARC_ENTRY_PAID_ONE);
	}
	gate_step_out(gate);
	return object;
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
static out_of_line void release_unheld(const sharc_heap *heap, void *object)
{
	if (heap && (checked_entry(heap, object) & SHARC_ENTRY_NOTE || load(&heap->closing) ||
		     checked_isa(heap, object) & SHARC_ISA_PINNED))
		return;
	if (!is_uncounted(object))
		sharc__dead("release", object);
}

out_of_line void sharc_default_release(void *object)
{
	sharc_heap *heap = heap_of(object);
	struct seat *seat;
	u64 old, isa, value;
	u32 units;

	if (unlikely(!sharc_entry_paid(checked_entry(heap, object))))
		return release_unheld(heap, object);
	trace(heap, object, TRACE_RELEASE);
	seat = must_seat_in(heap);
	isa = gate_pass_with(seat, object);
	do {
		old = load(entry_of(object));
		if (unlikely(!sharc_entry_paid(old) ||
			     (isa & ISA_STATE & ~SHARC_ISA_NONPOINTER) != SHARC_ISA_MAGIC)) {
			gate_leave(seat);
			return release_unheld(heap, object);
		}
		if (sharc_entry_held(old) == 1)
			units = sharc_entry_paid(old);
		else
			units = old & SHARC_ENTRY_SPARE || spare_policy(heap, isa);
		value = (old & ENTRY_PAID_MASK) - units * SHARC_ENTRY_PAID_ONE;
		if (sharc_entry_held(old) > 1)
			value |= units ? old & SHARC_ENTRY_SPARE : SHARC_ENTRY_SPARE;
	} while (!entry_commit(seat, object, isa, old, value));
	if (units)
		lower_count(seat, object, isa, units);
	gate_leave(seat);
	settle(seat);
}

static out_of_line void release_slow(void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap_of(object), object);

	if (hooks && hooks->release)
		hooks->release(object);
	else
		sharc_default_release(object);
}

static out_of_line void release_elsewhere(void *object)
{
	turn_to(object) ? sharc_release(object) : release_slow(object);
}

static out_of_line void free_and_leave(void *object, struct seat *seat, u64 isa)
{
	sharc__free_block(seat, object, isa);
	gate_leave(seat);
}

out_of_line void sharc__lower_and_leave(void *object, struct seat *seat)
{
	lower_count(seat, object, load(isa_of(object)), 1);
	gate_leave(seat);
	settle(seat);
}

/* If the isa is still as it was made, the object is private and has nothing to tear down. */
hot_inline bool is_plain(const struct seat *seat, u64 isa)
{
	/* With the rest equal, this is the class number in its place. */
	u64 class_bits = isa ^ seat->plain_isa;
	const struct sharc_layout *layout =
		(const void *)((uintptr_t)seat->layouts +
			       class_bits * (sizeof(*layout) >> SHARC_ISA_CLASS_SHIFT));

	return likely(!(class_bits & ~SHARC_ISA_CLASS_MASK)) &&
	       likely(sharc_frees_at_once(ISA_INLINE, layout));
}

/* Inside the gate, with an entry that has this thread's tag. */
static out_of_line void release_unit(void *object, struct seat *seat, __u64 *entry, u64 old,
				     u64 isa)
{
	if (unlikely(!is_ordinary(isa, 0))) {
		gate_leave(seat);
		return release_slow(object);
	}
	store(entry, old - SHARC_ENTRY_PAID_ONE);
	if (unlikely(isa < 2 * seat->rc_one || !cas(isa_of(object), &isa, isa - seat->rc_one)))
		return sharc__lower_and_leave(object, seat);
	gate_leave(seat);
}

void sharc_release(void *object)
{
	const struct recent *recent = sharc__self.recent;
	u64 at = (uintptr_t)object - (uintptr_t)recent->base, old, own, isa, bin;
	struct seat *seat = recent->seat;
	struct gate gate;
	__u64 *entry;

	if (unlikely(at >= load(&recent->size)))
		return is_uncounted(object) ? (void)0 : release_elsewhere(object);
	gate = gate_of(seat);
	entry = entry_behind(gate, at);
	gate_mark(gate, SHARC_BUSY_NOTHING);
	old = load(entry);
	own = own_part(seat, old, at);
	if (own != SHARC_ENTRY_PAID_ONE) {
		if (likely(paid_with(own, 0) - 2 <= SHARC_ENTRY_PAID_MAX - 2)) {
			store(entry, old + SHARC_ENTRY_SPARE);
			return gate_step_out(gate);
		}
		if (paid_with(own, load(&seat->fast_policy)) - 1 >= SHARC_ENTRY_PAID_MAX &&
		    paid_with(own, SHARC_ENTRY_SPARE) - 3 > SHARC_ENTRY_PAID_MAX - 3)
			goto slow;
	}

	/* A unit goes with the reference. */
	if (!gate_step_in(gate, at))
		goto slow;
	isa = load(isa_of(object));
	if (is_plain(seat, isa)) {
		store(entry, old - SHARC_ENTRY_PAID_ONE);
		bin = seat->bin_of[at >> SHARC_UNIT_SHIFT];
		if (unlikely(bin == BIN_NONE))
			return free_and_leave(object, seat, isa);
		clear_header(object, isa);
		gate_step_out(gate);
		return push_block(seat, bin, object);
	}
	return release_unit(object, seat, entry, old, isa);
slow:
	gate_step_out(gate);
	release_slow(object);
}

uint64_t sharc_default_retain_count(const void *object)
{
	sharc_heap *heap = heap_of(object);
	struct sharc_cmd cmd = { 0 };
	u64 isa, entry, count;

	if (is_uncounted(object))
		return object ? UINT64_MAX : 0;
	isa = checked_isa(heap, object);
	if (!sharc_isa_valid(isa))
		sharc__dead("retain count", object);
	if (!sharc_isa_live(isa) || isa & SHARC_ISA_PINNED)
		return sharc_isa_live(isa) ? UINT64_MAX : 0;

	/* Only the host sees the side count, and the spare units of other processes. */
	entry = load(entry_of(object));
	count = isa >> heap->rc_shift;
	cmd.object = offset_in(heap, object);
	if ((isa & SHARC_ISA_HAS_SIDE || count > sharc_entry_paid(entry) + 1) &&
	    !sharc__call(heap, SHARC_OP_COUNT, &cmd))
		return cmd.result;
	return sharc_count_less_spares(count, sharc_entry_spares(entry));
}

uint64_t sharc_retain_count(const void *object)
{
	const struct sharc_hooks *hooks = hooks_of(heap_of(object), object);

	return hooks && hooks->retain_count ? hooks->retain_count(object) :
					      sharc_default_retain_count(object);
}

bool sharc_is_unique(const void *object)
{
	const sharc_heap *heap = heap_of(object);
	u64 entry = checked_entry(heap, object), isa;

	if (sharc_entry_held(entry) != 1)
		return false;
	isa = load(isa_of(object));
	if (isa & SHARC_ISA_PINNED || isa >> heap->rc_shift > sharc_entry_paid(entry))
		return false;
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
