// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A heap as text, for grep and awk: each line is a kind, a subject and key=value
 * words.  The heap may change between two calls, so the cursor holds positions
 * and never pointers.
 */
#include "binding.h"
#include "class.h"
#include "client.h"
#include "count.h"
#include "dump.h"
#include "ledger.h"
#include "map.h"
#include "object.h"
#include "settle.h"
#include "stats.h"
#include "text.h"
#include "weak.h"
#include "window.h"

#define LISTED 16 /* holders or referrers on one line; the rest are counted */

static const struct {
	u64 bit;
	const char *name;
} isa_flags[] = {
	{ SHARC_ISA_SHARED, "shared" },	      { SHARC_ISA_WEAKLY_REFERENCED, "weak" },
	{ SHARC_ISA_HAS_ASSOC, "assoc" },     { SHARC_ISA_PINNED, "pinned" },
	{ SHARC_ISA_FINALIZED, "finalized" }, { SHARC_ISA_ZOMBIE, "zombie" },
};

/* Each of these writes the line at the cursor and moves past it, or gives false. */

static bool dump_heap(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	struct sharc_counters counters;

	if (cursor->major++)
		return false;
	heap_catch_up(heap);
	stats_gather(heap, &counters);
	text_add(text, "heap ");
	text_add_name(text, heap->config.name);
	text_add(text, " rc_bits=%u stripes=%u max_bytes=%llu persist=%d damaged=%d\n",
		 heap->config.rc_bits, heap->config.stripes, heap->config.max_bytes,
		 !!(heap->config.flags & SHARC_OPEN_PERSIST), !!shared_load(&heap->damage));
	text_add(text, "counters objects=%llu bytes=%llu committed=%llu processes=%llu",
		 counters.objects, counters.bytes, counters.committed, counters.processes);
	text_add(text, " side_entries=%llu weak_entries=%llu", counters.side_entries,
		 counters.weak_entries);
	text_add(text, " spills=%llu borrows=%llu host_calls=%llu\n", counters.spills,
		 counters.borrows, counters.host_calls);
	return true;
}

static bool dump_process(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	struct client *next = client_after(heap, cursor->major);
	char comm[HOST_COMM_SIZE];
	u32 pid;

	if (!next)
		return false;
	cursor->major = next->id;
	pid = host_identify(next, comm);
	text_add(text, "process %u pid=%u comm=", next->id, pid);
	text_add_name(text, comm);
	text_add(text, "\n");
	return true;
}

static bool dump_class(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	const struct class_info *info = class_at(heap, cursor->major);

	if (cursor->major >= heap->classes.count)
		return false;
	text_add(text, "class ");
	text_add_name(text, info->name->name);
	text_add(text, " number=%llu size=%llu fields=%u finalizers=%u\n", cursor->major++,
		 info->layout->size, info->layout->n_fields, info->layout->finalizers);
	return true;
}

static bool dump_binding(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	struct binding *binding = binding_at(heap, cursor);

	if (!binding)
		return false;
	if (binding->key.kind == BINDING_NAME) {
		text_add(text, "name ");
		text_add_name(text, binding->name);
	} else if (binding->key.kind == BINDING_ASSOC) {
		text_add(text, "association 0x%llx key=0x%llx", binding->key.owner,
			 binding->key.number);
	} else {
		return true;
	}
	text_add(text, " value=0x%llx strong=%d\n", binding->value,
		 !(binding->flags & (SHARC_BIND_WEAK | SHARC_BIND_UNOWNED)));
	return true;
}

/* Gives the spare units, which are in the count but are not references. */
static u64 add_holders(struct heap *heap, u64 object, struct text *text)
{
	char comm[HOST_COMM_SIZE];
	struct client *client;
	u64 holders = 0, spares = 0;

	for_each_client(heap, client) {
		u64 entry = ledger_entry(client, object);
		u32 held = sharc_entry_held(entry);

		if (!held)
			continue;
		spares += sharc_entry_spares(entry);
		if (holders++ < LISTED)
			text_add(text, "%s%u:%u",
				 holders > 1 ? "," : " holders=", host_identify(client, comm),
				 held);
	}
	if (holders > LISTED)
		text_add(text, " more_holders=%llu", holders - LISTED);
	return spares;
}

static bool dump_object(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	struct object object;
	u64 total, spares;
	size_t i;

	if (!object_after(heap, cursor->major, &object))
		return false;
	cursor->major = object.at;
	total = count_total(heap, object.at, object.isa);
	text_add(text, "object 0x%llx class=", object.at);
	text_add_name(text, class_at(heap, sharc_isa_class(object.isa))->name->name);
	text_add(text, " size=%llu", object_size(heap, &object));
	spares = add_holders(heap, object.at, text);
	text_add(text, " count=%llu inline=%llu side=%llu state=%s",
		 sharc_count_less_spares(total, spares), object.isa >> heap->rc_shift,
		 total - (object.isa >> heap->rc_shift),
		 sharc_isa_live(object.isa) ? "live" : "dying");
	for (i = 0; i < ARRAY_SIZE(isa_flags); i++)
		if (object.isa & isa_flags[i].bit)
			text_add(text, ",%s", isa_flags[i].name);
	text_add(text, "\n");
	return true;
}

static void *next_in_stripes(struct heap *heap, struct dump_cursor *cursor, bool weak)
{
	for (; cursor->major < heap->config.stripes; cursor->major++, cursor->minor = 0) {
		struct sharc_stripe *stripe = &heap->stripes[cursor->major];
		void *slot = map_next(heap, weak ? &stripe->weak : &stripe->side, &cursor->minor);

		cursor->minor++;
		if (slot)
			return slot;
	}
	return NULL;
}

static bool dump_side(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	const struct sharc_side_entry *entry = next_in_stripes(heap, cursor, false);

	if (entry)
		text_add(text, "side 0x%llx stripe=%llu count=%llu\n", entry->object, cursor->major,
			 entry->count);
	return entry;
}

static bool dump_weak(struct heap *heap, struct dump_cursor *cursor, struct text *text)
{
	const struct sharc_weak_entry *entry = next_in_stripes(heap, cursor, true);
	u64 field, index = 0, listed = 0;

	if (!entry)
		return false;
	text_add(text, "weak 0x%llx stripe=%llu", entry->object, cursor->major);
	while (listed < LISTED && (field = weak_next_referrer(heap, entry, &index)))
		text_add(text, "%s0x%llx", listed++ ? "," : " fields=", field);
	text_add(text, " referrers=%llu slots=%u\n", entry->more.order ? entry->more.count : listed,
		 entry->more.order ? 1U << entry->more.order : SHARC_INLINE_REFERRERS);
	return true;
}

static bool (*const sections[])(struct heap *, struct dump_cursor *, struct text *) = {
	dump_heap, dump_process, dump_class, dump_binding, dump_object, dump_side, dump_weak,
};

size_t heap_dump(struct heap *heap, struct dump_cursor *cursor, char *bytes, size_t room)
{
	struct text text = { .bytes = bytes, .room = room };

	while (cursor->section < ARRAY_SIZE(sections) && room - text.length >= DUMP_LINE_MAX) {
		if (!sections[cursor->section](heap, cursor, &text))
			*cursor = (struct dump_cursor){ .section = cursor->section + 1 };
		host_yield();
	}
	windows_close(heap);
	return text.length;
}

int op_dump(struct core_request *request)
{
	struct sharc_cmd *cmd = request->cmd;
	struct dump_cursor cursor = { cmd->key, cmd->object, cmd->value };

	cmd->size = heap_dump(request->heap, &cursor, request->data, cmd->size);
	cmd->key = cursor.section;
	cmd->object = cursor.major;
	cmd->value = cursor.minor;
	return 0;
}
