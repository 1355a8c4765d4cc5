// SPDX-License-Identifier: MIT
/*
 * The pages of the ledgers that the keeper has mapped.  Ledgers are many, and may be large,
 * so their pages take turns in a fixed row of frames.  A page stays in its frame until
 * another needs it, and no client can make the keeper run out of address space.
 */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/hash.h"
#include "keeper.h"

#define ROW_SIZE (32 << 20)
#define MAX_FRAMES (ROW_SIZE / HOST_WINDOW)
#define MIN_FRAMES (2ULL * WINDOWS) /* more than the core uses at once */

struct frame {
	LIST_ENTRY(frame) in_bucket;
	LIST_ENTRY(frame) in_list; /* its file's, or that of the vacant ones */
	struct host_file *file;
	u64 offset;
	u32 users;
};

static struct frame frames[MAX_FRAMES];
static struct frame_list buckets[MAX_FRAMES], vacant;
static size_t page_size, count, used;
static char *row;

static void *reserve(void *at, size_t size)
{
	return mmap(at, size, PROT_NONE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
}

bool frames_init(void)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };

	getrlimit(RLIMIT_AS, &limit);
	page_size = getpagesize();
	count = MAX(MIN(ROW_SIZE, limit.rlim_cur / 8) / page_size, MIN_FRAMES);
	row = reserve(NULL, count * page_size);
	return row != MAP_FAILED;
}

static char *page_of(const struct frame *frame)
{
	return row + (frame - frames) * page_size;
}

static void vacate(struct frame *frame)
{
	LIST_REMOVE(frame, in_bucket);
	LIST_REMOVE(frame, in_list);
	LIST_INSERT_HEAD(&vacant, frame, in_list);
}

/* Evicts at random, because the keeper goes round the clients: the oldest is needed next. */
static struct frame *find_vacant(void)
{
	static u64 turn;

	if (LIST_EMPTY(&vacant) && used < count) {
		struct frame *fresh = &frames[used++];

		LIST_INSERT_HEAD(&vacant, fresh, in_list);
	}
	while (LIST_EMPTY(&vacant)) {
		struct frame *frame = &frames[hash_mix(++turn) % count];

		if (!frame->users)
			vacate(frame);
	}
	return LIST_FIRST(&vacant);
}

static struct frame *frame_of(struct host_file *file, u64 offset)
{
	struct frame_list *bucket = &buckets[hash_mix((uintptr_t)file ^ offset << 20) % MAX_FRAMES];
	struct frame *frame;

	for (frame = LIST_FIRST(bucket); frame; frame = LIST_NEXT(frame, in_bucket))
		if (frame->file == file && frame->offset == offset)
			return frame;
	frame = find_vacant();
	if (mmap(page_of(frame), page_size, PROT_READ | PROT_WRITE,
		 MAP_SHARED | MAP_FIXED | MAP_POPULATE, file->fd, offset) == MAP_FAILED)
		return NULL;
	frame->file = file;
	frame->offset = offset;
	LIST_REMOVE(frame, in_list);
	LIST_INSERT_HEAD(&file->frames, frame, in_list);
	LIST_INSERT_HEAD(bucket, frame, in_bucket);
	return frame;
}

void *frame_get(struct host_file *file, u64 offset)
{
	struct frame *frame = frame_of(file, offset & -page_size);

	if (!frame)
		return NULL;
	frame->users++;
	return page_of(frame) + (offset & (page_size - 1));
}

void frame_put(const void *address)
{
	uintptr_t offset = (uintptr_t)address - (uintptr_t)row;

	if (offset < count * page_size)
		frames[offset / page_size].users--;
}

void frames_forget(struct host_file *file)
{
	struct frame *frame;

	while ((frame = LIST_FIRST(&file->frames))) {
		reserve(page_of(frame), page_size);
		vacate(frame);
	}
}
