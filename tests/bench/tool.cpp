// SPDX-License-Identifier: MIT
/* The commands of sharc(1), from start to exit. */
#include "heap.h"

#define TOOL(id, title, ...)                               \
	ROW(id, title, .peers = { beside("floor_spawn") }, \
	    __VA_ARGS__ __VA_OPT__(, ).parallel = true)

static void time_command(std::vector<std::string> words)
{
	words.insert(words.begin(), built("bin/sharc"));
	while (more()) {
		start();
		run_program(words);
		stop(1);
	}
}

TOOL(tool_ls, "sharc ls, a heap of {} objects", .sizes = { 10, MILLION })
{
	new_population(size);
	time_command({ "ls" });
}

TOOL(tool_check, "sharc check, {} objects", .sizes = { 10, MILLION })
{
	new_population(size);
	time_command({ "check", sharc_heap_name(heap()) });
}

static void time_report(const char *command, size_t size)
{
	new_population(size);
	time_command({ command, sharc_heap_name(heap()) });
}

TOOL(tool_ps, "sharc ps, {} objects", .sizes = { 10, MILLION })
{
	time_report("ps", size);
}

TOOL(tool_stat, "sharc stat, {} objects", .sizes = { 10, MILLION })
{
	time_report("stat", size);
}

TOOL(tool_leaks, "sharc leaks, {} objects", .sizes = { 10, MILLION })
{
	time_report("leaks", size);
}

TOOL(tool_graph, "sharc graph, {} objects", .sizes = { 10, MILLION })
{
	time_report("graph", size);
}

TOOL(tool_why, "sharc why, at the end of a chain of {}", .sizes = { 10, MILLION })
{
	Node *last = new_chain(size);

	while (void *next = sharc_peek(&last->next))
		last = static_cast<Node *>(next);
	must(sharc_publish(heap(), "last", last, SHARC_WEAK));
	time_command({ "why", sharc_heap_name(heap()), "last" });
}

TOOL(scale_ps, "sharc ps, {} objects", .sizes = { 10 * MILLION }, .samples = 1)
{
	time_report("ps", size);
}

TOOL(scale_leaks, "sharc leaks, {} objects", .sizes = { 10 * MILLION }, .samples = 1)
{
	time_report("leaks", size);
}

TOOL(tool_rm, "sharc rm")
{
	while (more()) {
		std::string name = unique_name();
		sharc_heap *doomed;

		must(sharc_open(name.c_str(), SHARC_CREATE, nullptr, &doomed));
		start();
		run_program({ built("bin/sharc"), "rm", name });
		stop(1);
		sharc_close(doomed);
	}
}
