// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Memory for the core, and mapping it.  Arenas and ledgers are shmem files.  The
 * tables are plain pages, so there is no file through which to make them writable.
 */
#include <linux/fs.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>

#include "module.h"

/* At a cgroup's limit, fail rather than kill. */
#define GFP_GENTLE (__GFP_RETRY_MAYFAIL | __GFP_NOWARN)

#define LEAF_PAGES (PAGE_SIZE / sizeof(void *))
#define PART_PAGES (SHARC_MAP_TABLES >> PAGE_SHIFT)

static bool charge(struct kernel_heap *heap, long size)
{
	if (atomic_long_add_return(size, &heap->account->bytes) >> 20 < READ_ONCE(max_table_mib))
		return true;
	atomic_long_sub(size, &heap->account->bytes);
	return false;
}

void *host_alloc(struct heap *core, size_t size)
{
	struct kernel_heap *heap = to_kernel_heap(core);
	void *memory;

	if (size > INT_MAX || !charge(heap, size))
		return NULL;
	memory = kvzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!memory)
		atomic_long_sub(size, &heap->account->bytes);
	return memory;
}

void host_free(struct heap *core, void *memory, size_t size)
{
	if (memory)
		atomic_long_sub(size, &to_kernel_heap(core)->account->bytes);
	kvfree(memory);
}

struct host_file *host_file_create(struct heap *heap, const char *name, u64 size, u64 pinnable)
{
	struct host_file *file = kmalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return NULL;
	file->file = shmem_file_setup(name, size, VM_NORESERVE);
	if (!IS_ERR(file->file))
		return file;
	kfree(file);
	return NULL;
}

void host_file_destroy(struct host_file *file)
{
	fput(file->file);
	kfree(file);
}

static int read_window(struct host_file *file, u64 offset, gfp_t gfp, u64 **window)
{
	struct address_space *mapping = file->file->f_mapping;
	struct page *page = shmem_read_mapping_page_gfp(mapping, offset >> PAGE_SHIFT,
							mapping_gfp_mask(mapping) | gfp);

	if (IS_ERR(page))
		return -ENOMEM;
	*window = page_address(page) + offset_in_page(offset);
	return 0;
}

int host_pin(struct host_file *file, u64 offset, u64 **window)
{
	struct address_space *mapping = file->file->f_mapping;
	struct page *page = find_get_page(mapping, offset >> PAGE_SHIFT);

	if (likely(page && PageUptodate(page))) {
		*window = page_address(page) + offset_in_page(offset);
		return 0;
	}
	if (page)
		put_page(page);
	/* What is in swap keeps an entry. */
	if (!xa_load(&mapping->i_pages, offset >> PAGE_SHIFT))
		return -ENXIO;
	return read_window(file, offset, __GFP_NOWARN, window);
}

/* Reclaim would discard a clean page, whatever was written to it. */
void host_unpin(u64 *window)
{
	struct page *page = virt_to_page(window);

	if (!PageDirty(page))
		set_page_dirty_lock(page);
	put_page(page);
}

int host_read(struct host_file *file, u64 offset, void *data, size_t size)
{
	loff_t position = offset;

	return kernel_read(file->file, data, size, &position) == size ? 0 : -EIO;
}

/* Page by page, because a write or fallocate would heed the caller's signals and rlimits. */
static int fill(struct host_file *file, u64 offset, const char *data, u64 size)
{
	while (size) {
		size_t part = min_t(u64, size, PAGE_SIZE - offset_in_page(offset));
		u64 *window;

		if (read_window(file, offset, GFP_GENTLE, &window))
			return -ENOMEM;
		if (data) {
			memcpy(window, data, part);
			data += part;
		}
		host_unpin(window);
		offset += part;
		size -= part;
		cond_resched();
	}
	return 0;
}

int host_write(struct host_file *file, u64 offset, const void *data, size_t size)
{
	return fill(file, offset, data, size);
}

int host_commit(struct host_file *file, u64 offset, u64 size)
{
	return fill(file, offset, NULL, size);
}

u64 host_next_data(struct host_file *file, u64 offset)
{
	loff_t data = vfs_llseek(file->file, offset, SEEK_DATA);

	return data < 0 ? U64_MAX : data;
}

int host_punch(struct host_file *file, u64 offset, u64 size)
{
	return vfs_fallocate(file->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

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

/* Needs no lock, since a page once in @slot stays until the heap is freed. */
static void *fill_slot(struct kernel_heap *heap, void **slot)
{
	void *page = READ_ONCE(*slot);

	if (page || !charge(heap, PAGE_SIZE))
		return page;
	page = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT | GFP_GENTLE);
	if (!page || cmpxchg(slot, NULL, page))
		free_table_page(heap, page);
	return READ_ONCE(*slot);
}

static void *table_page(struct kernel_heap *heap, unsigned long index)
{
	void **leaf = fill_slot(heap, &heap->leaves[index / LEAF_PAGES]);

	return leaf ? fill_slot(heap, &leaf[index % LEAF_PAGES]) : NULL;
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
	const struct session *session = fault->vma->vm_file->private_data;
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

static const struct vm_operations_struct tables_ops = { .fault = tables_fault };

static int map_file(struct vm_area_struct *vma, struct file *file)
{
	vma->vm_pgoff %= PART_PAGES;
	if (vma->vm_pgoff + vma_pages(vma) > DIV_ROUND_UP(i_size_read(file_inode(file)), PAGE_SIZE))
		return -EINVAL;
	vma_set_file(vma, file);
	return call_mmap(file, vma);
}

int session_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct session *session = file->private_data;

	if (session_role(session) != ROLE_CLIENT || session->process->mm != vma->vm_mm ||
	    !READ_ONCE(session->process->alive))
		return -EPERM;
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	/* A dump would fill every hole. */
	vm_flags_set(vma, VM_DONTDUMP);
	switch (vma->vm_pgoff / PART_PAGES * SHARC_MAP_TABLES) {
	case SHARC_MAP_ARENA:
		return map_file(vma, session->arena);
	case SHARC_MAP_LEDGER:
		return map_file(vma, session->ledger);
	case SHARC_MAP_TABLES:
		if (vma->vm_flags & VM_WRITE)
			return -EPERM;
		vm_flags_clear(vma, VM_MAYWRITE);
		vma->vm_ops = &tables_ops;
		return 0;
	default:
		return -EINVAL;
	}
}
