// SPDX-License-Identifier: MIT
/* One object: show and why. */
#include "output.h"
#include "snapshot.h"

#define LISTED 50 /* rows of one table, for people; JSON has them all */
#define CHAINS 20
#define CHAIN_ENDS 6 /* steps shown at each end of a long chain */

static const char *const edge_kinds[] = {
	[EDGE_STRONG] = "strong",
	[EDGE_WEAK] = "weak",
	[EDGE_ASSOCIATION] = "strong",
	[EDGE_UNOWNED] = "unowned",
};

static bool has_room(uint64_t *rows)
{
	return ++*rows <= LISTED || options.json;
}

static void end_listing(uint64_t rows)
{
	table_end();
	if (rows > LISTED)
		say("and %" PRIu64 " more, which --json lists", rows - LISTED);
}

static const char *state_of(uint64_t isa)
{
	if (isa & SHARC_ISA_ZOMBIE)
		return "zombie";
	if (!sharc_isa_live(isa))
		return sharc_isa_valid(isa) ? "dying" : "overwritten";
	return isa & SHARC_ISA_PINNED ? "immortal" : isa & SHARC_ISA_SHARED ? "shared" : "private";
}

static void report_summary(const struct snapshot *snapshot, uint32_t index, bool split)
{
	const struct object *object = &snapshot->objects.at[index];
	uint64_t in_isa = object->isa >> (64 - snapshot->config.rc_bits), spare = 0;

	EACH(hold, snapshot->holds)
		spare += hold->object == index ? hold->paid - hold->held : 0;
	fact("object", HEX, N(object->at));
	fact("class", TEXT, T(class_of(snapshot, index)->name));
	fact("size", BYTES, N(object->size));
	fact("state", TEXT, T(state_of(object->isa)));
	fact("references", COUNT, N(object->count - MIN(spare, object->count)));
	if (split) {
		fact("inline_count", COUNT, N(in_isa));
		fact("side_count", COUNT, N(object->count - in_isa));
		fact("spare_units", COUNT, N(spare));
		fact("stripe", COUNT, N(sharc_stripe_index(object->at, snapshot->config.stripes)));
	}
}

static void report_holders(const struct snapshot *snapshot, uint32_t index)
{
	uint64_t rows = 0;

	TABLE("holders", "Held by", { "pid", COUNT }, { "command", TEXT }, { "references", COUNT });
	EACH(hold, snapshot->holds)
		if (hold->object == index && has_room(&rows))
			ROW(N(snapshot->processes.at[hold->process].pid),
			    T(snapshot->processes.at[hold->process].comm), N(hold->held));
	end_listing(rows);
}

static const char *origin_label(const struct snapshot *snapshot, const struct edge *edge)
{
	return edge->from == NONE ? "a tagged value" : object_label(snapshot, edge->from);
}

static void report_referrers(const struct snapshot *snapshot, uint32_t index)
{
	uint64_t rows = 0;

	TABLE("referrers", "Referred to by", { "from", TEXT }, { "through", TEXT },
	      { "kind", TEXT });
	EACH(name, snapshot->names)
		if (name->to == index && has_room(&rows))
			ROW(T(name->name), T("name"), T(name->weak ? "weak" : "strong"));
	EACH(edge, snapshot->edges)
		if (edge->to == index && has_room(&rows))
			ROW(T(origin_label(snapshot, edge)), T(edge_label(snapshot, edge)),
			    T(edge_kinds[edge->kind]));
	end_listing(rows);
}

static void report_edges(const struct snapshot *snapshot, uint32_t index, bool associations)
{
	uint64_t rows = 0;

	TABLE(associations ? "associations" : "fields", associations ? "Associations" : "Fields",
	      { "place", TEXT }, { "kind", TEXT }, { "value", TEXT });
	EACH_EDGE(edge, snapshot, index)
		if ((edge->kind >= EDGE_ASSOCIATION) == associations && has_room(&rows))
			ROW(T(edge_label(snapshot, edge)), T(edge_kinds[edge->kind]),
			    T(value_label(snapshot, edge->to, edge->bits)));
	end_listing(rows);
}

int command_show(char **arguments)
{
	struct snapshot *snapshot = snapshot_take(observe(arguments[0]));
	uint32_t index = object_meant(snapshot, arguments[1]);

	report_summary(snapshot, index, true);
	explain_isa(snapshot->objects.at[index].isa, snapshot->config.rc_bits);
	report_holders(snapshot, index);
	report_referrers(snapshot, index);
	report_edges(snapshot, index, false);
	report_edges(snapshot, index, true);
	snapshot_free(snapshot);
	return 0;
}

struct search {
	const struct snapshot *snapshot;
	uint32_t target;
	uint32_t
		*toward; /* for each object that leads to the target, the edge that it does so by */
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

static GArray *find_roots(const struct search *search)
{
	const struct snapshot *snapshot = search->snapshot;
	GArray *roots = g_array_new(false, false, sizeof(struct root));

#define ADD_ROOT(object, ...)                                                                   \
	g_array_append_vals(roots, &(struct root){ .rank = search->rank[object], __VA_ARGS__ }, \
			    !!search->rank[object])
	EACH(hold, snapshot->holds)
		ADD_ROOT(hold->object, .references = hold->held,
			 .process = &snapshot->processes.at[hold->process]);
	EACH(name, snapshot->names)
		if (name->to != NONE && !name->weak)
			ADD_ROOT(name->to, .references = 1, .name = name->name);
	EACH(edge, snapshot->edges)
		if (edge->from == NONE && edge_owns(edge))
			ADD_ROOT(edge->to, .references = 1);
	EACH(index, search->found)
		if (snapshot->objects.at[*index].isa & SHARC_ISA_PINNED)
			ADD_ROOT(*index, .references = 0);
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
	if (!roots->len)
		say("No process or name leads to it.  `sharc leaks` finds the cycle that keeps it.");
	if (!report_sites(snapshot, held, count) && count)
		say("Run a program with SHARC_TRACE=1 to see where it took its references.");
	g_free(search.toward);
	g_free(search.rank);
	g_free(search.found.at);
	snapshot_free(snapshot);
	return 0;
}
