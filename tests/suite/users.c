// SPDX-License-Identifier: MIT
/* Users are kept apart. */
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "suite.h"

static int count_heap(const struct sharc_heap_info *info, void *count)
{
	++*(int *)count;
	return 0;
}

static int listed_heaps(void)
{
	int count = 0;

	assert_ok(sharc_list(count_heap, &count));
	return count;
}

/* Returns a socket on which @attach, bind() or connect(), has succeeded. */
static int abstract_socket(const char *name, typeof(connect) *attach)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	size_t size = offsetof(struct sockaddr_un, sun_path) + 1;

	size += snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
	assert_return_code(attach(fd, (struct sockaddr *)&address, size), errno);
	return fd;
}

/* The build directory may be closed to the other user. */
static void copy_keeper(void)
{
	shell(0, text("cp '%s' %s && chmod -R a+rx %s", built("lib/sharc/sharc-keeper"),
		      suite.directory, suite.directory));
	setenv("SHARC_KEEPER", text("%s/sharc-keeper", suite.directory), 1);
}

TEST(users_neither_open_nor_list_each_others_heaps, .once = true, .no_heap = true,
     .needs = has_root_and_namespaces)
{
	struct child child;

	hide_other_keepers();
	copy_keeper();
	if (in_child(&child)) {
		become_another_user();
		await(&child);
		assert_fails(sharc_open(suite.name, 0, NULL, &heap), ENOENT);
		assert_fails(sharc_unlink(suite.name), ENOENT);
		assert_int_equal(listed_heaps(), 0);
		if (!strcmp(suite.host, "module"))
			assert_null(strstr(shell(0, "cat /dev/sharc"), suite.name));

		heap = open_heap(suite.name, SHARC_CREATE | SHARC_EXCL);
		assert_null_errno(sharc_lookup(heap, "secret"), ENOENT);
		assert_ptr_equal(open_heap(suite.name, 0), heap);
		assert_int_equal(listed_heaps(), 1);
		post_and_pause(&child);
	}
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_ok(sharc_publish(heap, "secret", sharc_int(1, NULL), 0));
	step(&child);
	assert_int_equal(listed_heaps(), 1);
	assert_int_equal(stats_of(heap).processes, 1);
	child_kill(&child);
	finish_heap(heap, 0);
}

TEST(users_are_turned_away_by_anothers_keeper, .once = true, .host = "keeper", .needs = has_root)
{
	char *address = find_keeper_address();
	struct child child;
	char reply;

	if (in_child(&child)) {
		sharc_close(heap);
		become_another_user();
		assert_int_equal(read(abstract_socket(address, connect), &reply, 1), 0);
		_exit(0);
	}
	child_join(&child);
	assert_int_equal(synced_stats(heap).processes, 1);
}

TEST(users_refuse_a_stranger_at_their_keepers_address, .once = true, .host = "keeper",
     .no_heap = true, .needs = has_root)
{
	struct child child;
	char *address, request;
	pid_t keeper;

	heap = open_heap(suite.name, SHARC_CREATE);
	keeper = find_keeper();
	address = find_keeper_address();
	sharc_close(heap);
	end_keeper(keeper, 0);

	if (in_child(&child)) {
		int listener;

		become_another_user();
		listener = abstract_socket(address, bind);
		assert_return_code(listen(listener, 8), errno);
		step(&child);
		/* The client hung up without sending a word or a descriptor. */
		assert_int_equal(read(accept(listener, NULL, NULL), &request, 1), 0);
		_exit(0);
	}
	await(&child);
	assert_fails(sharc_open(suite.name, SHARC_CREATE, NULL, &heap), EACCES);
	assert_contains(sharc_error(), "user");
	assert_fails(sharc_open(suite.name, 0, NULL, &heap), EACCES);
	assert_fails(sharc_unlink(suite.name), EACCES);
	post(&child, 0);
	child_join(&child);
}

TEST(users_without_a_mapping_are_not_taken_for_each_other, .once = true, .host = "keeper",
     .no_heap = true, .needs = has_root_and_namespaces)
{
	struct child owner, stranger;
	sharc_heap *again;
	char *address, reply;

	copy_keeper();
	if (in_child(&owner)) {
		assert_return_code(unshare(CLONE_NEWUSER), errno);
		assert_fails(sharc_open(suite.name, SHARC_CREATE | SHARC_PERSIST, NULL, &heap),
			     EACCES);
		heap = open_heap(suite.name, SHARC_CREATE);
		step(&owner);
		assert_ok(sharc_open_invitation(sharc_invite(heap), &again));
		assert_ptr_equal(again, heap);
		finish_heap(open_heap(NULL, 0), 0);
		_exit(0);
	}
	await(&owner);
	address = find_keeper_address();
	if (in_child(&stranger)) {
		assert_return_code(setuid(61002), errno);
		assert_int_equal(read(abstract_socket(address, connect), &reply, 1), 0);
		_exit(0);
	}
	child_join(&stranger);
	if (in_child(&stranger)) {
		assert_return_code(unshare(CLONE_NEWUSER), errno);
		assert_fails(sharc_open(suite.name, 0, NULL, &heap), EACCES);
		assert_contains(sharc_error(), "user namespace");
		_exit(0);
	}
	child_join(&stranger);
	post(&owner, 0);
	child_join(&owner);
}

/* Unless it is root, a process cannot send a descriptor while more than its limit are in flight. */
TEST(users_keep_their_session_when_a_reply_cannot_be_sent, .once = true, .host = "keeper",
     .no_heap = true, .needs = has_root)
{
	union {
		struct cmsghdr rights;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	const struct msghdr message = { .msg_control = &control,
					.msg_controllen = sizeof(control) };
	const struct rlimit limit = { 32, 32 };
	struct child child;
	int ends[2];

	copy_keeper();
	if (in_child(&child)) {
		become_another_user();
		heap = open_heap(NULL, 0);
		assert_return_code(prlimit(find_keeper(), RLIMIT_NOFILE, &limit, NULL), errno);
		assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends),
				   errno);
		memcpy(CMSG_DATA(&control.rights), &child.fd, sizeof(int));
		for (rlim_t i = 0; i <= limit.rlim_cur; i++)
			assert_return_code(sendmsg(ends[0], &message, 0), errno);
		assert_fails(sharc_invite(heap), EDQUOT);
		finish_heap(heap, 0);
		_exit(0);
	}
	child_join(&child);
}
