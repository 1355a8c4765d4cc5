/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Walking the arena by the word of the tables: its objects and their fields. */
#ifndef SHARC_CORE_OBJECT_H
#define SHARC_CORE_OBJECT_H

#include "window.h"

struct object {
	u64 at;
	u64 isa;
	u64 room; /* the most that its block can hold */
	u64 last; /* the last block of its unit */
	const struct class_info *shape; /* where its fields are, by the word of the tables */
};

/* False unless a block starts at @at; it may be free.  The first form reads only the tables. */
bool object_locate(struct heap *heap, u64 at, struct object *object);
bool object_read(struct heap *heap, u64 at, struct object *object);
/* Steps to the next block whose isa is set.  Start from a zeroed @object. */
bool object_next(struct heap *heap, struct object *object, bool only_with_fields);
u64 object_size(struct heap *heap, const struct object *object);
bool field_is_weak(struct heap *heap, u64 field);
/* Sets isa bits of a live object, or gives -ESTALE. */
int object_mark(struct heap *heap, u64 at, u64 bits);

/* object_locate() for a page, without the description. */
static inline bool page_has_block(const struct heap *heap, const struct sharc_unit *page, u64 at)
{
	return at == sharc_container(page, SHARC_AUX_OF(at), heap->page_size) &&
	       SHARC_AUX_OF(at) % SHARC_UNIT_SIZE + page->size <= SHARC_UNIT_SIZE;
}

/* As object_next() from @at, which need not be a block any more. */
bool object_after(struct heap *heap, u64 at, struct object *object);

#define for_each_object(heap, object) for ((object)->at = 0; object_next(heap, object, false);)
#define for_each_container(heap, object) for ((object)->at = 0; object_next(heap, object, true);)

/* The first field from @index on that may be outside a hole; perhaps past the last. */
u64 field_skip_hole(struct heap *heap, const struct object *object, u64 index);

struct field {
	struct sharc_walk walk;
	u64 at;
	u64 bits;
	u32 kind;
};

static inline void field_start(struct heap *heap, const struct object *object, struct field *field)
{
	field->walk = sharc_walk_of(object->shape->layout, object->shape->fields,
				    object_size(heap, object));
}

/* Reads the next field, whatever it holds, but passes over holes: reading one could fill it. */
static inline bool field_step(struct heap *heap, const struct object *object, struct field *field)
{
	if (!sharc_walk_on(&field->walk))
		return false;
	field->at = object->at + field->walk.offset;
	field->kind = field->walk.kind;
	field->bits = arena_load(heap, field->at);
	if (unlikely((field->at + 16) % HOST_WINDOW < 16))
		field->walk.next = field_skip_hole(heap, object, field->walk.next);
	return true;
}

static inline bool field_next(struct heap *heap, const struct object *object, struct field *field)
{
	while (field_step(heap, object, field))
		if (sharc_target(field->bits))
			return true;
	return false;
}

/* Visits the fields that name an object. */
#define for_each_field(heap, object, field) \
	for (field_start(heap, object, field); field_next(heap, object, field);)

#endif
