// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Attaching a process to a heap, and what follows its end. */
#include "client.h"
#include "count.h"
#include "dying.h"
#include "ledger.h"
#include "object.h"
#include "space.h"
#include "util.h"
#include "watch.h"
#include "window.h"

static u64 generation_of(u32 id)
{
	return SHARC_TABLES_GENERATIONS + id * sizeof(u16);
}

/* The lowest, or 0. */
static u32 free_id(const struct heap *heap)
{
	u32 id;

	for (id = 1; id <= SHARC_MAX_CLIENTS; id++)
		if (!bit_get(heap->client_ids, id) && !bit_get(heap->resting_ids, id))
			return id;
	return 0;
}

int client_attach(struct heap *heap, struct client *client)
{
	u32 id = free_id(heap);

	assert_held(heap, HOST_LOCK_HEAP);
	if (!id) {
		memset(heap->resting_ids, 0, sizeof(heap->resting_ids));
		id = free_id(heap);
	}
	if (!id)
		return -EDQUOT;
	if (host_tables_commit(heap, generation_of(id), sizeof(u16)))
		return -ENOMEM;
	client->ledger = host_file_create(heap, "sharc-ledger", heap->config.ledger_size);
	if (!client->ledger)
		return -ENOMEM;
	if (host_commit(client->ledger, 0, HOST_WINDOW)) {
		host_file_destroy(client->ledger);
		return -ENOMEM;
	}
	bit_set(heap->client_ids, id);
	client->id = id;
	client->heap = heap;
	client->next = heap->clients;
	heap->clients = client;
	heap->n_clients++;
	ledger_pause(client, 0, unit_start(heap->extent));
	ledger_divert(client, heap->diverted);
	windows_close(heap);
	return 0;
}

void client_unlink(struct client *client)
{
	struct heap *heap = client->heap;
	struct client **link = &heap->clients;

	while (*link != client)
		link = &(*link)->next;
	*link = client->next;
	heap->n_clients--;
	bit_clear(heap->client_ids, client->id);
	windows_close(heap);
	host_file_destroy(client->ledger);
	client->ledger = NULL;
}

struct client *client_after(struct heap *heap, u64 id)
{
	struct client *client, *next = NULL;

	for_each_client(heap, client)
		if (client->id > id && (!next || client->id < next->id))
			next = client;
	return next;
}

void client_remove(struct client *client)
{
	watch_forget(client);
	client_unlink(client);
	host_client_gone(client);
}

void client_announce_end(struct client *client)
{
	struct heap *heap = client->heap;
	u16 *generation = host_table(heap, generation_of(client->id));
	u64 buckets[SHARC_DEBT_BUCKETS / 64] = {};
	bool owes = false;
	u32 i;

	shared_store(generation, *generation + 1);
	if (!((*generation + 1) % (1 << SHARC_GENERATION_BITS)))
		bit_set(heap->resting_ids, client->id);
	for (i = 0; i < SHARC_DEBT_BUCKETS; i++) {
		if (!ledger_load(client, offsetof(struct sharc_ledger, debts) + i * sizeof(u64)))
			continue;
		shared_store(&heap->tables->departures[i], heap->tables->departures[i] + 1);
		bit_set(buckets, i);
		owes = true;
	}
	if (owes)
		watch_debts_due(heap, buckets);
}

void client_take_over(struct client *client, u64 at, bool private_too)
{
	struct heap *heap = client->heap;
	struct object object;

	if (!object_read(heap, at, &object) || !sharc_isa_valid(object.isa) ||
	    sharc_isa_owner(object.isa) != client->id)
		return;
	if (sharc_isa_dying(object.isa)) {
		/* A dying isa changes only at its owner's wish, and the owner has let go. */
		arena_store(heap, SHARC_ISA_OF(at),
			    sharc_isa_with_owner(object.isa, SHARC_OWNER_HOST));
		dying_queue(heap, at);
	} else if (private_too && !(object.isa & SHARC_ISA_SHARED)) {
		count_lower(heap, at, count_total(heap, at, object.isa));
	}
}

void client_died(struct client *client)
{
	struct heap *heap = client->heap;

	shared_store(&client->dead, 1);
	shared_store(&heap->deaths, 1);
}
