// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading a client's ledger, without filling its holes. */
#include "damage.h"
#include "ledger.h"
#include "object.h"
#include "space.h"
#include "window.h"

/* Holes are passed over, so that the work is in proportion to the ledger's memory. */
u32 ledger_next_thread(struct client *client, u32 thread)
{
	u64 threads = ledger_load(client, offsetof(struct sharc_ledger, threads));
	u64 at = SHARC_RECORD_OF(++thread);

	threads = min_t(u64, threads, SHARC_MAX_THREADS);
	if (thread <= threads && at % HOST_WINDOW == 0) {
		host_yield();
		at = host_next_data(client->ledger, at);
	}
	return at <= SHARC_RECORD_OF(threads) ?
		       (at - SHARC_RECORD_OF(0)) / sizeof(struct sharc_record) :
		       0;
}

static bool ledger_read(struct client *client, u64 object, u64 *entries, size_t count)
{
	if (!host_read(client->ledger, SHARC_ENTRY_OF(object), entries, count * sizeof(*entries)))
		return true;
	heap_damage(client->heap, "the host cannot read a ledger");
	return false;
}

u64 ledger_entry(struct client *client, u64 object)
{
	u64 entry;

	host_yield();
	return !client->reaping && ledger_read(client, object, &entry, 1) ? entry : 0;
}

bool ledger_next_unit(struct client *client, u64 *unit)
{
	struct heap *heap = client->heap;
	u64 data;

	if (*unit >= heap->used_end)
		return false;
	host_yield();
	data = host_next_data(client->ledger, SHARC_ENTRY_OF(unit_start(*unit)));
	*unit = (data - SHARC_LEDGER_ENTRIES) / (UNIT_ENTRIES * sizeof(u64));
	return *unit < heap->used_end &&
	       ledger_read(client, unit_start(*unit), heap->scratch, UNIT_ENTRIES);
}

u64 ledger_block(struct heap *heap, u64 at)
{
	struct object object;

	return object_locate(heap, at + 16, &object) || object_locate(heap, at, &object) ?
		       object.at :
		       0;
}

void ledger_hand_over(struct core_request *request, u64 object)
{
	ledger_store(request->client, RECORD_WORD(request->cmd->thread, busy), object);
}

bool busy_next(struct busy *busy)
{
	do {
		if (!(busy->word % 2))
			busy->thread = ledger_next_thread(busy->client, busy->thread);
		if (!busy->thread) {
			host_yield();
			return false;
		}
		busy->object = ledger_load(busy->client, RECORD_WORD(busy->thread, busy) +
								 busy->word++ % 2 * sizeof(u64));
	} while (busy->object <= SHARC_BUSY_NOTHING);
	return true;
}
