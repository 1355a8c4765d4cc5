// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which units of the arena are in use. */
#include "damage.h"
#include "space.h"
#include "util.h"
#include "window.h"

/* The first unit in [@index, @end) whose bit is @used, or @end. */
static u64 find_unit(struct heap *heap, u64 index, u64 end, bool used)
{
	for (; index < end; index = (index | 63) + 1) {
		u64 word = (used ? heap->used[index / 64] : ~heap->used[index / 64]) >> index % 64;

		if (word)
			return min_t(u64, index + __builtin_ctzll(word), end);
		breathe(index / 64);
	}
	return end;
}

u32 unit_next(struct heap *heap, u64 index)
{
	index = find_unit(heap, index, heap->used_end, true);
	breathe(index);
	return index < heap->used_end ? index : 0;
}

/* First fit, which keeps a heap compact. */
static s64 find_run(struct heap *heap, u32 count)
{
	u64 first, end;

	heap->lowest_free = find_unit(heap, heap->lowest_free, heap->units, false);
	for (first = heap->lowest_free; first + count <= heap->units;
	     first = find_unit(heap, end, heap->units, false)) {
		end = find_unit(heap, first, first + count, true);
		if (end == first + count)
			return first;
		breathe(first);
	}
	return -ENOSPC;
}

s64 space_take(struct heap *heap, u32 count, u32 described)
{
	s64 first;
	u32 i;

	assert_held(heap, HOST_LOCK_HEAP);
	core_assert(count && described <= count);
	if ((u64)heap->committed + count > DIV_ROUND_UP(heap->config.max_bytes, SHARC_UNIT_SIZE))
		return -ENOSPC;
	first = find_run(heap, count);
	if (first < 0)
		return first;
	if (host_tables_commit(heap, space_offset(first), described * sizeof(struct sharc_unit)))
		return -ENOMEM;
	for (i = 0; i < count; i++) {
		core_assert(!bit_get(heap->used, first + i));
		bit_set(heap->used, first + i);
		breathe(i);
	}
	heap->used_end = max_t(u32, heap->used_end, first + count);
	heap->committed += count;
	return first;
}

/* No thread may be inside these units, or about to be.  Their descriptions are already zero. */
void space_give(struct heap *heap, u32 first, u32 count)
{
	u64 start = unit_start(first), size = unit_start(count);
	u32 i;

	core_assert(first >= heap->first_unit && count <= heap->committed);
	windows_close(heap);
	if (host_punch(heap->arena, start, size))
		heap_damage(heap, "the host cannot free part of it");
	for (i = 0; i < count; i++) {
		core_assert(bit_get(heap->used, first + i));
		bit_clear(heap->used, first + i);
		breathe(i);
	}
	heap->lowest_free = min_t(u32, heap->lowest_free, first);
	heap->committed -= count;
}
