// SPDX-License-Identifier: MIT
/* Reaching a heap as another user, or from other namespaces. */
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "suite.h"

#define NOBODY 65534

static void assert_works(sharc_heap *heap)
{
	struct node *node = new_node(heap);

	assert_ptr_equal(sharc_lookup(heap, "greeting"), sharc_int(1, NULL));
	assert_string_equal(sharc_heap_name(heap), suite.name);
	assert_ok(sharc_publish(heap, "answer", node, 0));
}

static void assert_answered(sharc_heap *heap, struct child *child)
{
	child_join(child);
	assert_objects(heap, 1);
	assert_ok(sharc_publish(heap, "answer", NULL, 0));
}

/* Returns in process 1 of new mount, pid and network namespaces. */
static void enter_container(void)
{
	struct child inner;

	enter_namespaces(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET);
	if (in_child(&inner))
		return;
	child_join(&inner);
	_exit(0);
}

TEST(share_with_a_container, .once = true, .needs = has_namespaces)
{
	char *path = text("%s/heap", suite.directory);
	int invitation = sharc_invite(heap);
	struct child child;

	assert_ok(sharc_publish(heap, "greeting", sharc_int(1, NULL), 0));
	assert_ok(sharc_expose(heap, path, SHARC_NO_GROUP));
	for (int round = 0; round < 4; round++) {
		if (in_child(&child)) {
			sharc_close(heap);
			enter_container();
			assert_ok(round % 2 ? sharc_open_path(path, &heap) :
					      sharc_open_invitation(invitation, &heap));
			assert_works(heap);
			_exit(0);
		}
		assert_answered(heap, &child);
	}
}

TEST(share_with_a_group, .once = true, .needs = has_root)
{
	char *open = text("%s/open", suite.directory), *closed = text("%s/closed", suite.directory);
	int invitation = sharc_invite(heap);
	struct child child;

	assert_return_code(chmod(suite.directory, 0755), errno);
	assert_ok(sharc_publish(heap, "greeting", sharc_int(1, NULL), 0));
	assert_ok(sharc_expose(heap, open, NOBODY));
	assert_ok(sharc_expose(heap, closed, NOBODY - 1));
	for (int by_path = 0; by_path < 2; by_path++) {
		if (in_child(&child)) {
			sharc_close(heap);
			become_another_user();
			assert_fails(sharc_open(suite.name, 0, NULL, &heap), ENOENT);
			assert_fails(sharc_open_path(closed, &heap), EACCES);
			assert_ok(by_path ? sharc_open_path(open, &heap) :
					    sharc_open_invitation(invitation, &heap));
			assert_works(heap);
			_exit(0);
		}
		assert_answered(heap, &child);
	}
}

TEST(share_ends_with_the_heap, .once = true)
{
	char *path = text("%s/heap", suite.directory), *notes = text("%s/notes", suite.directory);
	sharc_heap *brief = open_heap(NULL, 0), *again;
	int invitation = sharc_invite(brief);

	assert_ok(sharc_expose(brief, path, SHARC_NO_GROUP));
	assert_fails(sharc_expose(heap, path, SHARC_NO_GROUP), EEXIST);
	assert_ok(sharc_open_path(path, &again));
	assert_ptr_equal(again, brief);
	assert_ok(sharc_open_invitation(invitation, &again));
	assert_ptr_equal(again, brief);
	assert_contains(shell(0, text("'%s' stat %s", built("bin/sharc"), path)),
			sharc_heap_name(brief));
	for (int i = 0; i < 3; i++)
		sharc_close(brief);
	assert_fails(sharc_open_path(path, &again), ENOENT);
	assert_fails(sharc_open_invitation(invitation, &again), ENOENT);
	assert_ok(sharc_expose(heap, path, SHARC_NO_GROUP));

	/* As long as a secret, but not one. */
	shell(0, text("echo 0123456789012345678901234567890 >%s", notes));
	assert_fails(sharc_expose(heap, notes, SHARC_NO_GROUP), EEXIST);
	assert_fails(sharc_open_path(notes, &again), EINVAL);
	assert_fails(sharc_open_invitation(open(notes, O_RDONLY | O_CLOEXEC), &again), EINVAL);
	assert_fails(sharc_open_invitation(-1, &again), EBADF);
	assert_string_equal(shell(0, text("cat %s", notes)), "0123456789012345678901234567890\n");
}

TEST(share_spares_a_socket_that_is_in_use, .once = true)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	char *path = strcpy(address.sun_path, text("%s/service", suite.directory));
	struct child child;

	assert_return_code(bind(fd, (struct sockaddr *)&address, sizeof(address)), errno);
	assert_fails(sharc_expose(heap, path, SHARC_NO_GROUP), EEXIST);
	/* A service that never answers, and then one that hangs up. */
	assert_return_code(listen(fd, 8), errno);
	assert_fails(sharc_expose(heap, path, SHARC_NO_GROUP), EEXIST);
	if (in_child(&child))
		for (;;)
			close(accept(fd, NULL, NULL));
	assert_fails(sharc_expose(heap, path, SHARC_NO_GROUP), EEXIST);
	child_kill(&child);
}

TEST(share_gives_a_stale_path_to_one_of_several_rivals, .once = true, .no_heap = true)
{
	char *path = text("%s/heap", suite.directory);
	struct child rivals[3];

	for (size_t round = 0; round < scaled(10, 500); round++) {
		uint64_t winners = 0;

		for (size_t i = 0; i < ARRAY_SIZE(rivals); i++) {
			if (in_child(&rivals[i])) {
				int error;

				heap = open_heap(NULL, 0);
				step(&rivals[i]);
				error = sharc_expose(heap, path, SHARC_NO_GROUP);
				assert_true(!error || error == -EEXIST);
				post(&rivals[i], !error);
				pause();
			}
			await(&rivals[i]);
		}
		for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
			post(&rivals[i], 0);
		for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
			winners += await(&rivals[i]);
		assert_int_equal(winners, 1);
		for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
			child_kill(&rivals[i]);
	}
}

TEST(share_refuses_a_socket_that_is_no_invitation, .once = true, .no_heap = true, .timeout = 30)
{
	int ends[2];
	char byte;

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), errno);
	assert_fails(sharc_open_invitation(ends[0], &heap), EINVAL);
	assert_int_equal(recv(ends[1], &byte, 1, MSG_DONTWAIT), -1);
}
