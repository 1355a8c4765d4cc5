/* SPDX-License-Identifier: MIT */
/* What strong and weak fields have in common. */
#ifndef SHARC_OBJECT_FIELD_H
#define SHARC_OBJECT_FIELD_H

#include "object/count.h"

#pragma GCC visibility push(hidden)

enum load_result {
	LOAD_DONE,
	LOAD_CHANGED,
	LOAD_REFUSED
};

/* The heap in which @field is a declared field of @kind, or NULL with the failure reported. */
sharc_heap *sharc__field_heap(const void *field, u32 kind);
/* Retains what @field was seen to name.  The field itself lasts while *@guard is @guarded. */
enum load_result sharc__load_once(sharc_heap *heap, const uint64_t *field, u64 bits,
				  const uint64_t *guard, u64 guarded);

/* The block that covers the mapped offset @at.  False if objects there have no fields. */
hot_inline bool find_holder(const sharc_heap *heap, u64 at, const char **object,
			    const struct sharc_layout **layout)
{
	const struct sharc_unit *unit = &heap->units[at >> SHARC_UNIT_SHIFT];

	if (unlikely(!unit->layout))
		return false;
	*layout = &heap->layouts[unit->layout];
	*object = heap->base + sharc_container(unit, at, heap->page_size);
	return true;
}

/* A dying object has them too, until its block is freed or becomes a zombie. */
hot_inline bool has_its_fields(u64 isa)
{
	return likely((isa & (SHARC_ISA_MAGIC_MASK | SHARC_ISA_ZOMBIE)) == SHARC_ISA_MAGIC);
}

/*
 * Reads a weak variable's proxy, which another thread may have freed and reused.  The
 * value counts only if the variable is then unchanged, so the race is harmless.
 */
__attribute__((no_sanitize("thread"))) static inline u64 load_proxy(const uint64_t *field)
{
	u64 bits = *(const volatile uint64_t *)field;

#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
	return bits;
}

#pragma GCC visibility pop

#endif
