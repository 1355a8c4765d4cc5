// SPDX-License-Identifier: MIT
/*
 * References belong to the process, but each thread records them in a table of its own.
 * So a thread that releases what another retained has to find an entry and take from it.
 * Here are that search, the entries that count in larger scales, and the notes.
 */
#include "object/count.h"

/* Only a ledger can give a reference back after a death. */
static void pin_unrecorded(void *object)
{
	if (sharc__pin(object, 0))
		sharc__log(
			"%p is pinned until its heap ends: this process has no room to record it",
			object);
}

/* Each step takes away before it adds, so that a death in between leaves the count too high. */
static bool carry(struct seat *seat, uintptr_t address)
{
	for (u64 scale = 0; scale < SHARC_ENTRY_SCALES; scale++) {
		__u64 *slot = table_find(&seat->table, address | scale, true);
		u64 entry = slot ? load(slot) : 0, digit = sharc_entry_digit(entry) + 1ULL;

		if (!slot)
			return table_insert(
				seat, sharc_entry(address | scale, 1, false, SHARC_ENTRY_SLOW));
		entry_set(seat, slot,
			  digit > SHARC_ENTRY_PAID_MAX ? digit - SHARC_ENTRY_CARRY : digit,
			  sharc_entry_has_spare(entry));
		if (digit <= SHARC_ENTRY_PAID_MAX)
			return true;
	}
	return false;
}

void sharc__record_slow(struct seat *seat, void *object)
{
	if (!carry(seat, (uintptr_t)object))
		pin_unrecorded(object);
}

/* Takes one from an entry of @scale, and makes all but one reference of it into smaller entries. */
static void borrow(struct seat *owner, __u64 *slot, void *object, u64 scale)
{
	entry_forget(owner, slot, false);
	while (scale--) {
		u64 slow = scale ? SHARC_ENTRY_SLOW : slowness(owner->heap, load(isa_of(object)));

		if (!table_insert(owner, sharc_entry((uintptr_t)object | scale,
						     SHARC_ENTRY_CARRY - 1, false, slow)))
			pin_unrecorded(object);
	}
}

/* Each looks for @key in a table that the caller has, and gives -ESTALE if it is not there. */
typedef int taker(struct seat *owner, u64 key);

static int take_reference(struct seat *owner, u64 address)
{
	for (u64 scale = 0; scale < SHARC_ENTRY_SCALES; scale++) {
		__u64 *slot = table_find(&owner->table, address | scale, true);

		if (slot && !scale)
			return entry_forget(owner, slot, false);
		if (slot) {
			borrow(owner, slot, (void *)(uintptr_t)address, scale);
			return 1;
		}
	}
	return -ESTALE;
}

static int take_note(struct seat *owner, u64 key)
{
	__u64 *slot = table_find(&owner->table, key, true);

	if (slot)
		table_remove(owner, slot);
	return slot ? 0 : -ESTALE;
}

static int take_from(struct seat *owner, u64 key, taker *take, bool likely_giver)
{
	int result;

	if (!(likely_giver && !load(&owner->bias.biased)) &&
	    !sharc__table_glimpse(owner, sharc_entry_address(key), NULL))
		return -ESTALE;
	sharc__table_seize(owner);
	result = take(owner, key);
	sharc__table_yield(owner);
	return result;
}

/*
 * Other threads may retain ahead of a search and release behind it, so only with all their
 * tables at once does a miss prove misuse.  Whoever else has a table has only one.
 */
static int take_from_all(struct seat *seat, u64 key, taker *take)
{
	struct seat *other, *seized = NULL;
	int result = -ESTALE;

	lock(&seat->heap->search_lock);
	for (bool more = true; more;) {
		more = false;
		for_each_seat(seat->heap, other) {
			if (other == seat || other->is_seized)
				continue;
			sharc__table_seize(other);
			other->is_seized = more = true;
			other->next_seized = seized;
			seized = other;
		}
	}
	for (other = seized; other; other = other->next_seized) {
		if (result < 0)
			result = take(other, key);
		other->is_seized = false;
		sharc__table_yield(other);
	}
	unlock(&seat->heap->search_lock);
	return result;
}

static int take_anywhere(struct seat *seat, u64 key, taker *take)
{
	struct seat *other;
	int result;

	invariant(is_inside(seat));
	table_enter(seat);
	result = take(seat, key);
	table_leave(seat);
	if (result < 0 && seat->last_giver)
		result = take_from(seat->last_giver, key, take, true);
	if (result >= 0)
		return result;
	for_each_seat(seat->heap, other) {
		result = other == seat ? -ESTALE : take_from(other, key, take, false);
		if (result >= 0) {
			seat->last_giver = other;
			return result;
		}
	}
	return take_from_all(seat, key, take);
}

int sharc__forget_elsewhere(struct seat *seat, void *object)
{
	return take_anywhere(seat, (uintptr_t)object, take_reference);
}

bool sharc__ledger_has_room(struct seat *seat)
{
	bool has;

	if (likely(load(&seat->fast->room) > 0))
		return true;
	table_enter(seat);
	has = sharc__table_make_room(seat);
	table_leave(seat);
	return has;
}

bool sharc__note(struct seat *seat, u64 key)
{
	bool noted;

	invariant(is_inside(seat));
	table_enter(seat);
	noted = sharc__table_place(seat, sharc_entry(key, 0, false, SHARC_ENTRY_SLOW));
	table_leave(seat);
	return noted;
}

bool sharc__unnote(struct seat *seat, u64 key)
{
	return !take_anywhere(seat, key, take_note);
}

u32 sharc__glimpse_tables(const sharc_heap *heap, const void *object, struct sharc_holding *sum)
{
	struct seat *seat;
	u32 kinds = 0;

	for_each_seat(heap, seat)
		kinds |= sharc__table_glimpse(seat, (uintptr_t)object, sum);
	return kinds;
}

struct sharc_holding sharc__holding(const sharc_heap *heap, const void *object)
{
	struct sharc_holding sum = { 0 };

	sharc__glimpse_tables(heap, object, &sum);
	return sum;
}

static int find_dying(struct seat *owner, u64 address)
{
	return table_find(&owner->table, address | SHARC_NOTE_DYING, true) ||
			       table_find(&owner->table, address | SHARC_NOTE_HOOKED, true) ?
		       0 :
		       -ESTALE;
}

bool sharc__is_tearing_down(sharc_heap *heap, const void *object)
{
	u64 isa = checked_isa(heap, object);
	struct seat *seat;
	bool noted;

	if (!sharc_isa_dying(isa) || sharc_isa_owner(isa) != heap->id)
		return false;
	seat = must_seat_in(heap);
	gate_pass(seat, SHARC_BUSY_NOTHING);
	noted = !take_anywhere(seat, (uintptr_t)object, find_dying);
	gate_leave(seat);
	return noted;
}

/* The flag changes nothing that the host counts, so this needs no gate. */
void sharc__heed_hooks(const sharc_heap *heap)
{
	struct seat *seat;

	for_each_seat(heap, seat) {
		store(&seat->fast->isa, inline_isa(heap));
		sharc__table_seize(seat);
		for (u64 index = 1; index <= seat->table.mask; index++) {
			u64 entry = load(&seat->table.slots[index]);
			const void *object = (void *)(uintptr_t)sharc_entry_address(entry);

			if (!is_note(entry))
				store(&seat->table.slots[index],
				      entry | slowness(heap, load(isa_of(object))));
		}
		sharc__table_yield(seat);
	}
}
