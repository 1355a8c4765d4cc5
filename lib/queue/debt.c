// SPDX-License-Identifier: MIT
/*
 * Where the items are that this process owes to work queues, so that it can acknowledge
 * any of them without a search.  The cells are the truth.  Each cell that the process
 * owes has a debt here; a debt whose queue was freed first is dropped when it is met.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "queue/debt.h"

#define FIRST_SIZE 64

struct debts {
	struct lock lock; /* taken inside the gate */
	struct debt **buckets;
	struct debt *only; /* the bucket while there are no others */
	size_t size;
	size_t count;
};

u64 sharc__debtor(const sharc_heap *heap, u32 id)
{
	const uint16_t *generations = (const uint16_t *)(heap->tables + SHARC_TABLES_GENERATIONS);

	return ((u64)load(&generations[id]) << DEBTOR_ID_BITS | id) << STATE_DEBTOR_SHIFT &
	       STATE_DEBTOR;
}

/* The host reads these after a death, to see which queues may have to deliver again. */
static void count_debt(sharc_heap *heap, const struct debt *debt, int delta)
{
	__atomic_add_fetch(&ledger_of(heap)->debts[sharc_debt_bucket(offset_in(heap, debt->queue))],
			   delta, __ATOMIC_SEQ_CST);
}

struct debt *sharc__debt_new(sharc_heap *heap, sharc_queue *queue)
{
	struct debt *debt = malloc(sizeof(*debt));

	if (!debt) {
		sharc__fail(ENOMEM, "no memory to remember an owed item");
		return NULL;
	}
	debt->queue = queue;
	count_debt(heap, debt, 1);
	return debt;
}

void sharc__debt_free(sharc_heap *heap, struct debt *debt)
{
	count_debt(heap, debt, -1);
	free(debt);
}

bool sharc__debt_stands(const sharc_heap *heap, const struct debt *debt, struct place *place)
{
	if (!is_queue(heap, debt->queue) || debt->index >= load(&debt->queue->capacity))
		return false;
	cell_read(place, &debt->queue->cells[debt->index]);
	return place->seen.bits == debt->bits &&
	       (place->seen.state & STATE_DEBTOR) == sharc__debtor(heap, heap->id);
}

static struct debt **bucket_of(struct debts *debts, const sharc_queue *queue, u64 bits)
{
	if (!debts->size)
		return &debts->only;
	return &debts->buckets[hash_mix(hash_mix((uintptr_t)queue) + bits) & (debts->size - 1)];
}

static void insert(struct debts *debts, struct debt *debt)
{
	struct debt **bucket = bucket_of(debts, debt->queue, debt->bits);

	debt->next = *bucket;
	*bucket = debt;
	debts->count++;
}

/* Gives them all as one list, and leaves the table empty. */
static struct debt *remove_all(struct debts *debts)
{
	struct debt *list = debts->only;

	for (size_t i = 0; i < debts->size; i++) {
		while (debts->buckets[i]) {
			struct debt *debt = debts->buckets[i];

			debts->buckets[i] = debt->next;
			debt->next = list;
			list = debt;
		}
	}
	free(debts->buckets);
	debts->buckets = NULL;
	debts->only = NULL;
	debts->size = debts->count = 0;
	return list;
}

/* Keeps the debts that stand, in a table that is at most half full.  Without memory, in a list. */
static void rebuild(sharc_heap *heap)
{
	struct debt *list = remove_all(heap->debts), **link = &list, *debt;
	struct debts *debts = heap->debts;
	size_t size = FIRST_SIZE, count = 0;

	invariant(is_held_here(&debts->lock));
	while ((debt = *link)) {
		if (sharc__debt_stands(heap, debt, &(struct place){ 0 })) {
			size <<= ++count > size / 2;
			link = &debt->next;
		} else {
			*link = debt->next;
			sharc__debt_free(heap, debt);
		}
	}
	debts->buckets = calloc(size, sizeof(struct debt *));
	debts->size = debts->buckets ? size : 0;
	while ((debt = list)) {
		list = debt->next;
		insert(debts, debt);
	}
}

void sharc__debt_record(sharc_heap *heap, struct debt *debt, const struct place *place)
{
	struct debts *debts = heap->debts;

	debt->bits = place->seen.bits;
	debt->index = place->cell - debt->queue->cells;
	lock(&debts->lock);
	if (debts->count >= debts->size ||
	    (debts->size > FIRST_SIZE && debts->count < debts->size / 16))
		rebuild(heap);
	insert(debts, debt);
	unlock(&debts->lock);
}

bool sharc__debt_find(sharc_heap *heap, const sharc_queue *queue, u64 bits, struct place *place,
		      struct debt **taken)
{
	struct debts *debts = heap->debts;
	struct debt **link, *debt;
	bool found = false;

	lock(&debts->lock);
	for (link = bucket_of(debts, queue, bits); !found && (debt = *link);) {
		if (debt->queue != queue || debt->bits != bits) {
			link = &debt->next;
			continue;
		}
		found = sharc__debt_stands(heap, debt, place);
		if (found && !taken)
			break;
		*link = debt->next;
		debts->count--;
		if (found)
			*taken = debt;
		else
			sharc__debt_free(heap, debt);
	}
	unlock(&debts->lock);
	return found;
}

int sharc__debts_open(sharc_heap *heap)
{
	heap->debts = calloc(1, sizeof(*heap->debts));
	if (!heap->debts)
		return sharc__fail(ENOMEM, "no memory for a heap's handle");
	lock_init(&heap->debts->lock);
	return 0;
}

void sharc__debts_forget(sharc_heap *heap)
{
	for (struct debt *debt = remove_all(heap->debts), *next; debt; debt = next) {
		next = debt->next;
		free(debt);
	}
}

void sharc__debts_close(sharc_heap *heap)
{
	if (heap->debts)
		sharc__debts_forget(heap);
	free(heap->debts);
}
