// SPDX-License-Identifier: MIT
/* P8: every way of making a process. */
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "suite.h"

TEST(fork_copies_each_reference)
{
	struct node *one = new_node(heap), *many = new_node(heap);
	struct child child;

	retain_times(many, 299);
	sharc_release(sharc_retain(one));
	if (in_child(&child)) {
		step(&child);
		assert_count(one, 1);
		assert_count(many, 300);
		sharc_release(one);
		release_times(many, 299);
		post_and_pause(&child);
	}
	await(&child);
	assert_count(one, 2);
	assert_count(many, 600);
	assert_int_equal(stats_of(heap).processes, 2);
	assert_ok(sharc_check(heap));
	sharc_release(one);
	release_times(many, 300);
	assert_objects(heap, 2);
	step(&child);
	assert_objects(heap, 1);
	child_kill(&child);
}

TEST(fork_pays_for_the_child_before_it_runs, .once = true)
{
	for (size_t i = 0; i < scaled(20, 2000); i++) {
		struct node *node = new_node(heap);
		struct child child;

		node->id = 42;
		if (in_child(&child)) {
			await(&child);
			assert_int_equal(node->id, 42);
			assert_count(node, 1);
			_exit(0);
		}
		sharc_release(node);
		/* Some children die before they have claimed their references. */
		if (i % 2) {
			child_kill(&child);
		} else {
			post(&child, 0);
			child_join(&child);
		}
		assert_objects(heap, 0);
	}
}

TEST(fork_gives_the_child_memory_of_its_own, .once = true)
{
	const sharc_class *cls = node_class(heap);
	struct node *first = new_node(heap), *nodes[500];
	struct child child;

	sharc_release(must(sharc_new(cls)));
	in_child(&child);
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		nodes[i] = must(sharc_new(cls));
		nodes[i]->id = child.pid;
	}
	step(&child);
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		assert_int_equal(nodes[i]->id, child.pid);
		sharc_release(nodes[i]);
	}
	sharc_release(first);
	if (!child.pid)
		_exit(0);
	child_join(&child);
}

TEST(fork_copies_weak_variables, .once = true)
{
	struct node *first = new_node(heap), *second = new_node(heap);
	sharc_weak variable = { 0 };
	struct child child;

	assert_ok(sharc_weak_store(&variable, first));
	if (in_child(&child)) {
		await(&child);
		assert_ptr_equal(weak_target(&variable), first);
		sharc_release(first);
		assert_null(sharc_weak_load(&variable));
		assert_ok(sharc_weak_store(&variable, NULL));
		_exit(0);
	}
	assert_ok(sharc_weak_store(&variable, second));
	sharc_release(first);
	post(&child, 0);
	child_join(&child);
	assert_ptr_equal(weak_target(&variable), second);
	assert_ok(sharc_weak_store(&variable, NULL));
	sharc_release(second);
}

static pthread_barrier_t in_finalizer;

static void wait_for_a_fork(void *object)
{
	pthread_barrier_wait(&in_finalizer);
	pthread_barrier_wait(&in_finalizer);
}

static void *close_heap(void *heap)
{
	sharc_close(heap);
	return NULL;
}

TEST(fork_leaves_out_a_heap_that_another_thread_is_closing, .once = true, .no_heap = true)
{
	struct sharc_class_desc desc = node_desc("slow");
	struct child child;
	pthread_t closer;
	void *object;

	heap = open_heap(suite.name, SHARC_CREATE);
	desc.finalize = wait_for_a_fork;
	object = must(sharc_new(define_class(heap, desc)));
	pthread_barrier_init(&in_finalizer, NULL, 2);
	assert_ok(pthread_create(&closer, NULL, close_heap, heap));
	pthread_barrier_wait(&in_finalizer);
	if (in_child(&child)) {
		assert_null(sharc_heap_of(object));
		post_and_pause(&child);
	}
	await(&child);
	pthread_barrier_wait(&in_finalizer);
	assert_ok(pthread_join(closer, NULL));
	finish_heap(open_heap(suite.name, SHARC_CREATE | SHARC_EXCL), 0);
	child_kill(&child);
}

static atomic_bool forks_done;

static void *mutate_until_done(void *box)
{
	const sharc_class *cls = sharc_class_of(box);
	struct node *holder = box;

	while (!forks_done) {
		struct node *node = must(sharc_new(cls));

		sharc_release(must(sharc_new(cls)));
		assert_ok(sharc_store(&holder->next, node));
		sharc_release(sharc_load(&holder->next));
		sharc_release(node);
		sharc_release(sharc_retain(holder));
	}
	return NULL;
}

TEST(fork_beside_running_threads)
{
	struct node *holder = new_node(heap);
	const sharc_class *cls = node_class(heap);
	pthread_t threads[2];
	struct child child;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, mutate_until_done, holder), 0);
	for (size_t i = 0; i < scaled(10, 2000); i++) {
		if (in_child(&child)) {
			assert_ok(sharc_store(&holder->other, must(sharc_new(cls))));
			sharc_release(sharc_load(&holder->next));
			sharc_release(holder);
			_exit(0);
		}
		child_join(&child);
	}
	forks_done = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
	assert_ok(sharc_sync(heap));
	assert_count(holder, 1);
	sharc_release(holder);
}

TEST(fork_that_fails_leaves_no_copy)
{
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));

		assert_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAGAIN), SCMP_SYS(clone), 0));
		assert_ok(seccomp_load(filter));
		for (int i = 0; i < 5; i++) {
			assert_int_equal(fork(), -1);
			assert_int_equal(errno, EAGAIN);
		}
		assert_int_equal(synced_stats(heap).processes, 2);
		assert_count(node, 2);
		_exit(0);
	}
	child_join(&child);
	sharc_release(node);
}

TEST(fork_by_daemon_passes_the_heap_on, .once = true, .no_heap = true)
{
	struct child child;
	struct node *node;
	char end;

	if (in_child(&child)) {
		heap = open_heap(suite.name, SHARC_CREATE);
		node = new_node(heap);
		assert_return_code(daemon(0, 1), errno);
		await(&child);
		assert_ok(sharc_publish(heap, "node", node, SHARC_WEAK));
		step(&child);
		_exit(0);
	}
	/* Once the starter has gone, the daemon alone keeps the heap and the object. */
	assert_int_equal(waitpid(child.pid, NULL, 0), child.pid);
	step(&child);
	heap = open_heap(suite.name, 0);
	assert_int_equal(synced_stats(heap).processes, 2);
	node = must(sharc_lookup(heap, "node"));
	assert_count(node, 2);
	sharc_release(node);
	post(&child, 0);
	assert_int_equal(read(child.fd, &end, 1), 0);
	/* A process closes its files a moment before it counts as dead. */
	while (synced_stats(heap).processes > 1)
		usleep(1000);
	finish_heap(heap, 0);
}

TEST(fork_by_posix_spawn_holds_nothing, .once = true)
{
	struct node *node = new_node(heap);
	struct child child = { .fd = -1 };

	assert_int_equal(posix_spawnp(&child.pid, "sleep", NULL, NULL,
				      (char *[]){ "sleep", "1000", NULL }, environ),
			 0);
	assert_int_equal(synced_stats(heap).processes, 1);
	assert_count(node, 1);
	child_kill(&child);
	assert_objects(heap, 1);
	assert_count(node, 1);
	sharc_release(node);
}

/* _Fork() skips the fork handlers, so its child has the pointers but not the references. */
TEST(fork_without_handlers_cannot_disturb_the_parent, .once = true)
{
	const sharc_class *cls = node_class(heap);
	struct node *node = new_node(heap);

	for (int action = 0; action < 6; action++) {
		struct child child = { .pid = _Fork(), .fd = -1 };

		assert_return_code(child.pid, errno);
		if (!child.pid) {
			/* It may crash, and a sanitizer would make much of that. */
			close(STDERR_FILENO);
			signal(SIGSEGV, SIG_DFL);
			if (action == 0)
				sharc_release(node);
			else if (action == 1)
				sharc_retain(node);
			else if (action == 2)
				sharc_new(cls);
			else if (action == 3)
				sharc_publish(heap, "name", node, 0);
			else if (action == 4)
				sharc_close(heap);
			_exit(0);
		}
		child_wait(&child);
		assert_int_equal(synced_stats(heap).processes, 1);
		assert_objects(heap, 1);
		assert_count(node, 1);
	}
	sharc_release(node);
}

TEST(fork_without_handlers_does_not_keep_its_parent_alive, .once = true)
{
	struct child child;
	int lifeline;
	char end;

	if (in_child(&child)) {
		new_node(heap);
		if (!_Fork())
			_exit((int)read(child.fd, &end, 1));
		post_and_pause(&child);
	}
	await(&child);
	lifeline = dup(child.fd);
	child_kill(&child);
	assert_objects(heap, 0);
	close(lifeline);
}

/* Starts process 1 of a new pid namespace, which takes @extra references and ends on request. */
static void start_init(struct child *child, sharc_heap *heap, size_t extra)
{
	struct child init;

	if (!in_child(child))
		return;
	sharc_close(heap);
	enter_namespaces(CLONE_NEWPID);
	if (in_child(&init)) {
		assert_int_equal(getpid(), 1);
		heap = open_heap(suite.name, 0);
		retain_times(must(sharc_lookup(heap, "node")), extra - 1);
		new_node(heap);
		post_and_pause(&init);
	}
	await(&init);
	step(child);
	child_kill(&init);
	_exit(0);
}

TEST(fork_two_clients_that_are_both_process_1, .once = true, .needs = has_namespaces)
{
	struct node *node = new_node(heap);
	struct child inits[2];

	assert_ok(sharc_publish(heap, "node", node, SHARC_WEAK));
	for (size_t i = 0; i < ARRAY_SIZE(inits); i++) {
		start_init(&inits[i], heap, 10 * (i + 1));
		await(&inits[i]);
	}
	assert_int_equal(synced_stats(heap).processes, 3);
	assert_count(node, 31);
	for (size_t i = 0; i < ARRAY_SIZE(inits); i++) {
		post(&inits[i], 0);
		child_join(&inits[i]);
		assert_objects(heap, 2 - i);
		assert_count(node, i ? 1 : 21);
	}
	sharc_release(node);
}
