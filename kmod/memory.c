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

static u64 *pin(struct host_file *file, u64 offset, gfp_t gfp)
{
	struct address_space *mapping = file->file->f_mapping;
	struct page *page = find_get_page(mapping, offset >> PAGE_SHIFT);

	if (!page || !PageUptodate(page)) {
		if (page)
			put_page(page);
		page = shmem_read_mapping_page_gfp(mapping, offset >> PAGE_SHIFT,
						   mapping_gfp_mask(mapping) | gfp);
		if (IS_ERR(page))
			return NULL;
	}
	return page_address(page) + offset_in_page(offset);
}

u64 *host_pin(struct host_file *file, u64 offset)
{
	return pin(file, offset, __GFP_NOWARN);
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
		u64 *window = pin(file, offset, GFP_GENTLE);

		if (!window)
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

int host_tables_create(struct heap *heap, u64 size)
{
	return 0;
}

/* Needs no lock, since a page once there stays until the heap is freed. */
static struct page *table_page(struct kernel_heap *heap, unsigned long index)
{
	struct page *page = xa_load(&heap->tables, index);

	if (page || !charge(heap, PAGE_SIZE))
		return page;
	page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO | GFP_GENTLE);
	if (page && !xa_insert(&heap->tables, index, page, GFP_KERNEL_ACCOUNT | __GFP_NOWARN))
		return page;
	if (page)
		put_page(page);
	atomic_long_sub(PAGE_SIZE, &heap->account->bytes);
	return xa_load(&heap->tables, index);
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

void *host_table(struct heap *heap, u64 offset)
{
	struct page *page = xa_load(&to_kernel_heap(heap)->tables, offset >> PAGE_SHIFT);

	return page ? page_address(page) + offset_in_page(offset) : NULL;
}

void tables_free(struct kernel_heap *heap)
{
	unsigned long index;
	struct page *page;

	xa_for_each(&heap->tables, index, page) {
		put_page(page);
		atomic_long_sub(PAGE_SIZE, &heap->account->bytes);
		cond_resched();
	}
	xa_destroy(&heap->tables);
}

static vm_fault_t tables_fault(struct vm_fault *fault)
{
	const struct session *session = fault->vma->vm_file->private_data;
	unsigned long index = fault->pgoff - PART_PAGES;

	if (index >= DIV_ROUND_UP(session->heap->core.config.tables_size, PAGE_SIZE))
		return VM_FAULT_SIGBUS;
	fault->page = table_page(session->heap, index);
	if (!fault->page)
		return VM_FAULT_SIGBUS;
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
	switch (vma->vm_pgoff / PART_PAGES) {
	case SHARC_MAP_ARENA / SHARC_MAP_TABLES:
		return map_file(vma, session->arena);
	case SHARC_MAP_LEDGER / SHARC_MAP_TABLES:
		return map_file(vma, session->ledger);
	case 1:
		if (vma->vm_flags & VM_WRITE)
			return -EPERM;
		vm_flags_clear(vma, VM_MAYWRITE);
		vma->vm_ops = &tables_ops;
		return 0;
	default:
		return -EINVAL;
	}
}
