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
#define ENTRY_PLACE_SHIFT 58 /* the top of the tag: where in its 32 bytes the object starts */
#define ENTRY_PLACE_MASK (31ULL << ENTRY_PLACE_SHIFT)
#define ENTRY_PAID_MASK (SHARC_ENTRY_PAID_MAX * SHARC_ENTRY_PAID_ONE)
#define TAG_NONE (1ULL << ENTRY_TAG_SHIFT) /* matches no entry */

/* A free block's aux word has the low bits of its last isa. */
#define AUX_ISA_SHIFT SHARC_OFFSET_BITS
#define AUX_HAD_ISA (SHARC_ISA_MAGIC << AUX_ISA_SHIFT)

/* bias.c */
bool sharc__entry_contend(struct seat *seat, __u64 *entry, u64 old, u64 value);
void sharc__bias_renew(struct seat *seat);
/*
 * These three need sharc__lock.  With the gate shut, the first returns once the
 * other threads have left it, and from then until the second no entry changes.
 */
void sharc__bias_suspend(const sharc_heap *heap);
void sharc__bias_resume(const sharc_heap *heap);
/* Sends the next use of every entry down the slow path. */
void sharc__bias_revoke_all(const sharc_heap *heap);

/* gate.c */
/* Leaves the gate, and waits for whatever has shut it. */
void sharc__gate_wait(struct seat *seat);
/* Deals with a count that is not inline, or that does not fit there. */
int sharc__raise_slow(struct seat *seat, void *object, u64 set, u64 need);
bool sharc__lower_slow(struct seat *seat, void *object, u32 units);
/* Makes an object immortal, if it is live and has the isa bits @need.  False if it is not, or was. */
bool sharc__pin(void *object, u64 need);
void sharc__pin_overheld(void *object);

/* ring.c */
u32 sharc__batch_size(const sharc_heap *heap);
/* Returns once the host has taken every post. */
int sharc__flush(struct seat *seat);
/* The same, but a keeper is only told to. */
void sharc__flush_soon(struct seat *seat);
/* Makes room for another batch. */
int sharc__ring_turn(struct seat *seat);

/* count.c: the unusual ends of the fast paths, as calls. */
/* record_reference() and gate_leave().  Gives @object. */
void *sharc__record_and_leave(struct seat *seat, void *object);
/* lower_count() by one, gate_leave() and settle(). */
void sharc__lower_and_leave(void *object, struct seat *seat);

/* teardown.c */
/* This thread has taken @object's count to zero.  Inside the gate. */
void sharc__died(struct seat *seat, void *object);
/* False if the seat is gone, because a finalizer closed the heap or forked. */
bool sharc__drain(struct seat *seat);

/* For an address in an open heap. */
hot_inline __u64 *entry_of(const void *object)
{
	const sharc_heap *heap = heap_of(object);

	return (__u64 *)(heap->ledger + SHARC_ENTRY_OF(offset_in(heap, object)));
}

/* The entry of any address, or 0 if no block of @heap starts there.  @heap may be NULL. */
static inline u64 checked_entry(const sharc_heap *heap, const void *object)
{
	return heap && is_block(heap, object) ? load(entry_of(object)) : 0;
}

hot_inline u64 place_of(u64 at)
{
	return at << ENTRY_PLACE_SHIFT & ENTRY_PLACE_MASK;
}

/* The low half of an entry, plus a huge number unless it has this seat's tag and is for @at. */
hot_inline u64 own_part(const struct seat *seat, u64 entry, u64 at)
{
	return entry ^ load(&seat->bias.tag) ^ place_of(at);
}

/* The paid units in a result of own_part(), plus a huge number unless it has just @flags. */
hot_inline u64 paid_with(u64 own, u64 flags)
{
	return (own ^ flags) >> 2 | (own ^ flags) << 62;
}

/* ENTRY_NO_SPARE if every retain and release of the object must be seen, else 0. */
hot_inline u64 spare_policy(const sharc_heap *heap, u64 isa)
{
	if (heap->policy || !(isa & SHARC_ISA_NONPOINTER))
		return ENTRY_NO_SPARE;
	if (unlikely(load(&heap->hooked)) && sharc__class_hooks(heap, sharc_isa_class(isa)))
		return ENTRY_NO_SPARE;
	return 0;
}

/* The parts of the ledger that a fast path keeps in registers. */
struct door {
	__u64 *busy;
	__u64 *entries;
};

hot_inline struct door door_of(const struct seat *seat)
{
	return (struct door){ seat->record->busy, seat->entries };
}

hot_inline __u64 *door_entry(struct door door, u64 at)
{
	return &door.entries[at / 32];
}

hot_inline __u64 *entry_at(const struct seat *seat, u64 at)
{
	return door_entry(door_of(seat), at);
}

/*
 * Sets the paid units and the spare of an entry that was read as @old.  False if it has
 * changed.  Inside the gate.
 */
hot_inline bool entry_commit(struct seat *seat, const void *object, u64 isa, u64 old, u64 value)
{
	u64 at = (const char *)object - seat->base;

	value |= spare_policy(seat->heap, isa);
	if (unlikely(own_part(seat, old, at) >> ENTRY_TAG_SHIFT))
		return sharc__entry_contend(seat, entry_at(seat, at), old, value | place_of(at));
	store(entry_at(seat, at), (old & ENTRY_TAG_MASK) | value);
	return true;
}

/* Short of the gate, a thread may only move a spare unit, in an entry with its own tag. */
hot_inline void door_mark(struct door door, u64 at)
{
	store(door.busy, at);
	light_fence();
}

hot_inline bool door_enter(struct door door, u64 at)
{
	const struct sharc_ledger *ledger = (void *)((char *)door.entries - SHARC_LEDGER_ENTRIES);

	door_mark(door, at);
	return likely(!load(&ledger->pause));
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
	return unlikely(isa & SHARC_ISA_FROZEN) && !load(&seat->heap->hostless) &&
	       sharc_isa_live(isa);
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

/* Tears down what died inside the gate.  Do it last, or heed the result of sharc__drain(). */
hot_inline bool settle(struct seat *seat)
{
	return likely(!seat->first_dying) || sharc__drain(seat);
}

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

/* The fast path of a retain: the process holds the object, and has a unit to spare. */
hot_inline bool take_spare(__u64 *entry, u64 old, u64 own)
{
	if (unlikely(paid_with(own, SHARC_ENTRY_SPARE) > SHARC_ENTRY_PAID_MAX))
		return false;
	store(entry, old - SHARC_ENTRY_SPARE);
	return true;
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
	__u64 *entry = entry_at(seat, (char *)object - seat->base);
	u64 old, value;

	do {
		old = load(entry);
		if (unlikely((old & ENTRY_PAID_MASK) == ENTRY_PAID_MASK))
			return sharc__pin_overheld(object);
		value = (old & (ENTRY_PAID_MASK | SHARC_ENTRY_SPARE)) + SHARC_ENTRY_PAID_ONE;
	} while (!entry_commit(seat, object, isa, old, value));
}

hot_inline void **top_of(const struct seat *seat, u64 bin)
{
	return (void **)((uintptr_t)seat + seat->tops[bin]);
}

hot_inline void push_block(struct seat *seat, u64 bin, void *object)
{
	seat->tops[bin] += sizeof(void *);
	*top_of(seat, bin) = object;
}

/* The one store that frees a block, and what is kept to explain a later misuse.  Inside the gate. */
hot_inline void clear_header(void *object, u64 isa)
{
	store(&header_of(object)->aux, isa << AUX_ISA_SHIFT);
	store(isa_of(object), 0);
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

#pragma GCC visibility pop

#endif
