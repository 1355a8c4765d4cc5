// SPDX-License-Identifier: MIT
/*
 * Threads.  Objects carry plain data here, so that ThreadSanitizer sees a race
 * wherever the library fails to order one owner's writes before the next one's.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "suite.h"

#define THREADS 4
#define ALIVE 0xa11fe

static struct {
	sharc_heap *heap;
	const sharc_class *cls;
	struct node *holder;
	size_t rounds;
	void (*body)(size_t index);
	pthread_barrier_t barrier;
	atomic_size_t made, finalized;
} shared;

static void finalize(void *object)
{
	struct node *node = object;

	assert_int_equal(node->id, ALIVE);
	node->id = 0;
	/* Relaxed, so that it orders nothing on the library's behalf. */
	atomic_fetch_add_explicit(&shared.finalized, 1, memory_order_relaxed);
}

static struct node *make(void)
{
	struct node *node = must(sharc_new(shared.cls));

	assert_int_equal(node->id, 0);
	node->id = ALIVE;
	atomic_fetch_add_explicit(&shared.made, 1, memory_order_relaxed);
	return node;
}

static void verify_and_release(struct node *node)
{
	if (node)
		assert_int_equal(node->id, ALIVE);
	sharc_release(node);
}

static void *start(void *index)
{
	pthread_barrier_wait(&shared.barrier);
	for (size_t i = 0; i < shared.rounds; i++)
		shared.body(*(size_t *)index);
	return NULL;
}

static void set_up(sharc_heap *heap)
{
	struct sharc_class_desc desc = node_desc("counted");

	desc.finalize = finalize;
	shared.heap = heap;
	shared.cls = define_class(heap, desc);
	shared.holder = make();
}

/* Calls @body @rounds times in each of several threads at once. */
static void run(void (*body)(size_t index), size_t rounds)
{
	pthread_t threads[THREADS];
	size_t indices[THREADS];

	shared.body = body;
	shared.rounds = rounds;
	pthread_barrier_init(&shared.barrier, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++) {
		indices[i] = i;
		assert_int_equal(pthread_create(&threads[i], NULL, start, &indices[i]), 0);
	}
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
	pthread_barrier_destroy(&shared.barrier);
}

static void finish(void)
{
	assert_count(shared.holder, 1);
	sharc_release(shared.holder);
	assert_ok(sharc_sync(shared.heap));
	assert_int_equal(shared.finalized, shared.made);
}

static void run_and_finish(sharc_heap *heap, void (*body)(size_t index), size_t rounds)
{
	set_up(heap);
	run(body, scaled(rounds, 100 * rounds));
	finish();
}

static void count_up_and_down(size_t index)
{
	retain_times(shared.holder, 1 + 50 * index);
	release_times(shared.holder, 1 + 50 * index);
}

TEST(thread_many_count_one_object)
{
	run_and_finish(heap, count_up_and_down, suite.options.inline_rc_bits < 8 ? 20 : 500);
}

TEST(thread_many_count_one_object_by_cas, .options.always_cas = 1)
{
	run_and_finish(heap, count_up_and_down, suite.options.inline_rc_bits < 8 ? 20 : 500);
}

static void store_and_load(size_t index)
{
	struct node *node = make();

	assert_ok(sharc_store(&shared.holder->next, node));
	sharc_release(node);
	node = must(sharc_load(&shared.holder->next));
	sharc_compare_and_store(&shared.holder->other, sharc_peek(&shared.holder->other), node);
	verify_and_release(node);
}

TEST(thread_stores_race_with_loads)
{
	run_and_finish(heap, store_and_load, 3000);
}

/* Half of the threads make objects and drop them, while the others try to catch them. */
static void race_weakly(sharc_weak *weak, size_t index)
{
	for (int i = 0; index % 2 && i < 50; i++)
		verify_and_release(sharc_weak_load(weak));
	if (index % 2 == 0) {
		struct node *node = make();

		assert_ok(sharc_weak_store(weak, node));
		sharc_release(node);
	}
	sched_yield();
}

static sharc_weak variable;

static void race_on_a_field(size_t index)
{
	race_weakly(&shared.holder->back, index);
}

static void race_on_a_variable(size_t index)
{
	race_weakly(&variable, index);
}

TEST(thread_weak_field_never_gives_a_dying_object)
{
	run_and_finish(heap, race_on_a_field, 300);
}

TEST(thread_weak_variable_never_gives_a_dying_object)
{
	run_and_finish(heap, race_on_a_variable, 300);
	assert_ok(sharc_weak_store(&variable, NULL));
}

/* The reference travels outside the heap, so the object is never stored anywhere. */
static struct node *_Atomic mailbox;

static void swap_with_another_thread(size_t index)
{
	verify_and_release(atomic_exchange(&mailbox, make()));
}

TEST(thread_releases_what_another_allocated, .once = true)
{
	set_up(heap);
	run(swap_with_another_thread, scaled(10000, 1000000));
	verify_and_release(mailbox);
	finish();
}

static void finalize_marked(void *object)
{
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(((unsigned char *)object)[i], 1);
	shared.finalized++;
}

static void mark_and_release(size_t index)
{
	static unsigned char *bytes;

	if (index == 0) {
		bytes = must(sharc_new(shared.cls));
		retain_times(bytes, THREADS - 1);
	}
	pthread_barrier_wait(&shared.barrier);
	bytes[index] = 1;
	sharc_release(bytes);
	pthread_barrier_wait(&shared.barrier);
}

TEST(thread_finalizer_sees_the_writes_of_every_owner)
{
	shared.cls = define_class(heap, (struct sharc_class_desc){ .name = "marked",
								   .size = THREADS,
								   .finalize = finalize_marked });
	run(mark_and_release, scaled(100, 20000));
	assert_int_equal(shared.finalized, scaled(100, 20000));
}

static struct node *bequests[THREADS];

static void bequeath(size_t index)
{
	verify_and_release(bequests[index]);
	bequests[index] = make();
	sharc_release(must(sharc_alloc(shared.heap, 100 + 1000 * index, 0)));
}

TEST(thread_exit_keeps_references_and_returns_memory, .once = true, .options.max_bytes = 8 * MiB)
{
	set_up(heap);
	for (size_t generation = 0; generation < scaled(50, 5000); generation++)
		run(bequeath, 1);
	assert_objects(heap, 1 + THREADS);
	for (size_t i = 0; i < THREADS; i++)
		verify_and_release(bequests[i]);
	finish();
}

static void use_cold_paths(size_t index)
{
	sharc_heap *heap = open_heap(suite.name, 0);
	struct node *node = make();
	char *missing = text("missing-%zu", index);

	assert_ptr_equal(heap, shared.heap);
	sharc_release(must(sharc_new(define_class(heap, node_desc(text("class%zu", index % 2))))));
	assert_ok(sharc_publish(heap, "name", node, SHARC_WEAK));
	assert_null_errno(sharc_lookup(heap, missing), ENOENT);
	sched_yield();
	assert_contains(sharc_error(), missing);
	sharc_release(node);
	sharc_release(sharc_lookup(heap, "name"));
	sharc_release(must(sharc_alloc(heap, MiB, 0)));
	assert_ok(index % 2 ? sharc_check(heap) : sharc_sync(heap));
	sharc_close(heap);
}

TEST(thread_cold_calls_get_their_own_answers, .once = true)
{
	run_and_finish(heap, use_cold_paths, 30);
}

static void open_use_and_close(size_t index)
{
	sharc_heap *heap = open_heap(text("%s-%zu", suite.name, index % 2), SHARC_CREATE);
	struct node *node = new_node(heap);

	assert_count(node, 1);
	sharc_release(node);
	sharc_close(heap);
}

TEST(thread_heaps_come_and_go, .once = true, .no_heap = true)
{
	run(open_use_and_close, scaled(10, 1000));
}

/* Its last heap may be closed and unmapped under a thread that has moved on to this one. */
static void use_two_heaps(size_t index)
{
	static sharc_heap *passing;
	struct node *node;

	if (!index)
		passing = open_heap(NULL, 0);
	pthread_barrier_wait(&shared.barrier);
	node = new_node(passing);
	for (int i = 0; i < 3; i++) {
		assert_ptr_equal(sharc_retain(node), node);
		store_and_load(index);
		sharc_release(node);
	}
	assert_count(node, 1);
	sharc_release(node);
	pthread_barrier_wait(&shared.barrier);
	if (!index)
		finish_heap(passing, 0);
	for (int i = 0; i < 100; i++)
		store_and_load(index);
}

TEST(thread_moves_between_heaps, .once = true)
{
	run_and_finish(heap, use_two_heaps, 10);
}

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct node *registered;

static void unregister(void *object)
{
	pthread_mutex_lock(&registry_lock);
	registered = registered == object ? NULL : registered;
	pthread_mutex_unlock(&registry_lock);
	finalize(object);
}

/* Such an object is never stored, so it stays private. */
static void use_registry(size_t index)
{
	struct node *node = index ? NULL : make();

	pthread_mutex_lock(&registry_lock);
	if (node)
		registered = node;
	else
		node = sharc_try_retain(registered);
	pthread_mutex_unlock(&registry_lock);
	for (volatile size_t delay = index ? 0 : shared.made % 200; delay; delay--)
		;
	verify_and_release(node);
}

TEST(thread_try_retain_races_with_a_last_release, .once = true)
{
	struct sharc_class_desc desc = node_desc("counted");

	set_up(heap);
	desc.finalize = unregister;
	define_class(heap, desc);
	run(use_registry, scaled(strcmp(suite.host, "keeper") ? 20000 : 1000000, 20000000));
	finish();
}

static sharc_queue *jobs;

/* One thread waits for each job's end before it sends the next, and the others race for it. */
static void wait_for_each_job(size_t index)
{
	void *job;

	for (size_t left = index ? 0 : scaled(3000, 300000); left; left--) {
		assert_ok(sharc_give(jobs, make(), -1));
		while (shared.finalized < shared.made - 1)
			sched_yield();
	}
	if (!index)
		assert_ok(sharc_shutdown(jobs));
	while (!sharc_receive(jobs, &job, -1)) {
		assert_ok(sharc_acknowledge(jobs, job));
		verify_and_release(job);
	}
}

TEST(thread_that_loses_a_job_does_not_sleep_on_its_teardown, .once = true)
{
	struct sharc_class_desc desc = node_desc("raw");

	set_up(heap);
	/* Host calls make the race wide. */
	desc.flags = SHARC_CLASS_RAW_ISA;
	desc.finalize = finalize;
	shared.cls = define_class(heap, desc);
	jobs = must(sharc_queue_new(heap, 4, SHARC_ACKNOWLEDGE));
	run(wait_for_each_job, 1);
	sharc_release(jobs);
	finish();
}

static sharc_queue *gifts;
static void *_Atomic handed;

static void await_handed(bool wanted)
{
	for (size_t spins = 0; !!handed != wanted; spins++)
		if (spins > 10000)
			sched_yield();
}

/* One thread gives its reference to a private object away while another releases its own. */
static void give_beside_a_release(size_t index)
{
	void *object;

	for (size_t round = 0; index < 2 && round < scaled(20000, 2000000); round++) {
		if (index) {
			await_handed(true);
			sharc_release(handed);
			handed = NULL;
			continue;
		}
		handed = object = sharc_retain(must(sharc_alloc(shared.heap, 8, 0)));
		for (volatile size_t delay = round % 400; delay; delay--)
			;
		assert_ok(sharc_give(gifts, object, 0));
		await_handed(false);
	}
}

TEST(thread_gives_what_another_is_releasing, .once = true, .options.always_cas = 1)
{
	set_up(heap);
	gifts = must(sharc_queue_new(heap, 1, SHARC_DROP_OLDEST));
	run(give_beside_a_release, 1);
	sharc_release(gifts);
	finish();
}
