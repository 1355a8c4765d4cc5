// SPDX-License-Identifier: MIT
/*
 * Fails each allocation of the core in turn, through one story.  A command that
 * fails must leave every count, field and name as it was, and work when repeated;
 * deferred work must get there all the same.
 */
#include "steps.h"

#define NODES 80 /* past the first size of each table */

static void build_graph(struct client *client, u64 class, u64 target)
{
	for (char i = 1; i <= NODES; i++) {
		u64 node = new_node(client, class);

		raise_count(client, target);
		*rig_word(rig.heap.arena, node + NEXT) = target;
		store_weak(client, node + BACK, i % 2 ? target : node);
		run(client, SHARC_OP_PUBLISH,
		    (struct sharc_cmd){ .flags = SHARC_BIND_WEAK, .value = node, .size = 1 }, &i);
		if (i % 16)
			continue;
		run(client, SHARC_OP_ASSOCIATE,
		    (struct sharc_cmd){ .object = node, .value = target }, NULL);
		run(client, SHARC_OP_ID, (struct sharc_cmd){ .object = node }, NULL);
		run(client, SHARC_OP_WATCH,
		    (struct sharc_cmd){ .flags = SHARC_WATCH_DEATH, .object = node }, NULL);
		raise_count(client, node);
		actor_hold(client, 2, node);
	}
}

static void tell_story(void)
{
	struct client *survivor = attach(0, NULL), *maker = attach(1, NULL), *child;
	u64 class = define_node(maker, SHARC_LAYOUT_READ_MOSTLY);
	u64 watcher = new_node(survivor, class);
	u64 target = new_node(maker, class);

	run(maker, SHARC_OP_PAGES, (struct sharc_cmd){ .value = 2 }, NULL);
	store_weak(survivor, watcher + BACK, target);
	build_graph(maker, class, target);
	/* So that the fork copies a table in several batches. */
	actor_resize(maker, 1, ACTOR_MAX_ORDER);
	child = attach(2, maker);
	/* It dies between raising a count and recording the reference. */
	raise_count(maker, target);
	*rig_word(maker->ledger, RECORD_WORD(1, busy)) = target;
	client_died(maker);
	assert_sound_with(survivor, NODES + 2);
	assert_int_equal(*rig_word(rig.heap.arena, watcher + BACK), target);
	stand_on(survivor, 1, target);
	client_died(child);
	assert_sound_with(survivor, 2);
	assert_true(sharc_isa_dying(*isa_at(target)));
	stand_on(survivor, 1, 0);
	assert_sound_with(survivor, 1);
	assert_int_equal(*rig_word(rig.heap.arena, watcher + BACK), 0);
}

static void each_allocation_can_fail(void **state)
{
	u64 failing = 0;

	do {
		rig.fail_in = ++failing;
		if (!rig_start(2, 1 << 24))
			tell_story();
		rig_end();
	} while (!rig.fail_in);
	assert_in_range(failing, 2 * NODES, UINT32_MAX);
	print_message("failed each of %llu allocations\n", failing - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_allocation_can_fail) };

	return run_cases() + cmocka_run_group_tests(tests, NULL, NULL);
}
