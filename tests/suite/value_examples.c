// SPDX-License-Identifier: MIT
/* The examples about ownership and pools print what their comments promise. */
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
