/* SPDX-License-Identifier: MIT */
/* Classes, as this process sees them. */
#ifndef SHARC_OBJECT_CLASS_H
#define SHARC_OBJECT_CLASS_H

#include "object/block.h"

#pragma GCC visibility push(hidden)

/* Class flags that only the library may use. */
#define CLASS_INTERNAL 0x40000000u
#define CLASS_WIDE_TAIL 0x80000000u /* each field of the tail has a plain word after it */

struct sharc_class {
	sharc_heap *heap;
	/* What a new object starts with. */
	u64 isa;
	u64 size;
	u64 entry;
	u32 bin; /* for sharc_new()'s fast path, or BIN_NONE */
	u32 number;

	const struct sharc_layout *layout;
	const char *name;
	enum sharc_kind kind; /* the value layer's; SHARC_KIND_NULL until it has looked */
	void (*finalize)(void *object);
	const struct sharc_hooks *hooks; /* NULL, or @own_hooks */
	struct sharc_hooks own_hooks;
	uint16_t bins[SHARC_SIZES]; /* by block size; 0 until first used */
};

/* Makes this process's record of a class if need be; NULL if there is no memory. */
sharc_class *sharc__class_at_locked(sharc_heap *heap, u32 number);
const sharc_class *sharc__builtin(sharc_heap *heap, unsigned int which,
				  const struct sharc_class_desc *desc);
/* The bin for objects of @cls with blocks of size @index, or BIN_NONE. */
u32 sharc__class_bin(const sharc_class *cls, u32 index);
/* After a change to the heap's id or to any hooks.  Needs sharc__lock. */
void sharc__refresh_classes(sharc_heap *heap);
void sharc__free_classes(sharc_heap *heap);
const struct sharc_hooks *sharc__class_hooks(const sharc_heap *heap, u32 number);

/* NULL unless @object is of a class with hooks.  @heap is the one that it is in, or NULL. */
hot_inline const struct sharc_hooks *hooks_of(const sharc_heap *heap, const void *object)
{
	u64 isa = heap && unlikely(load(&heap->hooked)) ? checked_isa(heap, object) : 0;

	return sharc_isa_valid(isa) ? sharc__class_hooks(heap, sharc_isa_class(isa)) : NULL;
}

#pragma GCC visibility pop

#endif
