/* SPDX-License-Identifier: MIT */
/*
 * The steps from which every change to a count is made.
 *
 * A thread enters the gate by naming the objects in its busy record.  Inside,
 * it raises a count before it makes a reference, and ends a reference before it
 * lowers the count.  If it dies there, the count can only be too high, and the
 * host recounts what the record names.
 */
#ifndef SHARC_GATE_H
#define SHARC_GATE_H

#include "internal.h"

#pragma GCC visibility push(hidden)

/* The library's bits of a ledger entry. */
#define ENTRY_NO_SPARE 2ULL /* keeps retain and release off their fast paths */
#define ENTRY_TAG_SHIFT 32
#define ENTRY_TAG_MASK (~0ULL << ENTRY_TAG_SHIFT)
#define ENTRY_PAID_MASK (SHARC_ENTRY_PAID_MAX * SHARC_ENTRY_PAID_ONE)
#define TAG_NONE (1ULL << ENTRY_TAG_SHIFT) /* matches no entry */

/* A small object's aux word has its bin; a free block's has its last isa and a link. */
#define AUX_BIN_SHIFT SHARC_OFFSET_BITS
#define AUX_LINK_BITS 16
#define AUX_LINK_MASK 0xffffULL

/* bias.c */
bool sharc__entry_contend(__u64 *entry, u64 old, u64 value);
void sharc__bias_join(void);
void sharc__bias_leave(void);
/* Until sharc__bias_resume(), no entry is changed outside the gate. */
void sharc__bias_suspend(void);
void sharc__bias_resume(bool in_child);
/* Sends the next use of every entry down the slow path. */
void sharc__bias_revoke_all(void);
void sharc__heavy_fence(void);

/* gate.c */
/* Leaves the gate, and waits for whatever has shut it. */
void sharc__gate_wait(struct seat *seat);
/* Deals with a count that is not inline, or that does not fit there. */
int sharc__raise_slow(struct seat *seat, void *object, u64 set, u64 need);
bool sharc__lower_slow(struct seat *seat, void *object, u32 units);
void sharc__pin(void *object, const char *cause);

int sharc__flush(struct seat *seat);

/* teardown.c */
/* This thread has taken @object's count to zero.  Inside the gate. */
void sharc__died(struct seat *seat, void *object);
void sharc__drain(struct seat *seat);

hot_inline __u64 *entry_in(const struct region *region, const void *object)
{
	return (__u64 *)(region->entries + ((uintptr_t)object >> 5) * sizeof(u64));
}

hot_inline __u64 *entry_of(const void *object)
{
	return entry_in(region_of(object), object);
}

/* Sets the low half of an entry that was read as @old.  False if it has changed since. */
hot_inline bool entry_commit(__u64 *entry, u64 old, u64 value)
{
	bool own;

	store(&sharc__self.active, true);
	light_fence();
	own = (old & ENTRY_TAG_MASK) == load(&sharc__self.tag);
	if (likely(own))
		store(entry, (old & ENTRY_TAG_MASK) | value);
	store(&sharc__self.active, false);
	return likely(own) || sharc__entry_contend(entry, old, value);
}

/* An entry's paid units, plus a huge number unless it has this thread's tag and just @flags. */
hot_inline u64 own_paid(u64 entry, u64 flags)
{
	u64 rest = entry ^ load(&sharc__self.tag) ^ flags;

	return rest >> 2 | rest << 62;
}

/* The fast path of a retain: the process holds the object, and has a unit to spare. */
hot_inline bool take_spare(__u64 *entry)
{
	u64 old;
	bool taken;

	store(&sharc__self.active, true);
	light_fence();
	old = load(entry);
	taken = own_paid(old, SHARC_ENTRY_SPARE) <= SHARC_ENTRY_PAID_MAX;
	if (likely(taken))
		store(entry, old - SHARC_ENTRY_SPARE);
	store(&sharc__self.active, false);
	return taken;
}

/* ENTRY_NO_SPARE if every retain and release of the object must be seen, else 0. */
hot_inline u64 spare_policy(const sharc_heap *heap, u64 isa)
{
	if (heap->exact || !(isa & SHARC_ISA_NONPOINTER))
		return ENTRY_NO_SPARE;
	if (unlikely(load(&heap->hooked)) && sharc__class_hooks(heap, sharc_isa_class(isa)))
		return ENTRY_NO_SPARE;
	return 0;
}

hot_inline bool gate_enter(struct seat *seat, u64 at)
{
	store(&seat->record->busy[0], at);
	light_fence();
	return likely(!load(seat->pause));
}

hot_inline void gate_leave(struct seat *seat)
{
	store(&seat->record->busy[0], 0);
}

hot_inline bool gate_enter_both(struct seat *seat, u64 first, u64 second)
{
	store(&seat->record->busy[1], second);
	return gate_enter(seat, first ?: SHARC_BUSY_NOTHING);
}

hot_inline void gate_leave_both(struct seat *seat)
{
	store(&seat->record->busy[1], 0);
	gate_leave(seat);
}

hot_inline bool is_frozen(const struct seat *seat, u64 isa)
{
	return unlikely(isa & SHARC_ISA_FROZEN) && load(&seat->heap->frozen) && sharc_isa_live(isa);
}

/* Enters for a step that does not depend on any object's being unfrozen. */
hot_inline void gate_pass(struct seat *seat, u64 at)
{
	while (!gate_enter(seat, at))
		sharc__gate_wait(seat);
}

/* Enters with an object that cannot be freed meanwhile, and gives its isa. */
hot_inline u64 gate_pass_with(struct seat *seat, const void *object)
{
	for (;;) {
		if (gate_enter(seat, (const char *)object - seat->base)) {
			u64 isa = load(isa_of(object));

			if (!is_frozen(seat, isa))
				return isa;
		}
		sharc__gate_wait(seat);
	}
}

/* Tears down what died inside the gate.  A finalizer may close the heap, so do this last. */
hot_inline void settle(struct seat *seat)
{
	if (unlikely(seat->first_dying))
		sharc__drain(seat);
}

#define ISA_STATE (SHARC_ISA_MAGIC_MASK | SHARC_ISA_NONPOINTER | SHARC_ISA_PINNED)
#define ISA_INLINE (SHARC_ISA_MAGIC | SHARC_ISA_NONPOINTER)

enum { RAISED, PINNED };

/*
 * Adds a unit to the count and sets the isa bits @set, if the object is live and
 * has the bits @need.  @isa is a recent value.  Gives RAISED, PINNED or -ESTALE.
 */
hot_inline int raise_count(struct seat *seat, void *object, u64 isa, u64 set, u64 need)
{
	u64 one = seat->heap->rc_one;

	/* Both bounds at once: the inline count is not zero, and has room. */
	while (likely((isa & (ISA_STATE | need)) == (ISA_INLINE | need) && isa + one >= 2 * one))
		if (likely(cas(isa_of(object), &isa, (isa + one) | set)))
			return RAISED;
	return sharc__raise_slow(seat, object, set, need);
}

/* Takes away units that this thread has to account for.  Call settle() outside the gate. */
hot_inline void lower_count(struct seat *seat, void *object, u64 isa, u32 units)
{
	u64 less = units * seat->heap->rc_one;

	while (likely((isa & ISA_STATE) == ISA_INLINE && (isa & SHARC_ISA_RC_MASK) > less))
		if (likely(cas(isa_of(object), &isa, isa - less)))
			return;
	if (sharc__lower_slow(seat, object, units))
		sharc__died(seat, object);
}

/* Makes a unit that this thread has raised or been handed into a reference of the process. */
hot_inline void record_reference(struct seat *seat, void *object, u64 isa)
{
	__u64 *entry = entry_of(object);
	u64 old, value;

	do {
		old = load(entry);
		if (unlikely((old & ENTRY_PAID_MASK) == ENTRY_PAID_MASK))
			return sharc__pin(object, "one process holds it a billion times");
		value = (old & (ENTRY_PAID_MASK | SHARC_ENTRY_SPARE)) + SHARC_ENTRY_PAID_ONE;
	} while (!entry_commit(entry, old, value | spare_policy(seat->heap, isa)));
}

/* Frees a block if it is in the page that this thread allocates from.  Inside the gate. */
hot_inline bool free_to_bin(struct seat *seat, void *object, u64 isa)
{
	struct sharc_header *header = header_of(object);
	struct bin *bin = &seat->bins[load(&header->aux) >> AUX_BIN_SHIFT & (BINS - 1)];
	uintptr_t at = (uintptr_t)object - (uintptr_t)bin->page;

	if (unlikely(at >= SHARC_UNIT_SIZE))
		return false;
	store(&header->aux, isa << AUX_LINK_BITS | bin->free);
	store(&header->isa, 0);
	bin->free = at;
	return true;
}

/* Makes room in the ring for one post.  Outside the gate. */
hot_inline int ring_reserve(struct seat *seat)
{
	const struct sharc_record *record = seat->record;

	if (likely(record->tail / 2 - load(&record->head) < seat->ring_room))
		return 0;
	return sharc__flush(seat);
}

/* Until ring_commit(), the host takes the post as something that may have happened. */
hot_inline void ring_begin(struct seat *seat, u64 field, u64 old, u64 new)
{
	u64 tail = seat->record->tail;

	seat->ring[tail / 2 % SHARC_RING_POSTS] = (struct sharc_post){ field, old, new };
	store(&seat->record->tail, tail + 1);
}

hot_inline void ring_commit(struct seat *seat)
{
	store(&seat->record->tail, seat->record->tail + 1);
}

/* field.c */
/* The heap in which @field is a declared field of @kind, or NULL with the failure reported. */
sharc_heap *sharc__field_heap(const void *field, u32 kind);

enum load_result { LOAD_DONE, LOAD_CHANGED, LOAD_REFUSED };

/* Retains what @field was seen to name.  The field itself lasts while *@guard is @guarded. */
enum load_result sharc__load_once(sharc_heap *heap, const uint64_t *field, u64 bits,
				  const uint64_t *guard, u64 guarded);

/*
 * The fast path of a load, or NULL.  Only this thread can have left the spare
 * unit, so the process has held the object since before the field was read.
 */
hot_inline void *load_held(const sharc_heap *heap, u64 bits)
{
	u64 at = bits & (SHARC_TAGGED | SHARC_OFFSET_MASK);

	if (unlikely(at - 1 >= heap->size - 1))
		return NULL;
	return take_spare((__u64 *)(heap->ledger + SHARC_ENTRY_OF(at))) ? heap->base + at : NULL;
}

/* weak.c */
/* Stores @bits, which name nothing or a live object that the caller keeps alive. */
int sharc__weak_set(struct seat *seat, uint64_t *field, u64 bits);

#pragma GCC visibility pop

#endif
