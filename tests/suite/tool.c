// SPDX-License-Identifier: MIT
/* The reports of the sharc tool, on a heap whose truth the test knows. */
#include <json-c/json.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <uapi/layout.h>

#include "suite.h"

#define AWKWARD "q\"\\&lt;\n\033[2J\xff\xc2\x9b"

static char *tool(int status, const char *command, const char *rest)
{
	return shell(status,
		     text("'%s' %s '%s' %s", built("bin/sharc"), command, suite.name, rest));
}

/* The value at a JSON pointer, such as "/classes/0/class", as text. */
static char *at(const char *json, const char *pointer)
{
	json_object *root = must(json_tokener_parse(json)), *found;
	char *value;

	if (json_pointer_get(root, pointer, &found))
		fail_msg("no %s in %s", pointer, json);
	value = text("%s", found ? json_object_get_string(found) : "null");
	json_object_put(root);
	return value;
}

#define assert_at(json, pointer, expected) assert_string_equal(at(json, pointer), expected)

TEST(tool_ps_says_what_each_process_alone_keeps, .once = true)
{
	struct node *shared = new_node(heap), *own;
	struct child child;
	char *report;

	if (in_child(&child)) {
		void *buffer = must(sharc_alloc(heap, 1000, 0));

		own = new_node(heap);
		retain_times(own, 2);
		assert_ok(sharc_store(&own->next, buffer));
		assert_ok(sharc_store(&own->other, shared));
		sharc_release(buffer);
		sharc_release(shared);
		post_and_pause(&child);
	}
	await(&child);
	report = tool(0, "ps", "--json");
	assert_at(report, "/processes/0/sole_bytes", "0");
	assert_at(report, "/processes/1/pid", text("%d", child.pid));
	assert_at(report, "/processes/1/objects", "1");
	assert_at(report, "/processes/1/references", "3");
	assert_at(report, "/processes/1/sole_bytes", text("%zu", 1000 + sizeof(*own)));
	assert_int_equal(stats_of(heap).processes, 2);
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	assert_at(tool(0, "log", "--json"), "/log/0/detail",
		  "suite: reclaimed 3 references to 1 objects");
	sharc_release(shared);
}

TEST(tool_adds_up_what_the_threads_of_a_process_hold, .once = true)
{
	struct node *node = new_node(heap), *other = new_node(heap);
	pthread_t thread;
	char *report;

	retain_times(node, SHARC_ENTRY_PAID_MAX);
	assert_ok(pthread_create(&thread, NULL, sharc_retain, node));
	assert_ok(pthread_join(thread, NULL));
	report = tool(0, "ps", "--json");
	assert_at(report, "/processes/0/objects", "2");
	assert_at(report, "/processes/0/references", text("%u", SHARC_ENTRY_PAID_MAX + 3));
	release_times(node, SHARC_ENTRY_PAID_MAX + 2);
	sharc_release(other);
}

TEST(tool_stat_top_show_and_why, .once = true, .options.inline_rc_bits = 8)
{
	struct node *first = new_node(heap), *last = new_node(heap);
	sharc_queue *queue = must(sharc_queue_new(heap, 8, 0));
	char *report, *pointer = text("--json %p", last);

	assert_ok(sharc_publish(heap, "queue", queue, SHARC_WEAK));
	assert_ok(sharc_give(queue, first, 0));
	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	assert_ok(sharc_store(&first->other, last));
	assert_ok(sharc_store(&last->next, sharc_int(42, NULL)));
	assert_ok(sharc_weak_store(&first->back, last));
	assert_ok(sharc_associate(heap, last, 5, sharc_string("note", heap), SHARC_RETAIN));
	retain_times(last, 299);

	report = tool(0, "stat", "--json");
	assert_at(report, "/objects", "3");
	assert_at(report, "/queues/0/name", "queue");
	assert_at(report, "/queues/0/backlog", "2");
	assert_at(report, "/tables/0/entries", "1");
	assert_at(strchr(tool(0, "top", "--json -n 2 -i 0.01"), '\n'), "/classes/0/new_objects",
		  "0");
	report = tool(0, "show", pointer);
	assert_at(report, "/references", "301");
	assert_at(report, "/side_count", "128");
	assert_at(report, "/holders/0/references", "300");
	assert_at(report, "/referrers/0/kind", "weak");
	assert_at(report, "/fields/0/value", "long 42");
	assert_at(report, "/associations/0/value", "string \"note\"");
	assert_at(tool(0, "explain", text("--json %s", at(report, "/isa"))), "/class", "node");

	release_times(last, 300);
	report = tool(0, "why", pointer);
	assert_at(report, "/roots", "1");
	assert_contains(at(report, "/chains/0/chain"), "(element 0) -> node");
	assert_contains(at(report, "/chains/0/chain"), "(field +8) -> node");
	assert_contains(tool(1, "show", "0x10"), "no object");
	assert_contains(tool(1, "why", "nameless"), "nameless");
	sharc_release(queue);
}

TEST(tool_leaks_finds_cycles_and_nothing_else, .once = true)
{
	const size_t length = scaled(20000, 1000000);
	struct node *head = new_node(heap), *tail = sharc_retain(head), *loop = new_node(heap);
	char *report;

	for (size_t i = 1; i < length; i++) {
		struct node *next = new_node(heap);

		assert_ok(sharc_store(&tail->next, next));
		sharc_release(tail);
		tail = next;
	}
	assert_ok(sharc_store(&tail->other, head));
	assert_ok(sharc_associate(heap, loop, 1, loop, SHARC_RETAIN));
	assert_ok(sharc_store(&loop->next, must(sharc_alloc(heap, 100, 0))));
	sharc_release(sharc_peek(&loop->next));
	sharc_release(tail);
	assert_at(tool(0, "leaks", "--json"), "/cycles", "0");

	sharc_release(head);
	sharc_release(loop);
	report = tool(1, "leaks", "--json");
	assert_at(report, "/cycles", "2");
	assert_at(report, "/leaked_objects", text("%zu", length + 2));
	assert_at(report, "/classes/0/hanging", "1");
	assert_contains(at(report, "/make_weak"), "field +8");
	assert_contains(at(report, "/make_weak"), "association 0x1");
	assert_contains(tool(0, "graph", ""), text("%zu objects", length + 1));
	assert_ok(sharc_store(&tail->other, NULL));
	assert_ok(sharc_dissociate_all(heap, loop));
}

static void assert_harmless(const char *report)
{
	assert_null(strpbrk(report, "\033\xff\x9b"));
	assert_null(strstr(report, "&lt;\n"));
}

/* The heap, a process, a class and an object all have the awkward name. */
TEST(tool_keeps_names_as_text, .once = true, .no_heap = true)
{
	static const char *const commands[][2] = {
		{ "ps", "" },	     { "stat", "" },	 { "top", "-n 1" }, { "graph", "" },
		{ "leaks", "" },     { "log", "" },	 { "dump", "" },    { "check", "" },
		{ "show", "plain" }, { "why", "plain" },
	};
	const char *in_json = "q\"\\&lt;\n\033[2J\\xff\\xc2\\x9b";
	struct child child;
	struct node *node;

	snprintf(suite.name, sizeof(suite.name), "%s", text("%s" AWKWARD, suite.name));
	assert_return_code(prctl(PR_SET_NAME, AWKWARD), errno);
	heap = open_heap(suite.name, SHARC_CREATE);
	node = must(sharc_new(define_class(heap, node_desc(AWKWARD))));
	assert_ok(sharc_publish(heap, AWKWARD, node, 0));
	assert_ok(sharc_publish(heap, "plain", node, SHARC_WEAK));
	if (in_child(&child)) {
		sharc_release(node);
		assert_misuse(sharc_release(node), "release", NULL);
		_exit(0);
	}
	child_join(&child);
	assert_ok(sharc_sync(heap));

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		char *json = tool(0, commands[i][0], text("--json %s", commands[i][1]));

		assert_harmless(tool(0, commands[i][0], commands[i][1]));
		assert_harmless(json);
		assert_true(json_object_put(json_tokener_parse(json)));
	}
	assert_contains(at(tool(0, "stat", "--json"), "/heap"), in_json);
	assert_at(tool(0, "ps", "--json"), "/processes/0/command", in_json);
	assert_contains(at(tool(0, "log", "--json"), "/log/1/detail"), in_json);
	assert_at(tool(0, "show", "--json plain"), "/class", in_json);
	assert_contains(tool(0, "graph", ""), "\"q\\\"\\\\&amp;lt;\\\\x0a\\\\x1b[2J");
	assert_ok(sharc_publish(heap, AWKWARD, NULL, 0));
	sharc_release(node);
	finish_heap(heap, 0);
}

TEST(tool_dump_keeps_a_name_of_digits_as_text, .once = true)
{
	SHARC_AUTO void *node = must(sharc_new(define_class(heap, node_desc("007"))));

	assert_contains(tool(0, "dump", "--json"), "\"class\":\"007\",\"size\":32,");
}

TEST(tool_why_blames_a_cycle_only_for_a_live_object, .once = true, .no_heap = true)
{
	struct node *node;
	char *report;

	setenv("SHARC_ZOMBIES", "1", 1);
	heap = open_heap(suite.name, SHARC_CREATE);
	node = new_node(heap);
	assert_ok(sharc_store(&node->next, node));
	sharc_release(node);
	assert_contains(tool(0, "why", text("%p", node)), "cycle");
	assert_ok(sharc_store(&node->next, NULL));
	report = tool(0, "why", text("%p", node));
	assert_contains(report, "zombie");
	assert_null(strstr(report, "cycle"));
	finish_heap(heap, 0);
}

TEST(tool_trace_follows_the_cold_path, .once = true, .options.inline_rc_bits = 2)
{
	FILE *trace = must(popen(
		text("'%s' trace %s --json -n 5 2>&1", built("bin/sharc"), suite.name), "re"));
	struct node *node = new_node(heap);
	struct child child;
	char line[512];

	assert_contains(must(fgets(line, sizeof(line), trace)), "tracing");
	retain_times(node, 3);
	assert_ok(sharc_weak_store(&node->back, node));
	assert_ok(sharc_sync(heap));
	release_times(node, 4);
	assert_ok(sharc_sync(heap));
	if (in_child(&child))
		_exit(0);
	child_join(&child);
	for (char *events = text("spill register borrow free died"); events;)
		assert_at(must(fgets(line, sizeof(line), trace)), "/event", strsep(&events, " "));
	assert_int_equal(pclose(trace), 0);
}

static char *explain(int status, const char *arguments)
{
	return shell(status, text("'%s' explain --json %s", built("bin/sharc"), arguments));
}

TEST(tool_explains_apples_layouts, .once = true, .no_heap = true)
{
	assert_at(explain(0, "0xb000000000000072"), "/value", "int 7");
	assert_at(explain(0, "-l lsb -o 0x100 0x627"), "/value", "int 7");
	assert_at(explain(0, "-l split -p 3015624 0x8000000000000395"), "/value", "int 7");
	assert_at(explain(0, "-l x86_64 0x051d800100002291"), "/bits/0/value", "5");
	assert_at(explain(0, "-l arm64 0x000021a100002291"), "/bits/3/value", "0x1a");
	assert_contains(explain(1, "0x1000"), "--layout");
	assert_contains(explain(2, "-l vax 1"), "arm64e");
	assert_contains(explain(2, "seven"), "not a 64-bit number");
}

TEST(tool_doctor_names_the_host_or_the_fix, .once = true, .no_heap = true)
{
	char *doctor = text("'%s' doctor", built("bin/sharc"));

	assert_at(shell(0, text("%s --json", doctor)), "/host", suite.host);
	assert_contains(shell(1, text("SHARC_HOST=keeper SHARC_KEEPER=/missing %s", doctor)),
			"unset SHARC_KEEPER");
}

TEST(tool_log_keeps_the_address_of_a_release_in_a_program_with_a_long_path, .once = true)
{
	char *program = text("%s/%0200d-end", suite.directory, 0), *place;

	shell(0, text("cp '%s' %s", built("tests/suite-overrelease"), program));
	place = shell(0, text("! SHARC_TRACE=1 LD_LIBRARY_PATH='%s' %s %s", built("lib"), program,
			      suite.name));
	assert_contains(place, program);
	place = must(strstr(place, "-end+0x"));
	assert_contains(tool(0, "log", ""), strsep(&place, "\n"));
}
