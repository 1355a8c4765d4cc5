/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Walking a client's ledger: its records, and what their busy words, cursors and tables name. */
#ifndef SHARC_CORE_LEDGER_H
#define SHARC_CORE_LEDGER_H

#include "object.h"
#include "space.h"

#define BATCH_ENTRIES 2048
#define LEDGER_WORD(member) offsetof(struct sharc_ledger, member)

static inline bool record_may_exist(const struct heap *heap, u64 thread)
{
	return thread && thread < heap->config.ledger_size >> SHARC_PARCEL_SHIFT;
}

/* The record after @thread, or 0.  Start from 0. */
u32 ledger_next_thread(struct client *client, u32 thread);

#define for_each_thread_record(client, thread) \
	for ((thread) = 0; ((thread) = ledger_next_thread(client, thread));)

/* Clears and sets bits of the word that shuts the gate, and ends the inline paths if it sets any. */
void ledger_pause(struct client *client, u64 clear, u64 set);
void ledger_divert(struct client *client, bool diverted);
/* Has every client open the units that are in use.  It comes before any of them is handed out. */
void ledger_announce_extent(struct heap *heap);
/* Puts @object in the caller's busy record: it has one of the count to account for. */
void ledger_hand_over(struct core_request *request, u64 object);

/*
 * Sums the entries for @object; a client that is being reaped has none.  False if a table
 * kept moving, in which case the sum may be too low.
 */
bool ledger_holding(struct client *client, u64 object, struct sharc_holding *holding);

/* Each of those visits every thread, so a loop of them stops here.  @start is from heap->probes. */
static inline bool ledger_probed_enough(const struct heap *heap, u64 start)
{
	return heap->probes - start >= 1 << 20;
}

/*
 * Reads the next entries into heap->scratch, or gives false at the end.  Start from zeroes.
 * Each record gives at least one batch, which may be empty.
 */
bool ledger_next_batch(struct client *client, struct batch *batch);
/* The slots of its table that a walk has passed, and a walk that goes on from there. */
u64 ledger_batch_done(const struct batch *batch);
struct batch ledger_batch_at(struct client *client, u32 thread, u64 done);

struct entry {
	u32 index; /* in heap->scratch */
	u64 bits;
	u64 at; /* the offset that it names */
	bool is_block;
	/* The unit of the last entry, since neighbours mostly share one. */
	u64 unit_index;
	const struct sharc_unit *unit;
};

static __always_inline bool entry_next(struct heap *heap, const struct batch *batch,
				       struct entry *entry)
{
	struct object object;

	do {
		if (++entry->index >= batch->count)
			return false;
		entry->bits = heap->scratch[entry->index];
	} while (!(entry->bits & SHARC_ENTRY_KEY));
	entry->at = sharc_entry_address(entry->bits) - batch->base;
	if (unit_of(entry->at) != entry->unit_index) {
		entry->unit_index = unit_of(entry->at);
		entry->unit = unit_at(heap, entry->unit_index);
	}
	if (likely(entry->unit && entry->unit->kind == SHARC_UNIT_PAGE))
		entry->is_block = page_has_block(heap, entry->unit, entry->at);
	else
		entry->is_block = object_locate(heap, entry->at, &object);
	return true;
}

#define for_each_entry(heap, batch, it)                                    \
	for (*(it) = (struct entry){ .index = -1, .unit_index = U64_MAX }; \
	     entry_next(heap, batch, it);)

static inline bool entry_is_page(const struct entry *entry)
{
	return (entry->bits & SHARC_ENTRY_KIND) == SHARC_NOTE_PAGE;
}

/* A walk over the same few words of each record of a client. */
struct busy {
	struct client *client;
	u32 first; /* the offset of the first word in a record */
	u32 words;
	u32 thread;
	u32 word;
	u64 object;
};

static inline struct busy busy_before(struct client *client, u32 first, u32 words)
{
	return (struct busy){ .client = client, .first = first, .words = words };
}

/* Steps to the next word that names an object. */
bool busy_next(struct busy *busy);

#define BUSY_WORDS 3
#define for_each_busy(client, it) \
	for (*(it) = busy_before(client, RECORD_WORD(0, mark), BUSY_WORDS); busy_next(it);)
#define for_each_cursor(client, it)                                                   \
	for (*(it) = busy_before(client, RECORD_WORD(0, cursors), 2 * SHARC_CURSORS); \
	     busy_next(it);)

int op_divert(struct core_request *request);

#endif
