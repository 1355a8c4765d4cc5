// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading a client's ledger, without filling its holes. */
#include "damage.h"
#include "ledger.h"
#include "window.h"

#define MAX_MOVES 16 /* of one table, during one lookup */
#define RECORD_PROBES 4 /* what it costs to get to a table */
#define FREE_READS 64
#define EXTENT_SLACK 4 /* units */

/* Numbers rise, so the walk ends, and each step is paid for with a page of the client's. */
u32 ledger_next_thread(struct client *client, u32 thread)
{
	u64 next =
		ledger_load(client, thread ? RECORD_WORD(thread, following) : LEDGER_WORD(first));

	host_yield();
	return next > thread && record_may_exist(client->heap, next) ? next : 0;
}

/* A thread that sets these again looks at the header afterwards, across a full barrier. */
static void end_inline_paths(struct client *client)
{
	u32 thread;

	for_each_thread_record(client, thread) {
		ledger_store(client, RECORD_WORD(thread, mask), 0);
		ledger_store(client, RECORD_WORD(thread, extent), 0);
	}
}

void ledger_pause(struct client *client, u64 clear, u64 set)
{
	struct heap *heap = client->heap;

	word_change(heap, word_at(heap, client->ledger, LEDGER_WORD(pause)), clear, set);
	if (set)
		end_inline_paths(client);
}

void ledger_divert(struct client *client, bool diverted)
{
	struct heap *heap = client->heap;

	word_change(heap, word_at(heap, client->ledger, LEDGER_WORD(diverted)), U64_MAX, diverted);
	if (diverted)
		end_inline_paths(client);
}

int op_divert(struct core_request *request)
{
	struct heap *heap = request->heap;
	struct client *client;

	heap->diverted = request->cmd->value;
	for_each_client(heap, client)
		ledger_divert(client, heap->diverted);
	return 0;
}

/* By a share of what is in use, since each step visits every thread of every client. */
void ledger_announce_extent(struct heap *heap)
{
	u32 slack = EXTENT_SLACK + (heap->used_end - heap->first_unit) / 8;
	struct client *client;

	if (heap->used_end <= heap->extent)
		return;
	heap->extent = min_t(u64, (u64)heap->used_end + slack, heap->units);
	for_each_client(heap, client)
		ledger_pause(client, SHARC_PAUSE_EXTENT, unit_start(heap->extent));
}

void ledger_hand_over(struct core_request *request, u64 object)
{
	ledger_store(request->client, RECORD_WORD(request->cmd->thread, busy), object);
}

static u64 table_start(u64 table)
{
	return table & ~0ULL << SHARC_PARCEL_SHIFT;
}

/* 0 if there is no table, or it cannot be where it says. */
static u64 table_slots(const struct heap *heap, u64 table)
{
	u64 order = table & SHARC_TABLE_ORDER, size = heap->config.ledger_size;

	if (order < SHARC_TABLE_MIN_ORDER || order > SHARC_TABLE_MAX_ORDER ||
	    table_start(table) > size || (u64)sizeof(u64) << order > size - table_start(table))
		return 0;
	return 1ULL << order;
}

/* The thread may resize its table meanwhile, and then gives the old one back. */
static bool table_holding(struct client *client, u32 thread, u64 address,
			  struct sharc_holding *holding)
{
	u64 moves = ledger_load(client, RECORD_WORD(thread, moves));
	u64 table = ledger_load(client, RECORD_WORD(thread, table));
	u64 probes = ledger_load(client, RECORD_WORD(thread, probes));
	u64 slots = table_slots(client->heap, table), probe;
	struct sharc_holding sum = *holding;

	for (probe = 0; slots && probe < min_t(u64, probes, SHARC_MAX_PROBES); probe++) {
		u64 slot = sharc_probe(address, probe) & (slots - 1);

		sharc_holding_add(&sum,
				  ledger_load(client, table_start(table) + slot * sizeof(u64)),
				  address);
	}
	client->heap->probes += RECORD_PROBES + probe;
	if (ledger_load(client, RECORD_WORD(thread, moves)) != moves)
		return false;
	*holding = sum;
	return true;
}

bool ledger_holding(struct client *client, u64 object, struct sharc_holding *holding)
{
	u64 address = ledger_load(client, LEDGER_WORD(base)) + object;
	u32 thread, tries;

	*holding = (struct sharc_holding){};
	if (client->reaping)
		return true;
	for_each_thread_record(client, thread)
		for (tries = 0; !table_holding(client, thread, address, holding); tries++)
			if (tries == MAX_MOVES)
				return false;
	return true;
}

/* Tables could overlap, and make a little memory stand for any amount of work. */
static bool is_paid_for(struct client *client, struct batch *batch)
{
	if (++batch->reads > batch->reads_paid + FREE_READS)
		batch->reads_paid = 2 * host_file_bytes(client->ledger) / HOST_WINDOW;
	if (batch->reads <= batch->reads_paid + FREE_READS)
		return true;
	heap_damage(client->heap, "the tables of a ledger overlap");
	return false;
}

/* Moves past any hole, and gives the slots that the table has from there on. */
static u64 slots_left(struct client *client, struct batch *batch)
{
	u64 end = table_start(batch->table) + table_slots(client->heap, batch->table) * sizeof(u64);

	if (end - batch->offset > BATCH_ENTRIES * sizeof(u64))
		batch->offset = min_t(u64, host_next_data(client->ledger, batch->offset), end);
	return (end - batch->offset) / sizeof(u64);
}

bool ledger_next_batch(struct client *client, struct batch *batch)
{
	struct heap *heap = client->heap;
	u64 left;

	batch->base = ledger_load(client, LEDGER_WORD(base));
	batch->offset += batch->count * sizeof(u64);
	batch->count = 0;
	left = slots_left(client, batch);
	if (!left) {
		batch->thread = ledger_next_thread(client, batch->thread);
		if (!batch->thread)
			return false;
		batch->table = ledger_load(client, RECORD_WORD(batch->thread, table));
		batch->offset = table_start(batch->table);
		left = slots_left(client, batch);
	}
	host_yield();
	if (!is_paid_for(client, batch))
		return false;
	batch->count = min_t(u64, left, BATCH_ENTRIES);
	if (!left ||
	    !host_read(client->ledger, batch->offset, heap->scratch, batch->count * sizeof(u64)))
		return true;
	heap_damage(heap, "the host cannot read a ledger");
	return false;
}

u64 ledger_batch_done(const struct batch *batch)
{
	return (batch->offset - table_start(batch->table)) / sizeof(u64) + batch->count;
}

struct batch ledger_batch_at(struct client *client, u32 thread, u64 done)
{
	struct batch batch = {};

	if (record_may_exist(client->heap, thread)) {
		batch.thread = thread;
		batch.table = ledger_load(client, RECORD_WORD(thread, table));
		batch.offset =
			table_start(batch.table) +
			min_t(u64, done, table_slots(client->heap, batch.table)) * sizeof(u64);
	}
	return batch;
}

bool busy_next(struct busy *busy)
{
	do {
		if (!(busy->word % busy->words))
			busy->thread = ledger_next_thread(busy->client, busy->thread);
		if (!busy->thread)
			return false;
		busy->object =
			ledger_load(busy->client, SHARC_RECORD_OF(busy->thread) + busy->first +
							  busy->word++ % busy->words * sizeof(u64));
	} while (busy->object <= SHARC_BUSY_NOTHING);
	return true;
}
