// SPDX-License-Identifier: MIT
/*
 * Pages of small blocks.  A thread owns a few pages for each bin, and keeps a stack
 * of the free blocks that it has claimed in them.  Any other free is one store to
 * the isa and one addition to the page's hint.  layout.h describes the hints.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "object/gate.h"
#include "object/ledger.h"
#include "object/mapping.h"
#include "object/page.h"

static __u64 *word_at(const struct seat *seat, u64 offset)
{
	return (__u64 *)(seat->base + offset);
}

/* A page's hint went from @old to @new, by a free or because its owner let go. */
static out_of_line void announce(struct seat *seat, u64 unit, u64 old, u64 new)
{
	struct sharc_cmd cmd = { 0 };
	u64 emptied;

	if (sharc_hint_opened(old, new))
		__atomic_or_fetch(word_at(seat, sharc_advert_of(unit, sharc_hint_key(new))),
				  1ULL << unit % 64, __ATOMIC_SEQ_CST);
	if (!sharc_hint_emptied(old, new))
		return;
	emptied = __atomic_add_fetch(word_at(seat, SHARC_PAGES_EMPTIED), 1, __ATOMIC_RELAXED);
	if ((int64_t)(emptied - load(word_at(seat, SHARC_PAGES_REFILLED))) >
	    load(&tables_of(seat->heap)->trim_at))
		sharc__call(seat->heap, SHARC_OP_TRIM, &cmd);
}

void sharc__free_block(struct seat *seat, void *object, u64 isa)
{
	u64 at = (char *)object - seat->base, unit = at >> SHARC_UNIT_SHIFT, old, new;
	u32 bin = seat->bin_of[unit];

	invariant(is_inside(seat));
	clear_header(object, isa);
	if (bin != BIN_NONE)
		return push_block(seat, bin, object);
	old = __atomic_fetch_add(word_at(seat, sharc_hint_of(unit)), SHARC_HINT_FREE_ONE,
				 __ATOMIC_SEQ_CST);
	new = old + SHARC_HINT_FREE_ONE;
	if (unlikely(sharc_hint_opened(old, new) || sharc_hint_emptied(old, new)))
		announce(seat, unit, old, new);
}

static u32 block_size(const struct bin *bin)
{
	return sharc_block_size(SHARC_KEY_INDEX(bin->key));
}

/* The most pages that a bin keeps.  In a small heap, the other threads would miss them. */
static u32 most_pages(const struct seat *seat)
{
	return MAX(1, MIN(seat->heap->link.config.max_bytes >> 24, BIN_PAGES));
}

static size_t stack_size(const struct seat *seat, const struct bin *bin)
{
	return (1 + most_pages(seat) * (SHARC_UNIT_SIZE / block_size(bin))) * sizeof(void *);
}

static void empty_stack(struct seat *seat, const struct bin *bin)
{
	seat->tops[bin - seat->bins] = (uintptr_t)bin->stack - (uintptr_t)seat;
}

void sharc__free_bins(struct seat *seat)
{
	for (struct bin *bin = seat->bins; bin < seat->bins + seat->top_bin; bin++)
		if (bin->stack)
			munmap(bin->stack, stack_size(seat, bin));
}

/* Fills an empty stack with up to @wanted of a page's free blocks, the lowest on top. */
static void stack_blocks(struct seat *seat, const struct bin *bin, u64 unit, u32 wanted)
{
	u64 size = block_size(bin);
	char *start = seat->base + (unit << SHARC_UNIT_SHIFT) + SHARC_HEADER_SIZE;
	void **stack = bin->stack;
	u32 count = 0;

	for (char *object = start + SHARC_UNIT_SIZE / size * size;
	     object > start && count < wanted;) {
		if (load(isa_of(object -= size)))
			continue;
		/* Whoever freed it may have its line, and a later CAS would wait for that. */
		__builtin_prefetch(isa_of(object), 1);
		stack[++count] = object;
	}
	seat->tops[bin - seat->bins] += count * sizeof(void *);
}

static void enter_page(struct seat *seat, u64 unit)
{
	gate_pass(seat, (unit << SHARC_UNIT_SHIFT) + SHARC_HEADER_SIZE);
}

/* Gives up a page, with @claimed free blocks that its hint does not count. */
static void return_page(struct seat *seat, u64 unit, u64 claimed)
{
	__u64 *hint = word_at(seat, sharc_hint_of(unit));
	u64 old = load(hint), new;

	enter_page(seat, unit);
	seat->bin_of[unit] = BIN_NONE;
	do
		new = (old & ~SHARC_HINT_OWNER_MASK) + (claimed << SHARC_HINT_FREE_SHIFT);
	while (!cas(hint, &old, new));
	announce(seat, unit, old, new);
	gate_leave(seat);
}

/* It borrows bin_of[] as a counter for each page, of the blocks on the stack. */
static void return_bin(struct seat *seat, struct bin *bin)
{
	if (!bin->count)
		return;
	for (u32 i = 0; i < bin->count; i++)
		seat->bin_of[bin->units[i]] = 0;
	for (void **block = top_of(seat, bin - seat->bins); *block; block--)
		seat->bin_of[offset_in(seat->heap, *block) >> SHARC_UNIT_SHIFT]++;
	empty_stack(seat, bin);
	while (bin->count) {
		u64 unit = bin->units[--bin->count];

		return_page(seat, unit, seat->bin_of[unit]);
	}
}

void sharc__return_pages(struct seat *seat)
{
	for (struct bin *bin = seat->bins; bin < seat->bins + seat->top_bin; bin++)
		return_bin(seat, bin);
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
	if (!owner) {
		/* The host finds a dead owner's pages where its ledger has memory: fault some in. */
		cas(entry_at(seat, unit << SHARC_UNIT_SHIFT), &(u64){ 0 }, 0);
		seat->bin_of[unit] = bin - seat->bins;
		bin->units[bin->count++] = unit;
	}
	stack_blocks(seat, bin, unit, sharc_hint_free(hint));
	return true;
}

/* Takes what others have freed in the bin's own pages; or else makes room for one more. */
static bool reclaim(struct seat *seat, struct bin *bin)
{
	for (u32 i = 0; i < bin->count; i++) {
		enter_page(seat, bin->units[i]);
		if (claim_page(seat, bin, bin->units[i], seat->heap->id))
			return true;
	}
	if (bin->count == most_pages(seat)) {
		return_page(seat, bin->units[0], 0);
		memmove(bin->units, bin->units + 1, --bin->count * sizeof(*bin->units));
	}
	return false;
}

/* Gives 1 if the page is claimed, 0 or -ENOMEM. */
static int try_advert(struct seat *seat, struct bin *bin, u64 unit, __u64 *advert)
{
	const __u64 *word = word_at(seat, sharc_hint_of(unit));
	u64 bit = 1ULL << unit % 64, hint = load(word);

	/* Classes share bitmaps, so this may be the advert of another's page. */
	if (sharc_hint_key(hint) != bin->key && sharc_hint_open(hint) &&
	    sharc_bitmap(sharc_hint_key(hint)) == sharc_bitmap(bin->key))
		return 0;
	enter_page(seat, unit);
	if (!sharc__populate(seat->heap, entry_at(seat, unit << SHARC_UNIT_SHIFT),
			     SHARC_UNIT_SIZE / 4))
		return -ENOMEM;
	/* First, so that whoever makes the page worth a claim after this sets it again. */
	__atomic_and_fetch(advert, ~bit, __ATOMIC_SEQ_CST);
	if (claim_page(seat, bin, unit, 0))
		return 1;
	hint = load(word);
	if (sharc_hint_open(hint) && sharc_bitmap(sharc_hint_key(hint)) == sharc_bitmap(bin->key))
		__atomic_or_fetch(advert, bit, __ATOMIC_SEQ_CST);
	return 0;
}

/* Goes once round the heap, from where the last search ended.  Gives as try_advert() does. */
static int find_page(struct seat *seat, struct bin *bin)
{
	u32 first = sharc_first_unit(seat->heap->size);
	u32 low = first / 64, high = (load(&tables_of(seat->heap)->pages_end) + 63) / 64;
	u32 at = bin->cursor / 64;

	for (u32 left = high > low ? high - low : 0; left--; at++) {
		__u64 *advert;

		at = at < low || at >= high ? low : at;
		advert = word_at(seat, sharc_advert_of(at * 64ULL, bin->key));
		for (u64 bits = load(advert); bits; bits &= bits - 1) {
			int result;

			bin->cursor = at * 64 + __builtin_ctzll(bits);
			result = try_advert(seat, bin, bin->cursor, advert);
			if (result)
				return result;
		}
	}
	return 0;
}

/* Asks for more each time, and maps them in one step instead of a fault for each. */
static int ask_for_pages(struct seat *seat, struct bin *bin)
{
	struct sharc_cmd cmd = { .key = bin->key, .value = bin->grant ?: 1 };
	int saved = errno, error = sharc__call(seat->heap, SHARC_OP_PAGES, &cmd);
	char *start = seat->base + (cmd.object << SHARC_UNIT_SHIFT);

	if (error || !cmd.result)
		return error;
	bin->grant = MIN(2 * cmd.value, SHARC_MAX_GRANT);
	bin->cursor = cmd.object;
	madvise(start, cmd.result << SHARC_UNIT_SHIFT, MADV_POPULATE_WRITE);
	if (cmd.result > 1)
		madvise((void *)((uintptr_t)entry_of(start) & -(uintptr_t)seat->heap->page_size),
			(cmd.result << SHARC_UNIT_SHIFT) / 4, MADV_POPULATE_WRITE);
	errno = saved;
	return 0;
}

int sharc__refill(struct seat *seat, u32 number, u32 key)
{
	struct bin *bin = &seat->bins[number];
	bool returned = false;
	int error;

	bin->key = key;
	if (!bin->stack) {
		bin->stack = sharc__map_private(stack_size(seat, bin));
		if (!bin->stack)
			return -ENOMEM;
		empty_stack(seat, bin);
		seat->top_bin = MAX(seat->top_bin, number + 1);
	}
	for (;;) {
		const char *object = *top_of(seat, number);

		if (object) {
			gate_pass(seat, object - seat->base);
			gate_leave(seat);
			if (!load(isa_of(object)))
				return 0;
			seat->tops[number] -= sizeof(void *);
		} else if (!reclaim(seat, bin) && (error = find_page(seat, bin)) <= 0) {
			gate_leave(seat);
			error = error ?: ask_for_pages(seat, bin);
			if (error && (!lacks_room(error) || returned))
				return error;
			/* This thread's own pages may have all that is free. */
			if (error)
				sharc__return_pages(seat);
			returned |= !!error;
		}
	}
}
