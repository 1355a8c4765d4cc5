// SPDX-License-Identifier: MIT
/* The heap as a Graphviz graph: a node for each object, or in a large heap for each class. */
#include <stdio.h>

#include "output.h"
#include "snapshot.h"

#define MAX_OBJECT_NODES 200
#define MAX_NAME_NODES 50

struct node {
	const char *id, *kind, *title, *detail;
	uint64_t objects, bytes;
	bool leaked;
};

struct arrow {
	const char *from, *to, *label;
	uint64_t count;
	bool weak;
};

struct graph {
	const struct snapshot *snapshot;
	const uint32_t *leaks;
	bool by_class;
	struct node *groups; /* two for each class, or one for each object */
	LIST(struct node) roots;
	GPtrArray *arrows;
	GHashTable *known;
};

static uint32_t group_of(const struct graph *graph, uint32_t object)
{
	if (!graph->by_class)
		return object;
	return 2 * class_index(graph->snapshot, object) + (graph->leaks[object] != NONE);
}

static void add_object(struct graph *graph, uint32_t index)
{
	struct node *node = &graph->groups[group_of(graph, index)];

	if (!node->objects++) {
		node->id = text("o%u", group_of(graph, index));
		node->kind = graph->by_class ? "class" : "object";
		node->title = class_of(graph->snapshot, index)->name;
		node->detail = text("0x%" PRIx64, graph->snapshot->objects.at[index].at);
		node->leaked = graph->leaks[index] != NONE;
	}
	node->bytes += graph->snapshot->objects.at[index].size;
}

static guint arrow_hash(const void *key)
{
	const struct arrow *arrow = key;

	return g_direct_hash(arrow->from) * 31 + g_direct_hash(arrow->to) + arrow->weak;
}

static gboolean arrow_equal(const void *a, const void *b)
{
	const struct arrow *first = a, *second = b;

	return first->from == second->from && first->to == second->to &&
	       first->weak == second->weak;
}

static void add_arrow(struct graph *graph, const char *from, uint32_t to, bool weak, uint64_t count,
		      const struct edge *edge)
{
	struct arrow wanted = { from, graph->groups[group_of(graph, to)].id, .weak = weak };
	struct arrow *arrow = g_hash_table_lookup(graph->known, &wanted);

	if (!arrow) {
		wanted.label = edge && !graph->by_class ? edge_label(graph->snapshot, edge) : NULL;
		arrow = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_add(graph->known, arrow);
		g_ptr_array_add(graph->arrows, arrow);
	}
	arrow->count += count;
}

static const char *add_root(struct graph *graph, const char *kind, const char *title)
{
	struct node node = { text("r%u", graph->roots.count), kind, .title = title };

	*APPEND(graph->roots) = node;
	return node.id;
}

static void build(struct graph *graph)
{
	const struct snapshot *snapshot = graph->snapshot;
	g_autofree const char **process_ids = g_new0(const char *, snapshot->processes.count + 1);
	const char *all_names = NULL;

	for (uint32_t i = 0; i < snapshot->objects.count; i++)
		add_object(graph, i);
	EACH(process, snapshot->processes)
		process_ids[process - snapshot->processes.at] =
			add_root(graph, "process", process_label(process));
	EACH(hold, snapshot->holds)
		add_arrow(graph, process_ids[hold->process], hold->object, false, hold->held, NULL);
	if (graph->by_class && snapshot->names.count > MAX_NAME_NODES)
		all_names = add_root(graph, "name", text("%u names", snapshot->names.count));
	EACH(name, snapshot->names)
		if (name->to != NONE)
			add_arrow(graph, all_names ?: add_root(graph, "name", name->name), name->to,
				  name->weak, 1, NULL);
	EACH(edge, snapshot->edges)
		if (edge->from != NONE && edge->to != NONE)
			add_arrow(graph, graph->groups[group_of(graph, edge->from)].id, edge->to,
				  !edge_owns(edge), 1, edge);
}

/* Graphviz reads backslash escapes and HTML entities even inside quotes. */
static const char *quoted(const char *string)
{
	g_autoptr(GString) result = g_string_new(escaped(string));

	g_string_replace(result, "\\", "\\\\", 0);
	g_string_replace(result, "\"", "\\\"", 0);
	g_string_replace(result, "&", "&amp;", 0);
	return text("%s", result->str);
}

static void print_node(const struct graph *graph, const struct node *node)
{
	const char *style = node->leaked ? ", fillcolor=\"#ffd6d6\", color=\"#c00000\"" : "";

	if (options.json)
		ROW(T(node->id), T(node->kind), T(node->title),
		    T(graph->by_class ? NULL : node->detail), N(node->objects), N(node->bytes),
		    N(node->leaked));
	else if (!node->objects)
		printf("\t%s [label=\"%s\", %s];\n", node->id, quoted(node->title),
		       *node->kind == 'p' ? "shape=ellipse, fillcolor=\"#d6e6ff\"" :
					    "shape=note, fillcolor=\"#fff4c2\"");
	else
		printf("\t%s [label=\"%s\\n%s, %s%s\"%s];\n", node->id, quoted(node->title),
		       graph->by_class ? text("%" PRIu64 " objects", node->objects) : node->detail,
		       human_bytes(node->bytes), node->leaked ? "\\nleaked" : "", style);
}

static void print_arrow(const struct arrow *arrow)
{
	const char *label = arrow->count > 1 ? text("x%" PRIu64, arrow->count) : arrow->label;

	if (options.json)
		ROW(T(arrow->from), T(arrow->to), T(arrow->weak ? "weak" : "strong"),
		    N(arrow->count));
	else
		printf("\t%s -> %s [label=\" %s \"%s];\n", arrow->from, arrow->to, label ?: "",
		       arrow->weak ? ", style=dashed, constraint=false" : "");
}

static void print(const struct graph *graph, size_t groups)
{
	say("digraph sharc {\n\trankdir=LR;\n"
	    "\tnode [shape=box, style=filled, fillcolor=\"#f4f4f4\", fontname=Helvetica, fontsize=11];\n"
	    "\tedge [fontname=Helvetica, fontsize=9];");
	TABLE("nodes", NULL, { "id", TEXT }, { "kind", TEXT }, { "title", TEXT },
	      { "object", TEXT }, { "objects", COUNT }, { "bytes", BYTES }, { "leaked", COUNT });
	EACH(root, graph->roots)
		print_node(graph, root);
	for (size_t i = 0; i < groups; i++)
		if (graph->groups[i].objects)
			print_node(graph, &graph->groups[i]);
	table_end();
	TABLE("edges", NULL, { "from", TEXT }, { "to", TEXT }, { "kind", TEXT },
	      { "count", COUNT });
	for (guint i = 0; i < graph->arrows->len; i++)
		print_arrow(graph->arrows->pdata[i]);
	table_end();
	say("}");
}

int command_graph(char **arguments)
{
	g_autoptr(GHashTable) known = g_hash_table_new(arrow_hash, arrow_equal);
	g_autoptr(GPtrArray) arrows = g_ptr_array_new_with_free_func(g_free);
	struct graph graph = { .arrows = arrows, .known = known };
	g_autofree uint32_t *leaks = NULL;
	struct snapshot *snapshot;
	size_t groups;

	if (options.group && strcmp(options.group, "object") && strcmp(options.group, "class"))
		die(EXIT_USAGE, "--by takes object or class");
	graph.snapshot = snapshot = snapshot_for_leaks(observe(arguments[0]));
	leaks = find_leaks(snapshot);
	graph.leaks = leaks;
	graph.by_class =
		options.group ? *options.group == 'c' : snapshot->objects.count > MAX_OBJECT_NODES;
	groups = graph.by_class ? 2 * snapshot->classes.count : snapshot->objects.count;
	graph.groups = g_new0(struct node, groups + 1);
	build(&graph);
	print(&graph, groups);
	g_free(graph.groups);
	g_free(graph.roots.at);
	snapshot_free(snapshot);
	return 0;
}
