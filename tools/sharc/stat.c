// SPDX-License-Identifier: MIT
/* Totals: ps, stat and top. */
#include <stdio.h>
#include <unistd.h>

#include "output.h"
#include "snapshot.h"

struct usage {
	uint32_t index;
	uint64_t objects, bytes, references;
	int64_t new_objects, new_bytes;
};

int command_ps(char **arguments)
{
	struct snapshot *snapshot = snapshot_take(observe(arguments[0]));
	g_autofree struct usage *held = g_new0(struct usage, snapshot->processes.count + 1);
	g_autofree struct usage *kept = g_new0(struct usage, snapshot->processes.count + 1);

	set_kept_by(snapshot);
	EACH(hold, snapshot->holds) {
		held[hold->process].objects++;
		held[hold->process].references += hold->held;
		held[hold->process].bytes += snapshot->objects.at[hold->object].size;
	}
	EACH(object, snapshot->objects) {
		if (object->kept_by < snapshot->processes.count) {
			kept[object->kept_by].objects++;
			kept[object->kept_by].bytes += object->size;
		}
	}
	TABLE("processes", NULL, { "pid", COUNT }, { "command", TEXT }, { "objects", COUNT },
	      { "references", COUNT }, { "bytes", BYTES }, { "sole_objects", COUNT },
	      { "sole_bytes", BYTES });
	for (uint32_t i = 0; i < snapshot->processes.count; i++)
		ROW(N(snapshot->processes.at[i].pid), T(snapshot->processes.at[i].comm),
		    N(held[i].objects), N(held[i].references), N(held[i].bytes), N(kept[i].objects),
		    N(kept[i].bytes));
	table_end();
	snapshot_free(snapshot);
	return 0;
}

static int by_growth_then_size(const void *a, const void *b)
{
	const struct usage *first = a, *second = b;

	if (first->new_bytes != second->new_bytes)
		return first->new_bytes < second->new_bytes ? 1 : -1;
	return (first->bytes < second->bytes) - (first->bytes > second->bytes);
}

/* @last has the figures of the report before, if any, and gets these. */
static void report_classes(const struct snapshot *snapshot, struct usage *last, bool changes)
{
	g_autofree struct usage *classes = g_new0(struct usage, snapshot->classes.count);
	static const struct column columns[] = {
		{ "class", TEXT },	   { "objects", COUNT },	  { "bytes", BYTES },
		{ "new_objects", CHANGE }, { "new_bytes", BYTES_CHANGE },
	};
	uint64_t objects = 0, bytes = 0;

	for (uint32_t i = 0; i < snapshot->objects.count; i++) {
		if (snapshot->objects.at[i].isa & SHARC_ISA_ZOMBIE)
			continue;
		classes[class_index(snapshot, i)].objects++;
		classes[class_index(snapshot, i)].bytes += snapshot->objects.at[i].size;
	}
	for (uint32_t i = 0; i < snapshot->classes.count; i++) {
		classes[i].index = i;
		classes[i].new_objects = changes ? classes[i].objects - last[i].objects : 0;
		classes[i].new_bytes = changes ? classes[i].bytes - last[i].bytes : 0;
		last[i] = classes[i];
		if (!(snapshot->classes.at[i].flags & SHARC_LAYOUT_INTERNAL)) {
			objects += classes[i].objects;
			bytes += classes[i].bytes;
		}
	}
	fact("objects", COUNT, N(objects));
	fact("bytes", BYTES, N(bytes));
	qsort(classes, snapshot->classes.count, sizeof(*classes), by_growth_then_size);
	table_begin("classes", NULL, columns, changes ? 5 : 3);
	for (const struct usage *row = classes; row < classes + snapshot->classes.count; row++)
		if (row->objects || row->new_objects)
			ROW(T(snapshot->classes.at[row->index].name), N(row->objects),
			    N(row->bytes), N(row->new_objects), N(row->new_bytes));
	table_end();
}

static bool is_queue(const struct snapshot *snapshot, uint32_t object)
{
	const struct class *class = class_of(snapshot, object);

	return class->stride && !strcmp(class->name, SHARC_QUEUE_CLASS);
}

static void report_queues(const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);

	EACH(name, snapshot->names)
		if (name->to != NONE && is_queue(snapshot, name->to))
			g_hash_table_insert(names, GUINT_TO_POINTER(name->to), (char *)name->name);
	TABLE("queues", NULL, { "queue", HEX }, { "name", TEXT }, { "backlog", COUNT },
	      { "capacity", COUNT });
	for (uint32_t i = 0; i < snapshot->objects.count; i++) {
		const struct class *class = class_of(snapshot, i);
		uint64_t items = 0;

		if (!is_queue(snapshot, i))
			continue;
		EACH_EDGE(edge, snapshot, i)
			items += edge->kind == EDGE_STRONG;
		ROW(N(snapshot->objects.at[i].at),
		    T(g_hash_table_lookup(names, GUINT_TO_POINTER(i))), N(items),
		    N((snapshot->objects.at[i].size - class->size) / class->stride));
	}
	table_end();
}

static void report_stripes(const struct snapshot *snapshot)
{
	uint64_t slots[2] = { 0 }, used[2] = { 0 }, fullest[2] = { 0 };

	EACH(stripe, snapshot->stripes) {
		for (int weak = 0; weak < 2; weak++) {
			uint64_t count = weak ? stripe->weak : stripe->side;

			slots[weak] += count;
			used[weak] += !!count;
			fullest[weak] = MAX(fullest[weak], count);
		}
	}
	TABLE("tables", NULL, { "table", TEXT }, { "entries", COUNT }, { "stripes_used", COUNT },
	      { "stripes", COUNT }, { "fullest", COUNT });
	for (int weak = 0; weak < 2; weak++)
		ROW(T(weak ? "weak" : "side"), N(slots[weak]), N(used[weak]),
		    N(snapshot->stripes.count), N(fullest[weak]));
	table_end();
}

static void report_paths(const struct snapshot *snapshot, uint64_t *last, bool changes)
{
	static const struct column columns[] = {
		{ "path", TEXT },
		{ "operation", TEXT },
		{ "calls", COUNT },
		{ "new_calls", CHANGE },
	};
	uint64_t hot[TRACE_KINDS] = { 0 };
	unsigned int traced = count_traced(snapshot, hot);

	table_begin("operations", NULL, columns, changes ? 4 : 3);
	for (uint32_t i = 0; i < TRACE_KINDS + snapshot->calls.count; i++) {
		const struct calls calls = i < TRACE_KINDS ?
						   (struct calls){ trace_kind_names[i], hot[i] } :
						   snapshot->calls.at[i - TRACE_KINDS];

		if (calls.count)
			ROW(T(i < TRACE_KINDS ? "hot" : "cold"), T(calls.name), N(calls.count),
			    N(calls.count - last[i]));
		last[i] = calls.count;
	}
	table_end();
	if (options.json)
		fact("traced_processes", COUNT, N(traced));
	if (traced < snapshot->processes.count)
		say("Only processes that run with SHARC_TRACE=1 count their hot operations: %u of %u.",
		    traced, snapshot->processes.count);
}

static void report(struct link *link, struct snapshot *snapshot, bool changes)
{
	static uint64_t last_calls[TRACE_KINDS + SHARC_OPS];
	static struct usage last_classes[SHARC_MAX_CLASSES];

	fact("heap", TEXT, T(snapshot->config.name));
	fact("host", TEXT, T(link->host->name));
	fact("processes", COUNT, N(snapshot->processes.count));
	fact("names", COUNT, N(snapshot->names.count));
	report_classes(snapshot, last_classes, changes);
	report_queues(snapshot);
	report_stripes(snapshot);
	report_paths(snapshot, last_calls, changes);
	snapshot_free(snapshot);
}

int command_stat(char **arguments)
{
	struct link *link = observe(arguments[0]);

	report(link, snapshot_take(link), false);
	return 0;
}

int command_top(char **arguments)
{
	struct snapshot *snapshot;
	struct link *link;

	if (!(options.interval >= 0.01 && options.interval <= 86400) || options.count < 0)
		die(EXIT_USAGE,
		    "the interval is from 0.01 to 86400 seconds, and the count at least 1");
	link = observe(arguments[0]);
	for (gint64 done = 0; (snapshot = snapshot_try(link));) {
		if (!options.json)
			fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : done ? "\n" : "", stdout);
		report(link, snapshot, done);
		report_end(true);
		if (++done == options.count)
			return 0;
		g_usleep(options.interval * G_USEC_PER_SEC);
	}
	say("The heap has ended.");
	return 0;
}
