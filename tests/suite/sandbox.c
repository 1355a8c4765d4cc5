// SPDX-License-Identifier: MIT
/* Opening a heap without /dev/sharc, without AF_UNIX, and under ulimit. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "suite.h"

#define MODULE_TEST(id) \
	TEST(id, .once = true, .no_heap = true, .host = "module", .needs = has_root_and_namespaces)
#define PAIRS 6

/* As PrivateDevices= does. */
static void hide_device(void)
{
	enter_namespaces(CLONE_NEWNS);
	assert_return_code(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), errno);
	assert_return_code(mount("none", "/dev", "tmpfs", 0, NULL), errno);
	shell(0, "mknod -m 666 /dev/null c 1 3");
}

/* As RestrictAddressFamilies= does, and more. */
static void refuse_sockets(void)
{
	refuse_call(SYS_socket, EAFNOSUPPORT);
	refuse_call(SYS_socketpair, EAFNOSUPPORT);
}

static void stay_free(void)
{
}

enum outcome {
	ON_MODULE,
	ON_KEEPER,
	REFUSED
};

/* A child that creates @name when it is told to, and posts the outcome. */
static void start_opener(struct child *child, const char *name, void (*confine)(void))
{
	sharc_heap *heap;

	if (!in_child(child)) {
		await(child);
		return;
	}
	unsetenv("SHARC_HOST");
	confine();
	step(child);
	if (sharc_open(name, SHARC_CREATE, NULL, &heap)) {
		assert_int_equal(errno, EACCES);
		assert_contains(sharc_error(), confine == hide_device ? "/dev/sharc" : "AF_UNIX");
		post(child, REFUSED);
	} else {
		post(child, strcmp(sharc_heap_host(heap), "module") ? ON_KEEPER : ON_MODULE);
	}
	for (;;)
		pause();
}

static enum outcome open_in(struct child *child, const char *name, void (*confine)(void))
{
	start_opener(child, name, confine);
	post(child, 0);
	return await(child);
}

MODULE_TEST(sandbox_without_the_device_gets_no_second_heap)
{
	struct child first, second;

	assert_int_equal(open_in(&first, suite.name, stay_free), ON_MODULE);
	assert_int_equal(open_in(&second, suite.name, hide_device), REFUSED);
	child_kill(&second);
	assert_int_equal(open_in(&second, suite.name, stay_free), ON_MODULE);
	child_kill(&second);
	child_kill(&first);

	/* The name is free again, and now the order is the other. */
	assert_int_equal(open_in(&first, suite.name, hide_device), ON_KEEPER);
	assert_int_equal(open_in(&second, suite.name, stay_free), ON_KEEPER);
	child_kill(&second);
	child_kill(&first);
}

MODULE_TEST(sandbox_without_the_device_waits_for_a_persistent_name_to_be_unlinked)
{
	struct child child;

	sharc_close(open_heap(suite.name, SHARC_CREATE | SHARC_PERSIST));
	assert_int_equal(open_in(&child, suite.name, hide_device), REFUSED);
	child_kill(&child);
	heap = open_heap(suite.name, 0);
	assert_ok(sharc_unlink(suite.name));
	assert_int_equal(open_in(&child, suite.name, hide_device), ON_KEEPER);
	child_kill(&child);
	finish_heap(heap, 0);
}

MODULE_TEST(sandbox_without_sockets_gets_no_second_heap)
{
	struct child first, second;

	assert_int_equal(open_in(&first, suite.name, hide_device), ON_KEEPER);
	assert_int_equal(open_in(&second, suite.name, refuse_sockets), REFUSED);
	child_kill(&second);
	child_kill(&first);
}

MODULE_TEST(sandbox_race_for_a_name_has_one_winner)
{
	struct child seeing[PAIRS], blind[PAIRS];

	for (int i = 0; i < PAIRS; i++) {
		char *name = text("%s-%d", suite.name, i);

		start_opener(&seeing[i], name, i % 2 ? refuse_sockets : stay_free);
		start_opener(&blind[i], name, hide_device);
	}
	/* A keeper takes a while to start, so the other's delay varies. */
	for (int i = 0; i < PAIRS; i++) {
		post(&blind[i], 0);
		usleep(i * i * 5000);
		post(&seeing[i], 0);
	}
	for (int i = 0; i < PAIRS; i++) {
		enum outcome outcome = await(&seeing[i]);

		assert_int_equal(await(&blind[i]), outcome == ON_MODULE ? REFUSED : ON_KEEPER);
	}
	for (int i = 0; i < PAIRS; i++) {
		child_kill(&seeing[i]);
		child_kill(&blind[i]);
	}
}

MODULE_TEST(sandbox_without_sockets_is_served_by_the_module)
{
	char *path = text("%s/heap", suite.directory);
	struct sharc_event event;
	sharc_heap *again;

	unsetenv("SHARC_HOST");
	refuse_sockets();
	for (int round = 0; round < 2; round++) {
		heap = open_heap(suite.name, SHARC_CREATE);
		assert_string_equal(sharc_heap_host(heap), "module");
		assert_in_range(sharc_watch_name(heap, "name", NULL), 0, INT_MAX);
		assert_ok(sharc_publish(heap, "name", sharc_int(1, NULL), 0));
		assert_int_equal(sharc_events(heap, &event, 1, -1), 1);
		/* The second time, this replaces a stale file. */
		assert_ok(sharc_expose(heap, path, SHARC_NO_GROUP));
		assert_ok(sharc_open_path(path, &again));
		sharc_close(again);
		assert_ok(sharc_open_invitation(sharc_invite(heap), &again));
		sharc_close(again);
		assert_contains(shell(0, text("'%s' ls", built("bin/sharc"))), suite.name);
		assert_contains(shell(0, text("'%s' check %s", built("bin/sharc"), suite.name)),
				"sound");
		assert_ok(sharc_unlink(suite.name));
		finish_heap(heap, 0);
	}
}

TEST(sandbox_without_sockets_is_told_why_no_keeper_serves, .once = true, .no_heap = true,
     .host = "keeper")
{
	refuse_call(SYS_socket, EPERM);
	assert_fails(sharc_open(suite.name, SHARC_CREATE, NULL, &heap), EAFNOSUPPORT);
	assert_contains(sharc_error(), "AF_UNIX");
}

TEST(sandbox_short_of_address_space_is_told_so, .once = true, .needs = fits_a_limit)
{
	struct child child;

	if (in_child(&child)) {
		sharc_close(heap);
		set_rlimit(RLIMIT_AS, 512 * MiB);
		assert_fails(sharc_open(suite.name, 0, NULL, &heap), ENOMEM);
		assert_contains(sharc_error(), "ulimit -v");
		assert_fails(
			sharc_open(NULL, 0, &(struct sharc_options){ .max_bytes = GiB }, &heap),
			ENOMEM);
		assert_contains(sharc_error(), "ulimit -v");
		_exit(0);
	}
	child_join(&child);
}

static char warning[256];

static void keep_warning(const char *message)
{
	snprintf(warning, sizeof(warning), "%s", message);
}

/* Only a keeper's files count against the limit, and only against the keeper's. */
TEST(sandbox_short_of_file_size_is_told_so_and_lives, .once = true)
{
	char *path = text("%s/heap", suite.directory);
	struct child child;

	if (in_child(&child)) {
		sharc_close(heap);
		setenv("SHARC_TRACE", "1", 1);
		sharc_set_log_handler(keep_warning);
		set_rlimit(RLIMIT_FSIZE, 0);
		heap = open_heap(suite.name, 0);
		assert_contains(warning, "ulimit -f");
		if (!strcmp(suite.host, "module")) {
			assert_fails(sharc_expose(open_heap(NULL, 0), path, SHARC_NO_GROUP), EFBIG);
		} else {
			assert_fails(sharc_open(NULL, 0, NULL, &heap), ENOMEM);
		}
		assert_contains(sharc_error(), "ulimit -f");
		_exit(0);
	}
	child_join(&child);
}
