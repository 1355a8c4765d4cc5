/* SPDX-License-Identifier: MIT */
/* The items that this process owes to work queues. */
#ifndef SHARC_QUEUE_DEBT_H
#define SHARC_QUEUE_DEBT_H

#include "queue/queue.h"

#pragma GCC visibility push(hidden)

struct debt {
	struct debt *next;
	sharc_queue *queue;
	u64 bits;
	u32 index; /* of its cell */
};

/* What the state of a cell has while client @id owes its item. */
u64 sharc__debtor(const sharc_heap *heap, u32 id);
/* Comes before the commit that takes an item.  NULL, reported, if there is no memory. */
struct debt *sharc__debt_new(sharc_heap *heap, sharc_queue *queue);
void sharc__debt_free(sharc_heap *heap, struct debt *debt);
/* Reads the debt's cell.  False unless this process owes the item there. */
bool sharc__debt_stands(const sharc_heap *heap, const struct debt *debt, struct place *place);
/* This and the next need the gate, which keeps a fork out. */
void sharc__debt_record(sharc_heap *heap, struct debt *debt, const struct place *place);
/* Reads the cell of an item that this process owes.  With @taken, the debt is the caller's. */
bool sharc__debt_find(sharc_heap *heap, const sharc_queue *queue, u64 bits, struct place *place,
		      struct debt **taken);

int sharc__debts_open(sharc_heap *heap);
/* For a forked child, which owes nothing. */
void sharc__debts_forget(sharc_heap *heap);
void sharc__debts_close(sharc_heap *heap);

#pragma GCC visibility pop

#endif
