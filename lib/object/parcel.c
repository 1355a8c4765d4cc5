// SPDX-License-Identifier: MIT
/*
 * The ledger's file is huge and sparse, but only the part that has been handed out is
 * mapped.  One memory page more is, the anchor, from which mremap() makes the next
 * stretch: that needs no descriptor.  A parcel stays mapped until the heap is closed, so
 * a thread may look into another's table while that is replaced.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "object/parcel.h"

#define SHIFTS 40
#define FIRST_STRETCH (SHARC_LEDGER_LEAST - LARGEST_PAGE)

struct parcels {
	struct lock lock;
	struct parcel *all; /* together they are the ledger up to @used */
	struct parcel *free[SHIFTS];
	u64 used;
	u64 end; /* of the last stretch */
	char *anchor; /* the page at @end */
};

size_t sharc__parcels_span(const sharc_heap *heap)
{
	return (heap->parcels ? heap->parcels->end : FIRST_STRETCH) + heap->page_size;
}

static struct parcel *cut(struct parcels *parcels, u32 shift)
{
	struct parcel *parcel = malloc(sizeof(*parcel));

	if (!parcel)
		return NULL;
	*parcel = (struct parcel){ .start = parcels->anchor - (parcels->end - parcels->used),
				   .offset = parcels->used,
				   .shift = shift,
				   .next = parcels->all };
	parcels->all = parcel;
	parcels->used += 1ULL << shift;
	return parcel;
}

bool sharc__parcels_open(sharc_heap *heap, char *ledger)
{
	struct parcels *parcels = heap->parcels;

	if (!parcels) {
		parcels = calloc(1, sizeof(*parcels));
		if (!parcels)
			return false;
		parcels->end = FIRST_STRETCH;
	}
	lock_init(&parcels->lock);
	parcels->anchor = ledger + parcels->end;
	for (struct parcel *parcel = parcels->all; parcel; parcel = parcel->next)
		parcel->start = ledger + parcel->offset;
	/* The first is the header's. */
	if (!parcels->all && !cut(parcels, SHARC_PARCEL_SHIFT)) {
		free(parcels);
		return false;
	}
	heap->parcels = parcels;
	return true;
}

void sharc__parcels_close(sharc_heap *heap)
{
	struct parcels *parcels = heap->parcels;

	if (!parcels)
		return;
	/* A child that has not mapped a ledger of its own has none of these mappings. */
	if (heap->ledger)
		munmap(parcels->anchor - (parcels->end - parcels->used),
		       parcels->end - parcels->used + heap->page_size);
	while (parcels->all) {
		struct parcel *parcel = parcels->all;
		size_t kept = parcel->outlasts ? heap->page_size : 0, size = 1ULL << parcel->shift;

		if (heap->ledger && kept < size)
			munmap(parcel->start + kept, size - kept);
		parcels->all = parcel->next;
		free(parcel);
	}
	free(parcels);
	heap->parcels = NULL;
}

static void add_free(struct parcels *parcels, struct parcel *parcel)
{
	parcel->next_free = parcels->free[parcel->shift];
	parcels->free[parcel->shift] = parcel;
}

/* The next stretch may be anywhere, so what is left of this one becomes free parcels. */
static bool add_stretch(const sharc_heap *heap, struct parcels *parcels, u64 least)
{
	u64 left = heap->link.config.ledger_size - LARGEST_PAGE - parcels->end;
	u64 size = MIN(MAX(least, MIN(parcels->end / 4, 64ULL << 20) & -LARGEST_PAGE), left);
	char *start;

	while (parcels->used < parcels->end) {
		struct parcel *rest = cut(parcels, __builtin_ctzll(parcels->end - parcels->used));

		if (!rest)
			return false;
		add_free(parcels, rest);
	}
	if (size < least)
		return false;
	start = mremap(parcels->anchor, heap->page_size, size + heap->page_size, MREMAP_MAYMOVE);
	if (start == MAP_FAILED)
		return false;
	parcels->end += size;
	parcels->anchor = start + size;
	return true;
}

struct parcel *sharc__parcel_take(sharc_heap *heap, u32 shift)
{
	struct parcels *parcels = heap->parcels;
	struct parcel *parcel;
	int saved = errno;

	lock(&parcels->lock);
	parcel = parcels->free[shift];
	if (parcel)
		parcels->free[shift] = parcel->next_free;
	else if (parcels->end - parcels->used >= 1ULL << shift ||
		 add_stretch(heap, parcels, 1ULL << shift))
		parcel = cut(parcels, shift);
	unlock(&parcels->lock);
	errno = saved;
	return parcel;
}

void sharc__parcel_give(sharc_heap *heap, struct parcel *parcel, size_t used)
{
	int saved = errno;

	/* Memory that the program has locked stays. */
	if (used && madvise(parcel->start, used, MADV_REMOVE))
		memset(parcel->start, 0, used);
	errno = saved;
	lock(&heap->parcels->lock);
	add_free(heap->parcels, parcel);
	unlock(&heap->parcels->lock);
}
