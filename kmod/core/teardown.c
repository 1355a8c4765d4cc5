// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Teardown by the host: of what the dead leave, and of what clients cannot free
 * themselves.  The isa says all there is to know, and every step can be
 * repeated, so the lists here only save a search of the arena.
 */
#include "binding.h"
#include "class.h"
#include "count.h"
#include "due.h"
#include "dying.h"
#include "guard.h"
#include "log.h"
#include "object.h"
#include "page.h"
#include "ring.h"
#include "space.h"
#include "span.h"
#include "teardown.h"
#include "util.h"
#include "vec.h"
#include "watch.h"
#include "weak.h"
#include "window.h"

#define KEPT_ROOM 4096

static void free_block(struct heap *heap, const struct object *object)
{
	log_step(heap, NULL, SHARC_LOG_FREE, object->at, object->isa, 0);
	if (object->isa & SHARC_ISA_ZOMBIE)
		dying_set_owner(heap, object->at, 0);
	else if (unit_at(heap, unit_of(object->at))->kind == SHARC_UNIT_SPAN)
		span_free(heap, unit_of(object->at));
	else
		page_free_block(heap, object->at);
}

static void destroy_fields(struct heap *heap, const struct object *object, s64 *budget)
{
	struct field field;

	for_each_field(heap, object, &field) {
		arena_store(heap, field.at, 0);
		if (field.kind == SHARC_FIELD_STRONG)
			count_lower(heap, sharc_target(field.bits), 1);
		else
			weak_unregister(heap, sharc_target(field.bits), field.at);
		--*budget;
	}
}

/* Removes the bindings that are anchored to @object, and lowers what they own. */
static void bindings_drop(struct heap *heap, u64 object)
{
	struct binding *binding, *next;

	for (binding = binding_anchored(heap, object, NULL); binding; binding = next) {
		u64 owned = binding_owned(binding);

		next = binding_anchored(heap, object, binding);
		if (binding->key.kind == BINDING_WATCH)
			watch_fire(heap, binding);
		else
			binding_remove(heap, binding);
		if (owned)
			count_lower(heap, owned, 1);
		host_yield();
	}
}

static const struct sharc_layout *layout_of(struct heap *heap, u64 isa)
{
	return class_at(heap, sharc_isa_class(isa))->layout;
}

void teardown_in_unit(struct heap *heap, u64 object, const struct sharc_unit *unit)
{
	u64 isa = arena_load(heap, SHARC_ISA_OF(object));

	/* The unit has the last word, since the isa may be scribbled. */
	if (!unit || unit->kind != SHARC_UNIT_PAGE || unit->layout ||
	    !sharc_frees_at_once(isa, layout_of(heap, isa)))
		return dying_queue(heap, object);
	log_step(heap, NULL, SHARC_LOG_FREE, object, isa, 0);
	page_free_block(heap, object);
}

/* Gives true if the block still has to go through clear_and_free(). */
static bool destroy(struct heap *heap, const struct object *object, bool skip, s64 *budget)
{
	size_t queued = heap->dying.count;

	if (sharc_isa_guarded(object->isa)) {
		guard_add(heap, object->at);
		return false;
	}
	if (sharc_needs_finalizer(object->isa, layout_of(heap, object->isa))) {
		if (!skip) {
			if (due_add(heap, object))
				heap->lost_dying = true;
			return false;
		}
		log_skipped(heap, object);
	}
	destroy_fields(heap, object, budget);
	if (object->isa & (SHARC_ISA_HAS_ASSOC | SHARC_ISA_WEAKLY_REFERENCED))
		bindings_drop(heap, object->at);
	for (; skip && queued < heap->dying.count; breathe(queued++))
		heap->dying.items[queued] |= TEARDOWN_SKIP;
	if (object->isa & SHARC_ISA_WEAKLY_REFERENCED)
		return true;
	free_block(heap, object);
	return false;
}

/* Each object here was seen dying before this drain; see weak.c. */
static void clear_and_free(struct heap *heap, const u64 *objects, size_t count)
{
	struct object object;
	size_t i;

	ring_drain_all(heap);
	if (heap->lost_weak)
		weak_rebuild(heap);
	for (i = 0; i < count; i++) {
		if (dying_read(heap, objects[i], &object)) {
			weak_clear(heap, &object);
			free_block(heap, &object);
		}
		breathe(i);
	}
}

static void clear_all(struct heap *heap)
{
	if (heap->clearing.count)
		clear_and_free(heap, heap->clearing.items, heap->clearing.count);
	heap->clearing.count = 0;
}

static void tear_down(struct heap *heap, u64 item, s64 *budget)
{
	u64 at = item & ~TEARDOWN_SKIP;
	struct object object;

	if (dying_read(heap, at, &object) && destroy(heap, &object, item & TEARDOWN_SKIP, budget) &&
	    vec_push(heap, &heap->clearing, at))
		clear_and_free(heap, &at, 1);
	--*budget;
	breathe(*budget);
}

/* Needs no memory.  Starting the lists afresh keeps an object from being on two. */
static void search_arena(struct heap *heap, s64 *budget)
{
	struct object object;

	clear_all(heap);
	heap->lost_dying = false;
	heap->dying.count = 0;
	heap->guarded.count = 0;
	heap->stood_on = 0;
	due_forget(heap);
	for_each_object(heap, &object)
		if (dying_with(object.isa, SHARC_OWNER_HOST))
			tear_down(heap, object.at, budget);
	clear_all(heap);
}

bool teardown_step(struct heap *heap, s64 *budget)
{
	bool done;

	if (heap->lost_dying)
		search_arena(heap, budget);
	do {
		while (heap->dying.count && *budget > 0)
			tear_down(heap, heap->dying.items[--heap->dying.count], budget);
		if (*budget > 0)
			guard_step(heap, budget);
	} while (heap->dying.count && *budget > 0);
	done = !heap->dying.count && !heap->lost_dying && !guard_has_new(heap);
	clear_all(heap);
	page_count_freed(heap);
	if (heap->newly_due)
		watch_broadcast(heap, true);
	heap->newly_due = false;
	if (!heap->dying.count && heap->dying.room > KEPT_ROOM)
		vec_free(heap, &heap->dying);
	return done;
}
