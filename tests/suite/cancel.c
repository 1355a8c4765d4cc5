// SPDX-License-Identifier: MIT
/* pthread_cancel() and pthread_exit(), in a call that waits or in a finalizer. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "suite.h"

#define LINKS 1000

static sharc_heap *test_heap;
static sharc_queue *queue;
static size_t finalized;
static sem_t ready;
static pid_t waiter;

static void cancel_and_join(pthread_t thread)
{
	void *result;

	assert_int_equal(pthread_cancel(thread), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static pthread_t start(void *(*run)(void *argument), void *argument)
{
	pthread_t thread;

	assert_return_code(sem_init(&ready, 0, 0), errno);
	assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
	assert_return_code(sem_wait(&ready), errno);
	return thread;
}

static void *wait_for_ever(void *call)
{
	void *item;

	waiter = gettid();
	sem_post(&ready);
	if (!strcmp(call, "receive"))
		sharc_receive(queue, &item, -1);
	else if (!strcmp(call, "send"))
		sharc_send(queue, sharc_int(2, NULL), -1);
	else
		sharc_lookup_wait(test_heap, "name", -1);
	return NULL;
}

static void cancel_in(char *call)
{
	pthread_t thread = start(wait_for_ever, call);

	await_sleep(waiter);
	cancel_and_join(thread);
	/* And before it has gone to sleep. */
	cancel_and_join(start(wait_for_ever, call));
}

TEST(thread_is_cancelled_in_a_call_that_waits, .once = true, .timeout = 30)
{
	test_heap = heap;
	queue = must(sharc_queue_new(heap, 1, 0));
	cancel_in("receive");
	assert_ok(sharc_send(queue, sharc_int(1, NULL), 0));
	cancel_in("send");
	cancel_in("lookup");
	assert_int_equal(receive_int(queue, 0), 1);
	assert_int_equal(sharc_backlog(queue), 0);
	sharc_release(queue);
}

static void stall_once(void *object)
{
	if (finalized++ != LINKS / 2)
		return;
	sem_post(&ready);
	for (;;)
		pause();
}

static void exit_once(void *object)
{
	if (finalized++ != LINKS / 2)
		return;
	sem_post(&ready);
	pthread_exit(NULL);
}

/* An ordinary node that alone holds a chain with that finalizer. */
static struct node *new_chain(sharc_heap *heap, void (*finalize)(void *object))
{
	struct sharc_class_desc desc = node_desc("link");
	struct node *holder = new_node(heap);
	const sharc_class *cls;

	desc.finalize = finalize;
	cls = define_class(heap, desc);
	for (int i = 0; i < LINKS; i++) {
		struct node *link = must(sharc_new(cls));

		assert_ok(sharc_store(&link->next, sharc_peek(&holder->next)));
		assert_ok(sharc_store(&holder->next, link));
		sharc_release(link);
	}
	return holder;
}

static void *release(void *holder)
{
	sharc_release(holder);
	return NULL;
}

TEST(thread_cancelled_in_a_finalizer_finishes_the_teardown, .once = true)
{
	cancel_and_join(start(release, new_chain(heap, stall_once)));
	assert_int_equal(finalized, LINKS);
	assert_objects(heap, 0);
}

/* A setter holds a reference of its own to the new value meanwhile. */
static void *replace(void *argument)
{
	struct node *holder = argument;

	sharc_set(&holder->next, sharc_peek(&holder->other), SHARC_RETAIN);
	return NULL;
}

TEST(thread_that_exits_in_a_finalizer_leaks_nothing, .once = true)
{
	struct node *holder = new_chain(heap, exit_once), *value = new_node(heap);

	assert_ok(sharc_store(&holder->other, value));
	assert_int_equal(pthread_join(start(replace, holder), NULL), 0);
	assert_int_equal(finalized, LINKS);
	assert_count(value, 3);
	sharc_release(value);
	sharc_release(holder);
}

static int visit_nothing(const struct sharc_heap_info *info, void *context)
{
	return 0;
}

/* AddressSanitizer does not clean up the frames that a cancellation unwinds. */
static __attribute__((noinline)) void call_the_others(void)
{
	int out = memfd_create("dump", MFD_CLOEXEC), invitation;
	sharc_heap *other;

	assert_ok(sharc_open(NULL, 0, NULL, &other));
	sharc_release(must(sharc_alloc(other, MiB, 0)));
	assert_ok(sharc_sync(other));
	assert_in_range(sharc_event_fd(other), 0, INT_MAX);
	assert_ok(sharc_unlink(sharc_heap_name(other)));
	assert_ok(sharc_list(visit_nothing, NULL));
	assert_int_equal(sharc_region_of(&out), SHARC_REGION_STACK);
	assert_ok(sharc_dump(other, out));
	assert_ok(sharc_pool_dump(out));
	invitation = sharc_invite(other);
	assert_in_range(invitation, 0, INT_MAX);
	sharc_close(other);
}

static void *call_while_cancelled(void *returned)
{
	pthread_cancel(pthread_self());
	call_the_others();
	*(bool *)returned = true;
	pthread_testcancel();
	return NULL;
}

TEST(thread_is_not_cancelled_in_any_other_call, .once = true)
{
	bool returned = false;
	pthread_t thread;
	void *result;

	assert_int_equal(pthread_create(&thread, NULL, call_while_cancelled, &returned), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
	assert_true(returned);
}
