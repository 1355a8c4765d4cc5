// SPDX-License-Identifier: MIT
/*
 * Work queues.  An owed item stays in its cell, so a slow or stopped worker takes
 * up one place and no more: a sender that comes round to it marks the cell full
 * and moves on, and whoever is next at the head marks it empty again.
 *
 * The host publishes a generation for each client number, and counts the departures
 * of debtors.  When that has changed, receivers look for cells owed by an earlier one.
 */
#include "object/count.h"
#include "queue/debt.h"
#include "queue/work.h"

static bool is_orphan(const sharc_heap *heap, u64 state)
{
	u32 id = state >> STATE_DEBTOR_SHIFT & ((1 << DEBTOR_ID_BITS) - 1);

	return id && (state & STATE_DEBTOR) != sharc__debtor(heap, id);
}

u64 sharc__work_owe(const sharc_heap *heap, const struct place *place)
{
	u64 state = place->seen.state;

	if (!(state & STATE_DEBTOR))
		state = turns_on(state, 1);
	if ((state & STATE_ATTEMPT) != STATE_ATTEMPT)
		state += 1ULL << STATE_ATTEMPT_SHIFT;
	return (state & ~STATE_DEBTOR) | sharc__debtor(heap, heap->id);
}

static bool pass_over(sharc_queue *queue, u64 *hint, struct place *place)
{
	if (!cell_commit(place, place->seen.bits, turns_on(place->seen.state, 1)))
		return false;
	advance(queue, hint, place);
	return true;
}

/* As seek() for a receiver, past the cells that a sender has passed over. */
static bool seek_item(sharc_queue *queue, struct place *place)
{
	while (seek(queue, place, true)) {
		if (place->seen.bits && !(place->seen.state & STATE_DEBTOR))
			return true;
		pass_over(queue, &queue->head, place);
	}
	return false;
}

/* Whether the first cell from @place on that nobody owes has no item waiting in it. */
static bool has_room_ahead(const sharc_queue *queue, const struct place *place)
{
	const struct cell *cell = place->cell;

	for (u32 left = queue->capacity; left--;) {
		if (!(load(&cell->state) & STATE_DEBTOR))
			return !load(&cell->bits);
		cell = cell + 1 < queue->cells + queue->capacity ? cell + 1 : queue->cells;
	}
	return false;
}

/* A cell that is passed over is out of use until the head comes to it, so look first. */
enum verdict sharc__work_find_room(sharc_queue *queue, struct place *place)
{
	for (bool looked = false;;) {
		bool empty = seek(queue, place, false), owed = place->seen.state & STATE_DEBTOR;

		if (place->seen.state & STATE_SHUT)
			return SHUT;
		if (empty && !owed)
			return READY;
		if (!owed && place->seen.bits)
			return BLOCKED;
		if (!looked && !has_room_ahead(queue, place))
			return BLOCKED;
		if (empty)
			pass_over(queue, &queue->tail, place);
		else
			seek_item(queue, &(struct place){ .position = load(&queue->head) });
		/* Once a lap, in case others have taken the room. */
		looked = (u32)place->position;
	}
}

static u32 index_after(const sharc_queue *queue, u32 index)
{
	return index + 1 < queue->capacity ? index + 1 : 0;
}

/* Each search goes on from the last find, so that n of them take one lap and not n. */
static bool find_orphan(const sharc_heap *heap, sharc_queue *queue, struct place *place)
{
	const struct sharc_tables *tables = tables_of(heap);
	u32 departures = load(&tables->departures[sharc_debt_bucket(offset_in(heap, queue))]);

	if (likely(load(&queue->departures) == departures))
		return false;
	for (u32 left = queue->capacity, index = load(&queue->owed) % left; left--;
	     index = index_after(queue, index)) {
		cell_read(place, &queue->cells[index]);
		if (is_orphan(heap, place->seen.state)) {
			store(&queue->owed, index);
			return true;
		}
	}
	store(&queue->owed, 0);
	store(&queue->departures, departures);
	return false;
}

/* Two processes that each owe something must not wait for each other. */
static bool must_stand_by(const sharc_heap *heap, sharc_queue *queue)
{
	u64 own = sharc__debtor(heap, heap->id);
	bool owed = false;

	for (u32 left = queue->capacity, index = load(&queue->owed) % left; left--;
	     index = index_after(queue, index)) {
		u64 found = load(&queue->cells[index].state) & STATE_DEBTOR;

		if (found == own) {
			store(&queue->owed, index);
			return false;
		}
		owed |= !!found;
	}
	return owed;
}

enum verdict sharc__work_find_item(const sharc_heap *heap, sharc_queue *queue, struct place *place)
{
	if (find_orphan(heap, queue, place) || seek_item(queue, place))
		return READY;
	return place->seen.state & STATE_SHUT && !must_stand_by(heap, queue) ? SHUT : BLOCKED;
}

/* As sharc__debt_find(), but reports a failure. */
static int find_owed(struct seat *seat, const sharc_queue *queue, const void *item,
		     struct place *place, struct debt **taken)
{
	uint64_t bits;
	bool found;

	if (!(queue->flags & SHARC_ACKNOWLEDGE))
		return sharc__fail(EINVAL, "the queue was made without SHARC_ACKNOWLEDGE");
	gate_pass(seat, SHARC_BUSY_NOTHING);
	found = !sharc__encode(seat->heap, item, &bits) &&
		sharc__debt_find(seat->heap, queue, bits, place, taken);
	gate_leave(seat);
	return found ? 0 : sharc__fail(ENOENT, "this process does not owe %p to the queue", item);
}

int sharc_attempt(const sharc_queue *queue, const void *item)
{
	sharc_heap *heap = queue_heap(queue);
	struct place place;
	struct seat *seat;

	if (!heap || !(seat = seat_in(heap)) || find_owed(seat, queue, item, &place, NULL))
		return -errno;
	return (place.seen.state & STATE_ATTEMPT) >> STATE_ATTEMPT_SHIFT;
}

/* Empties the cell and drops its reference.  False if the cell has changed. */
static bool pay(struct seat *seat, const struct place *place, void *item)
{
	bool counted = sharc_target(place->seen.bits), done;
	u64 isa = counted ? gate_pass_with(seat, item) : 0;

	done = cell_commit(place, 0, place->seen.state & ~(STATE_DEBTOR | STATE_ATTEMPT));
	if (done && counted)
		lower_count(seat, item, isa, 1);
	gate_leave(seat);
	return done;
}

int sharc_acknowledge(sharc_queue *queue, const void *item)
{
	sharc_heap *heap = queue_heap(queue);
	struct place place;
	struct debt *debt;
	struct seat *seat;
	bool done;

	if (!heap || !(seat = seat_in(heap)))
		return -errno;
	do {
		if (find_owed(seat, queue, item, &place, &debt))
			return -errno;
		do
			done = pay(seat, &place, (void *)item);
		while (!done && sharc__debt_stands(heap, debt, &place));
		sharc__debt_free(heap, debt);
	} while (!done);
	queue_wake(heap, queue, &queue->writable);
	if (load(&queue->shut))
		sharc__queue_wake(heap, queue, &queue->readable, true);
	settle(seat);
	return 0;
}
