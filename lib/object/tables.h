/* SPDX-License-Identifier: MIT */
/* Reading the tables.  Their fixed part is at heap->tables; the rest is mapped as it is needed. */
#ifndef SHARC_OBJECT_TABLES_H
#define SHARC_OBJECT_TABLES_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

const void *sharc__table_map(const sharc_heap *heap, u64 offset);
_Noreturn void sharc__no_table(void);

static inline const struct sharc_tables *tables_of(const sharc_heap *heap)
{
	return (const struct sharc_tables *)heap->tables;
}

/*
 * The address of @offset in a block that the host has made, which is good up to the next
 * multiple of SHARC_TABLES_GRAIN until the heap is closed.  NULL, with the failure
 * reported, only if there is no address space.
 */
hot_inline const void *table_at(const sharc_heap *heap, u64 offset)
{
	const void *address = view_at(&heap->blocks, offset - heap->fixed_tables);

	return likely(address) ? address : sharc__table_map(heap, offset);
}

/* For calls that cannot fail. */
hot_inline const __u32 *fields_of(const sharc_heap *heap, const struct sharc_layout *layout)
{
	const __u32 *fields = table_at(heap, layout->fields);

	if (unlikely(!fields))
		sharc__no_table();
	return fields;
}

#pragma GCC visibility pop

#endif
