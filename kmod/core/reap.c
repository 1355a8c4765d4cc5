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

static void refund_batch(struct client *client, s64 *budget)
{
	struct heap *heap = client->heap;
	u64 objects = 0, references = 0, steps = 32;
	struct entry entry;

	for_each_entry(heap, &client->refunded, &entry) {
		u64 paid = sharc_entry_paid(entry.bits);

		if (unlikely(entry_is_page(&entry))) {
			page_count_freed(heap);
			page_mend(heap, min_t(u64, entry.at >> SHARC_UNIT_SHIFT, heap->units),
				  client->id);
			steps += 256;
		} else if (unlikely(!entry.is_block)) {
			heap_damage(heap, "a ledger names something that is not an object");
		} else if (unlikely(!paid)) {
			client_take_over(client, entry.at, false);
		} else if (count_lower_block(heap, entry.at, paid)) {
			teardown_in_unit(heap, entry.at, entry.unit);
		}
		objects += sharc_entry_held(entry.bits) && !(entry.bits & SHARC_ENTRY_KIND);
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
	while (!client->is_refunded && *budget > 0) {
		if (ledger_next_batch(client, &client->refunded))
			refund_batch(client, budget);
		else
			client->is_refunded = true;
	}
	return client->is_refunded;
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
	u32 thread;

	ring_drain_client(client);
	refund(client, &budget);
	for_each_thread_record(client, thread)
		ledger_store(client, RECORD_WORD(thread, table), 0);
	client->refunded = (struct batch){};
	client->is_refunded = false;
	host_schedule(heap, 0);
	return 0;
}
