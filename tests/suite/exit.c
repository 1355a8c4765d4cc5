// SPDX-License-Identifier: MIT
/* What ends a process's references, and what only looks as if it might. */
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "suite.h"

/* Takes references of each kind: spilled, private, and through a field. */
static void hold_things(sharc_heap *heap, struct node *node)
{
	retain_times(node, 300);
	assert_ok(sharc_store(&new_node(heap)->next, node));
	must(sharc_alloc(heap, MiB, 0));
}

static void assert_all_dropped(sharc_heap *heap, struct node *node)
{
	assert_int_equal(synced_stats(heap).processes, 1);
	assert_objects(heap, 1);
	assert_count(node, 1);
	sharc_release(node);
}

TEST(exit_drops_every_reference)
{
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		hold_things(heap, node);
		exit(0);
	}
	child_join(&child);
	assert_all_dropped(heap, node);
}

TEST(exit_by_exec_drops_every_reference, .once = true)
{
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		hold_things(heap, node);
		execl("/no/such/program", "program", NULL);
		step(&child);
		dup2(child.fd, STDIN_FILENO);
		dup2(child.fd, STDOUT_FILENO);
		execlp("cat", "cat", NULL);
		_exit(1);
	}
	await(&child);
	assert_objects(heap, 3);
	post(&child, 0);
	/* The echo shows that the new program is running. */
	step(&child);
	assert_all_dropped(heap, node);
	child_kill(&child);
}

static void exit_at_once(int signal)
{
	exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do this */
}

TEST(exit_in_a_signal_handler_drops_every_reference)
{
	const sharc_class *cls = node_class(heap);
	struct node *node = new_node(heap);
	unsigned int seed = suite.seed;
	struct child child;

	for (size_t i = 0; i < scaled(8, 2000); i++) {
		struct itimerval soon = { .it_value.tv_usec = 1 + rand_r(&seed) % 2000 };

		if (in_child(&child)) {
			hold_things(heap, node);
			signal(SIGALRM, exit_at_once);
			setitimer(ITIMER_REAL, &soon, NULL);
			for (;;) {
				struct node *other = must(sharc_new(cls));

				assert_ok(sharc_store(&other->next, node));
				if (i % 2)
					assert_ok(sharc_weak_store(&other->back, node));
				sharc_release(other);
			}
		}
		child_join(&child);
	}
	assert_all_dropped(heap, node);
}

static bool cores_are_local_files(void)
{
	char *pattern = read_all(open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC));
	struct rlimit core;

	return !strpbrk(pattern, "|/@") && !getrlimit(RLIMIT_CORE, &core) && core.rlim_max >= GiB;
}

TEST(exit_with_a_core_dump_leaves_the_heap_out, .once = true, .needs = cores_are_local_files)
{
	struct node *node = new_node(heap);
	struct child child;
	struct stat core;
	glob_t found;

	assert_return_code(chdir(suite.directory), errno);
	if (in_child(&child)) {
		hold_things(heap, node);
		assert_return_code(setrlimit(RLIMIT_CORE, &(struct rlimit){ 128 * MiB, GiB }),
				   errno);
		abort();
	}
	assert_int_equal(child_wait(&child), SIGABRT | WCOREFLAG);
	assert_int_equal(glob("*", 0, NULL, &found), 0);
	assert_return_code(stat(found.gl_pathv[0], &core), errno);
	globfree(&found);
	assert_in_range(core.st_blocks * 512, 1, 64 * MiB);
	assert_all_dropped(heap, node);
}

static pthread_t main_thread;
static struct child parent;

static void *outlive_the_main_thread(void *node)
{
	assert_int_equal(pthread_join(main_thread, NULL), 0);
	step(&parent);
	assert_ok(sharc_publish(sharc_heap_of(node), "node", node, SHARC_WEAK));
	post_and_pause(&parent);
}

TEST(exit_of_the_main_thread_is_not_a_death, .once = true)
{
	struct node *node = new_node(heap);
	struct child child;
	pthread_t thread;

	if (in_child(&child)) {
		hold_things(heap, node);
		main_thread = pthread_self();
		parent = child;
		assert_int_equal(pthread_create(&thread, NULL, outlive_the_main_thread, node), 0);
		pthread_exit(NULL);
	}
	await(&child);
	assert_objects(heap, 3);
	assert_count(node, 303);
	step(&child);
	child_kill(&child);
	assert_all_dropped(heap, node);
}

static void assert_cold_calls_fail(sharc_heap *heap, struct node *node)
{
	assert_fails(sharc_publish(heap, "node", node, 0), EBADF);
	assert_contains(sharc_error(), "descriptor");
	assert_null_errno(sharc_lookup(heap, "node"), EBADF);
	assert_fails(sharc_sync(heap), EBADF);
}

static void close_everything_but(struct child *child)
{
	child->fd = dup2(child->fd, STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
}

TEST(exit_is_not_implied_by_closed_descriptors, .once = true)
{
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		hold_things(heap, node);
		close_everything_but(&child);
		assert_cold_calls_fail(heap, node);
		post_and_pause(&child);
	}
	await(&child);
	assert_int_equal(synced_stats(heap).processes, 2);
	assert_objects(heap, 3);
	assert_count(node, 303);
	child_kill(&child);
	assert_all_dropped(heap, node);
}

TEST(exit_leaves_alone_the_files_that_reuse_closed_descriptors, .once = true)
{
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		int fds[32];
		char byte;

		close_everything_but(&child);
		for (size_t i = 0; i < ARRAY_SIZE(fds); i += 2)
			assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, &fds[i]), errno);
		assert_cold_calls_fail(heap, node);
		sharc_close(heap);
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
			assert_int_equal(recv(fds[i], &byte, 1, MSG_DONTWAIT), -1);
			assert_int_equal(errno, EAGAIN);
		}
		_exit(0);
	}
	child_join(&child);
	assert_all_dropped(heap, node);
}

TEST(exit_after_dlclose_drops_every_reference, .once = true)
{
	struct node *node = new_node(heap);

	assert_ok(sharc_publish(heap, "node", node, SHARC_WEAK));
	assert_string_equal(shell(0, text("'%s' '%s' %s", built("tests/suite-unload"),
					  built("lib/libsharc.so"), suite.name)),
			    "3 references\n");
	assert_all_dropped(heap, node);
}
