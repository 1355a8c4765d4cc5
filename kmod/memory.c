// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Memory for the core, and mapping it.  Arenas and ledgers are shmem files. */
#include <linux/fs.h>
#include <linux/falloc.h>
#include <linux/file.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>

#include "module.h"

bool quota_charge(struct kernel_heap *heap, long size)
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

	if (size > INT_MAX || !quota_charge(heap, size))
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

struct host_file *host_file_create(struct heap *heap, const char *name, u64 size)
{
	struct host_file *file = kmalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return NULL;
	file->file = shmem_file_setup(name, size, SHMEM_NORESERVE);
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

int host_window_get(struct host_file *file, u64 offset, u64 **window)
{
	struct address_space *mapping = file->file->f_mapping;
	struct page *page = find_get_page(mapping, offset >> PAGE_SHIFT);

	if (likely(page && PageUptodate(page))) {
		*window = page_address(page) + offset_in_page(offset);
		return 0;
	}
	if (page)
		put_page(page);
	/* What is in swap stays in the xarray. */
	if (!xa_load(&mapping->i_pages, offset >> PAGE_SHIFT))
		return -ENXIO;
	return read_window(file, offset, __GFP_NOWARN, window);
}

/* Reclaim would discard a clean page, whatever was written to it. */
void host_window_put(u64 *window)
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
		host_window_put(window);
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

u64 host_file_bytes(struct host_file *file)
{
	return (u64)READ_ONCE(file_inode(file->file)->i_blocks) * 512;
}

int host_punch(struct host_file *file, u64 offset, u64 size)
{
	return vfs_fallocate(file->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

static int mmap_file(struct vm_area_struct *vma, struct file *file)
{
	vma->vm_pgoff %= PART_PAGES;
	if (vma->vm_pgoff + vma_pages(vma) > DIV_ROUND_UP(i_size_read(file_inode(file)), PAGE_SIZE))
		return -EINVAL;
	vma_set_file(vma, file);
	return vfs_mmap(file, vma);
}

int session_mmap(struct file *file, struct vm_area_struct *vma)
{
	const struct session *session = session_of(file);

	if (session_role(session) != ROLE_CLIENT || session->process->mm != vma->vm_mm ||
	    !READ_ONCE(session->process->alive))
		return -EPERM;
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	/* A dump would fill every hole. */
	vm_flags_set(vma, VM_DONTDUMP);
	switch (vma->vm_pgoff / PART_PAGES * SHARC_MAP_TABLES) {
	case SHARC_MAP_ARENA:
		return mmap_file(vma, session->arena);
	case SHARC_MAP_LEDGER:
		return mmap_file(vma, session->ledger);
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
