// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The tables' memory: plain pages, so that there is no file through which to make them writable. */
#include "module.h"

#define LEAF_PAGES (PAGE_SIZE / sizeof(void *))

int host_tables_create(struct heap *core, u64 size)
{
	struct kernel_heap *heap = to_kernel_heap(core);
	size_t count = DIV_ROUND_UP(size, LEAF_PAGES * PAGE_SIZE);

	heap->leaves = host_alloc(core, count * sizeof(*heap->leaves));
	heap->n_leaves = heap->leaves ? count : 0;
	return heap->leaves ? 0 : -ENOMEM;
}

static void free_table_page(struct kernel_heap *heap, void *page)
{
	free_page((unsigned long)page);
	atomic_long_sub(PAGE_SIZE, &heap->account->bytes);
}

/* Needs no lock, since a page once in @place stays until the heap is freed. */
static void *fill_page(struct kernel_heap *heap, void **place)
{
	void *page = READ_ONCE(*place);

	if (page || !quota_charge(heap, PAGE_SIZE))
		return page;
	page = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT | GFP_GENTLE);
	if (!page || cmpxchg(place, NULL, page))
		free_table_page(heap, page);
	return READ_ONCE(*place);
}

static void *table_page(struct kernel_heap *heap, unsigned long index)
{
	void **leaf = fill_page(heap, &heap->leaves[index / LEAF_PAGES]);

	return leaf ? fill_page(heap, &leaf[index % LEAF_PAGES]) : NULL;
}

int host_tables_commit(struct heap *heap, u64 offset, u64 size)
{
	unsigned long index;

	for (index = offset >> PAGE_SHIFT; index << PAGE_SHIFT < offset + size; index++) {
		if (!table_page(to_kernel_heap(heap), index))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

void *host_table(struct heap *core, u64 offset)
{
	struct kernel_heap *heap = to_kernel_heap(core);
	unsigned long index = offset >> PAGE_SHIFT;
	void **leaf, *page;

	if (index / LEAF_PAGES >= heap->n_leaves)
		return NULL;
	leaf = READ_ONCE(heap->leaves[index / LEAF_PAGES]);
	page = leaf ? READ_ONCE(leaf[index % LEAF_PAGES]) : NULL;
	return page ? page + offset_in_page(offset) : NULL;
}

void tables_free(struct kernel_heap *heap)
{
	size_t i, j;

	for (i = 0; i < heap->n_leaves; i++) {
		void **leaf = heap->leaves[i];

		if (!leaf)
			continue;
		for (j = 0; j < LEAF_PAGES; j++)
			if (leaf[j])
				free_table_page(heap, leaf[j]);
		free_table_page(heap, leaf);
		cond_resched();
	}
	host_free(&heap->core, heap->leaves, heap->n_leaves * sizeof(*heap->leaves));
}

/* A client may look up any unit or class, but has no cause to make the tables grow. */
static vm_fault_t tables_fault(struct vm_fault *fault)
{
	const struct session *session = session_of(fault->vma->vm_file);
	unsigned long index = fault->pgoff - PART_PAGES;
	struct kernel_heap *heap = session->heap;
	void *page;

	if (index >= DIV_ROUND_UP(heap->core.config.tables_size, PAGE_SIZE))
		return VM_FAULT_SIGBUS;
	if (index << PAGE_SHIFT < heap_fixed_tables(&heap->core) && !READ_ONCE(heap->ended))
		page = table_page(heap, index);
	else
		page = host_table(&heap->core, index << PAGE_SHIFT);
	if (!page)
		return VM_FAULT_SIGBUS;
	fault->page = virt_to_page(page);
	get_page(fault->page);
	return 0;
}

const struct vm_operations_struct tables_ops = { .fault = tables_fault };
