// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finding objects and fields in the arena, by the word of the tables. */
#include "class.h"
#include "object.h"
#include "space.h"
#include "window.h"

/* Describes the first block of a page or span. */
static inline void object_first(struct heap *heap, u64 index, const struct sharc_unit *unit,
				struct object *object)
{
	object->shape = class_at(heap, unit->layout);
	if (unit->kind == SHARC_UNIT_PAGE) {
		u64 blocks = (SHARC_UNIT_SIZE * unit->inverse) >> 32;

		object->at = unit_start(index) + SHARC_HEADER_SIZE;
		object->room = unit->size - SHARC_HEADER_SIZE;
		object->last = object->at + (blocks - 1) * unit->size;
	} else {
		object->at = unit_start(index) + heap->page_size;
		object->room = unit_start(unit->size) - heap->page_size;
		object->last = object->at;
	}
}

bool object_locate(struct heap *heap, u64 at, struct object *object)
{
	const struct sharc_unit *unit = unit_at(heap, unit_of(at));

	if (!unit || unit->kind == SHARC_UNIT_TAIL)
		return false;
	object_first(heap, unit_of(at), unit, object);
	object->at = at;
	return at <= object->last && at == sharc_container(unit, SHARC_AUX_OF(at), heap->page_size);
}

bool object_read(struct heap *heap, u64 at, struct object *object)
{
	if (!object_locate(heap, at, object))
		return false;
	object->isa = arena_load(heap, SHARC_ISA_OF(at));
	return true;
}

static bool next_block(struct heap *heap, struct object *object, bool only_with_fields)
{
	const struct sharc_unit *unit;
	u64 index = 0;

	if (object->at && object->at < object->last) {
		object->at += object->room + SHARC_HEADER_SIZE;
		return true;
	}
	if (object->at)
		index = unit_of(object->at) + unit_extent(unit_at(heap, unit_of(object->at)));
	for (;; index += unit_extent(unit)) {
		index = unit_next(heap, index);
		if (!index)
			return false;
		unit = unit_at(heap, index);
		if (unit && unit->kind != SHARC_UNIT_TAIL && (unit->layout || !only_with_fields))
			break;
	}
	host_yield();
	object_first(heap, index, unit, object);
	return true;
}

bool object_next(struct heap *heap, struct object *object, bool only_with_fields)
{
	while (next_block(heap, object, only_with_fields)) {
		object->isa = arena_load(heap, SHARC_ISA_OF(object->at));
		if (object->isa)
			return true;
	}
	return false;
}

bool object_after(struct heap *heap, u64 at, struct object *object)
{
	/* If its unit has gone or changed, carry on from the next. */
	if (!at || !object_locate(heap, at, object))
		*object = (struct object){ .at = at };
	return object_next(heap, object, false);
}

u64 object_size(struct heap *heap, const struct object *object)
{
	u64 size = arena_load(heap, SHARC_AUX_OF(object->at)) & SHARC_OFFSET_MASK;

	return min_t(u64, size, object->room);
}

/* Only the tail of a span has holes that a client did not punch. */
u64 field_skip_hole(struct heap *heap, const struct object *object, u64 index)
{
	const struct sharc_layout *layout = object->shape->layout;
	u64 tail = object->at + layout->size, at, data;

	host_yield();
	if (object->room <= SHARC_SMALL_MAX || index < layout->n_fields ||
	    !(layout->flags & SHARC_LAYOUT_TAIL))
		return index;
	at = tail + (index - layout->n_fields) * layout->stride;
	data = host_next_data(heap->arena, at);
	return index + (data - at) / layout->stride;
}

/* The container may be free: it then stays the same class, with empty fields. */
bool field_is_weak(struct heap *heap, u64 field)
{
	const struct sharc_unit *unit = unit_at(heap, field >> SHARC_UNIT_SHIFT);
	struct object object;

	return unit && unit->layout &&
	       object_locate(heap, sharc_container(unit, field, heap->page_size), &object) &&
	       sharc_is_field(object.shape->layout, object.shape->fields, object.room,
			      field - object.at, SHARC_FIELD_WEAK);
}

int object_mark(struct heap *heap, u64 at, u64 bits)
{
	struct object object;
	u32 tries = 0;

	if (!object_read(heap, at, &object))
		return -ESTALE;
	do {
		if (!sharc_isa_live(object.isa))
			return -ESTALE;
		if (shared_cas(arena_at(heap, SHARC_ISA_OF(at)), &object.isa, object.isa | bits))
			return 0;
	} while (cas_may_retry(heap, &tries));
	return -EUCLEAN;
}
