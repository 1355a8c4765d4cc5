// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which words each line of a dump has.  It needs no heap, so the tool links it too. */
#include "line.h"
#include "text.h"

static const struct {
	u64 bit;
	const char *name;
} isa_flags[] = {
	{ SHARC_ISA_SHARED, "shared" },	      { SHARC_ISA_WEAKLY_REFERENCED, "weak" },
	{ SHARC_ISA_HAS_ASSOC, "assoc" },     { SHARC_ISA_PINNED, "pinned" },
	{ SHARC_ISA_FINALIZED, "finalized" }, { SHARC_ISA_ZOMBIE, "zombie" },
};

struct line {
	const struct line_writer *writer;
	struct text value;
	char bytes[4 * SHARC_NAME_SIZE]; /* each byte of a name may be escaped */
};

/* Empties the one value that a line has room for. */
static struct text *new_value(struct line *line)
{
	line->bytes[0] = 0;
	line->value = (struct text){ .bytes = line->bytes, .room = sizeof(line->bytes) };
	return &line->value;
}

static const char *name(struct line *line, const void *bytes)
{
	text_add_name(new_value(line), bytes);
	return line->bytes;
}

static const char *hex(struct line *line, u64 value)
{
	text_add(new_value(line), "0x%llx", value);
	return line->bytes;
}

static void start(struct line *line, const char *kind, const char *subject)
{
	line->writer->start(line->writer->context, kind, subject);
}

static void word(struct line *line, const char *key, const char *value)
{
	line->writer->word(line->writer->context, key, value);
}

static void number(struct line *line, const char *key, u64 value)
{
	line->writer->number(line->writer->context, key, value);
}

static void write_heap(struct line *line, const struct sharc_item *item)
{
	start(line, "heap", name(line, &item->words[4]));
	number(line, "rc_bits", item->words[0]);
	number(line, "stripes", item->words[1]);
	number(line, "max_bytes", item->words[2]);
	number(line, "persist", !!(item->number & SHARC_OPEN_PERSIST));
	number(line, "damaged", item->words[3]);
}

static void write_counters(struct line *line, const struct sharc_item *item)
{
	const struct sharc_counters *counters = (const void *)item->words;

	start(line, "counters", NULL);
	number(line, "objects", counters->objects);
	number(line, "bytes", counters->bytes);
	number(line, "committed", counters->committed);
	number(line, "processes", counters->processes);
	number(line, "side_entries", counters->side_entries);
	number(line, "weak_entries", counters->weak_entries);
	number(line, "spills", counters->spills);
	number(line, "borrows", counters->borrows);
	number(line, "host_calls", counters->host_calls);
}

static void write_process(struct line *line, const struct sharc_item *item)
{
	text_add(new_value(line), "%u", item->number);
	start(line, "process", line->bytes);
	number(line, "pid", item->words[0]);
	word(line, "comm", name(line, &item->words[1]));
}

static void write_class(struct line *line, const struct sharc_item *item)
{
	start(line, "class", name(line, &item->words[6]));
	number(line, "number", item->number);
	number(line, "size", item->words[0]);
	number(line, "fields", item->words[4]);
	number(line, "finalizers", item->words[5]);
}

static void write_binding(struct line *line, const struct sharc_item *item)
{
	if (item->kind == SHARC_ITEM_NAME) {
		start(line, "name", name(line, &item->words[1]));
	} else {
		start(line, "association", hex(line, item->words[1]));
		word(line, "key", hex(line, item->words[2]));
	}
	word(line, "value", hex(line, item->words[0]));
	number(line, "strong", !(item->number & (SHARC_BIND_WEAK | SHARC_BIND_UNOWNED)));
}

static void write_holders(struct line *line, const struct sharc_summary *summary)
{
	struct text *list = new_value(line);
	u32 i;

	for (i = 0; i < summary->holders && i < SHARC_LISTED; i++)
		text_add(list, "%s%u:%u", i ? "," : "", summary->listed[i].pid,
			 summary->listed[i].references);
	if (i)
		word(line, "holders", list->bytes);
	if (summary->holders > i)
		number(line, "more_holders", summary->holders - i);
}

static void write_object(struct line *line, const struct sharc_item *item)
{
	const struct sharc_summary *summary = (const void *)item->words;
	size_t i;

	start(line, "object", hex(line, summary->object));
	word(line, "class", name(line, summary + 1));
	number(line, "size", summary->size);
	write_holders(line, summary);
	number(line, "count", summary->count);
	number(line, "inline", summary->in_isa);
	number(line, "side", summary->in_side_table);
	text_add_string(new_value(line), sharc_isa_live(summary->isa) ? "live" : "dying");
	for (i = 0; i < ARRAY_SIZE(isa_flags); i++)
		if (summary->isa & isa_flags[i].bit)
			text_add(&line->value, ",%s", isa_flags[i].name);
	word(line, "state", line->bytes);
}

static void write_side(struct line *line, const struct sharc_item *item)
{
	start(line, "side", hex(line, item->words[0]));
	number(line, "stripe", item->number);
	number(line, "count", item->words[1]);
}

static void write_weak(struct line *line, const struct sharc_item *item)
{
	struct text *list;
	u32 i;

	start(line, "weak", hex(line, item->words[0]));
	number(line, "stripe", item->number);
	list = new_value(line);
	for (i = 3; i < item->length; i++)
		text_add(list, "%s0x%llx", list->length ? "," : "", item->words[i]);
	if (list->length)
		word(line, "fields", list->bytes);
	number(line, "referrers", item->words[1]);
	number(line, "slots", item->words[2]);
}

void line_write(const struct line_writer *writer, const struct sharc_item *item)
{
	struct line line;

	line.writer = writer;
	switch (item->kind) {
	case SHARC_ITEM_HEAP:
		return write_heap(&line, item);
	case SHARC_ITEM_COUNTERS:
		return write_counters(&line, item);
	case SHARC_ITEM_PROCESS:
		return write_process(&line, item);
	case SHARC_ITEM_CLASS:
		return write_class(&line, item);
	case SHARC_ITEM_NAME:
	case SHARC_ITEM_ASSOCIATION:
		return write_binding(&line, item);
	case SHARC_ITEM_SUMMARY:
		return write_object(&line, item);
	case SHARC_ITEM_SIDE:
		return write_side(&line, item);
	case SHARC_ITEM_WEAK:
		return write_weak(&line, item);
	}
}
