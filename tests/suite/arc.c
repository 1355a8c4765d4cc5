// SPDX-License-Identifier: MIT
/* clang's ARC on libsharc-arc, at -O0 and -O2.  The scenes are in programs/arc.m. */
#include "suite.h"

static const char *const levels[] = { "O0", "O2" };

static struct child start(const char *level, const char *scene)
{
	char *program = built(text("tests/suite-arc-%s", level));
	struct child child;

	if (in_child(&child)) {
		dup2(child.fd, STDIN_FILENO);
		execl(program, program, suite.name, scene, NULL);
		fail_msg("cannot run %s: %s", program, strerror(errno));
	}
	return child;
}

#define SCENE(name, scene)                                            \
	TEST(name, .once = true)                                      \
	{                                                             \
		for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {     \
			struct child child = start(levels[i], scene); \
                                                                      \
			child_join(&child);                           \
		}                                                     \
	}

SCENE(arc_strong_variables_own, "strong")
SCENE(arc_weak_variables_clear, "weak")
SCENE(arc_unretained_variables_do_not_count, "unretained")
SCENE(arc_out_parameters_last_until_the_pool_ends, "autoreleasing")
SCENE(arc_results_skip_the_pool, "returns")
SCENE(arc_bridging_casts_move_ownership, "bridges")
SCENE(arc_takes_tagged_values, "tagged")
SCENE(arc_exports_the_entry_points_that_c_does_not_reach, "by hand")

TEST(arc_shares_an_object_with_c)
{
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		struct node *node = new_node(heap);
		struct child child;

		assert_ok(sharc_publish(heap, "shared", node, SHARC_WEAK));
		child = start(levels[i], "shares");
		await(&child);
		assert_ok(sharc_sync(heap));
		assert_count(node, 2);
		step(&child);
		assert_count(node, 1);
		sharc_release(node);
		post(&child, 0);
		child_join(&child);
	}
}

TEST(arc_references_go_with_a_killed_process)
{
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		SHARC_AUTO struct node *node = new_node(heap);
		struct child child;

		assert_ok(sharc_publish(heap, "shared", node, SHARC_WEAK));
		child = start(levels[i], "dies");
		await(&child);
		assert_objects(heap, 2);
		assert_true(sharc_retain_count(node) >= 4);
		child_kill(&child);
		assert_objects(heap, 1);
		assert_count(node, 1);
	}
}
