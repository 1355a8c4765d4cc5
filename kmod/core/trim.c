// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Giving memory back.  Empty pages and free spans are each kept up to a budget.
 * The budget grows when memory that was just given back is needed again, and
 * shrinks when what is kept goes unused, so a steady program takes no faults
 * and an idle heap holds little and runs no timer.
 *
 * A thread that loads a field may touch the header of a block that has been
 * freed since.  It marks the block busy and then reads the field again, so
 * memory can go once a barrier shows no busy record inside it.
 *
 *   what         unit->state           hint          goes to
 *   empty page   0                     no owner      aged at a tick; withdrawn if over budget
 *   aged page    0                     AGED          withdrawn if over BASE_BUDGET at a tick
 *   withdrawn    WITHDRAWN             the host's    back to the clients, by page_mend()
 *   ... and free WITHDRAWN, RETIRING   the host's    given back; only withdrawn if it is busy
 *   free span    WARM                                reused; aged; retiring if over budget
 *   aged span    WARM, AGED                          reused; retiring if over BASE_BUDGET at a tick
 *   retiring     WARM, RETIRING                      given back; stays free if it is busy
 *
 * WITHDRAWN and RETIRING last only for one call of retire_pages() or retire_spans().
 */
#include "ledger.h"
#include "page.h"
#include "space.h"
#include "trim.h"
#include "util.h"
#include "window.h"

#define BASE_BUDGET 64 /* 4 MiB */
#define MIN_SLACK 32
#define TICK_MS 1000

static void publish_trim_at(struct heap *heap)
{
	/* The slack grows with the heap because a trim looks at every page. */
	shared_store(&heap->tables->trim_at,
		     heap->page_cache.budget + max_t(u32, MIN_SLACK, heap->pages / 16));
}

void trim_init(struct heap *heap)
{
	heap->page_cache = (struct cache){ .budget = BASE_BUDGET };
	heap->span_cache = heap->page_cache;
	heap->span_peak = heap->span_units;
	publish_trim_at(heap);
}

static void spare_unit_of(struct heap *heap, u64 object)
{
	struct sharc_unit *unit = unit_at(heap, unit_of(object));

	if (unit)
		unit->state &= ~UNIT_RETIRING;
}

static void spare_busy_units(struct heap *heap)
{
	struct client *client;
	struct busy busy;

	host_barrier();
	for_each_client(heap, client) {
		for_each_busy(client, &busy)
			spare_unit_of(heap, busy.object);
		for_each_cursor(client, &busy)
			spare_unit_of(heap, busy.object);
	}
}

static bool trimmed_lately(const struct cache *cache, u64 now)
{
	return now - cache->trimmed_at < TICK_MS;
}

static void cache_trimmed(struct cache *cache, u32 units)
{
	u64 now = host_now();

	if (!units)
		return;
	cache->trimmed = (trimmed_lately(cache, now) ? cache->trimmed : 0) + units;
	cache->trimmed_at = now;
}

/* How many units may be kept in all, if this one is to be among them. */
static u32 allowance(u32 keep, bool aged)
{
	return aged ? BASE_BUDGET : keep;
}

/* Keeps the @keep units that were freed last, except aged ones beyond the base budget. */
static u32 retire_spans(struct heap *heap, u32 keep, bool aging)
{
	u32 *link, index, kept = 0, retired = 0;
	struct sharc_unit *unit;

	for (index = heap->warm_spans; index; index = unit->next) {
		unit = unit_at(heap, index);
		if (kept + unit->size > allowance(keep, aging && unit->state & UNIT_AGED))
			unit->state |= UNIT_RETIRING;
		else
			kept += unit->size;
		if (aging)
			unit->state |= UNIT_AGED;
		breathe(index);
	}
	if (kept == heap->warm_units)
		return 0;

	spare_busy_units(heap);
	for (link = &heap->warm_spans; *link;) {
		u32 count, described;

		index = *link;
		unit = unit_at(heap, index);
		if (!(unit->state & UNIT_RETIRING)) {
			link = &unit->next;
			continue;
		}
		*link = unit->next;
		count = unit->size;
		for (described = unit->layout ? count : 1; described--; breathe(described))
			*space_unit(heap, index + described) = (struct sharc_unit){};
		space_give(heap, index, count);
		retired += count;
	}
	heap->warm_units -= retired;
	return retired;
}

/* Takes an empty page away from the clients, if its headers agree with its hint. */
static bool page_withdraw(struct heap *heap, u32 index, u64 hint)
{
	struct sharc_unit *unit = unit_at(heap, index);

	if (!shared_cas(arena_at(heap, sharc_hint_of(index)), &hint, hint | SHARC_HINT_OWNER_MASK))
		return false;
	unit->state = UNIT_WITHDRAWN;
	if (page_free_blocks(heap, index) == SHARC_UNIT_SIZE / unit->size)
		unit->state |= UNIT_RETIRING;
	return true;
}

/* Sets the clients' count of empty pages to the number that stay, and says if any may go. */
static bool withdraw_pages(struct heap *heap, u32 keep, bool aging)
{
	u64 counted = empty_pages(heap);
	u32 index, kept = 0;
	bool any = false;

	for_each_unit(heap, index) {
		const struct sharc_unit *unit = unit_at(heap, index);
		u64 hint;

		if (!unit || unit->kind != SHARC_UNIT_PAGE)
			continue;
		hint = arena_load(heap, sharc_hint_of(index));
		if (!sharc_hint_empty(hint))
			continue;
		if (kept >= allowance(keep, aging && hint & SHARC_HINT_AGED)) {
			any |= page_withdraw(heap, index, hint);
			continue;
		}
		kept++;
		if (aging)
			shared_cas(arena_at(heap, sharc_hint_of(index)), &hint,
				   hint | SHARC_HINT_AGED);
	}
	word_add(heap, arena_at(heap, SHARC_PAGES_EMPTIED), kept - counted);
	return any;
}

static u32 retire_pages(struct heap *heap, u32 keep, bool aging)
{
	u32 index, first = 0, count = 0, retired = 0;

	if (!withdraw_pages(heap, keep, aging))
		return 0;
	spare_busy_units(heap);
	for_each_unit(heap, index) {
		struct sharc_unit *unit = unit_at(heap, index);

		if (!unit || unit->kind != SHARC_UNIT_PAGE || !unit->state)
			continue;
		if (!(unit->state & UNIT_RETIRING)) {
			unit->state = 0;
			page_mend(heap, index, SHARC_OWNER_HOST);
			continue;
		}
		arena_store(heap, sharc_hint_of(index), 0);
		*unit = (struct sharc_unit){};
		if (count && index != first + count) {
			space_give(heap, first, count);
			count = 0;
		}
		if (!count++)
			first = index;
		retired++;
	}
	if (count)
		space_give(heap, first, count);
	heap->pages -= retired;
	publish_trim_at(heap);
	return retired;
}

static void trim_spans(struct heap *heap)
{
	struct cache *cache = &heap->span_cache;

	/* As with pages, the slack pays for walking the list. */
	if (heap->warm_units > cache->budget + cache->budget / 8)
		cache_trimmed(cache, retire_spans(heap, cache->budget, false));
}

static void trim_pages(struct heap *heap)
{
	struct cache *cache = &heap->page_cache;

	if (empty_pages(heap) > (s64)heap->tables->trim_at)
		cache_trimmed(cache, retire_pages(heap, cache->budget, false));
}

int op_trim(struct core_request *request)
{
	trim_pages(request->heap);
	return 0;
}

void trim_all(struct heap *heap)
{
	retire_spans(heap, 0, false);
	if (empty_pages(heap))
		retire_pages(heap, 0, false);
}

/* Whatever the clients' count of empty pages says. */
void trim_for_room(struct heap *heap)
{
	retire_spans(heap, 0, false);
	retire_pages(heap, 0, false);
}

void trim_missed(struct heap *heap, struct cache *cache, u32 units)
{
	u64 now = host_now();

	if (trimmed_lately(cache, now) && cache->trimmed) {
		units = min_t(u32, units, cache->trimmed);
		cache->trimmed -= units;
		cache->budget = min_t(u64, (u64)cache->budget + units, heap->units);
		/* Spans of many sizes would otherwise be kept without end. */
		if (cache == &heap->span_cache)
			cache->budget = min_t(u32, cache->budget, BASE_BUDGET + heap->span_peak);
		if (!heap->tick_at) {
			heap->tick_at = now + TICK_MS;
			host_schedule(heap, TICK_MS);
		}
	}
	publish_trim_at(heap);
}

static void cache_shrink(struct cache *cache, u32 units)
{
	core_assert(cache->budget >= BASE_BUDGET);
	cache->budget -= min_t(u32, units, cache->budget - BASE_BUDGET);
}

static void age_caches(struct heap *heap)
{
	u64 reuses = heap->reuses + arena_load(heap, SHARC_PAGES_REFILLED);

	if (reuses == heap->reuses_seen)
		trim_init(heap);
	heap->reuses_seen = reuses;
	cache_shrink(&heap->span_cache, retire_spans(heap, heap->span_cache.budget, true));
	cache_shrink(&heap->page_cache, retire_pages(heap, heap->page_cache.budget, true));
	publish_trim_at(heap);
}

/* Runs after each share of deferred work, which may have freed memory. */
void trim_tick(struct heap *heap)
{
	u64 now;

	trim_spans(heap);
	trim_pages(heap);
	if (!heap->tick_at)
		return;
	now = host_now();
	if (now >= heap->tick_at) {
		age_caches(heap);
		heap->tick_at = now + TICK_MS;
	}
	if (heap->page_cache.budget > BASE_BUDGET || heap->span_cache.budget > BASE_BUDGET)
		host_schedule(heap, heap->tick_at - now);
	else
		heap->tick_at = 0;
}
