// SPDX-License-Identifier: MIT
/* The library's descriptors keep out of the program's way. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "suite.h"

/* Gives a copy of stderr. */
static int close_standard_three(void)
{
	int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 100);

	assert_return_code(close_range(0, STDERR_FILENO, 0), errno);
	return errors;
}

/* As a daemon does.  Fails if one of the three was in use. */
static void redirect_standard_three(int to)
{
	int taken = 0;

	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		taken += fcntl(fd, F_GETFD) >= 0;
		dup2(to, fd);
	}
	assert_int_equal(taken, 0);
}

TEST(descriptor_for_events_is_above_2, .once = true)
{
	int errors = close_standard_three(), fd = sharc_event_fd(heap);
	struct sharc_event event;

	redirect_standard_three(errors);
	assert_in_range(fd, STDERR_FILENO + 1, INT_MAX);
	assert_in_range(sharc_watch_name(heap, "name", NULL), 0, INT_MAX);
	assert_ok(sharc_publish(heap, "name", sharc_int(1, NULL), 0));
	assert_int_equal(sharc_events(heap, &event, 1, -1), 1);
	assert_int_equal(event.type, SHARC_EVENT_NAME);
}

TEST(descriptor_of_an_invitation_is_above_2, .once = true)
{
	int errors = close_standard_three(), invitation = sharc_invite(heap);
	sharc_heap *again;

	redirect_standard_three(errors);
	assert_ok(sharc_open_invitation(invitation, &again));
	sharc_close(again);
}

static void open_without_standard_three(void)
{
	int errors = close_standard_three();
	sharc_heap *heap = open_heap(NULL, 0);
	struct node *holder = new_node(heap);
	struct child child = { .fd = -1 };

	/* Enough to fill a ring, whose flush is what goes by io_uring. */
	for (int i = 0; i < 5000; i++) {
		struct node *node = new_node(heap);

		assert_ok(sharc_weak_store(&holder->back, node));
		sharc_release(node);
	}
	child.pid = fork();
	redirect_standard_three(errors);
	sharc_release(holder);
	assert_ok(sharc_sync(heap));
	if (!child.pid)
		_exit(0);
	child_join(&child);
	finish_heap(heap, 0);
}

TEST(descriptor_of_a_trace_is_above_2, .once = true, .no_heap = true)
{
	setenv("SHARC_TRACE", "1", 1);
	open_without_standard_three();
}

TEST(descriptor_of_an_io_uring_is_above_2, .once = true, .no_heap = true, .host = "module")
{
	setenv("SHARC_TRANSPORT", "io_uring", 1);
	open_without_standard_three();
}

/* On the module, the sessions of one heap have the same inode as those of another. */
TEST(descriptor_that_was_closed_is_told_from_that_of_a_later_heap, .once = true, .no_heap = true)
{
	sharc_heap *earlier;

	closefrom(STDERR_FILENO + 1);
	earlier = open_heap(NULL, 0);
	closefrom(STDERR_FILENO + 1);
	heap = open_heap(NULL, 0);
	sharc_close(earlier);
	/* The link, and its reserve. */
	for (int fd = STDERR_FILENO + 1; fd <= STDERR_FILENO + 2; fd++)
		assert_return_code(fcntl(fd, F_GETFD), errno);
	finish_heap(heap, 0);
}

/* On the module, a child's session has the same inode as every eventfd. */
TEST(descriptor_of_a_child_is_told_from_an_eventfd, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		closefrom(STDERR_FILENO + 1);
		for (int fd = STDERR_FILENO + 1; fd < 32; fd++)
			assert_int_equal(eventfd(0, 0), fd);
		sharc_close(heap);
		for (int fd = STDERR_FILENO + 1; fd < 32; fd++)
			assert_ok(eventfd_write(fd, 1));
		_exit(0);
	}
	child_join(&child);
}
