// SPDX-License-Identifier: MIT
/*
 * Tearing down the objects whose count this process took to zero: finalizers,
 * fields, associations, weak references, and then the block.
 *
 * A note in the ledger marks each, so that the host can finish if the process
 * dies, and every step can be repeated.  A thread queues its dying objects, so
 * that a chain of any length needs no stack.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "object/count.h"
#include "object/misuse.h"
#include "object/name.h"
#include "object/page.h"
#include "object/ring.h"
#include "object/weak.h"

#define RESUMED 1 /* added to an object in the queue: its teardown hook has had it */
#define KEPT_ROOM 1024
#define FLUSH_BYTES (1 << 20)
#define FEW_FIELDS 64

/* Only the host can free these. */
#define ISA_FOR_HOST (SHARC_ISA_WEAKLY_REFERENCED | SHARC_ISA_LARGE)

static u64 note_of(const void *object)
{
	return (uintptr_t)object | SHARC_NOTE_DYING;
}

/* Inside the gate, so that a forked child finds the queue whole. */
static bool push(struct dying *dying, uintptr_t item)
{
	size_t count = dying->end - dying->first;

	if (dying->end == dying->room) {
		if (count >= dying->first) {
			size_t room = MAX(2 * dying->room, 64);
			uintptr_t *items = reallocarray(dying->items, room, sizeof(*items));

			if (!items)
				return false;
			dying->items = items;
			dying->room = room;
		}
		memmove(dying->items, dying->items + dying->first, count * sizeof(*dying->items));
		dying->first = 0;
		dying->end = count;
	}
	dying->items[dying->end++] = item;
	return true;
}

/* Inside the gate, with room in the ring.  From the commit on, the block may be anybody's. */
static void post_death(struct seat *seat, void *object)
{
	seat->posted_bytes += size_of(object) + SHARC_HEADER_SIZE;
	ring_begin(seat, 0, (char *)object - seat->base, 0);
	ring_commit(seat);
}

/* Inside the gate, with the object named.  Without memory, the host has to do it all. */
static void enqueue(struct seat *seat, void *object, uintptr_t flags)
{
	if (likely(push(&seat->dying, (uintptr_t)object | flags))) {
		if (likely(sharc__note(seat, note_of(object))))
			return;
		seat->dying.end--;
	}
	if (!ring_reserve(seat))
		post_death(seat, object);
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

/* False if there is no host: the object then stays dying, and weak loads still give NULL. */
static bool give_to_host(struct seat *seat, void *object, bool urgent)
{
	if (ring_reserve(seat))
		return false;
	gate_pass(seat, (char *)object - seat->base);
	sharc__unnote(seat, note_of(object));
	post_death(seat, object);
	gate_leave(seat);
	seat->must_flush |= urgent || seat->posted_bytes >= FLUSH_BYTES;
	return true;
}

/* Queues a batch of the objects that wait for this process's finalizers.  Gives how many. */
static int fetch_due(struct seat *seat)
{
	uint64_t objects[SHARC_ADOPT_BATCH];
	struct sharc_cmd cmd = { .data = (uintptr_t)objects, .size = sizeof(objects) };
	sharc_heap *heap = seat->heap;
	int error, count;

	/* The host remembers only the last batch, until it is noted. */
	lock(&heap->adopt_lock);
	gate_pass(seat, SHARC_BUSY_NOTHING);
	error = sharc__call(heap, SHARC_OP_ADOPT, &cmd);
	count = error ? 0 : cmd.size / sizeof(*objects);
	for (int i = 0; i < count; i++)
		enqueue(seat, seat->base + objects[i], 0);
	gate_leave(seat);
	unlock(&heap->adopt_lock);
	return error ?: count;
}

/*
 * A cursor may be on it, and only the host can tell.  It may hold any amount of memory, so the
 * host is reminded to come even if the batch never fills.  Its finalizer then becomes due, and
 * would be skipped in a full heap, so a process that takes more memory does not let it wait.
 */
static void give_guarded(struct seat *seat, void *object, u64 isa)
{
	sharc_heap *heap = seat->heap;
	bool finalizes = load(&heap->finalizes), at_once = finalizes && load(&heap->has_grown);

	if (!give_to_host(seat, object, isa & SHARC_ISA_WATCHED))
		return;
	if (at_once) {
		store(&heap->has_grown, false);
		sharc__flush(seat);
	}
	if (at_once || sharc__flush_later(seat))
		while (finalizes && fetch_due(seat) == SHARC_ADOPT_BATCH)
			;
}

static void free_object(struct seat *seat, void *object)
{
	bool zombie = seat->heap->zombies;
	u64 isa = mark_dying(object, SHARC_ISA_FINALIZED | (zombie ? SHARC_ISA_ZOMBIE : 0));

	if (isa & ISA_FOR_HOST || zombie) {
		give_to_host(seat, object, isa & SHARC_ISA_WATCHED);
		return;
	}
	gate_pass(seat, (char *)object - seat->base);
	sharc__unnote(seat, note_of(object));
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

typedef void finalizer_fn(void *object);

static finalizer_fn *finalizer_of(const sharc_heap *heap, u32 number)
{
	const sharc_class *cls = load(&heap->classes[number]);

	return cls ? load(&cls->finalize) : NULL;
}

static bool can_finalize(const sharc_heap *heap, u32 number)
{
	while (number && !finalizer_of(heap, number))
		number = heap->layouts[number].super;
	return number;
}

static enum outcome finalize(struct seat *seat, void *object, u32 number)
{
	const sharc_heap *heap = seat->heap;
	enum outcome outcome = NOT_OURS;
	u64 serial = heap->serial;

	for (; number; number = heap->layouts[number].super) {
		finalizer_fn *finalizer = finalizer_of(heap, number);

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

/* The new note comes first, so that another thread which uses the object finds one of them. */
static bool note_hooked(struct seat *seat, void *object)
{
	bool noted;

	gate_pass(seat, (char *)object - seat->base);
	noted = sharc__note(seat, (uintptr_t)object | SHARC_NOTE_HOOKED);
	if (noted)
		sharc__unnote(seat, note_of(object));
	gate_leave(seat);
	return noted;
}

/*
 * False if the seat is gone.  An object whose end the host cannot be told of keeps its
 * note, and the host finishes it when this process has gone.
 */
static bool tear_down(struct seat *seat, void *object, bool resumed)
{
	sharc_heap *heap = seat->heap;
	u64 isa = load(isa_of(object)), serial = heap->serial;
	const struct sharc_hooks *hooks = resumed ? NULL : hooks_of(heap, object);

	/* A guarded object comes back for its finalizer, and the hook says where that runs. */
	if (hooks && hooks->teardown &&
	    !(sharc_isa_guarded(isa) && can_finalize(heap, sharc_isa_class(isa))) &&
	    note_hooked(seat, object)) {
		hooks->teardown(object);
		return !is_gone(heap, object, serial);
	}
	if (sharc_isa_guarded(isa)) {
		give_guarded(seat, object, isa);
		return true;
	}
	if (sharc_needs_finalizer(isa, &heap->layouts[sharc_isa_class(isa)])) {
		enum outcome outcome = finalize(seat, object, sharc_isa_class(isa));

		if (outcome == NOT_OURS)
			give_to_host(seat, object, true);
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

static void reset_queue(struct seat *seat)
{
	seat->dying.first = seat->dying.end = 0;
	if (likely(seat->dying.room <= KEPT_ROOM))
		return;
	gate_pass(seat, SHARC_BUSY_NOTHING);
	free(seat->dying.items);
	seat->dying = (struct dying){ 0 };
	gate_leave(seat);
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
	if (drain->seat->finalizing) {
		gate_pass(drain->seat, offset_in(drain->heap, drain->object));
		sharc__unnote(drain->seat, note_of(drain->object));
		enqueue(drain->seat, drain->object, RESUMED);
		gate_leave(drain->seat);
	}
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
	while (seat->dying.first != seat->dying.end) {
		uintptr_t item = seat->dying.items[seat->dying.first++];
		bool seated;

		drain.object = (void *)(item & ~(uintptr_t)RESUMED);
		seated = tear_down(seat, drain.object, item & RESUMED);
		drain.object = NULL;
		if (!seated) {
			errno = saved;
			return false;
		}
	}
	seat->draining = false;
	reset_queue(seat);
	if (seat->must_flush)
		sharc__flush_soon(seat);
	errno = saved;
	return true;
}

void sharc_teardown(void *object)
{
	sharc_heap *heap = heap_of(object);
	struct seat *seat = heap && is_block(heap, object) ? must_seat_in(heap) : NULL;
	bool hooked = false;

	if (seat) {
		gate_pass(seat, offset_in(heap, object));
		hooked = sharc__unnote(seat, (uintptr_t)object | SHARC_NOTE_HOOKED);
		if (hooked)
			enqueue(seat, object, RESUMED);
		gate_leave(seat);
	}
	if (hooked)
		settle(seat);
	else if (object && !sharc__is_tagged(object))
		sharc__misuse("teardown", object, "no teardown hook of this process has it");
}

int sharc__adopt(sharc_heap *heap)
{
	struct seat *seat;
	int result;

	if (!load(&heap->finalizes))
		return 0;
	seat = seat_in(heap);
	if (!seat)
		return -errno;
	result = fetch_due(seat);
	if (result < 0)
		return sharc__link_fail(&heap->link, result, "fetch the finalizers that are due");
	return settle(seat) ? result : -ECANCELED;
}
