/* SPDX-License-Identifier: MIT */
/* A thread's table of entries.  All of this needs table_enter() or sharc__table_seize(). */
#ifndef SHARC_OBJECT_TABLE_H
#define SHARC_OBJECT_TABLE_H

#include "object/bias.h"

#pragma GCC visibility push(hidden)

/* These need sharc__lock instead.  Those with a result give false if there is no memory. */
bool sharc__table_open(struct seat *seat);
/* Before a fork, since the child does not get the record that has the number. */
void sharc__table_count(struct seat *seat);
/* For a forked child, with the table that the host has copied or without. */
bool sharc__table_inherit(struct seat *seat);
void sharc__table_abandon(struct seat *seat);

/* The host has refunded every entry. */
void sharc__table_empty(struct seat *seat);
/* Gives up all the room that it does not need, because its thread has ended. */
void sharc__table_shrink(struct seat *seat);
/* False if the table is as full as it should be, and cannot grow. */
bool sharc__table_make_room(struct seat *seat);
void sharc__table_has_slack(struct seat *seat);

/*
 * For any thread.  Gives a bit for each kind of entry that a table had for @address at some
 * moment of the call, and adds them to @sum.  A rider is a kind of its own.
 */
#define GLIMPSED_RIDER (1U << 16)
#define GLIMPSED_REFERENCES ((1U << SHARC_ENTRY_SCALES) - 1)
u32 sharc__table_glimpse(const struct seat *seat, u64 address, struct sharc_holding *sum);

__u64 *sharc__table_search(const struct table *table, u64 key, bool thorough);
/* An empty slot for a reference to @address, or NULL. */
__u64 *sharc__table_vacancy(struct seat *seat, u64 address);
/* False only if the table is quite full. */
bool sharc__table_place(struct seat *seat, u64 entry);

hot_inline __u64 *home_slot(const struct table *table, u64 address)
{
	return &table->slots[sharc_probe(address, 0) & table->mask];
}

hot_inline bool is_rider(u64 entry)
{
	u64 flags = entry & (SHARC_ENTRY_NO_SPARE | SHARC_ENTRY_NO_ROOM);

	return sharc_entry_digit(entry) == 1 &&
	       flags != (SHARC_ENTRY_NO_SPARE | SHARC_ENTRY_NO_ROOM);
}

hot_inline bool is_idle(u64 entry)
{
	return sharc_entry_digit(entry) == 1 && !(entry & SHARC_ENTRY_NO_SPARE);
}

hot_inline bool is_match(u64 entry, u64 key, bool thorough)
{
	return (entry & SHARC_ENTRY_KEY) == key && !(thorough && is_idle(entry));
}

/*
 * The slot of an entry with @key, or NULL.  A @thorough search is for a reference or a note,
 * so it passes over idle riders.  The other kind may miss an entry.
 */
hot_inline __u64 *table_find(const struct table *table, u64 key, bool thorough)
{
	__u64 *home = home_slot(table, sharc_entry_address(key));

	if (likely(is_match(load(home), key, thorough)))
		return home;
	return sharc__table_search(table, key, thorough);
}

hot_inline bool is_note(u64 entry)
{
	return !sharc_entry_digit(entry);
}

hot_inline bool table_insert(struct seat *seat, u64 entry)
{
	__u64 *home = home_slot(&seat->table, sharc_entry_address(entry));

	invariant(has_table(seat));
	if (unlikely(is_note(entry) || load(home) || seat->fast->room <= 0))
		return sharc__table_place(seat, entry);
	store(home, entry);
	store(&seat->fast->room, seat->fast->room - 1);
	return true;
}

/* It comes before any change to an entry but a flip. */
void sharc__rider_ends(sharc_heap *heap, u64 entry);

/* Any slot of the table may move. */
hot_inline void table_remove(struct seat *seat, __u64 *slot)
{
	struct sharc_fast *fast = seat->fast;

	invariant(has_table(seat));
	if (is_note(load(slot)))
		seat->table.notes--;
	else if (unlikely(is_rider(load(slot))))
		sharc__rider_ends(seat->heap, load(slot));
	store(slot, 0);
	store(&fast->room, fast->room + 1);
	if (unlikely(fast->room > fast->most_room))
		sharc__table_has_slack(seat);
}

#pragma GCC visibility pop

#endif
