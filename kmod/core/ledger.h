/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Walking a client's ledger: its entries and its busy records. */
#ifndef SHARC_CORE_LEDGER_H
#define SHARC_CORE_LEDGER_H

#include "space.h"

#define UNIT_ENTRIES (SHARC_UNIT_SIZE / 32)

/* The next record after @thread that may be in use, or 0.  Start from 0. */
u32 ledger_next_thread(struct client *client, u32 thread);
/* Zero for a client that is being reaped. */
u64 ledger_entry(struct client *client, u64 object);
/* Reads into heap->scratch the first unit from *@unit on that may have entries. */
bool ledger_next_unit(struct client *client, u64 *unit);
/* The block that has the entry for arena offset @at, or 0. */
u64 ledger_block(struct heap *heap, u64 at);
/* Puts @object in the caller's busy record: it has one of the count to account for. */
void ledger_hand_over(struct core_request *request, u64 object);

struct entry {
	struct sharc_unit unit;
	u64 start; /* of the unit */
	u32 index;
	u64 bits;
	u64 object; /* the block that it stands for, or 0 if there is none */
};

static inline struct entry entry_before(struct heap *heap, u64 index)
{
	const struct sharc_unit *unit = unit_at(heap, index);

	return (struct entry){
		.unit = unit ? *unit : (struct sharc_unit){},
		.start = unit_start(index),
		.index = -1,
	};
}

static __always_inline bool entry_next(struct heap *heap, struct entry *entry)
{
	u64 at;

	do {
		if (++entry->index == UNIT_ENTRIES)
			return false;
		entry->bits = heap->scratch[entry->index];
	} while (!sharc_entry_paid(entry->bits) && !(entry->bits & SHARC_ENTRY_NOTE));
	at = entry->start + entry->index * 32ULL;
	entry->object = sharc_container(&entry->unit, at, heap->page_size);
	/* Nearly every entry is for a whole block of a page. */
	if (unlikely(entry->unit.kind != SHARC_UNIT_PAGE || entry->object / 32 != at / 32 ||
		     SHARC_AUX_OF(entry->object) + entry->unit.size >
			     entry->start + SHARC_UNIT_SIZE))
		entry->object = ledger_block(heap, at);
	return true;
}

/* Visits the entries in heap->scratch, which are those of @unit, that pay or note. */
#define for_each_entry(heap, unit, entry) \
	for (*(entry) = entry_before(heap, unit); entry_next(heap, entry);)

#define for_each_thread_record(client, thread) \
	for ((thread) = 0; ((thread) = ledger_next_thread(client, thread));)

struct busy {
	struct client *client;
	u32 thread;
	u32 word;
	u64 object;
};

/* Steps to the next object in a busy record of one client.  Start with only ->client set. */
bool busy_next(struct busy *busy);

#define for_each_busy(who, it) for (*(it) = (struct busy){ .client = (who) }; busy_next(it);)

#endif
