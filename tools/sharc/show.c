// SPDX-License-Identifier: MIT
/* One object: its counts, who holds it, and the references to and from it. */
#include "output.h"
#include "snapshot.h"

#define LISTED 50 /* rows of one table, for people; JSON has them all */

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

void report_summary(const struct snapshot *snapshot, uint32_t index, bool split)
{
	const struct object *object = &snapshot->objects.at[index];
	uint64_t in_isa = object->isa >> (64 - snapshot->config.rc_bits), spare = 0;

	EACH(hold, snapshot->holds)
		spare += hold->object == index ? hold->paid - hold->held : 0;
	fact("object", HEX, N(object->at));
	fact("class", TEXT, T(class_of(snapshot, index)->name));
	fact("size", BYTES, N(object->size));
	fact("state", TEXT, T(state_of(object->isa)));
	fact("references", COUNT, N(sharc_count_less_spares(object->count, spare)));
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
