// SPDX-License-Identifier: MIT
/* Reading a heap's graph from its host, and finding things in it. */
#include "output.h"
#include "snapshot.h"

#define GIB (1ULL << 30)

void *list_grow(void *items, uint32_t *room, size_t size)
{
	if (*room > UINT32_MAX / 2)
		die(1, "the heap has more than 2 billion objects or references");
	*room = MAX(16, 2 * *room);
	return g_realloc_n(items, *room, size);
}

uint32_t object_at(const struct snapshot *snapshot, uint64_t at)
{
	uint64_t unit = at >> SHARC_UNIT_SHIFT;
	uint32_t low, high;

	if (unit >= snapshot->by_unit.count)
		return NONE;
	low = snapshot->by_unit.at[unit];
	high = unit + 1 < snapshot->by_unit.count ? snapshot->by_unit.at[unit + 1] :
						    snapshot->objects.count;
	/* A full page needs no search. */
	if (high - low > 1) {
		uint64_t first = snapshot->objects.at[low].at;
		uint64_t guess = low + (at - first) / (snapshot->objects.at[low + 1].at - first);

		if (guess < high && snapshot->objects.at[guess].at == at)
			return guess;
	}
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (snapshot->objects.at[middle].at == at)
			return middle;
		if (snapshot->objects.at[middle].at < at)
			low = middle + 1;
		else
			high = middle;
	}
	return NONE;
}

static uint32_t target_of(const struct snapshot *snapshot, uint64_t bits)
{
	return sharc_target(bits) ? object_at(snapshot, sharc_target(bits)) : NONE;
}

static const char *name_after(struct snapshot *snapshot, const struct sharc_item *item, int words)
{
	return g_string_chunk_insert(snapshot->strings, (const char *)&item->words[words]);
}

static void add_object(struct snapshot *snapshot, const __u64 *words)
{
	while (snapshot->by_unit.count <= words[0] >> SHARC_UNIT_SHIFT)
		*APPEND(snapshot->by_unit) = snapshot->objects.count;
	*APPEND(snapshot->objects) = (struct object){ words[0], words[1], words[2],
						      .count = words[3], .latest_hold = NONE };
}

/*
 * Ledgers come one after the other, so the process is mostly that of the last hold, and
 * another entry of its own for the object can only be in the object's latest hold.
 */
static void add_hold(struct snapshot *snapshot, uint32_t number, const __u64 *words)
{
	uint32_t process =
		snapshot->holds.count ? snapshot->holds.at[snapshot->holds.count - 1].process : 0;
	uint32_t object = object_at(snapshot, words[0]), *latest;

	while (process < snapshot->processes.count &&
	       snapshot->processes.at[process].number != number)
		process++;
	if (object == NONE || process == snapshot->processes.count)
		return;
	latest = &snapshot->objects.at[object].latest_hold;
	if (*latest == NONE || snapshot->holds.at[*latest].process != process) {
		*latest = snapshot->holds.count;
		*APPEND(snapshot->holds) = (struct hold){ .process = process, .object = object };
	}
	snapshot->holds.at[*latest].paid += words[1];
	snapshot->holds.at[*latest].held += words[2];
}

static void add_item(void *context, const struct sharc_item *item)
{
	struct snapshot *snapshot = context;
	const __u64 *words = item->words;
	uint32_t number = item->number;

	switch (item->kind) {
	case SHARC_ITEM_CALLS:
		*APPEND(snapshot->calls) =
			(struct calls){ name_after(snapshot, item, 1), words[0] };
		break;
	case SHARC_ITEM_STRIPE:
		*APPEND(snapshot->stripes) =
			(struct stripe){ words[0], words[1], words[2], words[3] };
		break;
	case SHARC_ITEM_PROCESS:
		*APPEND(snapshot->processes) =
			(struct process){ number, words[0], name_after(snapshot, item, 1) };
		break;
	case SHARC_ITEM_CLASS:
		*APPEND(snapshot->classes) = (struct class){ name_after(snapshot, item, 6),
							     words[0], words[2], words[3] };
		break;
	case SHARC_ITEM_OBJECT:
		add_object(snapshot, words);
		if (!(snapshot->objects.count % 4096))
			progress("reading", snapshot->objects.count);
		break;
	case SHARC_ITEM_FIELD:
		*APPEND(snapshot->edges) =
			(struct edge){ words[0], words[1], snapshot->objects.count - 1, NONE,
				       number };
		break;
	case SHARC_ITEM_HOLD:
		add_hold(snapshot, number, words);
		break;
	case SHARC_ITEM_NAME:
		*APPEND(snapshot->names) =
			(struct name){ name_after(snapshot, item, 1), words[0],
				       target_of(snapshot, words[0]), number & SHARC_BIND_WEAK };
		break;
	case SHARC_ITEM_ASSOCIATION:
		*APPEND(snapshot->edges) =
			(struct edge){ words[2], words[0], target_of(snapshot, words[1]), NONE,
				       number & SHARC_BIND_UNOWNED ? EDGE_UNOWNED :
								     EDGE_ASSOCIATION };
		break;
	}
}

static int by_origin(const void *a, const void *b, void *unused)
{
	uint32_t first = ((const struct edge *)a)->from, second = ((const struct edge *)b)->from;

	return (first > second) - (first < second);
}

static void link_edges(struct snapshot *snapshot)
{
	struct edge *edges = snapshot->edges.at;
	uint32_t count = snapshot->edges.count, next = 0;

	/* Fields come in order, and associations after them. */
	if (count && edges[count - 1].kind >= EDGE_ASSOCIATION)
		g_qsort_with_data(edges, count, sizeof(*edges), by_origin, NULL);
	EACH(edge, snapshot->edges)
		edge->to = target_of(snapshot, edge->bits);
	*APPEND(snapshot->objects) = (struct object){ 0 };
	for (uint32_t index = 0; index < snapshot->objects.count; index++) {
		while (next < count && edges[next].from < index)
			next++;
		snapshot->objects.at[index].edges = next;
	}
	snapshot->objects.count--;
}

struct snapshot *snapshot_try(struct link *link)
{
	struct snapshot *snapshot = g_new0(struct snapshot, 1);

	snapshot->config = link->config;
	snapshot->strings = g_string_chunk_new(4096);
	if (!scan(link, 0, add_item, snapshot)) {
		snapshot_free(snapshot);
		return NULL;
	}
	link_edges(snapshot);
	return snapshot;
}

struct snapshot *snapshot_take(struct link *link)
{
	struct snapshot *snapshot = snapshot_try(link);

	if (!snapshot)
		die(1, "heap \"%s\" has ended", escaped(link->config.name));
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	g_free(snapshot->objects.at);
	g_free(snapshot->edges.at);
	g_free(snapshot->holds.at);
	g_free(snapshot->names.at);
	g_free(snapshot->processes.at);
	g_free(snapshot->classes.at);
	g_free(snapshot->stripes.at);
	g_free(snapshot->calls.at);
	g_free(snapshot->by_unit.at);
	g_string_chunk_free(snapshot->strings);
	g_free(snapshot);
}

/* A process maps the heap at a multiple of a GiB, so its pointers have the offset's low bits. */
static uint32_t object_pointed_at(const struct snapshot *snapshot, uint64_t pointer)
{
	uint32_t found = NONE;

	for (uint64_t at = pointer % GIB; at >> SHARC_UNIT_SHIFT < snapshot->by_unit.count;
	     at += GIB) {
		if (object_at(snapshot, at) == NONE)
			continue;
		if (found != NONE)
			die(1,
			    "that pointer may be 0x%" PRIx64 " or 0x%" PRIx64 "; give the offset",
			    snapshot->objects.at[found].at, at);
		found = object_at(snapshot, at);
	}
	return found;
}

uint32_t object_meant(const struct snapshot *snapshot, const char *word)
{
	uint64_t number;
	uint32_t found;

	EACH(name, snapshot->names) {
		if (strcmp(name->name, word))
			continue;
		if (name->to == NONE)
			die(1, "\"%s\" is not an object but %s", escaped(word),
			    value_label(snapshot, NONE, name->bits));
		return name->to;
	}
	if (g_ascii_strncasecmp(word, "0x", 2))
		die(1, "nothing is published as \"%s\"; an offset or a pointer starts with 0x",
		    escaped(word));
	number = parse_number(word);
	found = number < snapshot->config.arena_size ? object_at(snapshot, number) :
						       object_pointed_at(snapshot, number);
	if (found == NONE)
		die(1, "there is no object at %s; it may have been freed", word);
	return found;
}

typedef LIST(uint32_t) index_list;

/* An object changes at most twice, so the whole takes linear time. */
static void keep(struct snapshot *snapshot, index_list *changed, uint32_t index, uint32_t by)
{
	uint32_t *kept_by = &snapshot->objects.at[index].kept_by;

	if (*kept_by == by || *kept_by == KEPT_BY_MANY)
		return;
	*kept_by = *kept_by == KEPT_BY_NOBODY ? by : KEPT_BY_MANY;
	*APPEND(*changed) = index;
}

void set_kept_by(struct snapshot *snapshot)
{
	index_list changed = { 0 };

	EACH(object, snapshot->objects) {
		object->kept_by = KEPT_BY_NOBODY;
		if (object->isa & SHARC_ISA_PINNED || !sharc_isa_live(object->isa))
			keep(snapshot, &changed, object - snapshot->objects.at, KEPT_BY_MANY);
	}
	EACH(name, snapshot->names)
		if (name->to != NONE && !name->weak)
			keep(snapshot, &changed, name->to, KEPT_BY_MANY);
	EACH(edge, snapshot->edges)
		if (edge->from == NONE && edge_owns(edge))
			keep(snapshot, &changed, edge->to, KEPT_BY_MANY);
	EACH(hold, snapshot->holds)
		keep(snapshot, &changed, hold->object, hold->process);
	while (changed.count) {
		uint32_t index = changed.at[--changed.count];

		EACH_EDGE(edge, snapshot, index)
			if (edge_owns(edge))
				keep(snapshot, &changed, edge->to,
				     snapshot->objects.at[index].kept_by);
	}
	g_free(changed.at);
}

const char *object_label(const struct snapshot *snapshot, uint32_t index)
{
	return text("%s 0x%" PRIx64, class_of(snapshot, index)->name,
		    snapshot->objects.at[index].at);
}

const char *process_label(const struct process *process)
{
	return text("%s[%u]", process->comm, process->pid);
}

const char *edge_label(const struct snapshot *snapshot, const struct edge *edge)
{
	const struct class *class;

	if (edge->kind >= EDGE_ASSOCIATION)
		return text("association 0x%" PRIx64, edge->place);
	class = class_of(snapshot, edge->from);
	if (edge->place >= class->size && class->stride)
		return text("element %" PRIu64, (edge->place - class->size) / class->stride);
	return text("field +%" PRIu64, edge->place);
}

const char *value_label(const struct snapshot *snapshot, uint32_t index, uint64_t bits)
{
	if (index != NONE)
		return object_label(snapshot, index);
	return bits & SHARC_TAGGED ? describe_tagged(bits) : text("0x%llx", sharc_target(bits));
}
