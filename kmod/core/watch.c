// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Watches and notices.  A watch is a binding, anchored to what it waits for; when
 * it fires it moves to its client's other list, so no notice needs memory.  It
 * keeps its key until the notice is read, so that it can still be cancelled.
 *
 * Whoever changes a watched word signals it, unless it is killed or stopped
 * first.  For that case the host looks at the words itself, now and then.
 */
#include "binding.h"
#include "object.h"
#include "util.h"
#include "watch.h"
#include "window.h"

#define POLL_MS 250

struct watch {
	struct watch *next;
	struct watch **link;
	struct client *client;
	struct binding *binding; /* without an anchor once it has fired */
	u64 word; /* or 0, as it is once it has fired */
	u64 expected;
	u32 number;
	bool soon;
};

static void push(struct watch **list, struct watch *watch)
{
	watch->next = *list;
	watch->link = list;
	if (watch->next)
		watch->next->link = &watch->next;
	*list = watch;
}

static void unlist(struct heap *heap, struct watch *watch)
{
	core_assert(*watch->link == watch && (!watch->word || heap->word_watches));
	*watch->link = watch->next;
	if (watch->next)
		watch->next->link = watch->link;
	heap->word_watches -= !!watch->word;
	watch->word = 0;
}

static void discard(struct heap *heap, struct watch *watch)
{
	unlist(heap, watch);
	binding_remove(heap, watch->binding);
	host_free(heap, watch, sizeof(*watch));
}

static struct watch *watch_of(const struct binding *binding)
{
	return (struct watch *)(unsigned long)binding->value;
}

void watch_fire(struct heap *heap, struct binding *binding)
{
	struct watch *watch = watch_of(binding);

	unlist(heap, watch);
	binding_anchor(heap, binding, 0);
	push(&watch->client->fired, watch);
	host_notify(watch->client);
}

static void fire_anchored(struct heap *heap, u64 anchor, bool words)
{
	struct binding *binding, *next;

	for (binding = binding_anchored(heap, anchor, NULL); binding; binding = next) {
		next = binding_anchored(heap, anchor, binding);
		if (binding->key.kind == BINDING_WATCH && !!watch_of(binding)->word == words)
			watch_fire(heap, binding);
		host_yield();
	}
}

/* Two names may share one, so the client looks its name up when the watch fires. */
static u64 name_anchor(struct heap *heap, const struct binding_key *name)
{
	return SHARC_TAGGED | binding_hash(heap, name);
}

void watch_name_published(struct heap *heap, const struct binding_key *name)
{
	fire_anchored(heap, name_anchor(heap, name), false);
}

int op_signal(struct core_request *request)
{
	fire_anchored(request->heap, request->cmd->object, true);
	return 0;
}

static bool word_changed(struct heap *heap, const struct watch *watch)
{
	return watch->word && arena_load(heap, watch->word) != watch->expected;
}

static bool is_worth_a_look(struct heap *heap, const struct watch *watch, const u64 *buckets)
{
	if (buckets)
		return bit_get(buckets, sharc_debt_bucket(watch->binding->anchor));
	return watch->soon || word_changed(heap, watch);
}

static void fire_words(struct heap *heap, const u64 *buckets)
{
	struct watch *watch, *next;
	struct client *client;
	u64 step = 0;

	for_each_client(heap, client) {
		for (watch = client->watches; watch; watch = next, breathe(step++)) {
			next = watch->next;
			if (watch->word && is_worth_a_look(heap, watch, buckets))
				watch_fire(heap, watch->binding);
		}
	}
}

void watch_debts_due(struct heap *heap, const u64 *buckets)
{
	if (heap->word_watches)
		fire_words(heap, buckets);
}

void watch_tick(struct heap *heap)
{
	u64 now;

	if (!heap->word_watches)
		return;
	now = host_now();
	if (now >= heap->poll_at) {
		fire_words(heap, NULL);
		heap->poll_at = now + POLL_MS;
	}
	host_schedule(heap, heap->poll_at - now);
}

/* Sets *@anchor, or gives -errno. */
static int find_anchor(struct core_request *request, const struct binding_key *name, u64 *anchor)
{
	const struct sharc_cmd *cmd = request->cmd;
	u64 marks = SHARC_ISA_SHARED | SHARC_ISA_WEAKLY_REFERENCED;
	struct object object;

	*anchor = cmd->object;
	switch (cmd->flags) {
	case SHARC_WATCH_NAME:
		*anchor = name_anchor(request->heap, name);
		return 0;
	case SHARC_WATCH_DEATH:
		return object_mark(request->heap, cmd->object, marks | SHARC_ISA_WATCHED);
	case SHARC_WATCH_WORD:
	case SHARC_WATCH_SOON:
		if (!object_locate(request->heap, cmd->object, &object) || cmd->key % 8 ||
		    cmd->key - object.at >= object.room)
			return -EINVAL;
		return object_mark(request->heap, cmd->object, marks);
	default:
		return -EINVAL;
	}
}

int op_watch(struct core_request *request)
{
	const struct sharc_cmd *cmd = request->cmd;
	struct client *client = request->client;
	struct heap *heap = request->heap;
	const struct binding_key key = {
		.kind = BINDING_WATCH,
		.owner = client->id,
		.number = cmd->thread,
	};
	const struct binding_key name = {
		.kind = BINDING_NAME,
		.name = request->data,
		.length = cmd->size,
	};
	struct binding *binding = binding_find(heap, &key);
	struct watch *watch;
	u64 anchor;
	int error;

	if (binding)
		discard(heap, watch_of(binding));
	if (cmd->flags == SHARC_WATCH_CANCEL)
		return 0;
	error = find_anchor(request, &name, &anchor);
	if (error)
		return error;
	watch = host_alloc(heap, sizeof(*watch));
	binding = watch ? binding_add(heap, &key) : NULL;
	if (!binding) {
		host_free(heap, watch, sizeof(*watch));
		return -ENOMEM;
	}
	binding->flags = SHARC_BIND_UNOWNED;
	binding->value = (unsigned long)watch;
	binding_anchor(heap, binding, anchor);
	*watch = (struct watch){ .client = client, .binding = binding, .number = cmd->thread };
	push(&client->watches, watch);
	if (cmd->flags & (SHARC_WATCH_WORD | SHARC_WATCH_SOON)) {
		watch->soon = cmd->flags == SHARC_WATCH_SOON;
		watch->word = cmd->key;
		watch->expected = cmd->value;
		heap->word_watches++;
		host_schedule(heap, POLL_MS);
	}
	if (word_changed(heap, watch) ||
	    (cmd->flags == SHARC_WATCH_NAME && binding_find(heap, &name)))
		watch_fire(heap, binding);
	return 0;
}

void watch_forget(struct client *client)
{
	u64 step = 0;

	for (; client->watches || client->fired; breathe(step++))
		discard(client->heap, client->watches ?: client->fired);
}

void client_listen(struct client *client)
{
	assert_held(client->heap, HOST_LOCK_HEAP);
	client->listening = true;
	client->journal_seen = client->heap->journal.serial;
	client->due = client->heap->due;
	if (client->due || client->fired)
		host_notify(client);
}

void watch_broadcast(struct heap *heap, bool due)
{
	struct client *client;

	for_each_client(heap, client) {
		if (client->listening && !client->reaping && !(due && client->due)) {
			client->due |= due;
			host_notify(client);
		}
	}
}

static bool next_notice(struct client *client, struct sharc_notice *notice)
{
	const struct log *journal = &client->heap->journal;

	if (client->due) {
		client->due = false;
		*notice = (struct sharc_notice){ .kind = SHARC_NOTICE_DUE };
		return true;
	}
	if (client->listening && journal->serial - client->journal_seen > JOURNAL_EVENTS) {
		client->journal_seen = journal->serial - JOURNAL_EVENTS;
		*notice = (struct sharc_notice){ .kind = SHARC_NOTICE_DIED };
		return true;
	}
	while (client->listening && client->journal_seen < journal->serial) {
		const struct sharc_log_event *event =
			&journal->events[client->journal_seen++ % JOURNAL_EVENTS];

		notice->kind =
			event->kind == SHARC_LOG_LEFT ? SHARC_NOTICE_LEFT : SHARC_NOTICE_DIED;
		notice->number = event->pid;
		if (event->kind == SHARC_LOG_LEFT || event->kind == SHARC_LOG_DIED)
			return true;
	}
	if (!client->fired)
		return false;
	*notice = (struct sharc_notice){ SHARC_NOTICE_WATCH, client->fired->number };
	discard(client->heap, client->fired);
	return true;
}

int op_notices(struct core_request *request)
{
	struct sharc_notice *notices = request->data;
	u32 count = 0;

	while (count < request->cmd->size / sizeof(*notices) &&
	       next_notice(request->client, &notices[count]))
		count++;
	request->cmd->size = count * sizeof(*notices);
	return 0;
}
