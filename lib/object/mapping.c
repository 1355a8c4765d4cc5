// SPDX-License-Identifier: MIT
/*
 * A heap's three mappings, and the table that finds it from an address.
 *
 * The arena is reserved whole, but is open only as far as it has been used, and so are its
 * hints and its units' descriptions.  mlockall() and leak checkers touch all that is open.
 *
 * A child gets neither unless fork.c arranges it, so one made by _Fork() or
 * clone() can do nothing to its parent's references.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "object/mapping.h"
#include "object/parcel.h"
#include "object/place.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* For memory that has a margin of LARGEST_PAGE on both sides. */
static int advise_around(const void *memory, size_t size, int advice)
{
	return madvise((void *)((uintptr_t)memory & -LARGEST_PAGE), size + LARGEST_PAGE, advice);
}

static bool add_leaves(const sharc_heap *heap)
{
	for (u64 at = 0; at < heap->size; at += REGION_SIZE) {
		uintptr_t index = ((uintptr_t)heap->base + at) >> REGION_SHIFT;
		struct region **leaf = &sharc__regions.leaves[index / LEAF_REGIONS];

		if (!*leaf)
			store(leaf, sharc__map_private(LEAF_REGIONS * sizeof(**leaf)));
		if (!*leaf)
			return false;
	}
	return true;
}

static void set_regions(const sharc_heap *heap, sharc_heap *value)
{
	for (u64 at = 0; at < heap->size; at += REGION_SIZE) {
		uintptr_t index = ((uintptr_t)heap->base + at) >> REGION_SHIFT;
		struct region *region =
			sharc__regions.leaves[index / LEAF_REGIONS] + index % LEAF_REGIONS;

		store(&region->heap, value);
		store(&region->end, value ? (uintptr_t)heap->base + heap->size : 0);
	}
}

/* A keeper gives a descriptor for each part, the last part first; the module takes an offset. */
static void *map_part(const sharc_heap *heap, const struct descriptors *fds, u64 part, u64 offset,
		      void *at, size_t size, int protection)
{
	void *start = mmap(at, size, protection, MAP_SHARED | MAP_NORESERVE | (at ? MAP_FIXED : 0),
			   fds->count ? fds->fd[(SHARC_MAP_LEDGER - part) / SHARC_MAP_TABLES] :
					heap->link.fd,
			   fds->count ? offset : part + offset);

	if (start == MAP_FAILED)
		return NULL;
	if (!madvise(start, size, MADV_DONTFORK) && !madvise(start, size, MADV_DONTDUMP))
		return start;
	munmap(start, size);
	return NULL;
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

static bool open_range(const sharc_heap *heap, const char *start, u64 size, int protection)
{
	return !mprotect((void *)start, (size + heap->page_size - 1) & -(u64)heap->page_size,
			 protection);
}

/* Several threads may be here at once, each with another @extent. */
static bool open_up_to(const sharc_heap *heap, u64 extent)
{
	u64 first = sharc_first_unit(heap->size) << SHARC_UNIT_SHIFT;
	u64 units = extent >> SHARC_UNIT_SHIFT, old = load(&heap->extent);
	u64 from = MAX(old, first);

	if (extent <= old)
		return true;
	if (!open_range(heap, heap->base, sharc_group_of(units - 1) + SHARC_UNIT_SIZE,
			READ_WRITE) ||
	    !open_range(heap, heap->tables, SHARC_TABLES_UNITS + units * sizeof(*heap->units),
			PROT_READ) ||
	    (extent > from && !open_range(heap, heap->base + from, extent - from, READ_WRITE)))
		return false;
	while (old < extent && !cas(&((sharc_heap *)heap)->extent, &old, extent))
		;
	return true;
}

void sharc__extend(const sharc_heap *heap)
{
	__u64 *word = &ledger_of(heap)->pause;
	u64 pause = load(word);
	int saved = errno;

	do {
		if (!open_up_to(heap, MIN(pause & SHARC_PAUSE_EXTENT, heap->size))) {
			sharc__log("cannot open more of heap \"%s\": %s", heap->link.config.name,
				   sharc__mapping_cause(errno));
			abort();
		}
	} while (pause & SHARC_PAUSE_EXTENT && !cas(word, &pause, pause & ~SHARC_PAUSE_EXTENT));
	errno = saved;
}

int sharc__map_ledger(sharc_heap *heap, const struct descriptors *fds)
{
	size_t size = sharc__parcels_span(heap);
	char *ledger = map_part(heap, fds, SHARC_MAP_LEDGER, 0, NULL, size, READ_WRITE);

	if (!ledger)
		return -errno;
	if (!add_leaves(heap) || !sharc__parcels_open(heap, ledger)) {
		munmap(ledger, size);
		return -ENOMEM;
	}
	heap->ledger = ledger;
	ledger_of(heap)->base = (uintptr_t)heap->base;
	set_regions(heap, heap);
	return 0;
}

static bool map_tables(sharc_heap *heap, const struct descriptors *fds)
{
	void *anchor;

	heap->fixed_tables = sharc_fixed_tables(heap->size);
	heap->tables =
		map_part(heap, fds, SHARC_MAP_TABLES, 0, NULL, heap->fixed_tables, PROT_NONE);
	if (!heap->tables)
		return false;
	heap->layouts = (const struct sharc_layout *)(heap->tables + SHARC_TABLES_LAYOUTS);
	heap->units = (const struct sharc_unit *)(heap->tables + SHARC_TABLES_UNITS);
	anchor = map_part(heap, fds, SHARC_MAP_TABLES, heap->fixed_tables, NULL, heap->page_size,
			  PROT_READ);
	view_open(&heap->blocks, anchor);
	lock_init(&heap->blocks_lock);
	return anchor;
}

int sharc__mappings_open(sharc_heap *heap, const struct descriptors *fds)
{
	heap->size = heap->link.config.arena_size;
	heap->page_size = getpagesize();
	heap->strict = overcommit_is_strict();
	if (advise_around(sharc__regions.leaves, sizeof(sharc__regions.leaves), MADV_WIPEONFORK))
		return -errno;
	heap->base = sharc__reserve_arena(heap->size);
	if (!heap->base ||
	    !map_part(heap, fds, SHARC_MAP_ARENA, 0, heap->base, heap->size, PROT_NONE) ||
	    !map_tables(heap, fds) ||
	    !open_up_to(heap, sharc_first_unit(heap->size) << SHARC_UNIT_SHIFT))
		return -errno;
	return sharc__map_ledger(heap, fds);
}

void sharc__mappings_inherit(sharc_heap *heap, bool inherit)
{
	int advice = inherit ? MADV_DOFORK : MADV_DONTFORK;

	/* The child must not get a view that is half changed. */
	if (inherit)
		lock(&heap->blocks_lock);
	madvise(heap->base, heap->size, advice);
	madvise((void *)heap->tables, heap->fixed_tables, advice);
	sharc__view_advise(&heap->blocks, advice);
	if (!inherit)
		unlock(&heap->blocks_lock);
}

void sharc__mappings_close(sharc_heap *heap)
{
	if (is_attached(heap))
		set_regions(heap, NULL);
	if (heap->base)
		munmap(heap->base, heap->size);
	if (heap->tables)
		munmap((void *)heap->tables, heap->fixed_tables);
	sharc__view_close(&heap->blocks);
	sharc__parcels_close(heap);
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
