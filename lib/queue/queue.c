// SPDX-License-Identifier: MIT
/* Sending and receiving; see queue.h. */
#include <sched.h>
#include <string.h>

#include "object/count.h"
#include "object/misuse.h"
#include "object/trace.h"
#include "queue/debt.h"
#include "queue/work.h"

/* Going to sleep and being woken takes about this long. */
#define SPIN_NS 20000
#define SPINS_PER_LOOK 64
#define SPINS_OF_LEAD 48
#define YIELDS 2
#define CELLS_AHEAD 4

/* How this thread has fared, on any queue. */
static __thread struct habits {
	uint8_t failed_spins; /* in a row */
	uint8_t spins_to_skip;
	bool last_received; /* and did not send */
} habits;

static const struct sharc_class_desc queue_desc = {
	.name = SHARC_QUEUE_CLASS,
	.size = sizeof(struct sharc_queue),
	.tail = SHARC_TAIL_STRONG,
	.flags = CLASS_WIDE_TAIL,
};

sharc_queue *sharc_queue_new(sharc_heap *heap, size_t capacity, unsigned int flags)
{
	const sharc_class *cls;
	sharc_queue *queue;

	if (!capacity || capacity > SHARC_QUEUE_MAX) {
		sharc__fail(EINVAL, "a queue's capacity is from 1 to %zu", SHARC_QUEUE_MAX);
		return NULL;
	}
	if (flags && flags != SHARC_DROP_OLDEST && flags != SHARC_ACKNOWLEDGE) {
		sharc__fail(EINVAL,
			    "a queue takes SHARC_DROP_OLDEST, SHARC_ACKNOWLEDGE or no flag");
		return NULL;
	}
	cls = sharc__builtin(heap, BUILTIN_QUEUE, &queue_desc);
	queue = cls ? sharc_new_array(cls, capacity) : NULL;
	if (queue) {
		queue->capacity = capacity;
		queue->flags = flags;
	}
	return queue;
}

/* The class is known by its name, so that using a queue takes no host call. */
bool sharc_is_queue(const void *object)
{
	const sharc_class *cls = sharc_class_of(object);

	if (!cls || strcmp(cls->name, queue_desc.name) != 0)
		return false;
	store(&cls->heap->builtins[BUILTIN_QUEUE], cls);
	return true;
}

sharc_heap *sharc__queue_heap(const sharc_queue *queue)
{
	if (sharc_is_queue(queue))
		return heap_of(queue);
	sharc__fail(EINVAL, "%p is not a queue", queue);
	return NULL;
}

void sharc__queue_wake(sharc_heap *heap, const sharc_queue *queue, uint32_t *word, bool all)
{
	struct sharc_cmd cmd = { .object = offset_in(heap, queue) };
	int saved = errno;

	if (load(word) & SLEEPERS)
		all ? sharc__wake_all(word) : sharc__wake_one(word);
	if (load(word) & WATCHERS &&
	    __atomic_fetch_and(word, ~WATCHERS, __ATOMIC_SEQ_CST) & WATCHERS)
		sharc__call(heap, SHARC_OP_SIGNAL, &cmd);
	errno = saved;
}

hot_inline enum verdict find_room(sharc_queue *queue, struct place *place)
{
	bool empty;

	if (unlikely(queue->flags & SHARC_ACKNOWLEDGE))
		return sharc__work_find_room(queue, place);
	empty = seek(queue, place, false);
	if (unlikely(place->seen.state & STATE_SHUT))
		return SHUT;
	return likely(empty) || queue->flags & SHARC_DROP_OLDEST ? READY : BLOCKED;
}

hot_inline enum verdict find_item(const sharc_heap *heap, sharc_queue *queue, struct place *place)
{
	if (unlikely(queue->flags & SHARC_ACKNOWLEDGE))
		return sharc__work_find_item(heap, queue, place);
	if (likely(seek(queue, place, true)))
		return READY;
	return place->seen.state & STATE_SHUT ? SHUT : BLOCKED;
}

bool sharc__queue_blocked(sharc_heap *heap, sharc_queue *queue, bool receiving, struct place *place)
{
	place->position = load(receiving ? &queue->head : &queue->tail);
	return (receiving ? find_item(heap, queue, place) : find_room(queue, place)) == BLOCKED;
}

/* True if the cell changes soon.  A thread for which it rarely does spins less and less. */
static bool spin_on(const struct place *place, bool receiving)
{
	int64_t deadline = 0;

	if (habits.spins_to_skip) {
		habits.spins_to_skip--;
		return false;
	}
	/* In a stream, let the other side get ahead, or the two fight over one cache line. */
	for (unsigned int spins = 0; habits.last_received == receiving && spins < SPINS_OF_LEAD;
	     spins++)
		relax();
	for (unsigned int spins = 1; load(&place->cell->state) == place->seen.state; spins++) {
		relax();
		if (spins % SPINS_PER_LOOK)
			continue;
		deadline = deadline ?: sharc__now() + SPIN_NS;
		if (sharc__now() >= deadline) {
			habits.spins_to_skip = (1 << habits.failed_spins) / 4;
			habits.failed_spins += habits.failed_spins < 7;
			return false;
		}
	}
	habits.failed_spins = 0;
	return true;
}

/* With more threads than cores, the other side can then do a batch without waking anybody. */
static bool yield_on(const struct place *place)
{
	for (unsigned int yields = 0; yields < YIELDS; yields++) {
		sched_yield();
		if (load(&place->cell->state) != place->seen.state)
			return true;
	}
	return false;
}

static out_of_line int wait_at(sharc_heap *heap, sharc_queue *queue, bool receiving,
			       struct place *place, struct sleep *sleep)
{
	uint32_t *word = receiving ? &queue->readable : &queue->writable, ticket;
	const char *what = receiving ? "for an item" : "for room in the queue";

	if (!sleep->timeout_ms)
		return sharc__fail(ETIMEDOUT,
				   receiving ? "the queue is empty" : "the queue is full");
	/* Others may win each cell that changes, for any length of time. */
	pthread_testcancel();
	if (sharc__time_left(sleep, what) < 0)
		return -ETIMEDOUT;
	if (!sleep->bound && (spin_on(place, receiving) || yield_on(place)))
		return 0;
	ticket = sharc__sleep_prepare(word);
	if (!sharc__queue_blocked(heap, queue, receiving, place))
		return 0;
	return sharc__sleep(sleep, word, ticket, what);
}

/* Ends a reference of the process, and leaves its share of the count for the queue.  Inside the gate. */
hot_inline int give_up_reference(struct seat *seat, void *item, u64 isa)
{
	int amount;

	if (unlikely(!sharc_isa_live(isa) || isa & SHARC_ISA_PINNED))
		return sharc_isa_live(isa) ? PINNED : -ESTALE;
	amount = forget_reference(seat, item, false);
	if (unlikely(amount < 0))
		return amount;
	if (!(isa & SHARC_ISA_SHARED)) {
		isa = load(isa_of(item));
		/* A higher count is another reference, or a release that has yet to lower it. */
		if (likely(!(isa & SHARC_ISA_HAS_SIDE) &&
			   isa >> seat->heap->rc_shift == (u64)amount &&
			   is_out_of_reach(seat->heap, isa)))
			store(isa_of(item), isa | SHARC_ISA_SHARED);
		else
			__atomic_or_fetch(isa_of(item), SHARC_ISA_SHARED, __ATOMIC_SEQ_CST);
	}
	/* The spare went with the last reference. */
	if (amount > 1)
		lower_count(seat, item, load(isa_of(item)), 1);
	return RAISED;
}

/* Gives 1 if the item is in, 0 to look again, or -ESTALE. */
hot_inline int put(struct seat *seat, const struct place *place, void *item, u64 bits, bool give)
{
	bool full = place->seen.state & 1, sent;
	u64 dropped = full ? sharc_target(place->seen.bits) : 0, isa = 0;
	int raised = PINNED;

	if (!gate_enter_both(seat, sharc_target(bits), dropped))
		goto wait;
	if (sharc_target(bits) && is_frozen(seat, isa = load(isa_of(item))))
		goto wait;
	if (unlikely(dropped)) {
		if (load(&place->cell->bits) != dropped) {
			gate_leave_both(seat);
			return 0;
		}
		if (is_frozen(seat, load(isa_of(seat->base + dropped))))
			goto wait;
	}
	if (sharc_target(bits))
		raised = give ? give_up_reference(seat, item, isa) :
				raise_count(seat, item, isa, SHARC_ISA_SHARED, 0);
	sent = raised >= 0 && cell_commit(place, bits, turns_on(place->seen.state, 1 + full));
	if (unlikely(!sent) && raised == RAISED) {
		if (give)
			record_reference(seat, item, isa);
		else
			lower_count(seat, item, load(isa_of(item)), 1);
	} else if (sent && dropped) {
		lower_count(seat, seat->base + dropped, load(isa_of(seat->base + dropped)), 1);
	}
	gate_leave_both(seat);
	if (give && sent && raised == RAISED)
		sharc_fast_ended(seat->fast, item);
	return raised < 0 ? raised : sent;
wait:
	sharc__gate_wait(seat);
	return 0;
}

hot_inline int send_item(sharc_queue *queue, void *item, int timeout_ms, bool give)
{
	sharc_heap *heap = queue_heap(queue);
	struct sleep sleep = { .timeout_ms = timeout_ms };
	struct place place;
	struct seat *seat;
	uint64_t bits;
	int result = 0;

	if (unlikely(!heap || sharc__encode(heap, item, &bits) || !(seat = seat_in(heap))))
		return -errno;
	if (unlikely(!item))
		return sharc__fail(EINVAL, "a queue cannot carry NULL");
	if (sharc_target(bits) && !is_block(heap, item))
		return sharc__dead("send", item);
	while (!result) {
		enum verdict verdict;

		place.position = load(&queue->tail);
		verdict = find_room(queue, &place);
		if (likely(verdict == READY))
			result = put(seat, &place, item, bits, give);
		else if (verdict == SHUT)
			return sharc__fail(EPIPE, "the queue is shut down");
		else
			result = wait_at(heap, queue, false, &place, &sleep);
	}
	if (unlikely(result < 0))
		return result == -ESTALE ? sharc__dead("send", item) : result;
	advance(queue, &queue->tail, &place);
	habits.last_received = false;
	queue_wake(heap, queue, &queue->readable);
	if (give)
		trace(heap, item, TRACE_RELEASE);
	settle(seat);
	return 0;
}

int sharc_send(sharc_queue *queue, void *item, int timeout_ms)
{
	return send_item(queue, item, timeout_ms, false);
}

int sharc_give(sharc_queue *queue, void *item, int timeout_ms)
{
	return send_item(queue, item, timeout_ms, true);
}

/* The cell's reference becomes the process's.  With a @debt the cell keeps it, so that takes another. */
hot_inline bool take(struct seat *seat, const struct place *place, struct debt *debt)
{
	u64 bits = place->seen.bits, at = sharc_target(bits), isa = 0;
	char *item = seat->base + at;
	int raised = PINNED;
	bool taken = false;

	if (!gate_enter(seat, at ?: SHARC_BUSY_NOTHING))
		goto wait;
	if (unlikely(!bits || load(&place->cell->bits) != bits))
		goto leave;
	if (at) {
		isa = load(isa_of(item));
		if (is_frozen(seat, isa))
			goto wait;
		raised = debt ? raise_count(seat, item, isa, 0, SHARC_ISA_SHARED) : RAISED;
	}
	if (raised >= 0)
		taken = debt ? cell_commit(place, bits, sharc__work_owe(seat->heap, place)) :
			       cell_commit(place, 0, turns_on(place->seen.state, 1));
	if (likely(taken && raised == RAISED) && !(isa & SHARC_ISA_PINNED))
		record_reference(seat, item, isa);
	else if (debt && !taken && raised == RAISED)
		lower_count(seat, item, load(isa_of(item)), 1);
	if (debt && taken)
		sharc__debt_record(seat->heap, debt, place);
leave:
	gate_leave(seat);
	return taken;
wait:
	sharc__gate_wait(seat);
	return false;
}

/* Gives 1 if the item is taken, 0 to look again, or -ENOMEM. */
static out_of_line int take_work(struct seat *seat, sharc_queue *queue, const struct place *place)
{
	struct debt *debt = sharc__debt_new(seat->heap, queue);

	if (!debt)
		return -ENOMEM;
	if (take(seat, place, debt))
		return 1;
	sharc__debt_free(seat->heap, debt);
	return 0;
}

/* An item's header is about to be written, and is in its sender's cache. */
hot_inline void prefetch_ahead(const struct seat *seat, const sharc_queue *queue,
			       const struct place *place)
{
	const struct cell *cell = place->cell + CELLS_AHEAD;

	if (likely(cell < queue->cells + queue->capacity)) {
		__builtin_prefetch(cell + CELLS_AHEAD, 1);
		__builtin_prefetch(isa_of(seat->base + sharc_target(load(&cell->bits))), 1);
	}
}

int sharc_receive(sharc_queue *queue, void **item, int timeout_ms)
{
	sharc_heap *heap = queue_heap(queue);
	struct sleep sleep = { .timeout_ms = timeout_ms };
	struct place place;
	struct seat *seat;
	int result = 0;

	*item = NULL;
	if (unlikely(!heap || !(seat = seat_in(heap))))
		return -errno;
	while (!result) {
		enum verdict verdict;

		place.position = load(&queue->head);
		verdict = find_item(heap, queue, &place);
		if (verdict == BLOCKED)
			result = wait_at(heap, queue, true, &place, &sleep);
		else if (unlikely(verdict == SHUT))
			return sharc__fail(EPIPE, "the queue is shut down and empty");
		else if (unlikely(queue->flags & SHARC_ACKNOWLEDGE))
			result = take_work(seat, queue, &place);
		else
			result = take(seat, &place, NULL);
		/* An item that another took may have died here. */
		if (unlikely(!result) && !settle(seat))
			return sharc__fail(EBADF, "a finalizer has closed the heap, or forked");
	}
	if (unlikely(result < 0))
		return result;
	if (likely(!(place.seen.state & STATE_DEBTOR)))
		advance(queue, &queue->head, &place);
	queue_wake(heap, queue, &queue->writable);
	if (habits.last_received)
		prefetch_ahead(seat, queue, &place);
	habits.last_received = true;
	*item = sharc__decode(heap, place.seen.bits);
	trace(heap, *item, TRACE_RETAIN);
	return 0;
}

int sharc_shutdown(sharc_queue *queue)
{
	sharc_heap *heap = queue_heap(queue);
	struct place place;

	if (!heap)
		return -errno;
	do {
		place.position = load(&queue->tail);
		seek(queue, &place, false);
	} while (!cell_commit(&place, place.seen.bits, place.seen.state | STATE_SHUT));
	__atomic_store_n(&queue->shut, true, __ATOMIC_SEQ_CST);
	sharc__queue_wake(heap, queue, &queue->readable, true);
	sharc__queue_wake(heap, queue, &queue->writable, true);
	return 0;
}

size_t sharc_backlog(const sharc_queue *queue)
{
	struct place head, tail;
	u64 laps;

	if (!queue_heap(queue))
		return 0;
	head.position = load(&queue->head);
	seek((sharc_queue *)queue, &head, true);
	tail.position = load(&queue->tail);
	seek((sharc_queue *)queue, &tail, false);
	laps = (lap_of(tail.position) - lap_of(head.position)) & STATE_TURN / 2;
	laps = laps * queue->capacity + (u32)tail.position - (u32)head.position;
	return laps < queue->capacity ? laps : queue->capacity;
}
