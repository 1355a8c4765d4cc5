// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rings through which threads batch weak registration and dealloc clearing. */
#include "client.h"
#include "damage.h"
#include "ledger.h"
#include "ring.h"
#include "weak.h"
#include "window.h"

static struct sharc_post post_read(struct client *client, u32 thread, u64 position)
{
	u64 at = SHARC_RING_OF(thread) + position % SHARC_RING_POSTS * sizeof(struct sharc_post);

	return (struct sharc_post){
		.field = ledger_load(client, at + offsetof(struct sharc_post, field)),
		.old = ledger_load(client, at + offsetof(struct sharc_post, old)),
		.new = ledger_load(client, at + offsetof(struct sharc_post, new)),
	};
}

void ring_drain(struct client *client, u32 thread)
{
	u64 tail = ledger_load(client, RECORD_WORD(thread, tail));
	u64 head = ledger_load(client, RECORD_WORD(thread, head));
	struct heap *heap = client->heap;
	struct sharc_post post;
	u64 field = 0, now = 0;

	if (tail == 2 * head)
		return;
	if (tail / 2 - head > SHARC_RING_POSTS) {
		heap_damage(heap, "a ring has more posts than room");
		head = tail / 2;
	}
	for (; head != tail / 2; head++) {
		post = post_read(client, thread, head);
		if (post.field) {
			/* Each read takes the line from a thread that may be storing there. */
			if (post.field != field)
				now = weak_field_target(heap, post.field);
			field = post.field;
			weak_reconcile(heap, &post, now);
		} else if (post.old) {
			client_take_over(client, post.old, false);
		} else {
			/* A hole, which would be work for the host at no cost to the client. */
			heap_damage(heap, "a ring has a post that says nothing");
			head = tail / 2 - 1;
		}
	}
	/* The thread may have written the field and then stopped or died.  It keeps this post. */
	if (tail % 2) {
		post = post_read(client, thread, head);
		if (post.field)
			weak_reconcile(heap, &post, weak_field_target(heap, post.field));
	}
	ledger_store(client, RECORD_WORD(thread, head), head);
	host_yield();
}

void ring_drain_client(struct client *client)
{
	u32 thread;

	for_each_thread_record(client, thread)
		ring_drain(client, thread);
}

void ring_drain_all(struct heap *heap)
{
	struct client *client;

	for_each_client(heap, client) {
		ring_drain_client(client);
		host_yield();
	}
}
