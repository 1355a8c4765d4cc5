// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap as items, for tools that want the whole graph.  Nobody is paused, so
 * what comes out is only as still as the heap is.
 */
#include "binding.h"
#include "class.h"
#include "client.h"
#include "count.h"
#include "ledger.h"
#include "object.h"
#include "scan.h"
#include "settle.h"
#include "util.h"
#include "window.h"

/* The most that one step below writes. */
#define STEP_MAX (UNIT_ENTRIES * (sizeof(struct sharc_item) + 2 * sizeof(u64)))
#define STEP_FIELDS 1024
#define STEPS 65536 /* per hold of the heap lock */

struct scan {
	struct heap *heap;
	const struct command *commands;
	struct dump_cursor cursor;
	char *bytes;
	size_t length;
};

static void emit(struct scan *scan, u32 kind, u32 number, const u64 *words, u32 count,
		 const char *name)
{
	struct sharc_item *item = (struct sharc_item *)(scan->bytes + scan->length);
	size_t length = name ? strlen(name) : 0;

	item->kind = kind;
	item->number = number;
	item->length = count + (name ? length / sizeof(u64) + 1 : 0);
	memcpy(item->words, words, count * sizeof(u64));
	if (name) {
		item->words[item->length - 1] = 0;
		memcpy(item->words + count, name, length);
	}
	scan->length += sizeof(*item) + item->length * sizeof(u64);
}

#define EMIT(scan, kind, number, name, ...)                    \
	emit(scan, kind, number, (const u64[]){ __VA_ARGS__ }, \
	     sizeof((const u64[]){ __VA_ARGS__ }) / sizeof(u64), name)

/* Each of these writes what is at the cursor and moves past it, or gives false. */

static bool scan_totals(struct scan *scan)
{
	struct heap *heap = scan->heap;
	u32 i;

	heap_catch_up(heap);
	for (i = 0; i < SHARC_OPS; i++)
		EMIT(scan, SHARC_ITEM_CALLS, i, scan->commands[i].name, heap->calls[i]);
	for (i = 0; i < heap->config.stripes; i++)
		EMIT(scan, SHARC_ITEM_STRIPE, i, NULL, heap->stripes[i].side.count,
		     heap->stripes[i].weak.count, heap->stripes[i].spills,
		     heap->stripes[i].borrows);
	return false;
}

static bool scan_process(struct scan *scan)
{
	struct client *client = client_after(scan->heap, scan->cursor.major);
	char comm[HOST_COMM_SIZE];
	u32 pid;

	if (!client)
		return false;
	scan->cursor.major = client->id;
	pid = host_identify(client, comm);
	EMIT(scan, SHARC_ITEM_PROCESS, client->id, comm, pid);
	return true;
}

static bool scan_class(struct scan *scan)
{
	const struct class_info *info = class_at(scan->heap, scan->cursor.major);
	const struct sharc_layout *layout = info->layout;

	if (scan->cursor.major >= scan->heap->classes.count)
		return false;
	EMIT(scan, SHARC_ITEM_CLASS, scan->cursor.major, info->name->name, layout->size,
	     layout->super, layout->flags, layout->stride);
	scan->cursor.major++;
	return true;
}

/* The minor cursor is 0 between objects, and else the next field of the major one. */
static bool scan_object(struct scan *scan)
{
	struct dump_cursor *cursor = &scan->cursor;
	struct heap *heap = scan->heap;
	struct object object;
	struct field field;
	u64 size, steps;

	if (cursor->minor && !object_read(heap, cursor->major, &object))
		cursor->minor = 0;
	if (!cursor->minor && !object_after(heap, cursor->major, &object))
		return false;
	size = object_size(heap, &object);
	if (!cursor->minor)
		EMIT(scan, SHARC_ITEM_OBJECT, 0, NULL, object.at, object.isa, size,
		     count_total(heap, object.at, object.isa));
	cursor->major = object.at;
	field_start(heap, &object, &field);
	field.walk.next = cursor->minor;
	for (steps = 0; steps < STEP_FIELDS && field_step(heap, &object, &field); steps++)
		if (field.bits)
			EMIT(scan, SHARC_ITEM_FIELD, field.kind, NULL, field.walk.offset,
			     field.bits);
	cursor->minor = field.walk.next < field.walk.count ? field.walk.next : 0;
	return true;
}

/* The major cursor is the last client that is done; the minor one a unit of the next. */
static bool scan_ledger(struct scan *scan)
{
	struct client *client = client_after(scan->heap, scan->cursor.major);
	struct heap *heap = scan->heap;
	struct entry entry;

	if (!client)
		return false;
	if (client->reaping || !ledger_next_unit(client, &scan->cursor.minor)) {
		scan->cursor.major = client->id;
		scan->cursor.minor = 0;
		return true;
	}
	for_each_entry(heap, scan->cursor.minor, &entry)
		if (sharc_entry_paid(entry.bits) && entry.object)
			EMIT(scan, SHARC_ITEM_HOLD, client->id, NULL, entry.object, entry.bits);
	scan->cursor.minor++;
	return true;
}

static bool scan_binding(struct scan *scan)
{
	const struct binding *binding = binding_at(scan->heap, &scan->cursor);

	if (binding && binding->key.kind == BINDING_NAME)
		EMIT(scan, SHARC_ITEM_NAME, binding->flags, binding->name, binding->value);
	else if (binding && binding->key.kind == BINDING_ASSOC)
		EMIT(scan, SHARC_ITEM_ASSOCIATION, binding->flags, NULL, binding->value,
		     binding->key.owner, binding->key.number);
	return binding;
}

static bool (*const sections[])(struct scan *scan) = {
	scan_totals, scan_process, scan_class, scan_object, scan_ledger, scan_binding,
};

/* @result: 1 at the end. */
int op_scan(struct core_request *request)
{
	struct sharc_cmd *cmd = request->cmd;
	struct scan scan = {
		.heap = request->heap,
		.commands = request->commands,
		.cursor = { cmd->key, cmd->object, cmd->value },
		.bytes = request->data,
	};
	u32 step;

	for (step = 0; step < STEPS && scan.cursor.section < ARRAY_SIZE(sections) &&
		       cmd->size - scan.length >= STEP_MAX;
	     breathe(step++))
		if (!sections[scan.cursor.section](&scan))
			scan.cursor = (struct dump_cursor){ .section = scan.cursor.section + 1 };
	cmd->size = scan.length;
	cmd->key = scan.cursor.section;
	cmd->object = scan.cursor.major;
	cmd->value = scan.cursor.minor;
	cmd->result = scan.cursor.section >= ARRAY_SIZE(sections);
	return 0;
}
