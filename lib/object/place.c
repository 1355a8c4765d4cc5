// SPDX-License-Identifier: MIT
/* Finding room for an arena in the address space. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "object/place.h"

#define FRESH_PLACES 64

/* The kernel takes @hint if it is free, and otherwise makes its own choice. */
static char *reserve(uintptr_t hint, u64 size)
{
	char *start = mmap((void *)hint, size, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return start == MAP_FAILED ? NULL : start;
}

/* Tries regions from @region on in ever longer steps, since a large mapping may be in the way. */
static char *search(long region, int direction, u64 size)
{
	for (long step = 0; region > 0 && region < REGIONS;
	     region += direction * (1 + step++ / 4)) {
		char *start = reserve((uintptr_t)region << REGION_SHIFT, size);

		if (!start || (uintptr_t)start % REGION_SIZE == 0)
			return start;
		munmap(start, size);
	}
	errno = ENOMEM;
	return NULL;
}

/*
 * Reserving a region too much and trimming it would count against `ulimit -v`.  Upwards
 * comes last, because the main thread's stack may need the room there.
 */
static char *reserve_aligned(uintptr_t hint, u64 size)
{
	char *start = reserve(hint, size);
	long region = (uintptr_t)start >> REGION_SHIFT;

	if (!start || (uintptr_t)start % REGION_SIZE == 0)
		return start;
	munmap(start, size);
	return search(hint ? (long)(hint >> REGION_SHIFT) : region, -1, size) ?:
		       search(region + 1, 1, size);
}

/* Avoids the places of recent heaps, so that a pointer into a closed one is seen as such. */
char *sharc__reserve_arena(u64 size)
{
	static unsigned int count;
	static uintptr_t last;
	u64 span = roundup(size, REGION_SIZE);
	char *start;

	invariant(is_held_here(&sharc__lock));
	start = reserve_aligned(count++ % FRESH_PLACES && last > 2 * span ? last - span : 0, size);
	last = (uintptr_t)start;
	return start;
}

static u64 address_space_used(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char pages[32];
	bool known = file && fgets(pages, sizeof(pages), file);

	if (file)
		fclose(file);
	return known ? strtoull(pages, NULL, 10) * getpagesize() : 0;
}

u64 sharc__room_for_arena(void)
{
	u64 ram = (u64)sysconf(_SC_PHYS_PAGES) * getpagesize();
	u64 room = sharc_arena_size(MIN(ram, SHARC_MAX_BYTES));
	struct rlimit limit;
	char *start;

	/* Half of what is left stays the program's. */
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY) {
		u64 used = address_space_used();

		room = MIN(room, (limit.rlim_cur - MIN(limit.rlim_cur, used)) / 2);
	}
	/* Valgrind, and a kernel with few address bits, have limits that only an attempt shows. */
	for (; room > SHARC_UNIT_SIZE; room /= 2) {
		start = reserve_aligned(0, room);
		if (start) {
			munmap(start, room);
			return room;
		}
	}
	return SHARC_UNIT_SIZE;
}
