// SPDX-License-Identifier: MIT
/* The keeper leaves nothing behind, takes nothing from its starter, and may be killed. */
#include <fcntl.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <utmp.h>

#include "suite.h"

#define KEEPER_TEST(id) TEST(id, .host = "keeper", .once = true, .no_heap = true)

static void assert_host_works(sharc_heap *heap)
{
	struct node *node = new_node(heap);

	assert_ok(sharc_publish(heap, "node", node, SHARC_WEAK));
	sharc_release(node);
	finish_heap(heap, 0);
}

static char *unix_sockets(void)
{
	return read_all(open("/proc/net/unix", O_RDONLY | O_CLOEXEC));
}

KEEPER_TEST(keeper_leaves_nothing_behind)
{
	char *before, *address;
	pid_t keeper;

	assert_return_code(chdir(suite.directory), errno);
	setenv("TMPDIR", suite.directory, 1);
	setenv("HOME", suite.directory, 1);
	setenv("XDG_RUNTIME_DIR", suite.directory, 1);
	before = shell(0, "ls -A . /proc/$PPID/task; ls /proc/$PPID/fd | wc -l");

	heap = open_heap(suite.name, SHARC_CREATE);
	keeper = find_keeper();
	address = find_keeper_address();
	assert_contains(address, text("sharc/%u/", geteuid()));
	assert_contains(unix_sockets(), address);
	assert_string_equal(shell(0, text("readlink /proc/%d/cwd", keeper)), "/\n");
	/* It is not our child, so it is never our zombie. */
	assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
	assert_host_works(heap);

	end_keeper(keeper, 0);
	assert_null(strstr(unix_sockets(), address));
	assert_null(strstr(read_all(open("/proc/self/maps", O_RDONLY | O_CLOEXEC)), "memfd:"));
	assert_string_equal(shell(0, "ls -A . /proc/$PPID/task; ls /proc/$PPID/fd | wc -l"),
			    before);
}

KEEPER_TEST(keeper_holds_no_descriptor_of_its_starter)
{
	static const int fds[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, 100, 1000 };
	struct child child;
	int ends[2];

	assert_return_code(pipe(ends), errno);
	if (in_child(&child)) {
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
			dup2(ends[1], fds[i]);
		open_heap(suite.name, SHARC_CREATE);
		post_and_pause(&child);
	}
	close(ends[1]);
	await(&child);
	heap = open_heap(suite.name, 0);
	child_kill(&child);
	/* The pipe ends only when nobody has it open. */
	assert_string_equal(read_all(ends[0]), "");
	assert_host_works(heap);
}

KEEPER_TEST(keeper_survives_the_terminal_and_group_of_its_starter)
{
	int master, terminal;
	struct child child;

	assert_return_code(openpty(&master, &terminal, NULL, NULL, NULL), errno);
	if (in_child(&child)) {
		close(master);
		assert_return_code(login_tty(terminal), errno);
		open_heap(suite.name, SHARC_CREATE);
		post_and_pause(&child);
	}
	close(terminal);
	await(&child);
	heap = open_heap(suite.name, 0);
	assert_int_not_equal(getsid(find_keeper()), child.pid);
	assert_int_not_equal(getpgid(find_keeper()), child.pid);
	close(master);
	child_died(&child, SIGHUP);
	assert_host_works(heap);
}

KEEPER_TEST(keeper_starts_from_an_unusual_process)
{
	struct child child;

	if (in_child(&child)) {
		sigset_t all;

		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, NULL);
		signal(SIGCHLD, SIG_IGN);
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
		heap = open_heap(suite.name, SHARC_CREATE);
		/* Had the library taken these numbers, this would cut it off. */
		dup2(STDERR_FILENO, STDIN_FILENO);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		assert_host_works(heap);
		_exit(0);
	}
	child_join(&child);
}

KEEPER_TEST(keeper_that_cannot_start_is_an_error)
{
	static const char *const programs[] = { "/no/such/keeper", "/dev/null", "/bin/true" };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		setenv("SHARC_KEEPER", programs[i], 1);
		assert_fails(sharc_open(suite.name, SHARC_CREATE, NULL, &heap), ENODEV);
		assert_contains(sharc_error(), programs[i]);
	}
	setenv("SHARC_KEEPER", built("lib/sharc/sharc-keeper"), 1);
	assert_host_works(open_heap(suite.name, SHARC_CREATE));
}

/* Leaves the keeper no descriptor to spare, and gives its old limit. */
static struct rlimit exhaust_descriptors(pid_t keeper)
{
	struct rlimit old;

	assert_return_code(prlimit(keeper, RLIMIT_NOFILE, NULL, &old), errno);
	assert_return_code(
		prlimit(keeper, RLIMIT_NOFILE, &(struct rlimit){ 3, old.rlim_max }, NULL), errno);
	return old;
}

TEST(keeper_out_of_descriptors_says_so_and_goes_on, .host = "keeper", .once = true)
{
	char *path = text("%s/heap", suite.directory);
	int invitation = sharc_invite(heap);
	pid_t keeper = find_keeper();
	struct rlimit limit;
	sharc_heap *again;

	assert_ok(sharc_expose(heap, path, SHARC_NO_GROUP));
	limit = exhaust_descriptors(keeper);
	assert_fails(sharc_event_fd(heap), EDQUOT);
	assert_ok(sharc_sync(heap));
	assert_fails(sharc_open(suite.name, 0, NULL, &again), EDQUOT);
	assert_fails(sharc_open_path(path, &again), EDQUOT);
	assert_fails(sharc_open_invitation(invitation, &again), EDQUOT);
	assert_fails(sharc_expose(heap, path, SHARC_NO_GROUP), EEXIST);
	assert_return_code(prlimit(keeper, RLIMIT_NOFILE, &limit, NULL), errno);
	assert_in_range(sharc_event_fd(heap), 0, INT_MAX);
}

KEEPER_TEST(keeper_keeps_a_session_that_gets_a_stray_write)
{
	int link = dup(STDERR_FILENO), type = 0;

	close(link);
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_return_code(
		getsockopt(link, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }), errno);
	assert_int_equal(type, SOCK_SEQPACKET);
	assert_int_equal(send(link, "", 0, MSG_NOSIGNAL), 0);
	assert_int_equal(send(link, "oops\n", 5, MSG_NOSIGNAL), 5);
	assert_host_works(heap);
}

static unsigned int warnings;

static void count_warning(const char *message)
{
	warnings++;
}

TEST(keeper_killed_leaves_the_objects_usable, .host = "keeper", .no_heap = true)
{
	struct node *holder, *node;
	struct sharc_stats stats;
	sharc_heap *successor;

	heap = open_heap(suite.name, SHARC_CREATE);
	holder = new_node(heap);
	node = new_node(heap);
	node->id = 42;
	assert_ok(sharc_weak_store(&holder->back, node));
	sharc_set_log_handler(count_warning);
	end_keeper(find_keeper(), SIGKILL);

	assert_fails(sharc_sync(heap), EOWNERDEAD);
	assert_fails(sharc_stats(heap, &stats), EOWNERDEAD);
	assert_fails(sharc_publish(heap, "node", node, 0), EOWNERDEAD);
	assert_null_errno(sharc_lookup(heap, "node"), EOWNERDEAD);
	assert_fails(sharc_weak_store(&node->back, holder), EOWNERDEAD);
	assert_ok(sharc_store(&holder->next, node));
	assert_ptr_equal(weak_target(&holder->back), node);

	/* A count that cannot spill pins its object. */
	retain_times(node, (size_t)1 << suite.options.inline_rc_bits);
	assert_int_not_equal(warnings, 0);
	assert_count(node, UINT64_MAX);
	release_times(node, ((size_t)1 << suite.options.inline_rc_bits) + 1);
	sharc_release(holder);
	assert_int_equal(node->id, 42);

	successor = open_heap(suite.name, SHARC_CREATE | SHARC_EXCL);
	assert_ptr_not_equal(successor, heap);
	assert_host_works(successor);
	sharc_close(heap);
}

KEEPER_TEST(keeper_killed_during_a_call_hangs_nobody)
{
	struct child child;

	if (in_child(&child)) {
		heap = open_heap(suite.name, SHARC_CREATE);
		post(&child, 0);
		while (!sharc_lookup(heap, "missing") && errno == ENOENT)
			;
		assert_int_equal(errno, EOWNERDEAD);
		_exit(0);
	}
	await(&child);
	end_keeper(find_keeper(), SIGKILL);
	child_join(&child);
}
