// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The journal of deaths and misuse, and the trace of the cold path. */
#include "binding.h"
#include "class.h"
#include "damage.h"
#include "log.h"
#include "object.h"
#include "watch.h"

#define TRACE_ENTRIES 16384
#define TRACE_LEASE_MS 2000

#define ENTRIES_SIZE(count) ((count) * sizeof(struct sharc_log_entry))

int log_init(struct heap *heap)
{
	heap->journal.entries = host_alloc(heap, ENTRIES_SIZE(JOURNAL_ENTRIES));
	return heap->journal.entries ? 0 : -ENOMEM;
}

static void stop_tracing(struct heap *heap)
{
	host_free(heap, heap->trace.entries, ENTRIES_SIZE(TRACE_ENTRIES));
	heap->trace = (struct log){};
}

void log_exit(struct heap *heap)
{
	host_free(heap, heap->journal.entries, ENTRIES_SIZE(JOURNAL_ENTRIES));
	stop_tracing(heap);
}

void log_tick(struct heap *heap)
{
	u64 now;

	if (!heap->trace.entries)
		return;
	now = host_now();
	if (now >= heap->trace_until)
		stop_tracing(heap);
	else
		host_schedule(heap, heap->trace_until - now);
}

static void append(struct log *log, u32 room, const struct sharc_log_entry *entry, const char *text,
		   size_t length)
{
	struct sharc_log_entry *slot = &log->entries[log->serial++ % room];

	*slot = *entry;
	slot->time = host_now();
	memcpy(slot->text, text, min_t(size_t, length, sizeof(slot->text) - 1));
}

void log_step(struct heap *heap, const struct client *client, u32 kind, u64 object, u64 isa,
	      u64 value)
{
	const struct binding *class;

	host_trace(heap, kind, object, value);
	if (likely(!heap->trace.entries))
		return;
	class = class_at(heap, sharc_isa_class(isa))->name;
	host_lock(heap, HOST_LOCK_TABLES);
	append(&heap->trace, TRACE_ENTRIES,
	       &(struct sharc_log_entry){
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
	const struct sharc_log_entry entry = {
		.kind = kind,
		.object = object,
		.value = value,
		.pid = pid,
	};

	host_trace(heap, kind, object, value);
	append(&heap->journal, JOURNAL_ENTRIES, &entry, text, length);
	if (heap->trace.entries)
		append(&heap->trace, TRACE_ENTRIES, &entry, text, length);
}

/* One entry counts all that follow it unread, or they would push the deaths out. */
void log_skipped(struct heap *heap, const struct object *object)
{
	const struct binding *class = class_at(heap, sharc_isa_class(object->isa))->name;
	struct log *log = &heap->journal;
	u64 serial;

	if (!heap->has_skipped)
		heap_warn(heap, "skipping finalizers", "no process comes to run them");
	heap->has_skipped = true;
	for (serial = log->serial;
	     serial > log->unread && log->serial - serial < JOURNAL_ENTRIES;) {
		struct sharc_log_entry *entry = &log->entries[--serial % JOURNAL_ENTRIES];

		if (entry->kind != SHARC_LOG_SKIPPED)
			break;
		if (entry->object == class->value) {
			entry->value++;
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
	if (!heap->trace.entries)
		heap->trace.entries = host_alloc(heap, ENTRIES_SIZE(TRACE_ENTRIES));
	if (!heap->trace.entries)
		return -ENOMEM;
	heap->trace_until = host_now() + TRACE_LEASE_MS;
	return 0;
}

/* @result: how many entries were overwritten before they could be read. */
void log_read(struct core_request *request)
{
	struct sharc_log_entry *out = request->data;
	struct sharc_cmd *cmd = request->cmd;
	struct heap *heap = request->heap;
	bool trace = cmd->flags & SHARC_LOG_TRACE;
	struct log *log = trace ? &heap->trace : &heap->journal;
	u32 room = trace ? TRACE_ENTRIES : JOURNAL_ENTRIES, count = 0;

	cmd->key = min_t(u64, cmd->key, log->serial);
	cmd->result = log->serial - cmd->key > room ? log->serial - cmd->key - room : 0;
	cmd->key += cmd->result;
	for (; cmd->key < log->serial && ENTRIES_SIZE(count + 1) <= cmd->size; cmd->key++)
		out[count++] = log->entries[cmd->key % room];
	log->unread = max_t(u64, log->unread, cmd->key);
	cmd->size = ENTRIES_SIZE(count);
}
