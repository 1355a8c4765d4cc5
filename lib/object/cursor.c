// SPDX-License-Identifier: MIT
/*
 * Cursors, past the common case of <sharc/inline.h>.  A cursor's own memory may be gone when
 * its thread ends, so the seat has what it protects, and the cursor only says where:
 *
 *   key                   index
 *   0                     0          it is empty
 *   the seat's            a pair     the record names its object; see kmod/core/guard.c
 *   the seat's, COUNTING  in held[]  it has a reference
 *
 * A key is never used twice, so a cursor that has outlived its heap matches no seat.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "object/block.h"
#include "object/cursor.h"

#define COUNTING 1
#define PAIR_WORDS 2ULL
#define NO_PAIR (PAIR_WORDS * SHARC_CURSORS)

void sharc__cursors_begin(struct seat *seat)
{
	static u64 keys;

	seat->cursors.key = keys += 2 * COUNTING;
	seat->fast->key = seat->cursors.key;
}

/* Clears the seat's pairs, and takes one of its references; or gives NULL. */
static void *take_any(struct seat *seat)
{
	for (size_t i = 0; seat->record && i < SHARC_CURSORS; i++)
		sharc_fast_vacate(&seat->fast->cursors[i], &(sharc_cursor){ 0 });
	while (seat->cursors.room && !seat->cursors.held[seat->cursors.room - 1])
		seat->cursors.room--;
	return seat->cursors.room ? SHARC_STEAL(seat->cursors.held[seat->cursors.room - 1]) : NULL;
}

void sharc__cursors_forget(struct seat *seat)
{
	while (take_any(seat))
		;
	sharc__cursors_begin(seat);
}

/* A release may run a finalizer, so it is not under the lock. */
void sharc__cursors_end(void)
{
	void *held;

	do {
		held = NULL;
		lock(&sharc__lock);
		for (sharc_heap *heap = sharc__heaps; heap && !held; heap = heap->next)
			if (sharc__own_seat(heap) && !heap->closing)
				held = take_any(sharc__own_seat(heap));
		unlock(&sharc__lock);
		sharc_default_release(held);
	} while (held);
}

void sharc__cursors_inherit(sharc_heap *heap)
{
	void *held;

	for (struct seat *seat = heap->newest_seat; seat; seat = seat->older)
		while (!seat->bias.tid && (held = take_any(seat)))
			sharc_default_release(held);
}

static bool is_in(const sharc_cursor *cursor, const struct seat *seat)
{
	return seat && (cursor->key & ~(u64)COUNTING) == seat->cursors.key;
}

/* Empties @cursor, and gives the reference that it had, if any. */
static void *leave(struct seat *seat, sharc_cursor *cursor)
{
	void *held = NULL;

	if (cursor->key & COUNTING)
		held = SHARC_STEAL(seat->cursors.held[cursor->index]);
	else
		sharc_fast_vacate(sharc_fast_pair_at(seat->fast, cursor->index), cursor);
	*cursor = (sharc_cursor){ 0 };
	return held;
}

/* The lock keeps another thread from freeing a heap that is being looked at. */
static void *leave_any_heap(sharc_cursor *cursor)
{
	void *held = NULL;

	lock(&sharc__lock);
	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next)
		if (is_in(cursor, sharc__own_seat(heap)))
			held = leave(sharc__own_seat(heap), cursor);
	unlock(&sharc__lock);
	*cursor = (sharc_cursor){ 0 };
	return held;
}

/* As a field's, a cursor's reference goes through no hook. */
static void clear_from(struct seat *seat, sharc_cursor *cursor)
{
	void *held;

	if (!cursor->key)
		return;
	held = is_in(cursor, seat) ? leave(seat, cursor) : leave_any_heap(cursor);
	if (held && load(&heap_of(held)->hooked))
		sharc_default_release(held);
	else
		sharc_release(held);
}

void sharc_slow_clear(sharc_cursor *cursor)
{
	const struct front *front = own_front();

	clear_from(cursor->key == (sharc_fast_self()->key | COUNTING) ? front->seat : NULL, cursor);
}

void sharc_cursor_clear(sharc_cursor *cursor)
{
	sharc_fast_clear(cursor);
}

/* The index of the pair that @cursor has in @seat, or of a free one, or NO_PAIR. */
static u64 pair_for(const struct seat *seat, const sharc_cursor *cursor)
{
	u64 index = 0;

	if (cursor->key == seat->cursors.key)
		return cursor->index;
	while (index < NO_PAIR && sharc_fast_pair_at(seat->fast, index)->current)
		index += PAIR_WORDS;
	return index;
}

/* Gives what the pair is on now; or NULL, and leaves it as it was. */
static void *step(struct seat *seat, struct sharc_fast_pair *pair, const sharc_strong *field)
{
	u64 bits;

	do {
		bits = load(&field->bits);
		reach(seat->heap);
		if (SHARC_AUX_OF(bits) >= load(&seat->heap->extent))
			break;
		if (sharc_fast_step(pair, field, bits, (uintptr_t)seat->base + bits,
				    &seat->fast->one))
			return seat->base + bits;
	} while (load(&field->bits) != bits);
	store(&pair->next, pair->current);
	return NULL;
}

/* Under sharc__lock if it grows, so that a forked child finds the array whole. */
static u64 free_index(struct cursors *cursors)
{
	size_t room = cursors->room, more = MAX(room, 4);
	void **held;

	for (size_t index = 0; index < room; index++)
		if (!cursors->held[index])
			return index;
	lock(&sharc__lock);
	held = reallocarray(cursors->held, room + more, sizeof(*held));
	if (held) {
		memset(held + room, 0, more * sizeof(*held));
		cursors->held = held;
		cursors->room += more;
	}
	unlock(&sharc__lock);
	if (!held) {
		sharc__fail(ENOMEM, "no memory for a cursor");
		sharc__no_seat();
	}
	return room;
}

static void *follow_by_count(struct seat *seat, sharc_cursor *cursor, const sharc_strong *field)
{
	void *value = sharc_load(field);
	sharc_cursor old = *cursor;

	*cursor = (sharc_cursor){ 0 };
	if (heap_of(value)) {
		*cursor =
			(sharc_cursor){ seat->cursors.key | COUNTING, free_index(&seat->cursors) };
		seat->cursors.held[cursor->index] = value;
	}
	clear_from(seat, &old);
	return value;
}

void *sharc_slow_follow(sharc_cursor *cursor, const sharc_strong *field)
{
	sharc_heap *heap = heap_of(field);
	struct seat *seat;
	sharc_cursor old;
	void *value;
	u64 index;

	if (!heap)
		return sharc_slow_peek(field);
	seat = must_seat_in(heap);
	/* The inline path may have claimed a pair, and then failed its first step. */
	if (cursor->key == seat->cursors.key &&
	    !sharc_fast_pair_at(seat->fast, cursor->index)->current)
		leave(seat, cursor);
	index = pair_for(seat, cursor);
	value = index < NO_PAIR ? step(seat, sharc_fast_pair_at(seat->fast, index), field) : NULL;
	if (!value)
		return follow_by_count(seat, cursor, field);
	old = *cursor;
	*cursor = (sharc_cursor){ seat->cursors.key, index };
	if (old.key != cursor->key)
		clear_from(seat, &old);
	return value;
}

void *sharc_cursor_follow(sharc_cursor *cursor, const sharc_strong *field)
{
	return sharc_fast_follow(cursor, field);
}
