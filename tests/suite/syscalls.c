// SPDX-License-Identifier: MIT
/* P5: the hot paths run in a process that any system call but exit would kill. */
#include <seccomp.h>
#include <sys/syscall.h>

#include "suite.h"

struct scene {
	sharc_heap *heap;
	const sharc_class *cls;
	struct node *holder, *target;
	sharc_weak variable;
	sharc_queue *queue;
};

static void use_hot_paths(struct scene *scene)
{
	struct node *holder = scene->holder, *nodes[50];
	void *tagged = sharc_int(7, scene->heap);
	int64_t value;

	sharc_release(sharc_retain(holder));
	sharc_release(must(sharc_try_retain(holder)));
	assert_false(sharc_is_unique(holder));
	assert_ptr_equal(weak_target(&holder->back), scene->target);
	assert_ptr_equal(weak_target(&scene->variable), scene->target);

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		void *bytes = must(sharc_alloc(scene->heap, 1 + 20 * i, 0));

		nodes[i] = must(sharc_new(scene->cls));
		assert_ok(sharc_store(&nodes[i]->next, bytes));
		assert_ok(sharc_store(&holder->next, nodes[i]));
		sharc_release(must(sharc_load(&holder->next)));
		assert_ok(sharc_compare_and_store(&holder->next, nodes[i], tagged));
		assert_ok(sharc_int_value(sharc_load(&holder->next), &value));
		assert_ok(sharc_send(scene->queue, bytes, -1));
		sharc_release(bytes);
		assert_ok(sharc_receive(scene->queue, &bytes, -1));
		sharc_release(bytes);
		sharc_release(must(sharc_new(scene->cls)));
	}
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		sharc_release(nodes[i]);
}

static void use_a_cold_path(struct scene *scene)
{
	sharc_lookup(scene->heap, "name");
}

/* Gives the wait status of a child that warms up with @work, then repeats it in a sandbox. */
static int run_sandboxed(sharc_heap *heap, void (*work)(struct scene *scene))
{
	struct scene scene = {
		heap, node_class(heap), new_node(heap), new_node(heap), { 0 }, NULL
	};
	struct child child;
	int status;

	if (in_child(&child)) {
		scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_KILL_PROCESS));

		scene.queue = must(sharc_queue_new(heap, 4, 0));
		assert_ok(sharc_weak_store(&scene.holder->back, scene.target));
		assert_ok(sharc_weak_store(&scene.variable, scene.target));
		for (int i = 0; i < 3; i++)
			work(&scene);
		assert_ok(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit_group), 0));
		assert_ok(seccomp_load(filter));
		for (size_t i = 0; i < scaled(300, 100000); i++)
			work(&scene);
		/* AddressSanitizer makes a system call before any function that does not return. */
		syscall(SYS_exit_group, 0);
	}
	status = child_wait(&child);
	sharc_release(scene.holder);
	sharc_release(scene.target);
	return status;
}

TEST(syscalls_none_on_the_hot_paths, .once = true, .options.inline_rc_bits = 8)
{
	assert_int_equal(run_sandboxed(heap, use_hot_paths), 0);
}

TEST(syscalls_none_with_one_cas_per_count, .once = true,
     .options = { .inline_rc_bits = 8, .always_cas = 1 })
{
	assert_int_equal(run_sandboxed(heap, use_hot_paths), 0);
}

TEST(syscalls_on_a_cold_path_are_caught, .once = true)
{
	assert_int_equal(run_sandboxed(heap, use_a_cold_path) & 0x7f, SIGSYS);
}
