// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reaping a dead client, in proportion to what it held.
 *
 * A thread raises a count before it records a reference, and forgets one before
 * it lowers the count.  So every entry of the ledger can be refunded, and what
 * may still be too high is in the busy records, for recount.c.
 */
#include "class.h"
#include "client.h"
#include "count.h"
#include "damage.h"
#include "due.h"
#include "ledger.h"
#include "log.h"
#include "object.h"
#include "page.h"
#include "reap.h"
#include "recount.h"
#include "ring.h"
#include "space.h"
#include "teardown.h"
#include "window.h"

#define RETRY_MS 100

static void refund_unit(struct client *client, u64 unit, s64 *budget)
{
	struct heap *heap = client->heap;
	const struct sharc_unit *page = unit_at(heap, unit);
	u64 objects = 0, references = 0, steps = 32;
	struct entry entry;

	/* A thread gives its ledger memory for each page that it claims. */
	if (page && page->kind == SHARC_UNIT_PAGE &&
	    sharc_hint_owner(arena_load(heap, sharc_hint_of(unit))) == client->id)
		page_mend(heap, unit, client->id);
	for_each_entry(heap, unit, &entry) {
		u32 paid = sharc_entry_paid(entry.bits);

		if (unlikely(!entry.object))
			heap_damage(heap, "a ledger names something that is not an object");
		else if (unlikely(!paid))
			client_take_over(client, entry.object, false);
		else if (count_lower_block(heap, entry.object, paid))
			teardown_in_unit(heap, entry.object, page);
		objects += !!paid;
		references += sharc_entry_held(entry.bits);
		steps++;
	}
	page_count_freed(heap);
	client->objects_held += objects;
	client->references_held += references;
	*budget -= steps;
}

static bool refund(struct client *client, s64 *budget)
{
	for (; ledger_next_unit(client, &client->refunded); client->refunded++) {
		if (*budget <= 0)
			return false;
		refund_unit(client, client->refunded, budget);
	}
	/* The heap may grow before a later step, but not with anything of this client's. */
	client->refunded = client->heap->units;
	return true;
}

/* After the refund, so that nothing is freed while an entry pays for it.  May be repeated. */
static int finish(struct client *client)
{
	struct heap *heap = client->heap;
	struct object object;
	struct busy busy;
	int error = 0;
	u32 i;

	for (i = 0; i < client->n_adopted; i++)
		client_take_over(client, client->adopted[i], false);
	for_each_busy(client, &busy) {
		page_mend(heap, min_t(u64, unit_of(busy.object), heap->units), client->id);
		client_take_over(client, busy.object, true);
		if (object_read(heap, busy.object, &object) && sharc_isa_live(object.isa) &&
		    recount_suspect(heap, busy.object))
			error = -ENOMEM;
		host_yield();
	}
	return error;
}

static void start_reaping(struct heap *heap)
{
	struct client *client;
	u32 set = 1;

	if (!shared_load(&heap->deaths) || !shared_cas(&heap->deaths, &set, 0))
		return;
	for_each_client(heap, client) {
		if (client->reaping || !shared_load(&client->dead))
			continue;
		client->reaping = true;
		heap->n_reaping++;
		client_announce_end(client);
		ring_drain_client(client);
		class_count_finalizers(heap, client, -1);
		due_drop_unclaimed(heap);
		host_yield();
	}
}

bool reap_step(struct heap *heap, s64 *budget)
{
	struct client *client, *next;

	start_reaping(heap);
	for (client = heap->clients; heap->n_reaping && client; client = next) {
		next = client->next;
		if (!client->reaping)
			continue;
		if (!refund(client, budget)) {
			host_schedule(heap, 0);
			return false;
		}
		if (finish(client)) {
			host_schedule(heap, RETRY_MS);
			continue;
		}
		heap->n_reaping--;
		log_departure(client);
		client_remove(client);
		*budget -= 1024;
	}
	return true;
}

/* The first half of closing a heap: the caller stays to run the finalizers. */
int op_drop(struct core_request *request)
{
	struct client *client = request->client;
	struct heap *heap = request->heap;
	s64 budget = 1LL << 62;

	ring_drain_client(client);
	refund(client, &budget);
	if (host_punch(client->ledger, SHARC_LEDGER_ENTRIES,
		       heap->config.ledger_size - SHARC_LEDGER_ENTRIES))
		heap_damage(heap, "the host cannot empty a ledger");
	else
		client->refunded = 0;
	host_schedule(heap, 0);
	return 0;
}
