// SPDX-License-Identifier: MIT
/*
 * A table has a size in proportion to its entries: past the first few, each has between
 * 13 and 56 bytes.  Small tables are kept emptier, so that nearly every entry is in its home
 * slot, where the inline paths look.  They may also stay when they have emptied, so that a
 * program which works in batches makes no system call.  layout.h describes the hashing.
 */
#include <string.h>
#include <sys/param.h>

#include "object/mapping.h"
#include "object/parcel.h"
#include "object/table.h"

/* NOLINTBEGIN(misc-redundant-expression): that they are equal is the point */
_Static_assert(SHARC_FAST_NO_SPARE == SHARC_ENTRY_NO_SPARE && SHARC_FAST_SLOW == SHARC_ENTRY_SLOW &&
		       SHARC_FAST_NO_ROOM == SHARC_ENTRY_NO_ROOM &&
		       SHARC_FAST_SINGLE >> SHARC_ENTRY_PAID_SHIFT == 1 &&
		       SHARC_FAST_ADDRESS == (SHARC_ENTRY_KEY | SHARC_TAGGED) &&
		       SHARC_FAST_FACTOR == SHARC_HOME_FACTOR &&
		       SHARC_FAST_SHIFT + 3 == SHARC_HOME_SHIFT,
	       "the inline paths know the entries");
/* NOLINTEND(misc-redundant-expression) */

#define SMALL_ORDER 15 /* 256 KiB */
#define ALWAYS_KEPT_ORDER 11 /* 16 KiB, for each thread */
#define MOST_KEPT_BYTES (sizeof(u64) << SMALL_ORDER) /* for all threads together */
#define NEAR_PROBES 3

/* In slot 0.  It is not empty, and matches nothing, not even NULL. */
#define BLOCKER SHARC_ENTRY_SLOW

static u32 order_of(const struct table *table)
{
	return table->glimpse & SHARC_TABLE_ORDER;
}

static size_t bytes_of(u32 order)
{
	return sizeof(u64) << order;
}

static int64_t most_entries(u32 order)
{
	return (order <= SMALL_ORDER ? 3LL : 5LL) << order >> 3;
}

static int64_t least_entries(u32 order)
{
	return (1LL << order) / 7;
}

static int64_t entries_of(const struct seat *seat)
{
	return most_entries(order_of(&seat->table)) - seat->fast->room;
}

__u64 *sharc__table_search(const struct table *table, u64 key, bool thorough)
{
	for (u32 probe = 1; probe < table->probes; probe++) {
		__u64 *slot =
			&table->slots[sharc_probe(sharc_entry_address(key), probe) & table->mask];
		u64 entry = load(slot);

		if (is_match(entry, key, thorough))
			return slot;
		if (!entry && !thorough && probe >= NEAR_PROBES)
			break;
	}
	return NULL;
}

u32 sharc__table_glimpse(const struct seat *seat, u64 address, struct sharc_holding *sum)
{
	struct sharc_holding part;
	u64 moves;
	u32 kinds;

	do {
		moves = load(&seat->record->moves);
		uintptr_t table = load(&seat->table.glimpse), order = table & SHARC_TABLE_ORDER;
		const __u64 *slots = (const __u64 *)(table - order);
		u64 probes = load(&seat->record->probes);

		part = (struct sharc_holding){ 0 };
		kinds = 0;
		/* Each read of a table that has been given back would fill a hole. */
		for (u64 probe = 0; probe < probes && load(&seat->record->moves) == moves;
		     probe++) {
			u64 entry =
				load(&slots[sharc_probe(address, probe) & ((1ULL << order) - 1)]);

			if (sharc_entry_address(entry) != address)
				continue;
			kinds |=
				is_rider(entry) ? GLIMPSED_RIDER : 1U << (entry & SHARC_ENTRY_KIND);
			sharc_holding_add(&part, entry, address);
		}
	} while (load(&seat->record->moves) != moves);
	if (sum) {
		sum->paid += part.paid;
		sum->spares += part.spares;
	}
	return kinds;
}

/* An empty slot for @entry, or NULL.  A page's note leaves its home to the page's first object. */
static __u64 *find_vacancy(__u64 *slots, u64 mask, u64 entry, u32 *probes)
{
	for (u32 probe = (entry & SHARC_ENTRY_KIND) == SHARC_NOTE_PAGE; probe < SHARC_MAX_PROBES;
	     probe++) {
		__u64 *slot = &slots[sharc_probe(sharc_entry_address(entry), probe) & mask];

		if (!load(slot)) {
			*probes = MAX(*probes, probe + 1);
			return slot;
		}
	}
	return NULL;
}

__u64 *sharc__table_vacancy(struct seat *seat, u64 address)
{
	struct table *table = &seat->table;
	__u64 *slot = find_vacancy(table->slots, table->mask, address, &table->probes);

	store(&seat->record->probes, table->probes);
	return slot;
}

static void unkeep(struct seat *seat)
{
	if (seat->table.kept)
		__atomic_sub_fetch(&seat->heap->kept_bytes, bytes_of(order_of(&seat->table)),
				   __ATOMIC_RELAXED);
	seat->table.kept = false;
}

static bool keep(struct seat *seat)
{
	u64 *kept = &seat->heap->kept_bytes, old = load(kept),
	    bytes = bytes_of(order_of(&seat->table));

	while (old + bytes <= MOST_KEPT_BYTES && !seat->table.kept)
		seat->table.kept = cas(kept, &old, old + bytes);
	return seat->table.kept;
}

/* Makes a table the seat's.  The store to the record's @table is the one that a death may follow. */
static void install(struct seat *seat, struct parcel *parcel, u32 order, u32 probes,
		    int64_t entries)
{
	struct sharc_record *record = seat->record;
	struct sharc_fast *fast = seat->fast;
	struct table *table = &seat->table;

	unkeep(seat);
	table->parcel = parcel;
	table->slots = (__u64 *)parcel->start;
	table->probes = probes;
	store(&table->slots[0], BLOCKER);
	store(&table->mask, (1ULL << order) - 1);
	store(&fast->mask, 0);
	store(&fast->table, (uintptr_t)table->slots - (uintptr_t)fast);
	store(&fast->room, most_entries(order) - entries);
	store(&fast->most_room,
	      order > ALWAYS_KEPT_ORDER ? most_entries(order) - least_entries(order) : INT64_MAX);

	store(&record->probes, MAX(probes, load(&record->probes)));
	store(&record->table, parcel->offset | order);
	store(&table->glimpse, (uintptr_t)table->slots | order);
	store(&record->moves, record->moves + 1);
	store(&record->probes, probes);
}

static struct parcel *take_parcel(sharc_heap *heap, u32 order)
{
	struct parcel *parcel = sharc__parcel_take(heap, MAX(order + 3, SHARC_PARCEL_SHIFT));

	if (!parcel || sharc__populate(heap, parcel->start, bytes_of(order)))
		return parcel;
	sharc__parcel_give(heap, parcel, bytes_of(order));
	return NULL;
}

/* A check reads a table as it found it when it began, and is over when it answers. */
static void outwait_check(struct seat *seat)
{
	light_fence();
	while (load(&seat->ledger->pause) & SHARC_PAUSE_HOST &&
	       !sharc__call(seat->heap, SHARC_OP_WAIT, &(struct sharc_cmd){ 0 }))
		;
}

static bool resize(struct seat *seat, u32 order)
{
	const struct table old = seat->table;
	struct parcel *parcel =
		order <= SHARC_TABLE_MAX_ORDER ? take_parcel(seat->heap, order) : NULL;
	u32 probes = 1;
	__u64 *slots;

	if (!parcel)
		return false;
	slots = (__u64 *)parcel->start;
	store(&slots[0], BLOCKER);
	for (u64 index = 1; index <= old.mask; index++) {
		u64 entry = load(&old.slots[index]);
		__u64 *slot;

		if (!entry)
			continue;
		slot = find_vacancy(slots, (1ULL << order) - 1, entry, &probes);
		if (!slot) {
			sharc__parcel_give(seat->heap, parcel, bytes_of(order));
			return false;
		}
		store(slot, entry);
	}
	install(seat, parcel, order, probes, entries_of(seat));
	outwait_check(seat);
	sharc__parcel_give(seat->heap, old.parcel, bytes_of(order_of(&old)));
	return true;
}

bool sharc__table_make_room(struct seat *seat)
{
	return seat->fast->room > 0 || resize(seat, order_of(&seat->table) + 1);
}

bool sharc__table_place(struct seat *seat, u64 entry)
{
	struct table *table = &seat->table;
	__u64 *slot;

	sharc__table_make_room(seat);
	while (!(slot = find_vacancy(table->slots, table->mask, entry, &table->probes)))
		if (entries_of(seat) < least_entries(order_of(table)) ||
		    !resize(seat, order_of(table) + 1))
			return false;
	store(&seat->record->probes, table->probes);
	store(slot, entry);
	store(&seat->fast->room, seat->fast->room - 1);
	table->notes += is_note(entry);
	return true;
}

/* The least order at which the table is at most twice as full as it has to be. */
static u32 fitting_order(const struct seat *seat, u32 order)
{
	while (entries_of(seat) > 2 * least_entries(order))
		order++;
	return order;
}

void sharc__table_has_slack(struct seat *seat)
{
	if (keep(seat) || !resize(seat, fitting_order(seat, ALWAYS_KEPT_ORDER)))
		store(&seat->fast->most_room, INT64_MAX);
}

void sharc__table_shrink(struct seat *seat)
{
	u32 order = fitting_order(seat, SHARC_TABLE_MIN_ORDER);

	if (order < order_of(&seat->table))
		resize(seat, order);
}

bool sharc__table_open(struct seat *seat)
{
	struct parcel *parcel = take_parcel(seat->heap, SHARC_TABLE_MIN_ORDER);

	if (parcel)
		install(seat, parcel, SHARC_TABLE_MIN_ORDER, 1, 0);
	return parcel;
}

void sharc__table_empty(struct seat *seat)
{
	struct table *table = &seat->table;

	memset(table->slots + 1, 0, table->mask * sizeof(u64));
	table->notes = 0;
	install(seat, table->parcel, order_of(table), 1, 0);
}

void sharc__table_count(struct seat *seat)
{
	struct table *table = &seat->table;

	table->counts = entries_of(seat) - table->notes;
	for (u64 index = 1; seat->heap->n_riders && index <= table->mask; index++)
		table->counts -= is_idle(table->slots[index]);
}

bool sharc__table_inherit(struct seat *seat)
{
	struct table *table = &seat->table;

	if (!sharc__populate(seat->heap, table->parcel->start, bytes_of(order_of(table))))
		return false;
	table->notes = 0;
	install(seat, table->parcel, order_of(table), table->probes, table->counts);
	return true;
}

void sharc__table_abandon(struct seat *seat)
{
	unkeep(seat);
	sharc__parcel_give(seat->heap, seat->table.parcel, 0);
	seat->table = (struct table){ 0 };
}
