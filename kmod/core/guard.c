// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cursors.  A thread steps onto a guarded object by naming it in its record, with no
 * fence and no count.  So such an object dies as any other, but its teardown waits here:
 *
 *   1. The host clears SHARC_ISA_GUARDED.  From then on, a step onto it takes a reference.
 *   2. After a barrier, every earlier step shows in some record.
 *   3. What a record names gets the bit back.  The rest is ordinary from now on.
 *
 * What only those objects hold will die with them, so it goes through the same barrier,
 * and a long chain takes few.  It is still live, and between steps 1 and 3 a client would
 * take it for ordinary, so the host holds a reference to it for that long.
 */
#include "class.h"
#include "count.h"
#include "dying.h"
#include "guard.h"
#include "ledger.h"
#include "map.h"
#include "vec.h"

#define FIRST_POLL_MS 10
#define MAX_POLL_MS 1000
/* For the budget of settle.c. */
#define BARRIER_STEPS 1024
#define CURSOR_WORDS_PER_STEP 8

/* An object with several references, and how many of them the doomed have. */
struct sighting {
	u64 object;
	u64 references;
};

static const struct map_kind sighting_map = { .width = 4, .first_order = 4 };

/* Without memory for these it goes less far, which only costs barriers. */
struct doom {
	struct vec unvisited;
	struct vec held;
	struct sharc_map sightings;
};

void guard_add(struct heap *heap, u64 object)
{
	if (vec_push(heap, &heap->guarded, object))
		heap->lost_dying = true;
}

/* Counts one more reference from the doomed.  True if that is the last that @child has. */
static bool is_doomed(struct heap *heap, struct doom *doom, const struct object *child)
{
	u64 total = count_total(heap, child->at, child->isa);
	struct sighting *sighting;

	if (total == 1)
		return true;
	sighting = map_insert(heap, &doom->sightings, sighting_map, child->at);
	return sighting && ++sighting->references == total;
}

static void visit_child(struct heap *heap, struct doom *doom, u64 at)
{
	struct object child;

	if (!object_read(heap, at, &child) || !sharc_isa_live(child.isa) ||
	    child.isa & SHARC_ISA_PINNED ||
	    !(child.isa & (SHARC_ISA_GUARDED | SHARC_ISA_HAS_FIELDS)) ||
	    !is_doomed(heap, doom, &child))
		return;
	if (child.isa & SHARC_ISA_GUARDED && !vec_push(heap, &doom->held, at) &&
	    count_raise_unguarded(heap, at))
		doom->held.count--;
	if (child.isa & SHARC_ISA_HAS_FIELDS)
		vec_push(heap, &doom->unvisited, at);
}

static void unguard_below(struct heap *heap, struct doom *doom, u64 root, s64 *budget)
{
	struct object object;
	struct field field;
	u64 at = root;

	while (*budget > 0) {
		if (object_read(heap, at, &object)) {
			for_each_field(heap, &object, &field)
				if (field.kind == SHARC_FIELD_STRONG)
					visit_child(heap, doom, sharc_target(field.bits));
			/* Empty fields too, since a scribbled count can lead here again and again. */
			*budget -= field.walk.count;
		}
		host_yield();
		if (!doom->unvisited.count)
			break;
		at = doom->unvisited.items[--doom->unvisited.count];
	}
}

static bool lacks_its_guard(struct heap *heap, u64 isa)
{
	return isa & SHARC_ISA_SHARED && !(isa & SHARC_ISA_GUARDED) &&
	       (sharc_isa_live(isa) || dying_with(isa, SHARC_OWNER_HOST)) &&
	       class_at(heap, sharc_isa_class(isa))->layout->flags & SHARC_LAYOUT_READ_MOSTLY;
}

static void guard_again(struct heap *heap, u64 at)
{
	struct object object;
	u32 tries = 0;

	if (!object_read(heap, at, &object))
		return;
	while (lacks_its_guard(heap, object.isa) &&
	       !shared_cas(arena_at(heap, SHARC_ISA_OF(at)), &object.isa,
			   object.isa | SHARC_ISA_GUARDED) &&
	       cas_may_retry(heap, &tries))
		;
}

/* A step that is yet to be checked may name anything, and to guard too much is harmless. */
static void guard_what_cursors_name(struct heap *heap, s64 *budget)
{
	struct client *client;
	struct busy cursor;

	for_each_client(heap, client) {
		if (client->reaping)
			continue;
		for_each_cursor(client, &cursor)
			guard_again(heap, cursor.object);
		*budget -= cursor.word / CURSOR_WORDS_PER_STEP;
	}
}

static void unguard_roots(struct heap *heap, struct doom *doom, s64 *budget)
{
	struct object root;
	size_t i;

	for (i = 0; i < heap->guarded.count; i++) {
		breathe(i);
		if (!dying_read(heap, heap->guarded.items[i], &root))
			continue;
		arena_store(heap, SHARC_ISA_OF(root.at), root.isa & ~SHARC_ISA_GUARDED);
		if (i >= heap->stood_on)
			unguard_below(heap, doom, root.at, budget);
	}
}

static void queue_roots(struct heap *heap)
{
	struct vec *roots = &heap->guarded;
	struct object root;
	size_t i;

	heap->stood_on = 0;
	for (i = 0; i < roots->count; i++) {
		breathe(i);
		if (!dying_read(heap, roots->items[i], &root))
			continue;
		if (sharc_isa_guarded(root.isa))
			roots->items[heap->stood_on++] = root.at;
		else
			dying_queue(heap, root.at);
	}
	roots->count = heap->stood_on;
	/* The list always has some room, so that a host without memory still frees objects. */
	if (!roots->count && roots->room > VEC_FIRST_ROOM)
		vec_make_room(heap, roots);
}

void guard_step(struct heap *heap, s64 *budget)
{
	bool any_new = guard_has_new(heap);
	struct doom doom = {};
	u64 now;

	if (!heap->guarded.count)
		return;
	now = host_now();
	if (any_new || now >= heap->guard_at) {
		unguard_roots(heap, &doom, budget);
		/* No cursor has come onto the old ones since their own barrier. */
		if (any_new) {
			host_barrier();
			*budget -= BARRIER_STEPS;
		}
		guard_what_cursors_name(heap, budget);
		queue_roots(heap);
		/* One that dies of this while it is guarded is a new root, and needs a new barrier. */
		while (doom.held.count) {
			count_lower(heap, doom.held.items[--doom.held.count], 1);
			breathe(doom.held.count);
		}
		vec_free(heap, &doom.unvisited);
		vec_free(heap, &doom.held);
		map_free(heap, &doom.sightings);
		heap->guard_backoff =
			any_new ? FIRST_POLL_MS : min_t(u32, 2 * heap->guard_backoff, MAX_POLL_MS);
		heap->guard_at = now + heap->guard_backoff;
	}
	if (heap->guarded.count)
		host_schedule(heap, heap->guard_at - now);
}
