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

/* A free block's aux word has a link, under the low bits of its last isa. */
#define AUX_ISA_SHIFT SHARC_OFFSET_BITS
#define AUX_HAD_ISA (SHARC_ISA_MAGIC << AUX_ISA_SHIFT)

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

/* ring.c */
u32 sharc__batch_size(const sharc_heap *heap);
/* Returns once the host has taken every post. */
int sharc__flush(struct seat *seat);
/* Makes room for another batch. */
int sharc__ring_turn(struct seat *seat);

/* count.c: record_reference() and gate_leave(), as a call.  Gives @object. */
void *sharc__record_and_leave(struct seat *seat, void *object, u64 isa);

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

/* Sets the low half of an entry that was read as @old, if it has this thread's tag. */
hot_inline bool entry_commit_own(__u64 *entry, u64 old, u64 value)
{
	bool own;

	store(&sharc__self.active, true);
	light_fence();
	own = (old & ENTRY_TAG_MASK) == load(&sharc__self.tag);
	if (likely(own))
		store(entry, (old & ENTRY_TAG_MASK) | value);
	store(&sharc__self.active, false);
	return own;
}

/* The same for any entry.  False if it has changed since. */
hot_inline bool entry_commit(__u64 *entry, u64 old, u64 value)
{
	return likely(entry_commit_own(entry, old, value)) ||
	       sharc__entry_contend(entry, old, value);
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

/* A seat's way through the gate, for a fast path to keep in registers. */
struct door {
	__u64 *busy;
	const __u64 *pause;
};

hot_inline struct door door_of(const struct seat *seat)
{
	return (struct door){ seat->record->busy, seat->pause };
}

hot_inline bool door_enter(struct door door, u64 at)
{
	store(door.busy, at);
	light_fence();
	return likely(!load(door.pause));
}

hot_inline void door_leave(struct door door)
{
	store(door.busy, 0);
}

hot_inline bool gate_enter(struct seat *seat, u64 at)
{
	return door_enter(door_of(seat), at);
}

hot_inline void gate_leave(struct seat *seat)
{
	door_leave(door_of(seat));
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

	/* Both bounds at once: the inline count is not zero, and has room. */
	while (likely((isa & (ISA_STATE | need)) == (ISA_INLINE | need) && isa + one >= 2 * one))
		if (likely(cas(isa_of(object), &isa, (isa + one) | set)))
			return RAISED;
	return sharc__raise_slow(seat, object, set, need);
}

/* The short way in, for an object with an inline count.  If it gives 0, leave and go the long way. */
hot_inline u64 gate_try(struct seat *seat, const void *object)
{
	u64 isa = gate_enter(seat, (const char *)object - seat->base) ? load(isa_of(object)) : 0;

	return (isa & (ISA_STATE | SHARC_ISA_FROZEN)) == ISA_INLINE ? isa : 0;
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

/* Frees a block in a page of the bin whose list is *@bin.  Inside the gate. */
hot_inline void free_to_bin(u64 *bin, void *object, u64 at, u64 isa)
{
	store(&header_of(object)->aux, isa << AUX_ISA_SHIFT | *bin);
	store(isa_of(object), 0);
	*bin = at;
}

/* Makes room in the ring for one post.  Outside the gate. */
hot_inline int ring_reserve(struct seat *seat)
{
	return likely(seat->record->tail / 2 < seat->flush_at) ? 0 : sharc__ring_turn(seat);
}

/* Until ring_commit(), the host takes the post as something that may have happened. */
hot_inline void ring_begin(struct seat *seat, u64 field, u64 old, u64 new)
{
	u64 tail = seat->record->tail;

	seat->ring[tail / 2 % SHARC_RING_POSTS] = (struct sharc_post){ field, old, new };
	store(&seat->record->tail, tail + 1);
	/* A keeper has read the ring on another processor. */
	__builtin_prefetch(&seat->ring[(tail / 2 + 16) % SHARC_RING_POSTS], 1);
}

hot_inline void ring_commit(struct seat *seat)
{
	store(&seat->record->tail, seat->record->tail + 1);
}

/* field.c */
/* The heap in which @field is a declared field of @kind, or NULL with the failure reported. */
sharc_heap *sharc__field_heap(const void *field, u32 kind);

void *sharc__load_undo(struct seat *seat, void *object, const uint64_t *field,
		       void *(*long_way)(const uint64_t *field));

/*
 * Reads a weak variable's cell, which another thread may have freed and reused.  The
 * value counts only if the variable is then unchanged, so the race is harmless.
 */
__attribute__((no_sanitize("thread"))) static inline u64 load_cell(const uint64_t *field)
{
	u64 bits = *(const volatile uint64_t *)field;

#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
	return bits;
}

enum load_result {
	LOAD_DONE,
	LOAD_CHANGED,
	LOAD_REFUSED
};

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

/* sharc__load_once() with one CAS, or else @long_way. */
hot_inline void *load_unheld(const sharc_heap *heap, const uint64_t *field, u64 bits,
			     void *(*long_way)(const uint64_t *field))
{
	struct seat *seat = heap->seats[sharc__self.slot];
	u64 at = bits & (SHARC_TAGGED | SHARC_OFFSET_MASK), isa, old;
	char *object = heap->base + (bits & SHARC_OFFSET_MASK);

	if (unlikely(!seat || load(&heap->attentive) || SHARC_AUX_OF(at) >= heap->size))
		return long_way(field);
	isa = gate_enter(seat, at) && load(field) == bits ? load(isa_of(object)) : 0;
	if (unlikely((isa & (ISA_STATE | SHARC_ISA_FROZEN | SHARC_ISA_SHARED)) !=
			     (ISA_INLINE | SHARC_ISA_SHARED) ||
		     isa + heap->rc_one < 2 * heap->rc_one ||
		     !cas(isa_of(object), &isa, isa + heap->rc_one))) {
		gate_leave(seat);
		return long_way(field);
	}
	if (unlikely(load(field) != bits))
		return sharc__load_undo(seat, object, field, long_way);
	old = load(&seat->entries[at / 32]);
	if (unlikely((u32)old || heap->exact ||
		     !entry_commit_own(&seat->entries[at / 32], old, SHARC_ENTRY_PAID_ONE)))
		return sharc__record_and_leave(seat, object, isa);
	gate_leave(seat);
	return object;
}

/* weak.c */
/* Stores @bits, which name nothing or a live object that the caller keeps alive. */
int sharc__weak_set(struct seat *seat, uint64_t *field, u64 bits);

#pragma GCC visibility pop

#endif
