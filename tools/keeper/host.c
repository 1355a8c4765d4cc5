// SPDX-License-Identifier: MIT
/* What the core needs of a host, from memfd and libc. */
#include <fcntl.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/view.h"
#include "keeper.h"

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static struct view blocks; /* the tables, past their fixed part */

int make_memfd(const char *name)
{
	int fd = memfd_create(name, MFD_ALLOW_SEALING);

	if (fd < 0 && errno != EMFILE && errno != ENFILE && errno != ENOMEM)
		keeper.obstacle = WIRE_MEMFD_REFUSED;
	return fd;
}

static void note_obstacle(void)
{
	if (errno == EFBIG)
		keeper.obstacle = WIRE_FILE_SIZE;
	else if (errno == ENOMEM && sharc__address_space_is_limited())
		keeper.obstacle = WIRE_ADDRESS_SPACE;
}

static bool map_start(struct host_file *file, u64 size)
{
	char *start =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file->fd, 0);

	if (start == MAP_FAILED)
		return false;
	file->mapping = start;
	file->mapping_size = size;
	return !madvise(start, size, MADV_DONTDUMP);
}

static struct host_file *create(const char *name, u64 size, u64 mapping_size, int seals)
{
	struct host_file *file = calloc(1, sizeof(*file));

	if (!file)
		return NULL;
	file->fd = make_memfd(name);
	file->size = size;
	if (file->fd >= 0 && !ftruncate(file->fd, size) &&
	    (!mapping_size || map_start(file, mapping_size)) &&
	    !fcntl(file->fd, F_ADD_SEALS, seals))
		return file;
	note_obstacle();
	host_file_destroy(file);
	return NULL;
}

struct host_file *host_file_create(struct heap *heap, const char *name, u64 size)
{
	if (heap->arena)
		return create(name, size, 0, FIXED_SIZE);
	if (frames_init())
		return create(name, size, size, FIXED_SIZE);
	note_obstacle();
	return NULL;
}

void host_file_destroy(struct host_file *file)
{
	frames_forget(file);
	if (file->mapping)
		munmap(file->mapping, file->mapping_size);
	if (file->fd >= 0)
		close(file->fd);
	free(file);
}

int host_window_get(struct host_file *file, u64 offset, u64 **window)
{
	if (offset >= file->size)
		return -ENXIO;
	*window = file->mapping ? (u64 *)(file->mapping + offset) : frame_get(file, offset);
	return *window ? 0 : -ENOMEM;
}

void host_window_put(u64 *window)
{
	frame_put(window);
}

int host_read(struct host_file *file, u64 offset, void *data, size_t size)
{
	return pread(file->fd, data, size, offset) == (ssize_t)size ? 0 : -EIO;
}

int host_write(struct host_file *file, u64 offset, const void *data, size_t size)
{
	return pwrite(file->fd, data, size, offset) == (ssize_t)size ? 0 : -ENOMEM;
}

u64 host_next_data(struct host_file *file, u64 offset)
{
	off_t data = lseek(file->fd, offset, SEEK_DATA);

	return data < 0 ? U64_MAX : (u64)data;
}

u64 host_file_bytes(struct host_file *file)
{
	struct stat status;

	return fstat(file->fd, &status) ? 0 : (u64)status.st_blocks * S_BLKSIZE;
}

int host_commit(struct host_file *file, u64 offset, u64 size)
{
	return TEMP_FAILURE_RETRY(fallocate(file->fd, 0, offset, size)) ? -ENOMEM : 0;
}

int host_punch(struct host_file *file, u64 offset, u64 size)
{
	return fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) ?
		       -EIO :
		       0;
}

/* The keeper's own mapping stays writable, and so does what grows from it; no later one can be. */
int host_tables_create(struct heap *heap, u64 size)
{
	u64 fixed = heap_fixed_tables(heap);

	keeper.tables = create("sharc-tables", size, fixed + getpagesize(),
			       FIXED_SIZE | F_SEAL_FUTURE_WRITE);
	if (!keeper.tables)
		return -ENOMEM;
	keeper.tables->mapping_size = fixed;
	view_open(&blocks, keeper.tables->mapping + fixed);
	return 0;
}

int host_tables_commit(struct heap *heap, u64 offset, u64 size)
{
	u64 fixed = keeper.tables->mapping_size;

	for (u64 at = MAX(offset & -VIEW_GRAIN, fixed); at < offset + size; at += VIEW_GRAIN) {
		if (!sharc__view_map(&blocks, at - fixed)) {
			note_obstacle();
			return -ENOMEM;
		}
	}
	return host_commit(keeper.tables, offset, size);
}

void *host_table(struct heap *heap, u64 offset)
{
	u64 fixed = keeper.tables->mapping_size;

	return offset < fixed ? keeper.tables->mapping + offset : view_at(&blocks, offset - fixed);
}

void *host_alloc(struct heap *heap, size_t size)
{
	return calloc(1, size);
}

void host_free(struct heap *heap, void *memory, size_t size)
{
	free(memory);
}

void host_lock(struct heap *heap, unsigned int lock)
{
}

void host_unlock(struct heap *heap, unsigned int lock)
{
}

/* The one thread has them all. */
void host_assert_held(struct heap *heap, unsigned int lock)
{
}

/* Without it a count could come out too low.  Clients survive their keeper's end; not that. */
void host_barrier(void)
{
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0))
		abort();
}

void host_yield(void)
{
}

u64 host_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

u32 host_page_size(void)
{
	return getpagesize();
}

u64 host_file_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) ? U64_MAX : limit.rlim_cur;
}

u64 host_ram(void)
{
	return (u64)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

void host_log(struct heap *heap, const char *message)
{
	syslog(LOG_WARNING, "%s", message);
}

void host_trace(struct heap *heap, u32 kind, u64 object, u64 value)
{
}
