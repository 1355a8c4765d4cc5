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

/* As object_next() from @at, which need not be a block any more. */
bool object_after(struct heap *heap, u64 at, struct object *object);

#define for_each_object(heap, object) for ((object)->at = 0; object_next(heap, object, false);)
#define for_each_container(heap, object) for ((object)->at = 0; object_next(heap, object, true);)

/* The first field from @index on that may be outside a hole; perhaps past the last. */
u64 field_skip_hole(struct heap *heap, const struct object *object, u64 index);

/* The field to read after @index, which is at @at.  Reading a hole could fill it. */
static inline u64 field_after(struct heap *heap, const struct object *object, u64 index, u64 at)
{
	return likely((at + 16) % HOST_WINDOW >= 16) ? index + 1 :
						       field_skip_hole(heap, object, index + 1);
}

struct field {
	u64 count;
	u64 index;
	u64 at;
	u64 bits;
	u32 kind;
};

static inline bool field_next(struct heap *heap, const struct object *object, struct field *field)
{
	const struct class_info *shape = object->shape;

	while (field->index < field->count) {
		u64 place = sharc_field_at(shape->layout, shape->fields, field->index);

		field->at = object->at + (place & ~(u64)SHARC_FIELD_KIND);
		field->kind = place & SHARC_FIELD_KIND;
		field->bits = arena_load(heap, field->at);
		field->index = field_after(heap, object, field->index, field->at);
		if (sharc_target(field->bits))
			return true;
	}
	return false;
}

/* Visits the fields that name an object. */
#define for_each_field(heap, object, field)                                                     \
	for ((field)->index = 0, (field)->count = sharc_field_count((object)->shape->layout,    \
								    object_size(heap, object)); \
	     field_next(heap, object, field);)

#endif
