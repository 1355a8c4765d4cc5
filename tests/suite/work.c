// SPDX-License-Identifier: MIT
/* Work queues: an item is owed until it is acknowledged. */
#include <malloc.h>

#include "suite.h"

/* A child that has received an item, which was delivered @attempt times, and sits on it. */
static void start_debtor(struct child *child, sharc_queue *queue, int attempt)
{
	void *item;

	if (in_child(child)) {
		assert_ok(sharc_receive(queue, &item, -1));
		assert_int_equal(sharc_attempt(queue, item), attempt);
		post_and_pause(child);
	}
	await(child);
}

static void finish_item(sharc_queue *queue, const void *expected, int attempt)
{
	void *item;

	assert_ok(sharc_receive(queue, &item, -1));
	assert_ptr_equal(item, expected);
	assert_int_equal(sharc_attempt(queue, item), attempt);
	assert_ok(sharc_acknowledge(queue, item));
	assert_fails(sharc_acknowledge(queue, item), ENOENT);
	sharc_release(item);
}

TEST(work_comes_back_when_its_worker_dies)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 4, SHARC_ACKNOWLEDGE));
	struct node *job = new_node(heap);
	struct child child;
	void *item;

	assert_ok(sharc_give(queue, job, 0));
	for (int attempt = 1; attempt <= 3; attempt++) {
		start_debtor(&child, queue, attempt);
		assert_fails(sharc_receive(queue, &item, 0), ETIMEDOUT);
		assert_fails(sharc_acknowledge(queue, job), ENOENT);
		child_kill(&child);
	}
	finish_item(queue, job, 4);
	assert_objects(heap, 1);
	sharc_release(queue);
}

TEST(work_of_a_stopped_worker_takes_one_place, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 2, SHARC_ACKNOWLEDGE));
	struct child child;

	assert_ok(sharc_send(queue, sharc_int(-1, NULL), 0));
	start_debtor(&child, queue, 1);
	child_stop(&child);
	for (int i = 0; i < 50; i++) {
		assert_ok(sharc_send(queue, sharc_int(i, NULL), 0));
		assert_fails(sharc_send(queue, sharc_int(i, NULL), 0), ETIMEDOUT);
		finish_item(queue, sharc_int(i, NULL), 1);
	}
	child_kill(&child);
	finish_item(queue, sharc_int(-1, NULL), 2);
	sharc_release(queue);
}

TEST(work_that_is_all_owed_fills_the_queue, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 3, SHARC_ACKNOWLEDGE));

	for (int round = 0; round < 7; round++) {
		for (int i = 0; i < 3; i++) {
			assert_ok(sharc_send(queue, sharc_int(i, NULL), 0));
			assert_int_equal(receive_int(queue, 0), i);
		}
		assert_fails(sharc_send(queue, sharc_int(3, NULL), 0), ETIMEDOUT);
		assert_ok(sharc_acknowledge(queue, sharc_int(round % 3, NULL)));
		assert_ok(sharc_send(queue, sharc_int(3, NULL), 0));
		finish_item(queue, sharc_int(3, NULL), 1);
		for (int i = 1; i < 3; i++)
			assert_ok(sharc_acknowledge(queue, sharc_int((round + i) % 3, NULL)));
	}
	sharc_release(queue);
}

TEST(work_is_not_drained_while_another_owes, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 4, SHARC_ACKNOWLEDGE));
	struct child child;
	void *item;

	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	assert_ok(sharc_send(queue, sharc_int(2, NULL), 0));
	assert_ok(sharc_shutdown(queue));
	start_debtor(&child, queue, 1);
	assert_int_equal(receive_int(queue, 0), 2);
	assert_fails(sharc_receive(queue, &item, -1), EPIPE);
	assert_ok(sharc_acknowledge(queue, sharc_int(2, NULL)));
	assert_fails(sharc_receive(queue, &item, 20), ETIMEDOUT);
	child_kill(&child);
	finish_item(queue, sharc_int(1, NULL), 2);
	assert_fails(sharc_receive(queue, &item, -1), EPIPE);
	sharc_release(queue);
}

/* A queue whose one item is owed by a process that is gone. */
static sharc_queue *orphaned_queue(sharc_heap *heap)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 4, SHARC_ACKNOWLEDGE));
	struct child child;

	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	start_debtor(&child, queue, 1);
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	return queue;
}

/* The newcomer gets the number that the dead worker had. */
TEST(work_is_not_owed_by_the_next_process_of_that_number, .once = true)
{
	sharc_queue *queue = orphaned_queue(heap);
	struct child child;

	if (in_child(&child)) {
		assert_fails(sharc_acknowledge(queue, sharc_int(1, NULL)), ENOENT);
		post_and_pause(&child);
	}
	await(&child);
	finish_item(queue, sharc_int(1, NULL), 2);
	child_kill(&child);
	sharc_release(queue);
}

static sharc_queue *all_owed_but(sharc_heap *heap, int capacity, int waiting)
{
	sharc_queue *queue = must(sharc_queue_new(heap, capacity, SHARC_ACKNOWLEDGE));

	for (int i = 0; i < capacity; i++)
		assert_ok(sharc_send(queue, sharc_int(i, NULL), 0));
	for (int i = 0; i < capacity - waiting; i++)
		assert_int_equal(receive_int(queue, 0), i);
	return queue;
}

TEST(work_that_is_refused_takes_no_place, .once = true)
{
	sharc_queue *queue = all_owed_but(heap, 8, 1);

	assert_fails(sharc_send(queue, sharc_int(8, NULL), 0), ETIMEDOUT);
	for (int i = 0; i < 7; i++)
		assert_ok(sharc_acknowledge(queue, sharc_int(i, NULL)));
	assert_int_equal(sharc_backlog(queue), 1);
	for (int i = 0; i < 7; i++)
		assert_ok(sharc_send(queue, sharc_int(8 + i, NULL), 0));
	for (int i = 7; i < 15; i++)
		finish_item(queue, sharc_int(i, NULL), 1);
	sharc_release(queue);
}

/* Senders that changed it would keep each other awake, past their timeouts. */
TEST(work_senders_leave_a_full_queue_as_it_is, .once = true)
{
	sharc_queue *queue = all_owed_but(heap, 8, 0);
	size_t size = sharc_size(queue);
	void *before = memcpy(must(malloc(size)), queue, size);

	assert_fails(sharc_send(queue, sharc_int(8, NULL), 0), ETIMEDOUT);
	assert_memory_equal(queue, before, size);
	free(before);
	sharc_release(queue);
}

/* A cell has room for 4,096 generations of its debtor's number. */
TEST(work_is_not_owed_by_a_much_later_process_of_that_number, .once = true)
{
	sharc_queue *queue = orphaned_queue(heap);
	struct child child;

	if (in_child(&child)) {
		for (int i = 1; i < 4096; i++) {
			sharc_close(heap);
			step(&child);
			heap = open_heap(suite.name, 0);
		}
		post_and_pause(&child);
	}
	for (int i = 1; i < 4096; i++) {
		await(&child);
		assert_ok(sharc_sync(heap));
		post(&child, 0);
	}
	await(&child);
	assert_int_equal(receive_int(queue, 0), 1);
	child_kill(&child);
	sharc_release(queue);
}

/* With a search for each item these would take hours, and the timeout allows for any machine. */
#define MANY 400000

static void acknowledge_all(sharc_queue *queue, int attempt)
{
	/* An order that is neither forwards nor backwards. */
	for (int64_t i = 0; i < MANY; i++) {
		void *item = sharc_int(i * 100003 % MANY, NULL);

		assert_int_equal(sharc_attempt(queue, item), attempt);
		assert_ok(sharc_acknowledge(queue, item));
		if (i < MANY - 1)
			assert_fails(sharc_receive(queue, &item, 0), EPIPE);
	}
}

TEST(work_in_bulk_is_acknowledged_in_linear_time, .once = true, .timeout = 300)
{
	sharc_queue *queue = all_owed_but(heap, MANY, 0);

	assert_ok(sharc_shutdown(queue));
	acknowledge_all(queue, 1);
	sharc_release(queue);
}

TEST(work_in_bulk_is_taken_over_in_linear_time, .once = true, .timeout = 300)
{
	sharc_queue *queue = all_owed_but(heap, MANY, MANY);
	struct child child;

	if (in_child(&child)) {
		for (int i = 0; i < MANY; i++)
			receive_int(queue, 0);
		_exit(0);
	}
	child_join(&child);
	assert_ok(sharc_sync(heap));
	assert_ok(sharc_shutdown(queue));
	for (int i = 0; i < MANY; i++)
		assert_int_equal(receive_int(queue, 0), i);
	acknowledge_all(queue, 2);
	sharc_release(queue);
}

/* Each new queue has the address of the last, which was freed with its items owed. */
TEST(work_is_not_owed_to_a_later_queue_in_the_same_place, .once = true)
{
	size_t before = mallinfo2().uordblks;

	for (int i = 0; i < 20000; i++) {
		sharc_queue *queue = must(sharc_queue_new(heap, 2, SHARC_ACKNOWLEDGE));

		assert_fails(sharc_acknowledge(queue, sharc_int(i - 1, NULL)), ENOENT);
		for (int j = 0; j < 2; j++) {
			assert_ok(sharc_send(queue, sharc_int(i * (1 - 2 * j), NULL), 0));
			receive_int(queue, 0);
		}
		sharc_release(queue);
	}
	assert_in_range(mallinfo2().uordblks, 0, before + 64 * KiB);
}
