// SPDX-License-Identifier: MIT
/* P8 where descriptors, system calls or the host's quota are short. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "suite.h"

#define TABLE_SIZE 64

static struct rlimit limit_descriptors(pid_t pid, rlim_t count)
{
	struct rlimit old;

	assert_return_code(prlimit(pid, RLIMIT_NOFILE, NULL, &old), errno);
	assert_return_code(
		prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){ count, old.rlim_max }, NULL), errno);
	return old;
}

static void fill_table(void)
{
	while (dup(STDERR_FILENO) >= 0)
		;
	assert_int_equal(errno, EMFILE);
}

/* Each process calls @prepare before each of its two forks. */
static void fork_generations(struct node *nodes[2], uint64_t holders, void (*prepare)(void))
{
	for (int round = 0; round < 2 && holders < 3; round++) {
		struct child child = { .fd = -1 };

		prepare();
		child.pid = fork();
		assert_return_code(child.pid, errno);
		if (!child.pid) {
			for (int i = 0; i < 2; i++) {
				assert_int_equal(nodes[i]->id, 42);
				assert_ok(sharc_sync(sharc_heap_of(nodes[i])));
				assert_count(nodes[i], holders + 1);
			}
			fork_generations(nodes, holders + 1, prepare);
			_exit(0);
		}
		child_join(&child);
	}
}

static void assert_forks_work(void (*prepare)(void))
{
	sharc_heap *heaps[] = { open_heap(suite.name, SHARC_CREATE), open_heap(NULL, 0) };
	struct node *nodes[] = { new_node(heaps[0]), new_node(heaps[1]) };

	nodes[0]->id = nodes[1]->id = 42;
	fork_generations(nodes, 1, prepare);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(synced_stats(heaps[i]).processes, 1);
		sharc_release(nodes[i]);
		finish_heap(heaps[i], 0);
	}
}

static void shrink_and_fill_table(void)
{
	limit_descriptors(0, TABLE_SIZE);
	fill_table();
}

TEST(fork_with_a_full_table_of_descriptors, .once = true, .no_heap = true)
{
	struct child child;

	if (in_child(&child)) {
		assert_forks_work(shrink_and_fill_table);
		_exit(0);
	}
	child_join(&child);
}

static void refuse_new_files(void)
{
	refuse_call(SYS_pidfd_open, EPERM);
	refuse_call(SYS_memfd_create, EPERM);
}

TEST(fork_under_a_filter_from_after_the_open, .once = true, .no_heap = true)
{
	assert_forks_work(refuse_new_files);
}

TEST(fork_under_a_filter_from_before_the_open, .once = true)
{
	struct child child, grandchild;

	if (in_child(&child)) {
		struct node *node;

		refuse_new_files();
		heap = reopen_heap(heap);
		node = new_node(heap);
		if (in_child(&grandchild)) {
			assert_count(node, 2);
			_exit(0);
		}
		child_join(&grandchild);
		_exit(0);
	}
	child_join(&child);
}

static void do_nothing(void)
{
}

TEST(fork_under_a_filter_that_the_keeper_inherits, .once = true, .no_heap = true, .host = "keeper")
{
	refuse_call(SYS_pidfd_open, EPERM);
	assert_forks_work(do_nothing);
	refuse_call(SYS_memfd_create, EPERM);
	assert_fails(sharc_open(NULL, 0, NULL, &heap), EPERM);
	assert_contains(sharc_error(), "memfd_create");
}

struct ending {
	int status;
	char *output;
};

/* Forks a child that reads @node.  Asserts nothing, so that the caller can lift its limit first. */
static struct ending read_in_child(const struct node *node, void (*restrict_parent)(void))
{
	int output = memfd_create("output", MFD_CLOEXEC), errors = dup(STDERR_FILENO), status;
	struct child child = { .fd = -1 };

	dup2(output, STDERR_FILENO);
	restrict_parent();
	child.pid = fork();
	if (!child.pid) {
		/* A sanitizer needs a descriptor to abort. */
		limit_descriptors(0, TABLE_SIZE);
		_exit((int)*(volatile const uint64_t *)&node->id);
	}
	dup2(errors, STDERR_FILENO);
	status = child_wait(&child);
	lseek(output, 0, SEEK_SET);
	return (struct ending){ status, read_all(output) };
}

static void assert_told(struct ending ending, const char *cause)
{
	const char *report = strstr(ending.output, "sharc: use of 0x");

	assert_int_equal(ending.status & ~WCOREFLAG, SIGABRT);
	assert_non_null(report);
	assert_contains(report, "fork() could not give this process its references");
	assert_contains(report, suite.name);
	assert_contains(report, cause);
}

TEST(fork_past_the_hosts_quota_is_reported_at_the_first_object, .once = true)
{
	const char *quota = "/sys/module/sharc/parameters/max_processes";
	struct node *node = new_node(heap);
	struct ending ending;

	if (!strcmp(suite.host, "module")) {
		char *old = shell(0, text("printf %%s $(cat %s); echo 1 >%s", quota, quota));

		ending = read_in_child(node, do_nothing);
		shell(0, text("echo %s >%s", old, quota));
	} else {
		pid_t keeper = find_keeper();
		struct rlimit old = limit_descriptors(keeper, 3);

		ending = read_in_child(node, do_nothing);
		limit_descriptors(keeper, old.rlim_cur);
	}
	assert_told(ending, "the host is at its limit");
	assert_int_equal(synced_stats(heap).processes, 1);
	assert_count(node, 1);
	sharc_release(node);
}

static void forbid_descriptors(void)
{
	limit_descriptors(0, 3);
}

TEST(fork_where_no_descriptor_may_be_made_is_reported_at_the_first_object, .once = true)
{
	struct rlimit old = limit_descriptors(0, TABLE_SIZE);
	struct node *node = new_node(heap);
	struct ending ending = read_in_child(node, forbid_descriptors);

	limit_descriptors(0, old.rlim_cur);
	assert_told(ending, "Too many open files");
	sharc_release(node);
}

static unsigned int warnings;

static void count_warning(const char *message)
{
	warnings++;
}

static void exit_quietly(int signal)
{
	_exit(0);
}

TEST(fork_that_cannot_copy_leaves_the_child_free_to_go_on, .once = true)
{
	volatile char *guard = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct node *node = new_node(heap);

	assert_null(sharc_set_log_handler(count_warning));
	for (int handled = 0; handled < 2; handled++) {
		struct rlimit old = limit_descriptors(0, 3);
		struct child child = { .fd = -1 };

		signal(SIGSEGV, handled ? exit_quietly : SIG_DFL);
		child.pid = fork();
		limit_descriptors(0, old.rlim_cur);
		if (!child.pid) {
			assert_null(sharc_heap_of(node));
			assert_int_equal(warnings, 1);
			sharc_release(new_node(open_heap(suite.name, 0)));
			/* Its other faults go where they went before. */
			_exit(1 + *guard);
		}
		child_died(&child, handled ? 0 : SIGSEGV);
	}
	assert_int_equal(synced_stats(heap).processes, 1);
	assert_count(node, 1);
	sharc_release(node);
}

/* Nothing here asks the host to look: a receiver only waits. */
static void assert_exec_is_noticed(sharc_heap *heap)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 2, SHARC_ACKNOWLEDGE));
	struct child worker;
	char end;

	assert_ok(sharc_send(queue, sharc_int(7, NULL), 0));
	if (in_child(&worker)) {
		assert_int_equal(receive_int(queue, 0), 7);
		if (!_Fork())
			_exit((int)read(worker.fd, &end, 1));
		post(&worker, 0);
		execlp("sleep", "sleep", "1000", NULL);
		_exit(1);
	}
	await(&worker);
	assert_int_equal(receive_int(queue, -1), 7);
	assert_ok(sharc_acknowledge(queue, sharc_int(7, NULL)));
	child_kill(&worker);
	sharc_release(queue);
}

TEST(fork_without_handlers_does_not_hide_an_exec, .once = true, .timeout = 30)
{
	assert_exec_is_noticed(heap);
}

TEST(fork_without_handlers_does_not_hide_an_exec_from_a_keeper_without_inotify, .once = true,
     .no_heap = true, .host = "keeper", .timeout = 30)
{
	refuse_call(SYS_inotify_init1, EMFILE);
	refuse_call(SYS_pidfd_open, ENOSYS);
	heap = open_heap(NULL, 0);
	assert_exec_is_noticed(heap);
	finish_heap(heap, 0);
}
