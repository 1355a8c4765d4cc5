// SPDX-License-Identifier: MIT
/*
 * Retain and release.  The ledger says what the process holds, so the common
 * cases look only there: a release leaves its unit in the count as a spare, and
 * the next retain takes it back.
 */
#include "gate.h"

bool sharc__is_dying(const void *object)
{
	return sharc_isa_dying(load(isa_of(object)));
}

int sharc__dead(const char *operation, const void *object)
{
	const sharc_heap *heap = heap_of(object);
	u64 isa;

	if (!heap)
		return sharc__misuse(operation, object, "it is in no open heap");
	if (!is_block(heap, object))
		return sharc__misuse(operation, object, "no object starts there; it may be freed");
	isa = load(isa_of(object));
	if (isa & SHARC_ISA_ZOMBIE)
		return sharc__misuse(operation, object, "it is a zombie: its count reached zero");
	if (sharc_isa_dying(isa))
		return sharc__misuse(operation, object, "it is dying: its count has reached zero");
	if (!sharc_isa_valid(isa))
		return sharc__misuse(operation, object,
				     isa ? "its isa is overwritten" : "it is freed");
	return sharc__misuse(operation, object, "this process holds no reference to it");
}

static bool is_uncounted(const void *object)
{
	return !object || sharc__is_tagged(object);
}

/* False if it is not a live object.  A pointer that is only borrowed has no entry to vouch for it. */
hot_inline bool retain_in(sharc_heap *heap, void *object)
{
	struct seat *seat = must_seat_in(heap);
	__u64 *entry = entry_of(object);
	u64 old = load(entry), isa;
	int result = RAISED;

	if (unlikely(!sharc_entry_paid(old)) && !is_block(heap, object))
		return false;
	isa = gate_pass_with(seat, object);
	if (likely(!(old & SHARC_ENTRY_SPARE)) ||
	    !entry_commit(entry, old, (old & ENTRY_PAID_MASK) | spare_policy(heap, isa))) {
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
	if (!heap || !(load(entry_of(object)) & SHARC_ENTRY_NOTE))
		sharc__dead("retain", object);
	return object;
}

static out_of_line void *retain_hooked(void *object)
{
	const sharc_heap *heap = heap_of(object);
	const struct sharc_hooks *hooks = heap && load(&heap->hooked) ? sharc__hooks(object) : NULL;

	return hooks && hooks->retain ? hooks->retain(object) : sharc_default_retain(object);
}

out_of_line void *sharc__record_and_leave(struct seat *seat, void *object, u64 isa)
{
	record_reference(seat, object, isa);
	gate_leave(seat);
	return object;
}

/* One CAS, for an object that the process holds.  Anything unusual goes the long way. */
static out_of_line void *retain_slow(void *object)
{
	const sharc_heap *heap = heap_of(object);
	struct seat *seat = heap && !load(&heap->attentive) ? heap->seats[sharc__self.slot] : NULL;
	__u64 *entry;
	u64 isa, old;

	if (unlikely(!seat))
		return retain_hooked(object);
	entry = &seat->entries[(u64)((char *)object - seat->base) / 32];
	old = load(entry);
	isa = gate_try(seat, object);
	if (unlikely(own_paid(old & ~ENTRY_NO_SPARE, 0) - 1 >= SHARC_ENTRY_PAID_MAX - 1 ||
		     isa + heap->rc_one < 2 * heap->rc_one ||
		     !cas(isa_of(object), &isa, isa + heap->rc_one))) {
		gate_leave(seat);
		return sharc_default_retain(object);
	}
	if (unlikely(!entry_commit_own(entry, old, (u32)old + SHARC_ENTRY_PAID_ONE)))
		return sharc__record_and_leave(seat, object, isa);
	gate_leave(seat);
	return object;
}

void *sharc_retain(void *object)
{
	if (unlikely((uintptr_t)object >> ADDRESS_BITS))
		return sharc__is_tagged(object) ? object : retain_slow(object);
	if (likely(region_of(object)->entries && take_spare(entry_of(object))))
		return object;
	return retain_slow(object);
}

void *sharc_try_retain(void *object)
{
	sharc_heap *heap = heap_of(object);

	if (is_uncounted(object) || (heap && retain_in(heap, object)))
		return object;
	if (!heap || !is_block(heap, object) || !sharc__is_dying(object))
		sharc__dead("retain", object);
	return NULL;
}

/* A finalizer may release its dying object, and one that runs at a close, what was dropped. */
static out_of_line void release_unheld(const sharc_heap *heap, void *object)
{
	if (heap && (load(entry_of(object)) & SHARC_ENTRY_NOTE || load(&heap->closing) ||
		     (is_block(heap, object) && load(isa_of(object)) & SHARC_ISA_PINNED)))
		return;
	if (!is_uncounted(object))
		sharc__dead("release", object);
}

out_of_line void sharc_default_release(void *object)
{
	sharc_heap *heap = heap_of(object);
	struct seat *seat;
	__u64 *entry;
	u64 old, isa, value;
	u32 units;

	if (unlikely(!heap || !sharc_entry_paid(load(entry = entry_of(object)))))
		return release_unheld(heap, object);
	trace(heap, object, TRACE_RELEASE);
	seat = must_seat_in(heap);
	isa = gate_pass_with(seat, object);
	do {
		old = load(entry);
		if (unlikely(!sharc_entry_paid(old) ||
			     (isa & ISA_STATE & ~SHARC_ISA_NONPOINTER) != SHARC_ISA_MAGIC)) {
			gate_leave(seat);
			return release_unheld(heap, object);
		}
		value = spare_policy(heap, isa);
		if (sharc_entry_held(old) == 1)
			units = sharc_entry_paid(old);
		else
			units = old & SHARC_ENTRY_SPARE || value;
		value |= (old & ENTRY_PAID_MASK) - units * SHARC_ENTRY_PAID_ONE;
		if (sharc_entry_held(old) > 1)
			value |= units ? old & SHARC_ENTRY_SPARE : SHARC_ENTRY_SPARE;
	} while (!entry_commit(entry, old, value));
	if (units)
		lower_count(seat, object, isa, units);
	gate_leave(seat);
	settle(seat);
}

static out_of_line void release_slow(void *object)
{
	const sharc_heap *heap = heap_of(object);
	const struct sharc_hooks *hooks = heap && load(&heap->hooked) ? sharc__hooks(object) : NULL;

	if (hooks && hooks->release)
		hooks->release(object);
	else
		sharc_default_release(object);
}

static out_of_line void free_elsewhere(struct seat *seat, void *object, u64 isa)
{
	sharc__free_block(seat, object, isa);
	gate_leave(seat);
}

static out_of_line void lower_and_leave(struct seat *seat, void *object, u64 isa)
{
	lower_count(seat, object, isa, 1);
	gate_leave(seat);
	settle(seat);
}

/* A unit goes with the reference, and the entry is this thread's.  The thread is active. */
static out_of_line void release_unit(const sharc_heap *heap, struct seat *seat, void *object,
				     __u64 *entry, u64 old)
{
	u64 one = heap->rc_one, isa = gate_try(seat, object);

	if (likely(isa))
		store(entry, old - SHARC_ENTRY_PAID_ONE);
	store(&sharc__self.active, false);
	if (unlikely(!isa)) {
		gate_leave(seat);
		return sharc_default_release(object);
	}
	if (isa < 2 * one || unlikely(!cas(isa_of(object), &isa, isa - one)))
		return lower_and_leave(seat, object, isa);
	gate_leave(seat);
}

/* If the isa is still as it was made, the object is private and has nothing to tear down. */
static out_of_line void release_last(const sharc_heap *heap, void *object, __u64 *entry, u64 old)
{
	struct seat *seat = heap->seats[sharc__self.slot];
	u64 isa = load(isa_of(object)), at = offset_in(heap, object), bin;
	struct door door;

	if (unlikely(!seat)) {
		store(&sharc__self.active, false);
		return sharc_default_release(object);
	}
	if ((isa & ~SHARC_ISA_CLASS_MASK) != heap->plain_isa ||
	    unlikely(load(&heap->layouts[sharc_isa_class(isa)].finalizers)))
		return release_unit(heap, seat, object, entry, old);
	door = door_of(seat);
	bin = seat->bin_of[at >> SHARC_UNIT_SHIFT];
	if (unlikely(!door_enter(door, at)))
		return release_unit(heap, seat, object, entry, old);
	store(entry, old - SHARC_ENTRY_PAID_ONE);
	store(&sharc__self.active, false);
	if (unlikely(bin == BIN_NONE))
		return free_elsewhere(seat, object, isa);
	free_to_bin(&seat->free[bin], object, at, isa);
	door_leave(door);
}

void sharc_release(void *object)
{
	const struct region *region;
	__u64 *entry;
	u64 old, paid;

	if (unlikely((uintptr_t)object >> ADDRESS_BITS))
		return sharc__is_tagged(object) ? (void)0 : release_slow(object);
	region = region_of(object);
	if (unlikely(!region->entries))
		return object ? release_slow(object) : (void)0;
	entry = entry_in(region, object);
	store(&sharc__self.active, true);
	light_fence();
	old = load(entry);
	paid = own_paid(old, 0);
	if (likely(paid - 2 <= SHARC_ENTRY_PAID_MAX - 2)) {
		store(entry, old + SHARC_ENTRY_SPARE);
		store(&sharc__self.active, false);
	} else if (likely(paid == 1) || (own_paid(old, ENTRY_NO_SPARE) - 1 < SHARC_ENTRY_PAID_MAX &&
					 !load(&region->heap->attentive))) {
		release_last(region->heap, object, entry, old);
	} else {
		store(&sharc__self.active, false);
		release_slow(object);
	}
}

uint64_t sharc_default_retain_count(const void *object)
{
	sharc_heap *heap = heap_of(object);
	struct sharc_cmd cmd = { 0 };
	u64 isa, entry, count;

	if (is_uncounted(object))
		return object ? UINT64_MAX : 0;
	isa = heap && is_block(heap, object) ? load(isa_of(object)) : 0;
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
	return count - (count > 1 ? sharc_entry_paid(entry) - sharc_entry_held(entry) : 0);
}

uint64_t sharc_retain_count(const void *object)
{
	const struct sharc_hooks *hooks = sharc__hooks(object);

	return hooks && hooks->retain_count ? hooks->retain_count(object) :
					      sharc_default_retain_count(object);
}

bool sharc_is_unique(const void *object)
{
	const sharc_heap *heap = heap_of(object);
	u64 entry = heap ? load(entry_of(object)) : 0, isa;

	if (sharc_entry_held(entry) != 1)
		return false;
	isa = load(isa_of(object));
	if (isa & SHARC_ISA_PINNED || isa >> heap->rc_shift > sharc_entry_paid(entry))
		return false;
	return !(isa & SHARC_ISA_HAS_SIDE) || sharc_default_retain_count(object) == 1;
}

void *sharc_make_immortal(void *object)
{
	sharc_heap *heap = heap_of(object);
	u64 isa = heap && is_block(heap, object) ? load(isa_of(object)) : 0;

	while (sharc_isa_live(isa))
		if (cas(isa_of(object), &isa, isa | SHARC_ISA_PINNED | SHARC_ISA_SHARED))
			return object;
	if (!is_uncounted(object))
		sharc__dead("make immortal", object);
	return object;
}
