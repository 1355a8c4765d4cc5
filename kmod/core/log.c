// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The journal of deaths and misuse, and the trace of the cold path. */
#include "binding.h"
#include "class.h"
#include "damage.h"
#include "log.h"
#include "object.h"
#include "watch.h"

#define TRACE_EVENTS 16384
#define TRACE_LEASE_MS 2000

#define EVENTS_SIZE(count) ((count) * sizeof(struct sharc_log_event))

int log_init(struct heap *heap)
{
	heap->journal.events = host_alloc(heap, EVENTS_SIZE(JOURNAL_EVENTS));
	return heap->journal.events ? 0 : -ENOMEM;
}

static void stop_tracing(struct heap *heap)
{
	host_free(heap, heap->trace.events, EVENTS_SIZE(TRACE_EVENTS));
	heap->trace = (struct log){};
}

void log_exit(struct heap *heap)
{
	host_free(heap, heap->journal.events, EVENTS_SIZE(JOURNAL_EVENTS));
	stop_tracing(heap);
}

void log_tick(struct heap *heap)
{
	u64 now;

	if (!heap->trace.events)
		return;
	now = host_now();
	if (now >= heap->trace_until)
		stop_tracing(heap);
	else
		host_schedule(heap, heap->trace_until - now);
}

static void append(struct log *log, u32 room, const struct sharc_log_event *event, const char *text,
		   size_t length)
{
	struct sharc_log_event *copy = &log->events[log->serial++ % room];

	*copy = *event;
	copy->time = host_now();
	memcpy(copy->text, text, min_t(size_t, length, sizeof(copy->text) - 1));
}

void log_step(struct heap *heap, const struct client *client, u32 kind, u64 object, u64 isa,
	      u64 value)
{
	const struct binding *class;

	assert_held(heap, HOST_LOCK_HEAP_SHARED);
	host_trace(heap, kind, object, value);
	if (likely(!heap->trace.events))
		return;
	class = class_at(heap, sharc_isa_class(isa))->name;
	host_lock(heap, HOST_LOCK_TABLES);
	append(&heap->trace, TRACE_EVENTS,
	       &(struct sharc_log_event){
		       .kind = kind,
		       .object = object,
		       .value = value,
		       .pid = client ? client->pid : 0,
	       },
	       class->name, class->key.length);
	host_unlock(heap, HOST_LOCK_TABLES);
}

static void journal(struct heap *heap, u32 pid, u32 kind, u64 object, u64 value, const char *text,
		    size_t length)
{
	const struct sharc_log_event event = {
		.kind = kind,
		.object = object,
		.value = value,
		.pid = pid,
	};

	assert_held(heap, HOST_LOCK_HEAP);
	host_trace(heap, kind, object, value);
	append(&heap->journal, JOURNAL_EVENTS, &event, text, length);
	if (heap->trace.events)
		append(&heap->trace, TRACE_EVENTS, &event, text, length);
}

/* One event counts all that follow it unread, or they would push the deaths out. */
void log_skipped(struct heap *heap, const struct object *object)
{
	const struct binding *class = class_at(heap, sharc_isa_class(object->isa))->name;
	struct log *log = &heap->journal;
	u64 serial;

	if (!heap->has_skipped)
		heap_warn(heap, "skipping finalizers", "no process comes to run them");
	heap->has_skipped = true;
	for (serial = log->serial; serial > log->unread && log->serial - serial < JOURNAL_EVENTS;) {
		struct sharc_log_event *event = &log->events[--serial % JOURNAL_EVENTS];

		if (event->kind != SHARC_LOG_SKIPPED)
			break;
		if (event->object == class->value) {
			event->value++;
			return;
		}
	}
	journal(heap, 0, SHARC_LOG_SKIPPED, class->value, 1, class->name, class->key.length);
}

/* The session of a fork that failed was never a process. */
void log_departure(struct client *client)
{
	char comm[HOST_COMM_SIZE];

	if (!client->pid)
		return;
	host_identify(client, comm);
	journal(client->heap, client->pid, client->left ? SHARC_LOG_LEFT : SHARC_LOG_DIED,
		client->objects_held, client->references_held, comm, strlen(comm));
	watch_broadcast(client->heap, false);
}

int op_report(struct core_request *request)
{
	journal(request->heap, request->client->pid, SHARC_LOG_MISUSE, request->cmd->object, 0,
		request->data, request->cmd->size);
	return 0;
}

int log_keep_tracing(struct heap *heap)
{
	if (!heap->trace.events)
		heap->trace.events = host_alloc(heap, EVENTS_SIZE(TRACE_EVENTS));
	if (!heap->trace.events)
		return -ENOMEM;
	heap->trace_until = host_now() + TRACE_LEASE_MS;
	return 0;
}

/* @result: how many events were overwritten before they could be read. */
void log_read(struct core_request *request)
{
	struct sharc_log_event *out = request->data;
	struct sharc_cmd *cmd = request->cmd;
	struct heap *heap = request->heap;
	bool trace = cmd->flags & SHARC_LOG_TRACE;
	struct log *log = trace ? &heap->trace : &heap->journal;
	u32 room = trace ? TRACE_EVENTS : JOURNAL_EVENTS, count = 0;

	cmd->key = min_t(u64, cmd->key, log->serial);
	cmd->result = log->serial - cmd->key > room ? log->serial - cmd->key - room : 0;
	cmd->key += cmd->result;
	for (; cmd->key < log->serial && EVENTS_SIZE(count + 1) <= cmd->size; cmd->key++)
		out[count++] = log->events[cmd->key % room];
	log->unread = max_t(u64, log->unread, cmd->key);
	cmd->size = EVENTS_SIZE(count);
}
