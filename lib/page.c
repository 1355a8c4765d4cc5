// SPDX-License-Identifier: MIT
/*
 * Pages of small blocks.  A thread owns one page for each bin, and keeps a list
 * of the free blocks that it has claimed there.  Any other free is one store to
 * the isa and one addition to the page's hint.  layout.h describes the hints.
 */
#include <sys/mman.h>

#include "gate.h"

#define MAX_GRANT 32

static __u64 *word_at(const struct seat *seat, u64 offset)
{
	return (__u64 *)(seat->base + offset);
}

static const struct sharc_tables *tables_of(const struct seat *seat)
{
	return (const struct sharc_tables *)seat->heap->tables;
}

/* A page's hint went from @old to @new, by a free or because its owner let go. */
static out_of_line void announce(struct seat *seat, u64 unit, u64 old, u64 new)
{
	struct sharc_cmd cmd = { 0 };
	u64 emptied;

	if (sharc_hint_open(new) && !sharc_hint_open(old))
		__atomic_or_fetch(word_at(seat, sharc_advert_of(unit, sharc_hint_key(new))),
				  1ULL << unit % 64, __ATOMIC_SEQ_CST);
	if (!sharc_hint_empty(new) || sharc_hint_empty(old))
		return;
	emptied = __atomic_add_fetch(word_at(seat, SHARC_PAGES_EMPTIED), 1, __ATOMIC_RELAXED);
	if ((int64_t)(emptied - load(word_at(seat, SHARC_PAGES_REFILLED))) >
	    load(&tables_of(seat)->trim_at))
		sharc__call(seat->heap, SHARC_OP_TRIM, &cmd);
}

void sharc__free_block(struct seat *seat, void *object, u64 isa)
{
	u64 unit = ((char *)object - seat->base) >> SHARC_UNIT_SHIFT, old;
	u32 free, capacity;

	if (free_to_bin(seat, object, isa))
		return;
	store(&header_of(object)->aux, isa << AUX_LINK_BITS);
	store(isa_of(object), 0);
	old = __atomic_fetch_add(word_at(seat, sharc_hint_of(unit)), SHARC_HINT_FREE_ONE,
				 __ATOMIC_SEQ_CST);
	free = sharc_hint_free(old);
	capacity = sharc_hint_capacity(old);
	if (unlikely(free == capacity / 8 || free + 1 == capacity))
		announce(seat, unit, old, old + SHARC_HINT_FREE_ONE);
}

static u64 unit_of_bin(const struct seat *seat, const struct bin *bin)
{
	return (bin->page - seat->base) >> SHARC_UNIT_SHIFT;
}

/* Lists up to @count of the page's free blocks, in the order of their addresses. */
static void list_blocks(struct bin *bin, u32 count)
{
	u32 size = sharc_block_size(SHARC_KEY_INDEX(bin->key));
	u32 at = SHARC_UNIT_SIZE / size * size, list = 0;

	while (at && count) {
		struct sharc_header *header = (struct sharc_header *)(bin->page + (at -= size));

		if (load(&header->isa))
			continue;
		store(&header->aux, (load(&header->aux) & ~AUX_LINK_MASK) | list);
		list = at + SHARC_HEADER_SIZE;
		count--;
	}
	bin->free = list;
}

/* Inside the gate, with the page marked.  @unlisted is set if the bin's list cannot be trusted. */
static void return_page(struct seat *seat, struct bin *bin, bool unlisted)
{
	u64 unit = unit_of_bin(seat, bin), listed = 0, old, new;
	__u64 *hint = word_at(seat, sharc_hint_of(unit));
	u32 capacity = SHARC_UNIT_SIZE / sharc_block_size(SHARC_KEY_INDEX(bin->key));

	if (unlisted)
		list_blocks(bin, capacity);
	for (u32 at = bin->free; at && listed < capacity; listed++)
		at = header_of(bin->page + at)->aux & AUX_LINK_MASK;
	bin->page = NULL;
	bin->free = 0;
	old = load(hint);
	do
		new = (old & ~SHARC_HINT_OWNER_MASK) + listed * SHARC_HINT_FREE_ONE;
	while (!cas(hint, &old, new));
	announce(seat, unit, old, new);
}

static void enter_page(struct seat *seat, u64 unit)
{
	gate_pass(seat, (unit << SHARC_UNIT_SHIFT) + SHARC_HEADER_SIZE);
}

void sharc__return_pages(struct seat *seat)
{
	for (struct bin *bin = seat->bins; bin < seat->bins + seat->top_bin; bin++) {
		if (bin->page) {
			enter_page(seat, unit_of_bin(seat, bin));
			return_page(seat, bin, false);
			gate_leave(seat);
		}
	}
}

/* Takes the free blocks of a page whose owner is @owner.  Inside the gate, with the page marked. */
static bool claim_page(struct seat *seat, struct bin *bin, u64 unit, u32 owner)
{
	__u64 *word = word_at(seat, sharc_hint_of(unit));
	u64 hint = load(word), mine = (u64)seat->heap->id << SHARC_HINT_OWNER_SHIFT;

	do {
		if (sharc_hint_key(hint) != bin->key || sharc_hint_owner(hint) != owner ||
		    !(owner ? sharc_hint_roomy(hint) : sharc_hint_free(hint)))
			return false;
	} while (!cas(word, &hint, (hint & ((1ULL << SHARC_HINT_OWNER_SHIFT) - 1)) | mine));
	if (sharc_hint_empty(hint))
		__atomic_add_fetch(word_at(seat, SHARC_PAGES_REFILLED), 1, __ATOMIC_RELAXED);
	bin->page = seat->base + (unit << SHARC_UNIT_SHIFT);
	list_blocks(bin, sharc_hint_free(hint));
	if (!bin->free) {
		return_page(seat, bin, false);
		return false;
	}
	/* From here on the host finds the page through this entry's part of the ledger. */
	__atomic_fetch_or(entry_of(bin->page + bin->free), 0, __ATOMIC_RELAXED);
	return true;
}

static bool try_advert(struct seat *seat, struct bin *bin, u64 unit, __u64 *advert)
{
	const __u64 *word = word_at(seat, sharc_hint_of(unit));
	u64 bit = 1ULL << unit % 64, hint = load(word);

	/* Classes share bitmaps, so this may be the advert of another's page. */
	if (sharc_hint_key(hint) != bin->key && sharc_hint_open(hint) &&
	    sharc_bitmap(sharc_hint_key(hint)) == sharc_bitmap(bin->key))
		return false;
	enter_page(seat, unit);
	/* First, so that whoever makes the page worth a claim after this sets it again. */
	__atomic_and_fetch(advert, ~bit, __ATOMIC_SEQ_CST);
	if (claim_page(seat, bin, unit, 0))
		return true;
	hint = load(word);
	if (sharc_hint_open(hint) && sharc_bitmap(sharc_hint_key(hint)) == sharc_bitmap(bin->key))
		__atomic_or_fetch(advert, bit, __ATOMIC_SEQ_CST);
	return false;
}

/* Goes once round the heap, from where the last search ended. */
static bool find_page(struct seat *seat, struct bin *bin)
{
	u32 first = 1 + (seat->heap->size >> SHARC_UNIT_SHIFT) / SHARC_GROUP_UNITS;
	u32 low = first / 64, high = (load(&tables_of(seat)->pages_end) + 63) / 64;
	u32 at = bin->cursor / 64;

	for (u32 left = high > low ? high - low : 0; left--; at++) {
		__u64 *advert;

		at = at < low || at >= high ? low : at;
		advert = word_at(seat, sharc_advert_of(at * 64ULL, bin->key));
		for (u64 bits = load(advert); bits; bits &= bits - 1) {
			bin->cursor = at * 64 + __builtin_ctzll(bits);
			if (try_advert(seat, bin, bin->cursor, advert))
				return true;
		}
	}
	return false;
}

/* Asks for more each time, and maps them in one step instead of a fault for each. */
static int ask_for_pages(struct seat *seat, struct bin *bin)
{
	struct sharc_cmd cmd = { .key = bin->key, .value = bin->grant ?: 1 };
	int saved = errno, error = sharc__call(seat->heap, SHARC_OP_PAGES, &cmd);
	char *start = seat->base + (cmd.object << SHARC_UNIT_SHIFT);

	if (error || !cmd.result)
		return error;
	bin->grant = cmd.value < MAX_GRANT ? 2 * cmd.value : MAX_GRANT;
	bin->cursor = cmd.object;
	madvise(start, cmd.result << SHARC_UNIT_SHIFT, MADV_POPULATE_WRITE);
	if (cmd.result > 1)
		madvise((void *)((uintptr_t)entry_of(start) & -(uintptr_t)seat->heap->page_size),
			(cmd.result << SHARC_UNIT_SHIFT) / 4, MADV_POPULATE_WRITE);
	errno = saved;
	return 0;
}

int sharc__refill(struct seat *seat, struct bin *bin, u32 key)
{
	bool returned = false;
	int error;

	bin->key = key;
	if (seat->top_bin <= bin - seat->bins)
		seat->top_bin = bin - seat->bins + 1;
	for (;;) {
		if (bin->free) {
			gate_pass(seat, bin->page + bin->free - seat->base);
			if (!load(isa_of(bin->page + bin->free)))
				return 0;
			return_page(seat, bin, true);
		} else if (bin->page) {
			enter_page(seat, unit_of_bin(seat, bin));
			if (!claim_page(seat, bin, unit_of_bin(seat, bin), seat->heap->id) && bin->page)
				return_page(seat, bin, false);
		} else if (!find_page(seat, bin)) {
			gate_leave(seat);
			if (seat->posted_bytes && !sharc__flush(seat))
				continue;
			error = ask_for_pages(seat, bin);
			if (error && (error != -ENOMEM || returned))
				return error;
			/* This thread's pages for other sizes may be all that is free. */
			if (error)
				sharc__return_pages(seat);
			returned |= !!error;
		}
	}
}
