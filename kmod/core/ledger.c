// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading a client's ledger, without filling its holes. */
#include "internal.h"

u32 ledger_threads(struct client *client)
{
	return min_t(u64, ledger_load(client, offsetof(struct sharc_ledger, threads)),
		     SHARC_MAX_THREADS);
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
	return ledger_read(client, object, &entry, 1) ? entry : 0;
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

bool ledger_object(struct heap *heap, u64 unit, u32 index, struct object *object)
{
	u64 at = unit_start(unit) + index * 32ULL;

	return object_read(heap, at + 16, object) || object_read(heap, at, object);
}

void ledger_hand_over(struct request *request, u64 object)
{
	ledger_store(request->client, RECORD_WORD(request->cmd->thread, busy), object);
}

bool busy_next(struct busy *busy)
{
	if (!busy->thread) {
		busy->threads = ledger_threads(busy->client);
		busy->thread = 1;
	}
	for (; busy->thread <= busy->threads; busy->thread++, busy->word = 0) {
		while (busy->word < 2) {
			u64 at = RECORD_WORD(busy->thread, busy) + busy->word++ * sizeof(u64);

			busy->object = ledger_load(busy->client, at);
			if (busy->object > SHARC_BUSY_NOTHING)
				return true;
		}
	}
	host_yield();
	return false;
}
