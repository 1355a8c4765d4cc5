/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs of units. */
#ifndef SHARC_CORE_SPACE_H
#define SHARC_CORE_SPACE_H

#include "core.h"
#include "util.h"

/* The first unit in use from @index on, or 0. */
u32 unit_next(struct heap *heap, u64 index);
/* Commits the descriptions of the first @described units, and gives the first unit or -errno. */
s64 space_take(struct heap *heap, u32 count, u32 described);
void space_give(struct heap *heap, u32 first, u32 count);

static inline u64 space_offset(u64 index)
{
	return SHARC_TABLES_UNITS + index * sizeof(struct sharc_unit);
}

/* For a unit that space_take() has described. */
static inline struct sharc_unit *space_unit(struct heap *heap, u64 index)
{
	return host_table(heap, space_offset(index));
}

/* NULL for a unit that is neither a page, nor a span, nor a span's tail. */
static inline struct sharc_unit *unit_at(struct heap *heap, u64 index)
{
	struct sharc_unit *unit;

	if (index >= heap->used_end || !bit_get(heap->used, index))
		return NULL;
	unit = space_unit(heap, index);
	return unit && unit->kind != SHARC_UNIT_FREE ? unit : NULL;
}

static inline u64 unit_start(u64 index)
{
	return index << SHARC_UNIT_SHIFT;
}

static inline u64 unit_of(u64 object)
{
	return SHARC_AUX_OF(object) >> SHARC_UNIT_SHIFT;
}

/* The units that a page or span covers. */
static inline u32 unit_extent(const struct sharc_unit *unit)
{
	return unit && unit->kind == SHARC_UNIT_SPAN ? unit->size : 1;
}

/* Visits each page and span. */
#define for_each_unit(heap, index)                  \
	for ((index) = unit_next(heap, 0); (index); \
	     (index) = unit_next(heap, (u64)(index) + unit_extent(unit_at(heap, index))))

#define UNIT_WARM 0x1 /* a span that is free but kept */
#define UNIT_AGED 0x2
#define UNIT_RETIRING 0x4
#define UNIT_WITHDRAWN 0x8 /* a page that no client may claim */

#endif
