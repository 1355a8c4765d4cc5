// SPDX-License-Identifier: MIT
/* What keeps an object alive: the shortest chain to it from each process and name. */
#include "output.h"
#include "snapshot.h"

#define CHAINS 20
#define CHAIN_ENDS 6 /* steps shown at each end of a long chain */

struct search {
	const struct snapshot *snapshot;
	uint32_t target;
	uint32_t *toward; /* for each object in @found, its edge on the way to the target */
	LIST(uint32_t) found; /* nearest first */
	uint32_t *rank; /* 1 + the place in @found, or 0 */
};

static void search_backwards(struct search *search)
{
	const struct snapshot *snapshot = search->snapshot;
	g_autofree uint32_t *first = g_new0(uint32_t, snapshot->objects.count);
	g_autofree uint32_t *next = g_new(uint32_t, snapshot->edges.count + 1);

	EACH(edge, snapshot->edges) {
		if (edge_owns(edge) && edge->from != NONE) {
			next[edge - snapshot->edges.at + 1] = first[edge->to];
			first[edge->to] = edge - snapshot->edges.at + 1;
		}
	}
	*APPEND(search->found) = search->target;
	search->rank[search->target] = 1;
	for (uint32_t done = 0; done < search->found.count; done++) {
		for (uint32_t edge = first[search->found.at[done]]; edge; edge = next[edge]) {
			uint32_t from = snapshot->edges.at[edge - 1].from;

			if (search->rank[from])
				continue;
			search->toward[from] = edge - 1;
			*APPEND(search->found) = from;
			search->rank[from] = search->found.count;
		}
	}
}

static const char *chain_from(const struct search *search, uint32_t start)
{
	const struct snapshot *snapshot = search->snapshot;
	g_autoptr(GString) chain = g_string_new(object_label(snapshot, start));
	uint64_t length = 0, step = 0;

	for (uint32_t at = start; at != search->target;
	     at = snapshot->edges.at[search->toward[at]].to)
		length++;
	for (uint32_t at = start; at != search->target; step++) {
		const struct edge *edge = &snapshot->edges.at[search->toward[at]];

		at = edge->to;
		if (step < CHAIN_ENDS || step + CHAIN_ENDS >= length)
			g_string_append_printf(chain, " (%s) -> %s", edge_label(snapshot, edge),
					       object_label(snapshot, at));
		else if (step == CHAIN_ENDS)
			g_string_append_printf(chain, " ... %" PRIu64 " more ...",
					       length - 2 * CHAIN_ENDS);
	}
	return text("%s", chain->str);
}

struct root {
	uint32_t rank;
	uint32_t references;
	const struct process *process;
	const char *name;
};

static int nearest_first(const void *a, const void *b)
{
	const struct root *first = a, *second = b;

	return (first->rank > second->rank) - (first->rank < second->rank);
}

/* Only if @object leads to the target. */
static void add_root(GArray *roots, const struct search *search, uint32_t object, struct root root)
{
	root.rank = search->rank[object];
	if (root.rank)
		g_array_append_val(roots, root);
}

static GArray *find_roots(const struct search *search)
{
	const struct snapshot *snapshot = search->snapshot;
	GArray *roots = g_array_new(false, false, sizeof(struct root));

	EACH(hold, snapshot->holds)
		add_root(roots, search, hold->object,
			 (struct root){ .references = hold->held,
					.process = &snapshot->processes.at[hold->process] });
	EACH(name, snapshot->names)
		if (name->to != NONE && !name->weak)
			add_root(roots, search, name->to,
				 (struct root){ .references = 1, .name = name->name });
	EACH(edge, snapshot->edges)
		if (edge->from == NONE && edge_owns(edge))
			add_root(roots, search, edge->to, (struct root){ .references = 1 });
	EACH(index, search->found)
		if (snapshot->objects.at[*index].isa & SHARC_ISA_PINNED)
			add_root(roots, search, *index, (struct root){ .references = 0 });
	g_array_sort(roots, nearest_first);
	return roots;
}

static const char *root_label(const struct root *root)
{
	if (root->process)
		return text("process %s", process_label(root->process));
	if (root->name)
		return text("name \"%s\"", root->name);
	return root->references ? "a tagged value's association" : "immortal";
}

int command_why(char **arguments)
{
	struct snapshot *snapshot = snapshot_take(observe(arguments[0]));
	struct search search = {
		.snapshot = snapshot,
		.target = object_meant(snapshot, arguments[1]),
		.toward = g_new(uint32_t, snapshot->objects.count),
		.rank = g_new0(uint32_t, snapshot->objects.count),
	};
	g_autoptr(GArray) roots = NULL;
	uint32_t held[CHAINS], count = 0;

	search_backwards(&search);
	roots = find_roots(&search);
	report_summary(snapshot, search.target, false);
	fact("roots", COUNT, N(roots->len));
	TABLE("chains", roots->len > CHAINS ? "The nearest" : NULL, { "root", TEXT },
	      { "references", COUNT }, { "chain", TEXT });
	for (guint i = 0; i < MIN(roots->len, CHAINS); i++) {
		const struct root *root = &g_array_index(roots, struct root, i);
		uint32_t start = search.found.at[root->rank - 1];

		ROW(T(root_label(root)), N(root->references), T(chain_from(&search, start)));
		if (root->process && (!count || held[count - 1] != start))
			held[count++] = start;
	}
	table_end();
	if (!roots->len && sharc_isa_live(snapshot->objects.at[search.target].isa))
		say("No process or name leads to it.  `sharc leaks` finds the cycle that keeps it.");
	if (!report_sites(snapshot, held, count) && count)
		say("Run a program with SHARC_TRACE=1 to see where it took its references.");
	g_free(search.toward);
	g_free(search.rank);
	g_free(search.found.at);
	snapshot_free(snapshot);
	return 0;
}
