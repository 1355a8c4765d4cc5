// SPDX-License-Identifier: MIT
/* Queues: order, waiting, shutdown, dropping, and items that outlive their sender. */
#include <pthread.h>
#include <sys/time.h>

#include "suite.h"

#define SENDERS 3
#define RECEIVERS 3

int64_t receive_int(sharc_queue *queue, int timeout_ms)
{
	int64_t value;
	void *item;

	assert_ok(sharc_receive(queue, &item, timeout_ms));
	assert_ok(sharc_int_value(item, &value));
	sharc_release(item);
	return value;
}

TEST(queue_keeps_order_over_many_laps, .once = true)
{
	for (size_t capacity = 1; capacity <= 5; capacity++) {
		sharc_queue *queue = must(sharc_queue_new(heap, capacity, 0));
		int64_t sent = 0, received = 0;
		void *item = queue;

		for (size_t lap = 0; lap < 20; lap++) {
			while (sharc_backlog(queue) < capacity)
				assert_ok(sharc_send(queue, sharc_int(sent++, NULL), 0));
			assert_int_equal(sent - received, capacity);
			assert_fails(sharc_send(queue, queue, 0), ETIMEDOUT);
			for (size_t i = 0; i <= lap % capacity; i++)
				assert_int_equal(receive_int(queue, 0), received++);
		}
		while (received < sent)
			assert_int_equal(receive_int(queue, 0), received++);
		assert_fails(sharc_receive(queue, &item, 0), ETIMEDOUT);
		assert_null(item);
		sharc_release(queue);
	}
}

TEST(queue_counts_its_items)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 600, 0));
	struct node *node = new_node(heap);
	void *item;

	for (int i = 0; i < 300; i++) {
		assert_ok(sharc_send(queue, node, 0));
		assert_ok(sharc_give(queue, sharc_retain(node), 0));
	}
	assert_count(node, 601);
	assert_fails(sharc_give(queue, node, 0), ETIMEDOUT);
	assert_ok(sharc_receive(queue, &item, 0));
	assert_ptr_equal(item, node);
	sharc_release(item);
	assert_ok(sharc_give(queue, node, 0));
	assert_count(node, 600);
	assert_misuse(sharc_release(node), "release", "node");
	assert_ok(sharc_check(heap));
	sharc_release(queue);
}

TEST(queue_refuses_bad_input, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 2, 0));
	sharc_heap *other = open_heap(NULL, 0);
	struct node *foreign = new_node(other), *node = new_node(heap);
	void *item;

	assert_null_errno(sharc_queue_new(heap, 0, 0), EINVAL);
	assert_null_errno(sharc_queue_new(heap, SHARC_QUEUE_MAX + 1, 0), EINVAL);
	assert_null_errno(sharc_queue_new(heap, 1, SHARC_DROP_OLDEST | SHARC_ACKNOWLEDGE), EINVAL);
	assert_fails(sharc_send(queue, NULL, 0), EINVAL);
	assert_fails(sharc_send(queue, foreign, 0), EXDEV);
	assert_fails(sharc_send((sharc_queue *)node, node, 0), EINVAL);
	assert_fails(sharc_receive(NULL, &item, 0), EINVAL);
	assert_fails(sharc_acknowledge(queue, node), EINVAL);
	assert_ok(sharc_give(queue, node, 0));
	assert_misuse(assert_fails(sharc_give(queue, node, 0), ESTALE), "send", "node");
	assert_int_equal(sharc_backlog(queue), 1);
	sharc_close(other);
	sharc_release(queue);
}

TEST(queue_item_outlives_its_sender)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 4, 0));
	struct child child;
	char *item;

	assert_ok(sharc_publish(heap, "queue", queue, SHARC_WEAK));
	if (in_child(&child)) {
		heap = reopen_heap(heap);
		item = must(sharc_alloc(heap, GiB, 0));
		strcpy(item + GiB - 5, "last");
		assert_ok(sharc_send(must(sharc_lookup(heap, "queue")), item, 0));
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
	assert_objects(heap, 2);
	assert_ok(sharc_receive(queue, (void **)&item, 0));
	assert_string_equal(item + GiB - 5, "last");
	assert_count(item, 1);
	sharc_release(item);
	sharc_release(queue);
}

static void do_nothing(int signal)
{
}

TEST(queue_waits_end_by_timeout_or_signal, .once = true)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } };
	sharc_queue *queue = must(sharc_queue_new(heap, 1, 0));
	uint64_t start = now_ms();
	void *item;

	assert_fails(sharc_receive(queue, &item, 50), ETIMEDOUT);
	assert_in_range(now_ms() - start, 50, UINT64_MAX);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	assert_fails(sharc_receive(queue, &item, -1), EINTR);
	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	assert_fails(sharc_send(queue, sharc_int(2, NULL), -1), EINTR);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	assert_fails(sharc_send(queue, sharc_int(2, NULL), 10), ETIMEDOUT);
	assert_int_equal(receive_int(queue, 0), 1);
	sharc_release(queue);
}

TEST(queue_shutdown_wakes_everybody_and_drains, .once = true)
{
	sharc_queue *full = must(sharc_queue_new(heap, 1, 0)),
		    *empty = must(sharc_queue_new(heap, 1, 0));
	struct child sender, receiver;
	void *item;

	assert_ok(sharc_send(full, sharc_int(7, NULL), 0));
	if (in_child(&sender))
		_exit(sharc_send(full, sharc_int(8, NULL), -1) != -EPIPE);
	if (in_child(&receiver))
		_exit(sharc_receive(empty, &item, -1) != -EPIPE);
	await_sleep(sender.pid);
	await_sleep(receiver.pid);
	assert_ok(sharc_shutdown(full));
	assert_ok(sharc_shutdown(empty));
	assert_ok(sharc_shutdown(empty));
	child_join(&sender);
	child_join(&receiver);
	assert_int_equal(receive_int(full, 0), 7);
	assert_fails(sharc_receive(full, &item, -1), EPIPE);
	assert_fails(sharc_send(full, sharc_int(9, NULL), 0), EPIPE);
	sharc_release(full);
	sharc_release(empty);
}

TEST(queue_can_drop_its_oldest)
{
	sharc_queue *slow = must(sharc_queue_new(heap, 3, SHARC_DROP_OLDEST));

	for (int64_t i = 0; i < 100; i++)
		assert_ok(sharc_give(slow, must(sharc_int(INT64_MAX - i, heap)), 0));
	assert_objects(heap, 4);
	assert_int_equal(sharc_backlog(slow), 3);
	for (int64_t i = 97; i < 100; i++)
		assert_int_equal(receive_int(slow, 0), INT64_MAX - i);
	sharc_release(slow);
}

/* The wake-up may go to the one that is stopped or killed. */
TEST(queue_loses_no_wake_up_to_another_sleeper, .once = true)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 4, 0));
	struct child stopped, killed, awake;

	if (in_child(&stopped))
		_exit((int)receive_int(queue, -1));
	await_sleep(stopped.pid);
	if (in_child(&killed))
		_exit((int)receive_int(queue, -1));
	await_sleep(killed.pid);
	if (in_child(&awake))
		_exit(receive_int(queue, -1) != 1);
	await_sleep(awake.pid);
	child_stop(&stopped);
	child_kill(&killed);
	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	child_join(&awake);
	child_kill(&stopped);
	sharc_release(queue);
}

struct traffic {
	sharc_heap *heap;
	sharc_queue *queue;
	bool work;
	size_t each;
	uint64_t senders, received, sum;
};

static void *send_all(void *argument)
{
	struct traffic *traffic = argument;
	uint64_t sender = __atomic_fetch_add(&traffic->senders, 1, __ATOMIC_RELAXED);
	const sharc_class *cls = node_class(traffic->heap);

	for (uint64_t i = 1; i <= traffic->each; i++) {
		struct node *node = must(sharc_new(cls));

		node->id = i * SENDERS + sender;
		assert_ok((i % 2 ? sharc_give : sharc_send)(traffic->queue, node, -1));
		sharc_release(i % 2 ? NULL : node);
	}
	return NULL;
}

static void *receive_all(void *argument)
{
	struct traffic *traffic = argument;
	uint64_t last[SENDERS] = { 0 };
	struct node *node;

	while (!sharc_receive(traffic->queue, (void **)&node, -1)) {
		assert_in_range(node->id, last[node->id % SENDERS] + 1, UINT64_MAX);
		last[node->id % SENDERS] = node->id;
		__atomic_add_fetch(&traffic->received, 1, __ATOMIC_RELAXED);
		__atomic_add_fetch(&traffic->sum, node->id / SENDERS, __ATOMIC_RELAXED);
		if (traffic->work)
			assert_ok(sharc_acknowledge(traffic->queue, node));
		sharc_release(node);
	}
	assert_int_equal(errno, EPIPE);
	return NULL;
}

static void run_traffic(sharc_heap *heap, unsigned int flags)
{
	struct traffic traffic = { heap, must(sharc_queue_new(heap, 5, flags)), flags,
				   .each = scaled(2000, 500000) };
	pthread_t threads[SENDERS + RECEIVERS];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_ok(pthread_create(&threads[i], NULL, i < SENDERS ? send_all : receive_all,
					 &traffic));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		if (i == SENDERS)
			assert_ok(sharc_shutdown(traffic.queue));
		assert_ok(pthread_join(threads[i], NULL));
	}
	assert_int_equal(traffic.received, SENDERS * traffic.each);
	assert_int_equal(traffic.sum, SENDERS * traffic.each * (traffic.each + 1) / 2);
	sharc_release(traffic.queue);
}

TEST(thread_queue_delivers_each_item_once_and_in_order, .once = true)
{
	run_traffic(heap, 0);
}

TEST(thread_work_queue_delivers_each_item_once_and_in_order, .once = true)
{
	run_traffic(heap, SHARC_ACKNOWLEDGE);
}
