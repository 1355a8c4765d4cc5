// SPDX-License-Identifier: MIT
/*
 * Tearing down the objects whose count this process took to zero: finalizers,
 * fields, associations, weak references, and then the block.
 *
 * A note in the ledger marks each, so that the host can finish if the process
 * dies, and every step can be repeated.  The notes also link a thread's dying
 * objects into a queue, so that a chain of any length needs no stack.
 */
#include "object/count.h"
#include "object/misuse.h"
#include "object/name.h"
#include "object/page.h"
#include "object/ring.h"
#include "object/weak.h"

#define NOTE_HOOKED (1ULL << 62) /* a teardown hook has it */
#define NOTE_RESUMED (1ULL << 61) /* and has given it back */

#define FLUSH_BYTES (1 << 20)
#define ADOPT_BATCH 128
#define FEW_FIELDS 64

/* Only the host can free these. */
#define ISA_FOR_HOST (SHARC_ISA_WEAKLY_REFERENCED | SHARC_ISA_LARGE)

static void enqueue(struct seat *seat, void *object, u64 flags)
{
	u64 at = (char *)object - seat->base;

	store(entry_of(object), SHARC_ENTRY_NOTE | flags);
	if (seat->first_dying) {
		__u64 *last = entry_of(seat->base + seat->last_dying);

		store(last, load(last) | at);
	} else {
		seat->first_dying = at;
	}
	seat->last_dying = at;
}

/* The host may thaw the object meanwhile; it changes a dying isa otherwise only when asked. */
static u64 mark_dying(void *object, u64 bits)
{
	u64 isa = (load(isa_of(object)) | bits) & ~SHARC_ISA_FROZEN;

	store(isa_of(object), isa);
	return isa;
}

hot_inline struct sharc_walk walk_of(const sharc_heap *heap, const void *object, u64 isa)
{
	const struct sharc_layout *layout = &heap->layouts[sharc_isa_class(isa)];

	return sharc_walk_of(layout, fields_of(heap, layout), size_of(object));
}

/* Looks only at a few, since this is inside the gate. */
static bool has_empty_fields(const sharc_heap *heap, const char *object, u64 isa)
{
	struct sharc_walk walk = walk_of(heap, object, isa);

	if (walk.count > FEW_FIELDS)
		return false;
	while (sharc_walk_on(&walk))
		if (sharc_target(load((const uint64_t *)(object + walk.offset))))
			return false;
	return true;
}

void sharc__died(struct seat *seat, void *object)
{
	const sharc_heap *heap = seat->heap;
	u64 isa = load(isa_of(object));

	if (heap->zombies || load(&heap->hooked) ||
	    !sharc_frees_at_once(isa & ~SHARC_ISA_HAS_FIELDS,
				 &heap->layouts[sharc_isa_class(isa)]) ||
	    (isa & SHARC_ISA_HAS_FIELDS && !has_empty_fields(heap, object, isa)))
		enqueue(seat, object, 0);
	else
		sharc__free_block(seat, object, isa);
}

/* The note goes first: once the host has the post, the block may be anybody's. */
static void give_to_host(struct seat *seat, void *object, u64 isa)
{
	u64 at = (char *)object - seat->base;

	/* With no host, the object stays dying, and weak loads still give NULL. */
	if (ring_reserve(seat))
		return;
	seat->posted_bytes += size_of(object) + SHARC_HEADER_SIZE;
	seat->must_flush |= isa & SHARC_ISA_WATCHED || !(isa & SHARC_ISA_FINALIZED) ||
			    seat->posted_bytes >= FLUSH_BYTES;
	gate_pass(seat, at);
	store(entry_of(object), 0);
	ring_begin(seat, 0, at, 0);
	ring_commit(seat);
	gate_leave(seat);
}

static void free_object(struct seat *seat, void *object)
{
	bool zombie = seat->heap->zombies;
	u64 isa = mark_dying(object, SHARC_ISA_FINALIZED | (zombie ? SHARC_ISA_ZOMBIE : 0));

	if (isa & ISA_FOR_HOST || zombie)
		return give_to_host(seat, object, isa);
	gate_pass(seat, (char *)object - seat->base);
	store(entry_of(object), 0);
	sharc__free_block(seat, object, isa);
	gate_leave(seat);
}

/* False if a weak field has to stay, because the host cannot be told. */
static bool destroy_fields(struct seat *seat, char *object, u64 isa)
{
	for (struct sharc_walk walk = walk_of(seat->heap, object, isa); sharc_walk_on(&walk);) {
		uint64_t *field = (uint64_t *)(object + walk.offset);
		u64 target = sharc_target(load(field));

		if (!target)
			continue;
		if (walk.kind == SHARC_FIELD_WEAK) {
			int error = sharc__weak_set(seat, field, 0);

			/* A host that has ended will not write there again. */
			if (error && error != -EOWNERDEAD)
				return false;
			continue;
		}
		isa = gate_pass_with(seat, seat->base + target);
		store(field, 0);
		lower_count(seat, seat->base + target, isa, 1);
		gate_leave(seat);
	}
	return true;
}

/* After a call to the program: whether the seat is gone, by a close or in a forked child. */
static __attribute__((nonnull)) bool is_gone(const sharc_heap *heap, const void *object, u64 serial)
{
	const sharc_heap *now = heap_of(object);

	return !now || now != heap || now->serial != serial;
}

enum outcome {
	FINALIZED,
	NOT_OURS,
	GONE
};

static enum outcome finalize(struct seat *seat, void *object, u32 number)
{
	const sharc_heap *heap = seat->heap;
	enum outcome outcome = NOT_OURS;
	u64 serial = heap->serial;

	for (; number; number = heap->layouts[number].super) {
		const sharc_class *cls = load(&heap->classes[number]);
		void (*finalizer)(void *object) = cls ? load(&cls->finalize) : NULL;

		if (!finalizer)
			continue;
		outcome = FINALIZED;
		mark_dying(object, SHARC_ISA_FINALIZED);
		seat->finalizing = true;
		finalizer(object);
		if (is_gone(heap, object, serial))
			return GONE;
		seat->finalizing = false;
	}
	return outcome;
}

/*
 * False if the seat is gone.  An object whose end the host cannot be told of keeps its
 * note, and the host finishes it when this process has gone.
 */
static bool tear_down(struct seat *seat, void *object, u64 note)
{
	sharc_heap *heap = seat->heap;
	u64 isa = load(isa_of(object)), serial = heap->serial;
	const struct sharc_hooks *hooks = note & NOTE_RESUMED ? NULL : hooks_of(heap, object);

	if (hooks && hooks->teardown) {
		store(entry_of(object), SHARC_ENTRY_NOTE | NOTE_HOOKED);
		hooks->teardown(object);
		return !is_gone(heap, object, serial);
	}
	if (sharc_needs_finalizer(isa, &heap->layouts[sharc_isa_class(isa)])) {
		enum outcome outcome = finalize(seat, object, sharc_isa_class(isa));

		if (outcome == NOT_OURS)
			give_to_host(seat, object, isa);
		if (outcome != FINALIZED)
			return outcome != GONE;
	}
	if (isa & SHARC_ISA_HAS_FIELDS) {
		/* A finalizer that is defined from now on would find the fields gone. */
		mark_dying(object, SHARC_ISA_FINALIZED);
		if (!destroy_fields(seat, object, isa))
			return true;
	}
	if (load(isa_of(object)) & SHARC_ISA_HAS_ASSOC) {
		int error = sharc__unbind_all(seat, offset_in(heap, object), SHARC_BIND_SYSTEM);

		/* The host would take the next object here for the owner. */
		if (error)
			return true;
	}
	free_object(seat, object);
	return true;
}

struct drain {
	struct seat *seat;
	const sharc_heap *heap;
	u64 serial;
	void *object; /* while it is being torn down */
};

/* The thread is cancelled or exits in a finalizer, which counts as run.  A hook keeps its object. */
static void finish_drain(const struct drain *drain)
{
	if (likely(!drain->object) || is_gone(drain->heap, drain->object, drain->serial))
		return;
	if (drain->seat->finalizing)
		enqueue(drain->seat, drain->object, NOTE_RESUMED);
	drain->seat->finalizing = false;
	drain->seat->draining = false;
	sharc__drain(drain->seat);
}

bool sharc__drain(struct seat *seat)
{
	__attribute__((cleanup(finish_drain))) struct drain drain = { seat, seat->heap,
								      seat->heap->serial, NULL };
	int saved = errno;

	invariant(!is_inside(seat));
	if (seat->draining)
		return true;
	seat->draining = true;
	while (seat->first_dying) {
		u64 note = load(entry_at(seat, seat->first_dying));
		bool seated;

		drain.object = seat->base + seat->first_dying;
		seat->first_dying = note & SHARC_OFFSET_MASK;
		seated = tear_down(seat, drain.object, note);
		drain.object = NULL;
		if (!seated) {
			errno = saved;
			return false;
		}
	}
	seat->draining = false;
	if (seat->must_flush)
		sharc__flush_soon(seat);
	errno = saved;
	return true;
}

void sharc_teardown(void *object)
{
	sharc_heap *heap = heap_of(object);
	u64 note = SHARC_ENTRY_NOTE | NOTE_HOOKED;
	struct seat *seat;

	if (!object || sharc__is_tagged(object))
		return;
	if (!checked_entry(heap, object) || !cas(entry_of(object), &note, SHARC_ENTRY_NOTE)) {
		sharc__misuse("teardown", object, "no teardown hook of this process has it");
		return;
	}
	seat = must_seat_in(heap);
	enqueue(seat, object, NOTE_RESUMED);
	sharc__drain(seat);
}

int sharc__adopt(sharc_heap *heap)
{
	uint64_t objects[ADOPT_BATCH];
	struct sharc_cmd cmd = { .data = (uintptr_t)objects, .size = sizeof(objects) };
	struct seat *seat;
	int error, count;

	if (!load(&heap->finalizes))
		return 0;
	seat = seat_in(heap);
	if (!seat)
		return -errno;
	/* The host remembers only the last batch, until it is noted. */
	lock(&heap->adopt_lock);
	gate_pass(seat, SHARC_BUSY_NOTHING);
	error = sharc__request(heap, SHARC_OP_ADOPT, &cmd, "fetch the finalizers that are due");
	count = error ? 0 : cmd.size / sizeof(*objects);
	for (int i = 0; i < count; i++)
		enqueue(seat, seat->base + objects[i], 0);
	gate_leave(seat);
	unlock(&heap->adopt_lock);
	return settle(seat) ? error ?: count : -ECANCELED;
}
