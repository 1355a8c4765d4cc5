// SPDX-License-Identifier: MIT
/*
 * Pages of small blocks.  A thread owns a few pages for each bin, and keeps a stack
 * of the free blocks that it has claimed in them.  Any other free is one store to
 * the isa and one addition to the page's hint.  layout.h describes the hints.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "object/gate.h"
#include "object/ledger.h"
#include "object/mapping.h"
#include "object/page.h"

/* For every number that a seat has not used. */
static void *no_block;
static struct bin no_bin = { .top = &no_block };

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
	u64 unit = (u64)((char *)object - seat->base) >> SHARC_UNIT_SHIFT, old, new;
	struct bin *bin;

	invariant(is_inside(seat));
	clear_header(object, isa);
	if (find_bin(seat, object, &bin))
		return push_block(bin, object);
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

/* Makes an empty stack fit one page more.  Inside the gate, so that a forked child finds it whole. */
static bool grow_stack(struct bin *bin)
{
	void **stack;

	if (bin->count < bin->room)
		return true;
	stack = calloc(1 + (bin->count + 1) * (SHARC_UNIT_SIZE / block_size(bin)), sizeof(*stack));
	if (!stack)
		return false;
	free(bin->stack);
	bin->top = bin->stack = stack;
	bin->room = bin->count + 1;
	return true;
}

/* Likewise inside the gate. */
static struct bin *make_bin(struct seat *seat, u32 number, u32 key)
{
	struct bin *bin;

	if (number >= seat->n_bins) {
		u32 count = MAX(number + 1, 2 * seat->n_bins);
		struct bin **bins = reallocarray(seat->bins, count, sizeof(struct bin *));

		if (!bins)
			return NULL;
		while (seat->n_bins < count)
			bins[seat->n_bins++] = &no_bin;
		seat->bins = bins;
	}
	if (seat->bins[number] != &no_bin)
		return seat->bins[number];
	bin = malloc(sizeof(*bin));
	if (!bin)
		return NULL;
	*bin = (struct bin){ .top = &no_block, .key = key };
	return seat->bins[number] = bin;
}

void sharc__bins_free(struct seat *seat)
{
	while (seat->n_bins) {
		struct bin *bin = seat->bins[--seat->n_bins];

		if (bin != &no_bin) {
			free(bin->stack);
			free(bin);
		}
	}
	free(seat->bins);
	seat->bins = NULL;
	memset(seat->owned, 0, sizeof(seat->owned));
}

/* Fills an empty stack with up to @wanted of a page's free blocks, the lowest on top. */
static void stack_blocks(struct seat *seat, struct bin *bin, u64 unit, u32 wanted)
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
	bin->top = stack + count;
	seat->owned[unit % OWNED_PAGES] = (struct owned){ unit, bin };
}

/* After a death, the host finds a thread's pages by these. */
static u64 note_of(const struct seat *seat, u64 unit)
{
	return ((uintptr_t)seat->base + (unit << SHARC_UNIT_SHIFT)) | SHARC_NOTE_PAGE;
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
	if (seat->owned[unit % OWNED_PAGES].unit == unit)
		seat->owned[unit % OWNED_PAGES].unit = 0;
	do
		new = (old & ~SHARC_HINT_OWNER_MASK) + (claimed << SHARC_HINT_FREE_SHIFT);
	while (!cas(hint, &old, new));
	announce(seat, unit, old, new);
	sharc__unnote(seat, note_of(seat, unit));
	gate_leave(seat);
}

static void return_bin(struct seat *seat, struct bin *bin)
{
	u32 claimed[BIN_PAGES] = { 0 }, i = 0;

	for (; *bin->top; bin->top--) {
		while (bin->units[i] != offset_in(seat->heap, *bin->top) >> SHARC_UNIT_SHIFT)
			i = (i + 1) % bin->count;
		claimed[i]++;
	}
	while (bin->count) {
		bin->count--;
		return_page(seat, bin->units[bin->count], claimed[bin->count]);
	}
}

void sharc__return_pages(struct seat *seat)
{
	for (u32 number = 0; number < seat->n_bins; number++)
		return_bin(seat, seat->bins[number]);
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
	if (!owner)
		bin->units[bin->count++] = unit;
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
	if (!grow_stack(bin) || !sharc__ledger_has_room(seat) ||
	    !sharc__note(seat, note_of(seat, unit)))
		return -ENOMEM;
	/* First, so that whoever makes the page worth a claim after this sets it again. */
	__atomic_and_fetch(advert, ~bit, __ATOMIC_SEQ_CST);
	if (claim_page(seat, bin, unit, 0))
		return 1;
	sharc__unnote(seat, note_of(seat, unit));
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

	reach(seat->heap);
	for (u32 left = high > low ? high - low : 0; left--; at++) {
		__u64 *advert;

		at = at < low || at >= high ? low : at;
		advert = word_at(seat, sharc_advert_of(at * 64ULL, bin->key));
		for (u64 bits = load(advert); bits; bits &= bits - 1) {
			int result;

			bin->cursor = at * 64 + __builtin_ctzll(bits);
			reach(seat->heap);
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
	store(&seat->heap->has_grown, true);
	bin->grant = MIN(2 * cmd.value, SHARC_MAX_GRANT);
	bin->cursor = cmd.object;
	madvise(start, cmd.result << SHARC_UNIT_SHIFT, MADV_POPULATE_WRITE);
	errno = saved;
	return 0;
}

int sharc__refill(struct seat *seat, u32 number, u32 key)
{
	bool returned = false;
	struct bin *bin;
	int error;

	gate_pass(seat, SHARC_BUSY_NOTHING);
	bin = make_bin(seat, number, key);
	gate_leave(seat);
	if (!bin)
		return -ENOMEM;
	for (;;) {
		const char *object = *bin->top;

		if (object) {
			gate_leave(seat);
			if (!load(isa_of(object)))
				return 0;
			bin->top--;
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
