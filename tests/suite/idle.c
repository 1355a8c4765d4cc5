// SPDX-License-Identifier: MIT
/* A stopped process blocks nobody (P7), and an idle heap wakes nobody. */
#include <fcntl.h>

#include "suite.h"

#define IDLE_MICROSECONDS (scaled(300, 5000) * 1000)
#define TRACING "/sys/kernel/tracing/instances"

static void work_on(sharc_heap *heap, const sharc_class *cls, struct node *holder, bool cold)
{
	struct node *node = must(sharc_new(cls));

	assert_ok(sharc_store(&holder->next, node));
	sharc_release(sharc_load(&holder->next));
	sharc_release(sharc_weak_load(&holder->back));
	sharc_release(sharc_retain(holder));
	if (cold) {
		assert_ok(sharc_weak_store(&holder->back, node));
		assert_ok(sharc_publish(heap, "node", node, SHARC_WEAK));
		sharc_release(must(sharc_alloc(heap, MiB, 0)));
	}
	sharc_release(node);
}

TEST(idle_stopped_process_blocks_nobody)
{
	struct node *holder = new_node(heap), *kept = new_node(heap);
	const sharc_class *cls = node_class(heap);
	unsigned int seed = suite.seed;
	struct child worker, passerby;

	if (in_child(&worker)) {
		post(&worker, 0);
		for (unsigned int i = 0;; i++)
			work_on(heap, cls, holder, i % 256 == 0);
	}
	sharc_release(kept);
	await(&worker);
	for (size_t i = 0; i < scaled(8, 2000); i++) {
		int result;

		usleep(rand_r(&seed) % 1000);
		child_stop(&worker);
		work_on(heap, cls, holder, true);
		if (in_child(&passerby)) {
			work_on(heap, cls, holder, true);
			_exit(0);
		}
		child_join(&passerby);
		result = sharc_sync(heap);
		assert_true(result == 0 || result == -EAGAIN);
		assert_ok(sharc_check(heap));
		assert_count(kept, 1);
		assert_return_code(kill(worker.pid, SIGCONT), errno);
	}
	child_stop(&worker);
	child_kill(&worker);
	sharc_release(holder);
}

/* Gives the host some work of its own. */
static void reap_a_child(sharc_heap *heap)
{
	struct child child;

	if (in_child(&child)) {
		sharc_release(must(sharc_alloc(heap, MiB, 0)));
		new_node(heap);
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
	assert_objects(heap, 0);
}

/* How often a process has gone to sleep, once it is asleep. */
static uint64_t sleeps(pid_t pid)
{
	while (!strstr(read_all(open(text("/proc/%d/stat", pid), O_RDONLY | O_CLOEXEC)), ") S "))
		usleep(1000);
	return status_number(pid, "voluntary_ctxt_switches");
}

TEST(idle_keeper_never_wakes, .once = true, .host = "keeper")
{
	pid_t keeper = find_keeper();
	uint64_t before;

	reap_a_child(heap);
	before = sleeps(keeper);
	usleep(IDLE_MICROSECONDS);
	assert_int_equal(sleeps(keeper), before);
	assert_int_equal(status_number(keeper, "Threads"), 1);
	assert_int_equal(status_number(getpid(), "Threads"), 1);

	reap_a_child(heap);
	assert_int_not_equal(sleeps(keeper), before);
}

static bool can_trace(void)
{
	return !access(TRACING, W_OK);
}

TEST(idle_module_runs_no_work, .once = true, .host = "module", .needs = can_trace)
{
	char *instance = text(TRACING "/%s", suite.name), *busy, *idle;

	shell(0, text("mkdir %s && echo workqueue_queue_work >%s/set_event", instance, instance));
	reap_a_child(heap);
	busy = shell(0, text("cd %s && cat trace && echo >trace", instance));
	usleep(IDLE_MICROSECONDS);
	idle = shell(0, text("cat %s/trace && rmdir %s", instance, instance));
	assert_contains(busy, "[sharc]");
	assert_null(strstr(idle, "[sharc]"));
}
