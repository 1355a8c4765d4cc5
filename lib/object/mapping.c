// SPDX-License-Identifier: MIT
/*
 * A heap's three mappings, and the table that finds it from an address.
 *
 * A child gets neither unless fork.c arranges it, so one made by _Fork() or
 * clone() can do nothing to its parent's references.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/mapping.h"

#define REGION_SIZE (1ULL << REGION_SHIFT)
#define FRESH_PLACES 64

/* For memory that has a margin of LARGEST_PAGE on both sides. */
static int advise_around(const void *memory, size_t size, int advice)
{
	return madvise((void *)((uintptr_t)memory & -LARGEST_PAGE), size + LARGEST_PAGE, advice);
}

static void set_regions(const sharc_heap *heap, sharc_heap *value)
{
	for (u64 at = 0; at < heap->size; at += REGION_SIZE)
		sharc__regions.table[((uintptr_t)heap->base + at) >> REGION_SHIFT] = value;
}

/* A keeper gives a descriptor for each part, the last part first; the module takes an offset. */
static void *map_part(const sharc_heap *heap, const struct descriptors *fds, u64 part, void *at,
		      size_t size)
{
	int protection = part == SHARC_MAP_TABLES ? PROT_READ : PROT_READ | PROT_WRITE;
	void *start = mmap(at, size, protection, MAP_SHARED | MAP_NORESERVE | (at ? MAP_FIXED : 0),
			   fds->count ? fds->fd[(SHARC_MAP_LEDGER - part) / SHARC_MAP_TABLES] :
					heap->link.fd,
			   fds->count ? 0 : part);

	if (start == MAP_FAILED)
		return NULL;
	if (!madvise(start, size, MADV_DONTFORK) && !madvise(start, size, MADV_DONTDUMP))
		return start;
	munmap(start, size);
	return NULL;
}

/* Avoids the places of recent heaps, so that a pointer into a closed one is seen as such. */
static char *reserve_arena(u64 size)
{
	static unsigned int count;
	static uintptr_t last;
	size_t room = size + REGION_SIZE;
	void *hint = count++ % FRESH_PLACES && last > 2 * room ? (void *)(last - room) : NULL;
	char *start =
		mmap(hint, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	size_t before;

	if (start == MAP_FAILED)
		return NULL;
	before = -(uintptr_t)start % REGION_SIZE;
	if (before)
		munmap(start, before);
	munmap(start + before + size, REGION_SIZE - before);
	last = (uintptr_t)start + before;
	return start + before;
}

static bool overcommit_is_strict(void)
{
	FILE *setting = fopen("/proc/sys/vm/overcommit_memory", "re");
	bool strict = setting && fgetc(setting) == '2';

	if (setting)
		fclose(setting);
	return strict;
}

bool sharc__populate(const sharc_heap *heap, void *start, size_t size)
{
	size_t before = (uintptr_t)start % heap->page_size;
	int saved = errno;
	bool done = !heap->strict ||
		    !madvise((char *)start - before, before + size, MADV_POPULATE_WRITE);

	errno = saved;
	return done;
}

int sharc__map_ledger(sharc_heap *heap, const struct descriptors *fds)
{
	heap->ledger = map_part(heap, fds, SHARC_MAP_LEDGER, NULL, heap->link.config.ledger_size);
	if (!heap->ledger)
		return -errno;
	set_regions(heap, heap);
	return 0;
}

int sharc__mappings_open(sharc_heap *heap, const struct descriptors *fds)
{
	const struct sharc_open *config = &heap->link.config;

	heap->size = config->arena_size;
	heap->page_size = getpagesize();
	heap->strict = overcommit_is_strict();
	if (advise_around(sharc__regions.recents,
			  sizeof(sharc__regions.recents) + sizeof(sharc__regions.table),
			  MADV_WIPEONFORK) ||
	    advise_around(heap->seats, sizeof(heap->seats), MADV_WIPEONFORK))
		return -errno;
	heap->base = reserve_arena(heap->size);
	if (!heap->base || !map_part(heap, fds, SHARC_MAP_ARENA, heap->base, heap->size))
		return -errno;
	heap->tables = map_part(heap, fds, SHARC_MAP_TABLES, NULL, config->tables_size);
	if (!heap->tables)
		return -errno;
	heap->layouts = (const struct sharc_layout *)(heap->tables + SHARC_TABLES_LAYOUTS);
	heap->units = (const struct sharc_unit *)(heap->tables + SHARC_TABLES_UNITS);
	return sharc__map_ledger(heap, fds);
}

void sharc__mappings_inherit(sharc_heap *heap, bool inherit)
{
	int advice = inherit ? MADV_DOFORK : MADV_DONTFORK;

	madvise(heap->base, heap->size, advice);
	madvise((void *)heap->tables, heap->link.config.tables_size, advice);
}

void sharc__mappings_close(sharc_heap *heap)
{
	if (heap->base) {
		set_regions(heap, NULL);
		munmap(heap->base, heap->size);
	}
	if (heap->tables)
		munmap((void *)heap->tables, heap->link.config.tables_size);
	if (heap->ledger)
		munmap(heap->ledger, heap->link.config.ledger_size);
}

void *sharc__map_private(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int saved = errno;

	if (start == MAP_FAILED)
		return NULL;
	madvise(start, size, MADV_DONTFORK);
	madvise(start, size, MADV_NOHUGEPAGE);
	errno = saved;
	return start;
}

void sharc__free_handle(sharc_heap *heap)
{
	advise_around(heap->seats, sizeof(heap->seats), MADV_KEEPONFORK);
	free(heap);
}
