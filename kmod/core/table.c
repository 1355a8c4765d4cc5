// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The allocator of the tables.  Blocks are powers of two, aligned so that no
 * slot inside one crosses a window.  See also SHARC_TABLES_GRAIN.
 */
#include "table.h"
#include "util.h"

#define MIN_ORDER 6

static u64 table_grow(struct heap *heap, u64 size)
{
	u64 align = min_t(u64, size, HOST_WINDOW);
	u64 block = (heap->tables_end + align - 1) & ~(align - 1);

	assert_held(heap, HOST_LOCK_TABLES);
	if (block % SHARC_TABLES_GRAIN + size > SHARC_TABLES_GRAIN)
		block = (block + SHARC_TABLES_GRAIN - 1) & ~(SHARC_TABLES_GRAIN - 1);
	if (block + size > heap->config.tables_size || host_tables_commit(heap, block, size))
		return 0;
	heap->tables_end = block + size;
	return block;
}

u64 table_alloc(struct heap *heap, u32 order)
{
	u64 block, size, done;
	bool used;

	if (order >= TABLE_ORDERS)
		return 0;
	order = max_t(u32, order, MIN_ORDER);
	size = 1ULL << order;

	host_lock(heap, HOST_LOCK_TABLES);
	block = heap->tables_free[order];
	used = block;
	if (used)
		heap->tables_free[order] = *(u64 *)host_table(heap, block);
	else
		block = table_grow(heap, size);
	host_unlock(heap, HOST_LOCK_TABLES);

	for (done = 0; used && done < size; done += HOST_WINDOW) {
		memset(host_table(heap, block + done), 0, min_t(u64, size, HOST_WINDOW));
		breathe(done / HOST_WINDOW);
	}
	return block;
}

void table_free(struct heap *heap, u64 block, u32 order)
{
	core_assert(order < TABLE_ORDERS && block >= heap_fixed_tables(heap) &&
		    block < heap->tables_end);
	order = max_t(u32, order, MIN_ORDER);
	host_lock(heap, HOST_LOCK_TABLES);
	*(u64 *)host_table(heap, block) = heap->tables_free[order];
	heap->tables_free[order] = block;
	host_unlock(heap, HOST_LOCK_TABLES);
}

u32 table_order(size_t size)
{
	return 64 - __builtin_clzll(size | 1);
}

u64 table_copy(struct heap *heap, const void *data, size_t size)
{
	u64 block = table_alloc(heap, table_order(size));
	size_t done;

	for (done = 0; block && done < size; done += HOST_WINDOW)
		memcpy(host_table(heap, block + done), (const char *)data + done,
		       min_t(size_t, size - done, HOST_WINDOW));
	return block;
}
