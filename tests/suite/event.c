// SPDX-License-Identifier: MIT
/* Events, waiting for names, and ids. */
#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "suite.h"

static bool is_readable(sharc_heap *heap, int timeout_ms)
{
	struct pollfd ready = { .fd = sharc_event_fd(heap), .events = POLLIN };

	assert_in_range(ready.fd, 0, INT_MAX);
	return poll(&ready, 1, timeout_ms) == 1;
}

/* As an event loop would: the descriptor must say so first. */
static struct sharc_event next_event(sharc_heap *heap)
{
	struct sharc_event event;

	do
		assert_true(is_readable(heap, -1));
	while (!sharc_events(heap, &event, 1, 0));
	return event;
}

static void assert_event(sharc_heap *heap, unsigned int type, const void *context)
{
	struct sharc_event event = next_event(heap);

	assert_int_equal(event.type, type);
	assert_ptr_equal(event.context, context);
}

static void assert_quiet(sharc_heap *heap)
{
	struct sharc_event event;

	assert_int_equal(sharc_events(heap, &event, 1, 0), 0);
	assert_int_equal(sharc_events(heap, &event, 1, 0), 0);
	assert_false(is_readable(heap, 0));
}

static int watch(void *object, unsigned int type, void *context)
{
	int number = sharc_watch(object, type, context);

	assert_in_range(number, 0, INT_MAX);
	return number;
}

TEST(event_queue_is_reported_for_as_long_as_it_is_ready, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 1, 0));
	int readable = watch(queue, SHARC_EVENT_READABLE, "in"), writable;
	struct child child;

	assert_quiet(heap);
	if (in_child(&child)) {
		assert_count(queue, 3);
		assert_fails(sharc_unwatch(heap, readable), ENOENT);
		assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
		await(&child);
		assert_int_equal(receive_int(queue, 0), 1);
		post_and_pause(&child);
	}
	assert_event(heap, SHARC_EVENT_READABLE, "in");
	assert_event(heap, SHARC_EVENT_READABLE, "in");
	assert_ok(sharc_unwatch(heap, readable));
	assert_fails(sharc_unwatch(heap, readable), ENOENT);
	writable = watch(queue, SHARC_EVENT_WRITABLE, "out");
	assert_quiet(heap);
	step(&child);
	assert_event(heap, SHARC_EVENT_WRITABLE, "out");
	assert_ok(sharc_unwatch(heap, writable));
	child_kill(&child);
	sharc_release(queue);
}

TEST(event_ready_queues_take_turns, .once = true)
{
	sharc_queue *queues[3];
	int watches[3];

	for (int i = 0; i < 3; i++) {
		queues[i] = must(sharc_queue_new(heap, 1, 0));
		watches[i] = watch(queues[i], SHARC_EVENT_READABLE, &watches[i]);
		sharc_release(queues[i]);
	}
	assert_quiet(heap);
	for (int i = 0; i < 3; i++)
		assert_ok(sharc_shutdown(queues[i]));
	/* Each call fetches as many notices as it has room for. */
	for (int i = 0; i < 3; i++)
		next_event(heap);
	for (int round = 0; round < 3; round++) {
		int turns[3] = { 0 };

		for (int i = 0; i < 3; i++)
			turns[(int *)next_event(heap).context - watches]++;
		for (int i = 0; i < 3; i++)
			assert_int_equal(turns[i], 1);
	}
	for (int i = 0; i < 3; i++)
		assert_ok(sharc_unwatch(heap, watches[i]));
}

/* The sender stops just after its commit, before it can wake anybody. */
TEST(event_and_sleeper_outlast_a_sender_that_stops_half_way, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 1, 0));
	int number = watch(queue, SHARC_EVENT_READABLE, NULL);
	struct child sender, sleeper;

	for (int by_sleeper = 0; by_sleeper < 2; by_sleeper++) {
		if (by_sleeper && in_child(&sleeper))
			_exit(receive_int(queue, -1) != 1);
		if (by_sleeper)
			await_sleep(sleeper.pid);
		else
			assert_quiet(heap);
		if (in_child(&sender)) {
			assert_fails(sharc_receive(queue, &(void *){ 0 }, 0), ETIMEDOUT);
			ptrace(PTRACE_TRACEME, 0, NULL, NULL);
			kill(getpid(), SIGSTOP);
			sharc_send(queue, sharc_int(1, NULL), 0);
			post_and_pause(&sender);
		}
		if (by_sleeper)
			child_stop(&sleeper);
		while (waitpid(sender.pid, NULL, 0) > 0 && !sharc_backlog(queue))
			assert_return_code(ptrace(PTRACE_SINGLESTEP, sender.pid, NULL, NULL),
					   errno);
		if (by_sleeper) {
			kill(sleeper.pid, SIGCONT);
			child_join(&sleeper);
		} else {
			assert_event(heap, SHARC_EVENT_READABLE, NULL);
			assert_int_equal(receive_int(queue, 0), 1);
			assert_ok(sharc_unwatch(heap, number));
		}
		child_kill(&sender);
	}
	sharc_release(queue);
}

/* Its cell is not the one that a sender would try first. */
TEST(event_outlasts_an_acknowledgement_that_stops_half_way, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 2, SHARC_ACKNOWLEDGE));
	struct node *job = new_node(heap);
	struct child worker;
	void *item;
	int number;

	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	assert_ok(sharc_send(queue, job, 0));
	assert_int_equal(receive_int(queue, 0), 1);
	if (in_child(&worker)) {
		assert_ok(sharc_receive(queue, &item, 0));
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		kill(getpid(), SIGSTOP);
		sharc_acknowledge(queue, item);
		post_and_pause(&worker);
	}
	assert_int_equal(waitpid(worker.pid, NULL, 0), worker.pid);
	number = watch(queue, SHARC_EVENT_WRITABLE, NULL);
	assert_int_equal(sharc_events(heap, &(struct sharc_event){ 0 }, 1, 0), 0);
	for (uint64_t count = sharc_retain_count(job); sharc_retain_count(job) == count;) {
		assert_return_code(ptrace(PTRACE_SINGLESTEP, worker.pid, NULL, NULL), errno);
		assert_int_equal(waitpid(worker.pid, NULL, 0), worker.pid);
	}
	assert_event(heap, SHARC_EVENT_WRITABLE, NULL);
	assert_ok(sharc_unwatch(heap, number));
	child_kill(&worker);
	sharc_release(job);
	sharc_release(queue);
}

TEST(event_reports_the_death_of_an_object, .once = true)
{
	struct node *own = new_node(heap), *theirs = new_node(heap), *ignored = new_node(heap);
	int number = watch(own, SHARC_EVENT_DEATH, "own");
	struct sharc_event events[4];
	struct child child;

	assert_ok(sharc_unwatch(heap, watch(ignored, SHARC_EVENT_DEATH, NULL)));
	sharc_release(ignored);
	assert_quiet(heap);
	sharc_release(own);
	assert_event(heap, SHARC_EVENT_DEATH, "own");
	assert_fails(sharc_unwatch(heap, number), ENOENT);

	watch(theirs, SHARC_EVENT_DEATH, "theirs");
	if (in_child(&child))
		post_and_pause(&child);
	await(&child);
	sharc_release(theirs);
	assert_quiet(heap);
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	assert_int_equal(sharc_events(heap, events, 4, -1), 2);
	assert_int_equal(events[0].type, SHARC_EVENT_PEER_DIED);
	assert_string_equal(events[1].context, "theirs");
	assert_fails(sharc_watch(sharc_int(1, NULL), SHARC_EVENT_DEATH, NULL), EINVAL);
}

TEST(event_of_an_ended_watch_never_reaches_a_later_one, .once = true)
{
	struct node *dead = new_node(heap), *live = new_node(heap);
	int first = watch(dead, SHARC_EVENT_DEATH, NULL), number;

	sharc_release(dead);
	assert_ok(sharc_sync(heap));
	assert_ok(sharc_check(heap));
	assert_ok(sharc_unwatch(heap, first));
	/* More than one index has numbers. */
	for (int i = 0; i < 5000; i++) {
		number = watch(live, SHARC_EVENT_DEATH, NULL);
		assert_fails(sharc_unwatch(heap, first), ENOENT);
		assert_ok(sharc_unwatch(heap, number));
	}
	watch(live, SHARC_EVENT_DEATH, NULL);
	assert_quiet(heap);
	sharc_release(live);
	assert_event(heap, SHARC_EVENT_DEATH, NULL);
}

TEST(event_reports_peers, .once = true)
{
	struct sharc_event event;
	struct child child;

	assert_quiet(heap);
	for (int closes = 0; closes < 2; closes++) {
		if (in_child(&child)) {
			sharc_close(closes ? heap : NULL);
			_exit(0);
		}
		assert_int_equal(sharc_events(heap, &event, 1, -1), 1);
		assert_int_equal(event.type,
				 closes ? SHARC_EVENT_PEER_LEFT : SHARC_EVENT_PEER_DIED);
		assert_int_equal(event.pid, child.pid);
		child_join(&child);
	}
	assert_int_equal(sharc_events(heap, &event, 1, 20), 0);
}

static int finalized;

static void count_finalized(void *object)
{
	finalized++;
}

TEST(event_loop_runs_the_finalizers_of_the_dead, .once = true)
{
	const sharc_class *cls = define_class(
		heap, (struct sharc_class_desc){ .name = "file", .finalize = count_finalized });
	struct child child;

	assert_quiet(heap);
	if (in_child(&child)) {
		for (int i = 0; i < 300; i++)
			must(sharc_new(cls));
		_exit(0);
	}
	child_join(&child);
	while (next_event(heap).type != SHARC_EVENT_FINALIZED)
		assert_int_equal(finalized, 0);
	assert_int_equal(finalized, 300);
}

TEST(event_and_lookup_wait_for_a_name, .once = true)
{
	struct child child;
	uint64_t start = now_ms();

	/* Longer than one bounded sleep. */
	assert_null_errno(sharc_lookup_wait(heap, "late", 60), ETIMEDOUT);
	assert_in_range(now_ms() - start, 60, UINT64_MAX);
	assert_in_range(sharc_watch_name(heap, "late", "first"), 0, INT_MAX);
	if (in_child(&child)) {
		assert_ptr_equal(sharc_lookup_wait(heap, "late", -1), sharc_int(2, NULL));
		post_and_pause(&child);
	}
	await_sleep(child.pid);
	assert_ok(sharc_publish(heap, "other", sharc_int(1, NULL), 0));
	assert_quiet(heap);
	assert_ok(sharc_publish(heap, "late", sharc_int(2, NULL), 0));
	await(&child);
	assert_event(heap, SHARC_EVENT_NAME, "first");
	assert_in_range(sharc_watch_name(heap, "late", "second"), 0, INT_MAX);
	assert_event(heap, SHARC_EVENT_NAME, "second");
	assert_fails(sharc_watch_name(heap, "", NULL), EILSEQ);
	child_kill(&child);
}

TEST(event_descriptor_works_with_io_uring, .once = true, .needs = has_io_uring)
{
	struct node *node = new_node(heap);
	struct io_uring_cqe *done;
	struct io_uring ring;

	watch(node, SHARC_EVENT_DEATH, NULL);
	assert_ok(io_uring_queue_init(1, &ring, 0));
	io_uring_prep_poll_add(io_uring_get_sqe(&ring), sharc_event_fd(heap), POLLIN);
	assert_int_equal(io_uring_submit(&ring), 1);
	assert_int_equal(io_uring_peek_cqe(&ring, &done), -EAGAIN);
	sharc_release(node);
	assert_ok(io_uring_wait_cqe(&ring, &done));
	assert_event(heap, SHARC_EVENT_DEATH, NULL);
	io_uring_queue_exit(&ring);
}

TEST(event_wait_ends_with_the_keeper, .once = true, .no_heap = true, .host = "keeper")
{
	struct sharc_event event;

	heap = open_heap(suite.name, SHARC_CREATE);
	assert_quiet(heap);
	end_keeper(find_keeper(), SIGKILL);
	assert_true(is_readable(heap, -1));
	assert_fails(sharc_events(heap, &event, 1, -1), EOWNERDEAD);
	sharc_close(heap);
}

#define REUSED 16

static void assert_untouched(int first)
{
	for (int fd = first; fd < first + REUSED; fd++) {
		assert_int_equal(fcntl(fd, F_GETFD), 0);
		assert_int_equal(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0), 1);
	}
}

TEST(event_and_trace_leave_alone_the_files_that_reuse_their_descriptors, .once = true,
     .no_heap = true)
{
	struct sharc_event event;
	struct child child;
	int first = dup(STDERR_FILENO);

	close(first);
	setenv("SHARC_TRACE", "1", 1);
	heap = open_heap(NULL, 0);
	assert_quiet(heap);
	/* The link has the lowest number.  It stays, so that a child gets the heap. */
	closefrom(++first);
	for (int fd = first; fd < first + REUSED; fd++)
		assert_int_equal(eventfd(1, 0), fd);
	if (in_child(&child)) {
		assert_untouched(first);
		_exit(0);
	}
	child_join(&child);
	assert_fails(sharc_events(heap, &event, 1, 0), EBADF);
	sharc_close(heap);
	assert_untouched(first);
}

TEST(id_gives_its_object_or_nothing, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct node *node = new_node(heap), *foreign = new_node(other);
	uint64_t id = sharc_id(node);
	struct child child;

	assert_int_equal(sharc_id(node), id);
	assert_count(node, 1);
	assert_null_errno(sharc_from_id(heap, sharc_id(foreign)), ESTALE);
	assert_null_errno(sharc_from_id(heap, 0), ESTALE);
	assert_null_errno(sharc_id(sharc_int(1, NULL)), EINVAL);
	sharc_close(other);
	node->id = 77;
	if (in_child(&child)) {
		heap = reopen_heap(heap);
		node = must(sharc_from_id(heap, await(&child)));
		_exit(node->id != 77);
	}
	post(&child, id);
	child_join(&child);
	assert_ok(sharc_sync(heap));
	sharc_release(node);
	assert_null_errno(sharc_from_id(heap, id), ESTALE);
	for (int i = 0; i < 20; i++) {
		assert_ok(sharc_sync(heap));
		node = new_node(heap);
		assert_int_not_equal(sharc_id(node), id);
		assert_null_errno(sharc_from_id(heap, id), ESTALE);
		sharc_release(node);
	}
}

static uint64_t calls_for_a_departure(sharc_heap *heap, sharc_queue *owed)
{
	struct sharc_event event;
	struct child child;
	uint64_t calls;

	assert_int_equal(sharc_events(heap, &event, 1, 0), 0);
	calls = stats_of(heap).host_calls;
	if (in_child(&child))
		_exit(owed ? receive_int(owed, 0) : 0);
	child_join(&child);
	assert_ok(sharc_sync(heap));
	assert_int_equal(sharc_events(heap, &event, 1, -1), 1);
	assert_int_equal(event.type, SHARC_EVENT_PEER_DIED);
	while (poll(&(struct pollfd){ .fd = sharc_event_fd(heap), .events = POLLIN }, 1, 0))
		assert_int_equal(sharc_events(heap, &event, 1, 0), 0);
	return stats_of(heap).host_calls - calls;
}

TEST(event_watches_ignore_the_death_of_an_unrelated_process, .once = true)
{
	sharc_queue *unwatched = must(sharc_queue_new(heap, 1, SHARC_ACKNOWLEDGE));
	int watches[2000];

	for (size_t i = 0; i < ARRAY_SIZE(watches); i++) {
		sharc_queue *queue = must(sharc_queue_new(heap, 1, i % 2 ? SHARC_ACKNOWLEDGE : 0));

		watches[i] = sharc_watch(queue, SHARC_EVENT_READABLE, NULL);
		sharc_release(queue);
	}
	assert_in_range(calls_for_a_departure(heap, NULL), 0, 10);
	assert_ok(sharc_send(unwatched, sharc_int(0, NULL), 0));
	assert_in_range(calls_for_a_departure(heap, unwatched), 0, 30);
	for (size_t i = 0; i < ARRAY_SIZE(watches); i++)
		assert_ok(sharc_unwatch(heap, watches[i]));
	sharc_release(unwatched);
}
