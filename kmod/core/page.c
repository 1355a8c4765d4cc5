// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Pages of small blocks.  Clients allocate from them; the host makes them and mends their hints. */
#include "ledger.h"
#include "page.h"
#include "space.h"
#include "window.h"

static u32 page_key(const struct sharc_unit *unit)
{
	return SHARC_KEY(unit->layout, sharc_size_index(unit->size - SHARC_HEADER_SIZE));
}

static u64 page_hint(const struct sharc_unit *unit, u64 free)
{
	return page_key(unit) | SHARC_UNIT_SIZE / unit->size << SHARC_HINT_CAPACITY_SHIFT |
	       free << SHARC_HINT_FREE_SHIFT;
}

void page_advertise(struct heap *heap, u32 index, u64 hint)
{
	u64 *word = arena_at(heap, sharc_advert_of(index, page_key(unit_at(heap, index))));

	if (!sharc_hint_owner(hint) && sharc_hint_free(hint))
		word_change(heap, word, 0, 1ULL << index % 64);
}

void page_count_freed(struct heap *heap)
{
	u64 more = heap->freed_blocks * SHARC_HINT_FREE_ONE, old, new;
	u32 index = heap->freed_page;

	if (!more)
		return;
	heap->freed_blocks = 0;
	old = word_add(heap, arena_at(heap, sharc_hint_of(index)), more);
	new = old + more;
	if (sharc_hint_opened(old, new))
		page_advertise(heap, index, new);
	if (sharc_hint_emptied(old, new))
		word_add(heap, arena_at(heap, SHARC_PAGES_EMPTIED), 1);
}

void page_free_block(struct heap *heap, u64 object)
{
	if (unit_of(object) != heap->freed_page)
		page_count_freed(heap);
	arena_store(heap, SHARC_ISA_OF(object), 0);
	heap->freed_page = unit_of(object);
	heap->freed_blocks++;
}

u32 page_free_blocks(struct heap *heap, u32 index)
{
	u32 size = unit_at(heap, index)->size, free = 0;
	u64 at;

	for (at = 0; at + size <= SHARC_UNIT_SIZE; at += size)
		free += !arena_load(heap, unit_start(index) + at + 8);
	return free;
}

static u32 freed_between(u64 hint, u64 later)
{
	return max_t(int, sharc_hint_free(later) - sharc_hint_free(hint), 0);
}

/*
 * A hint may promise too much: a claim finds fewer blocks, and the hint heals.  So a
 * block that is freed during the count may be counted twice.  A page that a live
 * thread could claim during the count is not counted at all, but said to be empty.
 *
 *   the hint's owner   free blocks             the new owner
 *   @owner             counted, by their isas  none
 *   a live client      the capacity            the same client
 *   none               the capacity            none
 */
void page_mend(struct heap *heap, u32 index, u32 owner)
{
	const struct sharc_unit *unit = unit_at(heap, index);
	u32 capacity, free, tries = 0;
	u64 before, hint, new;

	if (!unit || unit->kind != SHARC_UNIT_PAGE)
		return;
	capacity = SHARC_UNIT_SIZE / unit->size;
	before = arena_load(heap, sharc_hint_of(index));
	free = sharc_hint_owner(before) == owner ? page_free_blocks(heap, index) : capacity;
	hint = before;
	do {
		u64 stays = sharc_hint_owner(hint) == owner ? 0 : hint & SHARC_HINT_OWNER_MASK;

		new = page_hint(unit, min_t(u32, free + freed_between(before, hint), capacity)) |
		      stays;
	} while (!shared_cas(arena_at(heap, sharc_hint_of(index)), &hint, new) &&
		 cas_may_retry(heap, &tries));
	if (sharc_hint_open(new))
		page_advertise(heap, index, new);
	/* Even if it was empty before: the dead thread may not have got as far as this. */
	if (sharc_hint_empty(new))
		word_add(heap, arena_at(heap, SHARC_PAGES_EMPTIED), 1);
}

s64 pages_make(struct heap *heap, u32 key, u32 count)
{
	u32 size = sharc_block_size(SHARC_KEY_INDEX(key));
	s64 first = space_take(heap, count, count);
	u64 index;
	int error;

	if (first < 0)
		return first;
	ledger_announce_extent(heap);
	error = host_commit(heap->arena, unit_start(first), unit_start(count));
	while (!error && heap->hints_end <= sharc_group_of(first + count - 1)) {
		error = host_commit(heap->arena, heap->hints_end, SHARC_GROUP_BYTES);
		if (!error)
			heap->hints_end += SHARC_UNIT_SIZE;
	}
	if (error) {
		space_give(heap, first, count);
		return error;
	}

	heap->pages += count;
	shared_store(&heap->tables->pages_end, max_t(u32, heap->tables->pages_end, first + count));
	word_add(heap, arena_at(heap, SHARC_PAGES_EMPTIED), count);
	for (index = first; index < (u64)first + count; index++) {
		struct sharc_unit *unit = space_unit(heap, index);
		u64 hint;

		*unit = (struct sharc_unit){
			.kind = SHARC_UNIT_PAGE,
			.layout = SHARC_KEY_LAYOUT(key),
			.size = size,
			.inverse = (1ULL << 32) / size + 1,
		};
		hint = page_hint(unit, SHARC_UNIT_SIZE / size);
		arena_store(heap, sharc_hint_of(index), hint);
		page_advertise(heap, index, hint);
	}
	return first;
}

/* In a full heap, a single free block is worth advertising. */
bool pages_scrape(struct heap *heap, u32 key)
{
	bool found = false;
	u32 index;

	for_each_unit(heap, index) {
		const struct sharc_unit *unit = unit_at(heap, index);
		u64 hint;

		if (!unit || unit->kind != SHARC_UNIT_PAGE || page_key(unit) != key)
			continue;
		hint = arena_load(heap, sharc_hint_of(index));
		if (sharc_hint_key(hint) == key && !sharc_hint_owner(hint) &&
		    sharc_hint_free(hint)) {
			page_advertise(heap, index, hint);
			found = true;
		}
	}
	return found;
}

s64 empty_pages(struct heap *heap)
{
	return arena_load(heap, SHARC_PAGES_EMPTIED) - arena_load(heap, SHARC_PAGES_REFILLED);
}

u32 units_in_use(struct heap *heap)
{
	s64 empty = max_t(s64, empty_pages(heap), 0);

	return heap->committed - heap->warm_units - min_t(u64, empty, heap->pages);
}
