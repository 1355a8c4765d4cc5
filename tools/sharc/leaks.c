// SPDX-License-Identifier: MIT
/*
 * Cycles that nothing leads to, and what hangs from them.  A snapshot of a busy
 * heap can miss a reference that was on the move, but a leak never changes: so
 * only what two snapshots agree on is reported.
 */
#include "output.h"
#include "snapshot.h"

#define DONE NONE

struct visit {
	uint32_t object;
	uint32_t edge;
};

/* Tarjan's strongly connected components, without recursion. */
struct walk {
	const struct snapshot *snapshot;
	uint32_t *order; /* 0 before the visit, and DONE once it has its component */
	uint32_t *low;
	uint32_t *cycle;
	uint8_t *on_path;
	uint8_t *closes; /* for each edge: it leads back to an object on the path */
	uint32_t visited;
	LIST(struct visit) path;
	LIST(uint32_t) open;
};

static bool is_lost(const struct snapshot *snapshot, uint32_t index)
{
	return snapshot->objects.at[index].kept_by == KEPT_BY_NOBODY;
}

static void enter(struct walk *walk, uint32_t index)
{
	walk->order[index] = walk->low[index] = ++walk->visited;
	walk->on_path[index] = true;
	*APPEND(walk->path) = (struct visit){ index, walk->snapshot->objects.at[index].edges };
	*APPEND(walk->open) = index;
}

static void leave(struct walk *walk, uint32_t index)
{
	uint32_t member;
	bool cyclic;

	walk->on_path[index] = false;
	if (--walk->path.count) {
		uint32_t *parent = &walk->low[walk->path.at[walk->path.count - 1].object];

		*parent = MIN(*parent, walk->low[index]);
	}
	if (walk->low[index] != walk->order[index])
		return;
	cyclic = walk->open.at[walk->open.count - 1] != index || walk->cycle[index] == index;
	do {
		member = walk->open.at[--walk->open.count];
		walk->order[member] = DONE;
		walk->cycle[member] = cyclic ? index : NONE;
	} while (member != index);
}

static void step(struct walk *walk)
{
	const struct snapshot *snapshot = walk->snapshot;
	struct visit *top = &walk->path.at[walk->path.count - 1];
	const struct edge *edge;
	uint32_t from = top->object;

	if (top->edge == snapshot->objects.at[from + 1].edges)
		return leave(walk, from);
	edge = &snapshot->edges.at[top->edge++];
	if (!edge_owns(edge) || !is_lost(snapshot, edge->to))
		return;
	if (!walk->order[edge->to])
		return enter(walk, edge->to);
	walk->low[from] = MIN(walk->low[from], walk->order[edge->to]);
	walk->closes[edge - snapshot->edges.at] = walk->on_path[edge->to];
	if (edge->to == from)
		walk->cycle[from] = from;
}

struct leaks {
	uint32_t *cycle; /* for each object: the first of its cycle, or NONE */
	uint32_t *leak; /* the same, but also for what hangs from a cycle */
	uint8_t *closes;
};

static void hang(const struct snapshot *snapshot, uint32_t *leak)
{
	LIST(uint32_t) todo = { 0 };

	for (uint32_t i = 0; i < snapshot->objects.count; i++)
		if (leak[i] != NONE)
			*APPEND(todo) = i;
	while (todo.count) {
		uint32_t from = todo.at[--todo.count];

		EACH_EDGE(edge, snapshot, from) {
			if (edge_owns(edge) && is_lost(snapshot, edge->to) &&
			    leak[edge->to] == NONE) {
				leak[edge->to] = leak[from];
				*APPEND(todo) = edge->to;
			}
		}
	}
	g_free(todo.at);
}

/* By rising offset, so a walk tends to start at a cycle's oldest object and end on its back link. */
static struct leaks analyse(const struct snapshot *snapshot)
{
	size_t count = snapshot->objects.count + 1;
	struct walk walk = {
		.snapshot = snapshot,
		.order = g_new0(uint32_t, count),
		.low = g_new(uint32_t, count),
		.cycle = memset(g_new(uint32_t, count), 0xff, count * sizeof(uint32_t)),
		.on_path = g_malloc0(count),
		.closes = g_malloc0(snapshot->edges.count + 1),
	};

	for (uint32_t i = 0; i < snapshot->objects.count; i++) {
		if (walk.order[i] || !is_lost(snapshot, i))
			continue;
		for (enter(&walk, i); walk.path.count;)
			step(&walk);
	}
	hang(snapshot, memcpy(walk.low, walk.cycle, count * sizeof(uint32_t)));
	g_free(walk.order);
	g_free(walk.on_path);
	g_free(walk.path.at);
	g_free(walk.open.at);
	return (struct leaks){ walk.cycle, walk.low, walk.closes };
}

struct snapshot *snapshot_for_leaks(struct link *link)
{
	struct snapshot *snapshot = snapshot_take(link);
	LIST(uint64_t) lost = { 0 };
	uint32_t next = 0;

	set_kept_by(snapshot);
	EACH(object, snapshot->objects)
		if (object->kept_by == KEPT_BY_NOBODY)
			*APPEND(lost) = object->at;
	if (!lost.count)
		return snapshot;
	snapshot_free(snapshot);
	snapshot = snapshot_take(link);
	set_kept_by(snapshot);
	EACH(object, snapshot->objects) {
		while (next + 1 < lost.count && lost.at[next] < object->at)
			next++;
		if (object->kept_by == KEPT_BY_NOBODY && lost.at[next] != object->at)
			object->kept_by = KEPT_BY_MANY;
	}
	g_free(lost.at);
	return snapshot;
}

uint32_t *find_leaks(const struct snapshot *snapshot)
{
	struct leaks leaks = analyse(snapshot);

	g_free(leaks.cycle);
	g_free(leaks.closes);
	return leaks.leak;
}

struct total {
	uint64_t in_cycles, hanging, bytes;
};

/* One field of one class, in all the cycles that it closes. */
struct cure {
	const struct edge *example;
	uint64_t count;
};

static int most_first(const void *a, const void *b)
{
	const struct cure *first = *(struct cure *const *)a, *second = *(struct cure *const *)b;

	return (first->count < second->count) - (first->count > second->count);
}

static void report_cures(const struct snapshot *snapshot, const struct leaks *leaks)
{
	g_autoptr(GHashTable) by_place = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) cures = g_ptr_array_new_with_free_func(g_free);

	EACH(edge, snapshot->edges) {
		struct cure *cure;
		uint64_t place;
		void *key;

		if (!leaks->closes[edge - snapshot->edges.at])
			continue;
		/* The elements of a tail count as one field. */
		place = edge->kind == EDGE_STRONG ?
				MIN(edge->place, class_of(snapshot, edge->from)->size) :
				~edge->place;
		key = GSIZE_TO_POINTER(place * SHARC_MAX_CLASSES +
				       class_index(snapshot, edge->from));
		cure = g_hash_table_lookup(by_place, key);
		if (!cure) {
			cure = g_memdup2(&(struct cure){ .example = edge }, sizeof(*cure));
			g_hash_table_insert(by_place, key, cure);
			g_ptr_array_add(cures, cure);
		}
		cure->count++;
	}
	g_ptr_array_sort(cures, most_first);
	TABLE("make_weak", "Making these weak breaks every cycle", { "class", TEXT },
	      { "place", TEXT }, { "points_to", TEXT }, { "references", COUNT },
	      { "example", HEX });
	for (guint i = 0; i < cures->len; i++) {
		const struct cure *cure = cures->pdata[i];

		ROW(T(class_of(snapshot, cure->example->from)->name),
		    T(edge_label(snapshot, cure->example)),
		    T(class_of(snapshot, cure->example->to)->name), N(cure->count),
		    N(snapshot->objects.at[cure->example->from].at));
	}
	table_end();
}

int command_leaks(char **arguments)
{
	struct snapshot *snapshot = snapshot_for_leaks(observe(arguments[0]));
	g_autofree struct total *classes = g_new0(struct total, snapshot->classes.count);
	struct leaks leaks = analyse(snapshot);
	uint64_t cycles = 0, objects = 0, bytes = 0;

	for (uint32_t i = 0; i < snapshot->objects.count; i++) {
		struct total *class = &classes[class_index(snapshot, i)];

		if (leaks.leak[i] == NONE)
			continue;
		++*(leaks.cycle[i] == NONE ? &class->hanging : &class->in_cycles);
		class->bytes += snapshot->objects.at[i].size;
		cycles += leaks.cycle[i] == i;
		objects++;
		bytes += snapshot->objects.at[i].size;
	}
	fact("cycles", COUNT, N(cycles));
	fact("leaked_objects", COUNT, N(objects));
	fact("leaked_bytes", BYTES, N(bytes));
	TABLE("classes", NULL, { "class", TEXT }, { "in_cycles", COUNT }, { "hanging", COUNT },
	      { "bytes", BYTES });
	for (uint32_t i = 0; i < snapshot->classes.count; i++)
		if (classes[i].in_cycles || classes[i].hanging)
			ROW(T(snapshot->classes.at[i].name), N(classes[i].in_cycles),
			    N(classes[i].hanging), N(classes[i].bytes));
	table_end();
	report_cures(snapshot, &leaks);
	g_free(leaks.cycle);
	g_free(leaks.leak);
	g_free(leaks.closes);
	snapshot_free(snapshot);
	return !!cycles;
}
