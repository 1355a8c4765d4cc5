/* SPDX-License-Identifier: MIT */
/*
 * A queue is a circle of cells.  A cell is a strong field and a state, and every
 * transfer commits with one CAS on both; nothing else has to be true.  The head
 * and the tail are hints, from which any thread finds the real ones.
 *
 * A cell's turn counts the sends and receives that it has seen: 2 * lap is empty,
 * and one more is full.  In a work queue a received item stays in its cell, under
 * its debtor's number, and later laps go past it.
 *
 * Turns wrap after 2^29 laps.  A thread that is held up for exactly a multiple of that,
 * just before its commit, moves one item out of order; no count depends on a turn.
 */
#ifndef SHARC_QUEUE_QUEUE_H
#define SHARC_QUEUE_QUEUE_H

#include "base/sleep.h"
#include "object/class.h"

#pragma GCC visibility push(hidden)

/*
 * A cell's state:
 *
 *    63   62     55 54        43 42     30 29          0
 *  +------+--------+------------+---------+-------------+
 *  | shut |attempt | generation | debtor  |    turn     |
 *  +------+--------+------------+---------+-------------+
 *
 *   turn  field  debtor  the cell is
 *   even  0      0       empty
 *   odd   item   0       full
 *   even  item   set     owed; a sender passes over it, which makes the turn odd
 *   odd   item   set     owed and passed over; a receiver makes the turn even again
 *   odd   0      0       passed over, and acknowledged since; likewise
 */
#define STATE_TURN 0x3fffffffULL
#define STATE_DEBTOR_SHIFT 30 /* a client number, and above it its generation */
#define DEBTOR_ID_BITS 13
#define STATE_DEBTOR \
	(((1ULL << (DEBTOR_ID_BITS + SHARC_GENERATION_BITS)) - 1) << STATE_DEBTOR_SHIFT)
#define STATE_ATTEMPT_SHIFT 55
#define STATE_ATTEMPT (0xffULL << STATE_ATTEMPT_SHIFT)
#define STATE_SHUT (1ULL << 63) /* no send goes past this cell */

struct cell {
	_Alignas(16) u64 bits;
	u64 state;
};

/* The gaps keep what senders write, what receivers write and what both read on their own lines. */
struct sharc_queue {
	u32 capacity;
	u32 flags;
	uint32_t readable; /* futex words */
	uint32_t writable;
	u32 shut; /* a hint */
	u32 departures; /* those of its bucket, when no cell was owed by the dead */
	u32 owed; /* a hint: where the last search for an owed cell ended */
	char gap_tail[100];
	u64 tail; /* lap << 32 | index */
	char gap_head[120];
	u64 head;
	char gap_cells[120];
	struct cell cells[];
};

/* Where a sender or a receiver stands, and what it saw there. */
struct place {
	u64 position;
	struct cell *cell;
	struct cell seen;
};

enum verdict {
	READY,
	BLOCKED,
	SHUT
};

/* The heap of @queue, or NULL with the failure reported. */
sharc_heap *sharc__queue_heap(const sharc_queue *queue);
/* Whether a receive, or else a send, would wait; and if so, on which cell. */
bool sharc__queue_blocked(sharc_heap *heap, sharc_queue *queue, bool receiving,
			  struct place *place);
void sharc__queue_wake(sharc_heap *heap, const sharc_queue *queue, uint32_t *word, bool all);

/* False for a queue too, until this process has met its first in @heap. */
hot_inline bool is_queue(const sharc_heap *heap, const void *object)
{
	const sharc_class *cls = load(&heap->builtins[BUILTIN_QUEUE]);

	return likely(cls) && sharc_isa_class(checked_isa(heap, object)) == cls->number;
}

hot_inline sharc_heap *queue_heap(const sharc_queue *queue)
{
	sharc_heap *heap = heap_of(queue);

	return likely(heap && is_queue(heap, queue)) ? heap : sharc__queue_heap(queue);
}

hot_inline bool cell_commit(const struct place *place, u64 bits, u64 state)
{
	union both {
		struct cell cell;
		__uint128_t word;
	} old = { place->seen }, new = { { bits, state } };

	return __sync_bool_compare_and_swap(&((union both *)place->cell)->word, old.word, new.word);
}

/* The two may not be of one moment, but then the commit fails. */
hot_inline void cell_read(struct place *place, struct cell *cell)
{
	place->cell = cell;
	place->seen.state = load(&cell->state);
	place->seen.bits = load(&cell->bits);
}

hot_inline u64 turns_on(u64 state, u32 turns)
{
	return (state & ~STATE_TURN) | ((state + turns) & STATE_TURN);
}

hot_inline u64 lap_of(u64 position)
{
	return position >> 32;
}

hot_inline u64 position_at(u64 lap, u32 index)
{
	return lap << 32 | index;
}

hot_inline u64 position_after(const sharc_queue *queue, u64 position)
{
	return (u32)position + 1 < queue->capacity ? position + 1 :
						     position_at(lap_of(position) + 1, 0);
}

/*
 * Moves @place on to the first cell that has not had its send (or its receive, for
 * @full) of that lap.  True if it is that operation's turn there.
 */
hot_inline bool seek(sharc_queue *queue, struct place *place, bool full)
{
	for (;;) {
		u32 index = (u32)place->position < queue->capacity ? (u32)place->position : 0;
		u64 turn, behind;

		cell_read(place, &queue->cells[index]);
		turn = place->seen.state & STATE_TURN;
		/* 0: this operation's turn.  1: the one before it is still to come. */
		behind = (2 * lap_of(place->position) + full - turn) & STATE_TURN;
		if (likely(behind <= 1))
			return !behind;
		/* The cell has had this operation, last in the lap that its turn tells. */
		place->position = position_after(queue, position_at((turn + !full) / 2 - 1, index));
	}
}

hot_inline void advance(const sharc_queue *queue, u64 *hint, struct place *place)
{
	place->position = position_after(queue, place->position);
	store(hint, place->position);
}

hot_inline void queue_wake(sharc_heap *heap, const sharc_queue *queue, uint32_t *word)
{
	if (unlikely(load(word) & (SLEEPERS | WATCHERS)))
		sharc__queue_wake(heap, queue, word, false);
}

#pragma GCC visibility pop

#endif
