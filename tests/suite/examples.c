// SPDX-License-Identifier: MIT
/* The examples do what their comments promise.  demo.c has the tree. */
#include "suite.h"

static char *output_of(const char *example)
{
	return shell(0, text("cd '%s' && ./%s", built("examples"), example));
}

TEST(example_cycle_leaks_until_its_capture_is_weak, .once = true, .no_heap = true)
{
	assert_string_equal(output_of("cycle"), "strong capture:\n"
						"  click 1\n"
						"  click 2\n"
						"  2 objects leaked\n"
						"weak capture:\n"
						"  click 1\n"
						"  the window is gone\n"
						"  0 objects leaked\n");
}

TEST(example_setter_race_shows_only_with_heap_strings, .once = true, .no_heap = true)
{
	assert_string_equal(output_of("setter_race"),
			    "nonatomic, tagged strings:\n"
			    "  no report\n"
			    "nonatomic, heap strings:\n"
			    "  nonatomic set: another setter replaced the old value first\n"
			    "atomic, heap strings:\n"
			    "  no report\n"
			    "every count is exact\n");
}

TEST(example_arc_shares_a_string_with_c, .once = true, .no_heap = true)
{
	assert_string_equal(output_of("arc_owner ./arc_peer"),
			    "C reads: hello from ARC\n"
			    "ARC reads: hello from ARC, and from C\n"
			    "after its scope the object is gone\n");
}

TEST(example_event_loop_sleeps_with_an_empty_pool, .once = true, .no_heap = true)
{
	assert_string_equal(output_of("event_loop"),
			    "turn 1: 0 objects asleep, 100 after the handler\n"
			    "turn 2: 0 objects asleep, 100 after the handler\n"
			    "turn 3: 0 objects asleep, 100 after the handler\n"
			    "at the end: 0 objects\n");
}

TEST(example_search_keeps_one_edition, .once = true, .no_heap = true)
{
	assert_string_equal(output_of("search"),
			    "after 50 editions, item 7 costs 50007\n"
			    "1001 objects remain: the catalog and one edition\n");
}

TEST(example_checksum_survives_its_kills, .once = true, .no_heap = true)
{
	char *summary;

	assert_return_code(chdir(suite.directory), errno);
	shell(0, "mkdir -p tree/empty; : >tree/nothing; for i in $(seq 100 400); do "
		 "printf 123456789 >\"tree/file $i\"; done");
	summary = shell(0, text("'%s' tree >sums", built("examples/checksum")));
	assert_contains(summary, " 0 objects remain");
	assert_null(strstr(summary, " 0 workers killed"));
	shell(0,
	      "(echo 4294967295 0 tree/nothing; for i in $(seq 100 400); do "
	      "echo 930766865 9 tree/file $i; done) | sort >expected; sort sums | cmp - expected");
}

TEST(example_server_sees_requests_and_deaths, .once = true, .no_heap = true)
{
	assert_return_code(chdir(suite.directory), errno);
	shell(0, text("'%s' >output", built("examples/server")));
	assert_string_equal(shell(0, "sed 's/[0-9][0-9]*/N/' output | sort"),
			    "a request is gone\na request is gone\na request is gone\n"
			    "client N died\nclient N died\nclient N died\n"
			    "request: hello from client N\nrequest: hello from client N\n"
			    "request: hello from client N\n");
}
