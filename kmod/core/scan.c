// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The one walk of a heap, as items.  Nobody is paused, so what comes out is only as
 * still as the heap is.  It takes one of two routes: the whole graph, for tools,
 * or one item for each line of the dump.
 */
#include "binding.h"
#include "class.h"
#include "client.h"
#include "count.h"
#include "ledger.h"
#include "map.h"
#include "object.h"
#include "scan.h"
#include "settle.h"
#include "stats.h"
#include "util.h"
#include "weak.h"
#include "window.h"

/* The most that one step below writes. */
#define STEP_MAX (BATCH_ENTRIES * (sizeof(struct sharc_item) + 3 * sizeof(u64)))
#define STEP_FIELDS 1024
#define STEPS 65536 /* per hold of the heap lock */

static void emit(struct scan *scan, u32 kind, u32 number, const void *words, u32 count,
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

/* Each writes what is at the cursor and moves past it, or gives false at the end of its section. */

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
	     layout->super, layout->flags, layout->stride, layout->n_fields, layout->finalizers);
	scan->cursor.major++;
	return true;
}

/* The minor cursor is 0 between objects, and else the next field of the major one. */
static bool scan_object(struct scan *scan)
{
	struct scan_cursor *cursor = &scan->cursor;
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

/*
 * The major cursor has the client number before the next in its low half, and a record of
 * that next one in its high half.  The minor one is how much of that record's table is done.
 */
static bool scan_ledger(struct scan *scan)
{
	struct scan_cursor *cursor = &scan->cursor;
	struct client *client = client_after(scan->heap, (u32)cursor->major);
	struct heap *heap = scan->heap;
	struct entry entry;
	struct batch batch;

	if (!client)
		return false;
	if (client->id - 1 != (u32)cursor->major)
		cursor->major = client->id - 1;
	batch = ledger_batch_at(client, cursor->major >> 32, cursor->minor);
	if (client->reaping || !ledger_next_batch(client, &batch)) {
		cursor->major = client->id;
		cursor->minor = 0;
		return true;
	}
	for_each_entry(heap, &batch, &entry)
		if (sharc_entry_paid(entry.bits) && entry.is_block)
			EMIT(scan, SHARC_ITEM_HOLD, client->id, NULL, entry.at,
			     sharc_entry_paid(entry.bits), sharc_entry_held(entry.bits));
	cursor->major = (u64)batch.thread << 32 | (u32)cursor->major;
	cursor->minor = ledger_batch_done(&batch);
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

static bool scan_heap(struct scan *scan)
{
	const struct sharc_open *config = &scan->heap->config;

	heap_catch_up(scan->heap);
	EMIT(scan, SHARC_ITEM_HEAP, config->flags, config->name, config->rc_bits, config->stripes,
	     config->max_bytes, !!shared_load(&scan->heap->damage));
	return false;
}

static bool scan_counters(struct scan *scan)
{
	struct sharc_counters counters;

	stats_gather(scan->heap, &counters);
	emit(scan, SHARC_ITEM_COUNTERS, 0, &counters, sizeof(counters) / sizeof(u64), NULL);
	return false;
}

/* Gives the spares, which are in the count but are not references. */
static u64 add_holders(struct heap *heap, struct sharc_summary *summary)
{
	char comm[HOST_COMM_SIZE];
	struct client *client;
	u64 spares = 0;

	for_each_client(heap, client) {
		struct sharc_holding holding;
		u32 held;

		ledger_holding(client, summary->object, &holding);
		held = min_t(u64, holding.paid - holding.spares, (u32)-1);
		spares += holding.spares;
		if (!held)
			continue;
		if (summary->holders < SHARC_LISTED) {
			summary->listed[summary->holders].pid = host_identify(client, comm);
			summary->listed[summary->holders].references = held;
		}
		summary->holders++;
	}
	return spares;
}

static bool scan_summary(struct scan *scan)
{
	struct sharc_summary summary = {};
	struct heap *heap = scan->heap;
	struct object object;
	u64 total;

	if (!object_after(heap, scan->cursor.major, &object))
		return false;
	scan->cursor.major = object.at;
	total = count_total(heap, object.at, object.isa);
	summary.object = object.at;
	summary.isa = object.isa;
	summary.size = object_size(heap, &object);
	summary.count = sharc_count_less_spares(total, add_holders(heap, &summary));
	summary.in_isa = object.isa >> heap->rc_shift;
	summary.in_side_table = total - summary.in_isa;
	emit(scan, SHARC_ITEM_SUMMARY, 0, &summary, sizeof(summary) / sizeof(u64),
	     class_at(heap, sharc_isa_class(object.isa))->name->name);
	return true;
}

/* The major cursor is a stripe, and the minor one a slot of its table. */
static void *next_in_stripes(struct scan *scan, bool weak)
{
	struct scan_cursor *cursor = &scan->cursor;
	struct heap *heap = scan->heap;

	for (; cursor->major < heap->config.stripes; cursor->major++, cursor->minor = 0) {
		struct sharc_stripe *stripe = &heap->stripes[cursor->major];
		void *slot = map_next(heap, weak ? &stripe->weak : &stripe->side, &cursor->minor);

		cursor->minor++;
		if (slot)
			return slot;
	}
	return NULL;
}

static bool scan_side(struct scan *scan)
{
	const struct sharc_side_slot *slot = next_in_stripes(scan, false);

	if (slot)
		EMIT(scan, SHARC_ITEM_SIDE, scan->cursor.major, NULL, slot->object, slot->count);
	return slot;
}

static bool scan_weak(struct scan *scan)
{
	const struct sharc_weak_slot *slot = next_in_stripes(scan, true);
	u64 words[3 + SHARC_LISTED], field, index = 0, listed = 0;

	if (!slot)
		return false;
	while (listed < SHARC_LISTED && (field = weak_next_referrer(scan->heap, slot, &index)))
		words[3 + listed++] = field;
	words[0] = slot->object;
	words[1] = slot->more.order ? slot->more.count : listed;
	words[2] = slot->more.order ? 1U << slot->more.order : SHARC_INLINE_REFERRERS;
	emit(scan, SHARC_ITEM_WEAK, scan->cursor.major, words, 3 + listed, NULL);
	return true;
}

typedef bool section_t(struct scan *scan);

static section_t *const graph[] = {
	scan_totals, scan_process, scan_class, scan_object, scan_ledger, scan_binding,
};

static section_t *const lines[] = {
	scan_heap,    scan_counters, scan_process, scan_class,
	scan_binding, scan_summary,  scan_side,	   scan_weak,
};

bool scan_is_done(const struct scan *scan)
{
	return scan->cursor.section >= (scan->lines ? ARRAY_SIZE(lines) : ARRAY_SIZE(graph));
}

void scan_step(struct scan *scan)
{
	if (!(scan->lines ? lines : graph)[scan->cursor.section](scan))
		scan->cursor = (struct scan_cursor){ .section = scan->cursor.section + 1 };
}

/* @result: 1 at the end. */
int op_scan(struct core_request *request)
{
	struct sharc_cmd *cmd = request->cmd;
	struct scan scan = {
		.heap = request->heap,
		.commands = request->commands,
		.lines = cmd->flags & SHARC_SCAN_LINES,
		.cursor = { cmd->key, cmd->object, cmd->value },
		.bytes = request->data,
	};
	u64 start = request->heap->probes;
	u32 step;

	for (step = 0; step < STEPS && !scan_is_done(&scan) && cmd->size - scan.length >= STEP_MAX;
	     breathe(step++)) {
		if (ledger_probed_enough(scan.heap, start))
			break;
		scan_step(&scan);
	}
	cmd->size = scan.length;
	cmd->key = scan.cursor.section;
	cmd->object = scan.cursor.major;
	cmd->value = scan.cursor.minor;
	cmd->result = scan_is_done(&scan);
	return 0;
}
