// SPDX-License-Identifier: MIT
/* Riders: a thread's spare of what another thread holds must never show. */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "suite.h"

#define BORROWERS 2

/* A thread that does one thing at a time for the test, and keeps its table in between. */
struct helper {
	pthread_t thread;
	sem_t asked, done;
	void (*run)(void *object);
	void *object;
};

static atomic_uint finalized;

void hasten_rider(void)
{
	__atomic_store_n(&sharc_fast_self()->credit, 1, __ATOMIC_RELAXED);
}

static unsigned int riders_of(const void *object)
{
	return SHARC_LOAD(&sharc_fast_self()->riders[SHARC_FAST_BUCKET((uintptr_t)object)]);
}

static void borrow(void *object)
{
	sharc_release(sharc_retain(object));
}

void ride(void *object)
{
	unsigned int before;

	/* A thread has no credit to set until it has used the heap. */
	if (!sharc_fast_self()->riders)
		borrow(object);
	before = riders_of(object);
	hasten_rider();
	borrow(object);
	assert_int_equal(riders_of(object), before + 1);
}

static void retain(void *object)
{
	sharc_retain(object);
}

static void *serve(void *argument)
{
	struct helper *helper = argument;

	while (!sem_wait(&helper->asked) && helper->run) {
		helper->run(helper->object);
		sem_post(&helper->done);
	}
	return NULL;
}

static struct helper *new_helper(void)
{
	struct helper *helper = must(calloc(1, sizeof(*helper)));

	assert_ok(sem_init(&helper->asked, 0, 0));
	assert_ok(sem_init(&helper->done, 0, 0));
	assert_ok(pthread_create(&helper->thread, NULL, serve, helper));
	return helper;
}

static void begin(struct helper *helper, void (*run)(void *object), void *object)
{
	helper->run = run;
	helper->object = object;
	assert_ok(sem_post(&helper->asked));
}

static void ask(struct helper *helper, void (*run)(void *object), void *object)
{
	begin(helper, run, object);
	assert_ok(sem_wait(&helper->done));
}

static void dismiss(struct helper *helper)
{
	begin(helper, NULL, NULL);
	assert_ok(pthread_join(helper->thread, NULL));
	free(helper);
}

static void finalize(void *node)
{
	poison(node);
	finalized++;
}

static struct node *new_mortal(sharc_heap *heap)
{
	struct sharc_class_desc desc = node_desc("mortal");
	struct node *node;

	desc.finalize = finalize;
	node = must(sharc_new(define_class(heap, desc)));
	node->id = 1;
	return node;
}

/* This thread has its anchor, and @helper an idle rider. */
static struct node *new_ridden(sharc_heap *heap, struct helper *helper)
{
	struct node *node = new_mortal(heap);

	ask(helper, ride, node);
	return node;
}

#define assert_finalizes(statement)                      \
	do {                                             \
		unsigned int before = finalized;         \
		statement;                               \
		assert_int_equal(finalized, before + 1); \
	} while (0)

static uint64_t inline_count(const void *object)
{
	return SHARC_LOAD(sharc_fast_isa((uintptr_t)object)) / sharc_fast_self()->one;
}

static void borrow_often(void *object)
{
	for (int round = 0; round < 1000; round++)
		borrow(object);
}

TEST(thread_rider_comes_of_borrowing_and_does_not_show, .once = true, .options.inline_rc_bits = 8)
{
	struct helper *helper = new_helper();
	struct node *node = new_mortal(heap);
	sharc_weak weak = { 0 };

	assert_ok(sharc_weak_store(&weak, node));
	ask(helper, borrow_often, node);
	assert_int_equal(inline_count(node), 2);
	assert_count(node, 1);
	assert_ok(sharc_check(heap));
	ask(helper, retain, node);
	assert_int_equal(inline_count(node), 2);
	assert_count(node, 2);
	assert_false(sharc_is_unique(node));
	ask(helper, sharc_release, node);
	assert_int_equal(inline_count(node), 2);
	assert_finalizes(sharc_release(node));
	assert_null(sharc_weak_load(&weak));
	assert_int_equal(riders_of(node), 0);
	sharc_weak_destroy(&weak);
	dismiss(helper);
}

TEST(thread_rider_needs_an_anchor)
{
	struct node *holder = new_node(heap);

	give(&holder->next, new_mortal(heap));
	hasten_rider();
	sharc_release(sharc_load(&holder->next));
	assert_finalizes(sharc_store(&holder->next, NULL));
	sharc_release(holder);
}

TEST(thread_rider_ends_whoever_releases_last)
{
	struct helper *rider = new_helper(), *other = new_helper();
	struct node *node = new_ridden(heap, rider);

	/* This comes first, since a recall ends the bias, without which no spare is taken. */
	ask(other, ride, node);
	ask(rider, retain, node);
	sharc_release(node);
	assert_count(node, 1);
	assert_finalizes(ask(rider, sharc_release, node));

	node = new_ridden(heap, rider);
	assert_finalizes(ask(rider, sharc_release, node));
	node = new_ridden(heap, rider);
	assert_finalizes(ask(other, sharc_release, node));

	node = new_ridden(heap, rider);
	retain_times(node, 10000);
	release_times(node, 10000);
	assert_int_equal(riders_of(node), 1);
	dismiss(rider);
	assert_finalizes(sharc_release(node));
	dismiss(other);
}

TEST(thread_rider_ends_with_a_gift_a_cursor_or_a_pool)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 2, 0));
	struct helper *helper = new_helper();
	struct node *holder = new_node(heap), *node;
	sharc_cursor cursor = { 0 };

	assert_ok(sharc_give(queue, new_ridden(heap, helper), 0));
	assert_finalizes(sharc_release(queue));

	give(&holder->next, new_mortal(heap));
	ask(helper, ride, must(sharc_cursor_follow(&cursor, &holder->next)));
	assert_ok(sharc_store(&holder->next, NULL));
	assert_finalizes(sharc_cursor_clear(&cursor));

	node = new_ridden(heap, helper);
	assert_finalizes({
		SHARC_AUTO_POOL void *pool = sharc_pool_push();

		sharc_autorelease(node);
	});
	sharc_release(holder);
	dismiss(helper);
}

static void store_and_clear(void *object)
{
	struct node *holder = new_node(sharc_heap_of(object));

	for (int round = 0; round < 2; round++) {
		assert_ok(sharc_store(&holder->next, object));
		assert_count(object, 2 + round);
		assert_ok(sharc_store(&holder->next, NULL));
		assert_ok(sharc_check(sharc_heap_of(object)));
		sharc_retain(object);
	}
	release_times(object, 2);
	sharc_release(holder);
}

TEST(thread_rider_survives_stores)
{
	struct helper *helper = new_helper();
	struct node *node = new_ridden(heap, helper);

	ask(helper, store_and_clear, node);
	assert_count(node, 1);
	assert_finalizes(sharc_release(node));
	assert_int_equal(riders_of(node), 0);
	dismiss(helper);
}

TEST(thread_rider_is_no_reference_to_release, .once = true)
{
	struct helper *helper = new_helper();
	struct node *node = new_ridden(heap, helper), *holder = new_node(heap);

	assert_ok(sharc_store(&holder->next, node));
	ask(helper, sharc_release, node);
	assert_misuse(ask(helper, sharc_release, node), "release", "mortal");
	assert_count(node, 1);
	assert_finalizes(sharc_release(holder));
	assert_misuse(ask(helper, retain, node), "retain", NULL);
	dismiss(helper);
}

static atomic_uint hooked_retains;

static void *count_retain(void *object)
{
	hooked_retains++;
	return sharc_default_retain(object);
}

TEST(thread_rider_heeds_hooks_that_come_later)
{
	struct sharc_class_desc desc = node_desc("mortal");
	struct helper *helper = new_helper();
	struct node *node = new_ridden(heap, helper);

	desc.finalize = finalize;
	desc.hooks = &(struct sharc_hooks){ .retain = count_retain };
	define_class(heap, desc);
	ask(helper, borrow_often, node);
	assert_int_equal(hooked_retains, 1000);
	assert_count(node, 1);
	assert_finalizes(sharc_release(node));
	dismiss(helper);
}

TEST(thread_rider_of_an_immortal, .immortals = 1)
{
	struct helper *helper = new_helper();
	struct node *node = sharc_make_immortal(new_ridden(heap, helper));

	release_times(node, 3);
	ask(helper, borrow_often, node);
	ask(helper, sharc_release, node);
	assert_count(node, UINT64_MAX);
	assert_int_equal(finalized, 0);
	dismiss(helper);
}

TEST(rider_is_not_inherited_and_dies_with_its_process)
{
	struct helper *helper = new_helper();
	struct node *idle = new_ridden(heap, helper), *busy = new_ridden(heap, helper);
	struct child child;

	ask(helper, retain, busy);
	dismiss(helper);
	if (in_child(&child)) {
		assert_count(idle, 2);
		assert_count(busy, 4);
		release_times(busy, 2);
		assert_int_equal(riders_of(idle) + riders_of(busy), 0);
		assert_misuse(sharc_release(busy), "release", "mortal");
		ask(new_helper(), ride, idle);
		post_and_pause(&child);
	}
	await(&child);
	assert_count(idle, 2);
	assert_ok(sharc_check(heap));
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	assert_true(sharc_is_unique(idle));
	assert_finalizes(sharc_release(idle));
	assert_finalizes(release_times(busy, 2));
}

TEST(thread_rider_ends_at_a_close, .no_heap = true)
{
	struct helper *helper = new_helper();

	heap = must(open_heap(suite.name, SHARC_CREATE));
	new_ridden(heap, helper);
	assert_finalizes(sharc_close(heap));
	dismiss(helper);
}

static struct helper *relay[BORROWERS];
static atomic_bool over;

/* One of the two always has a reference. */
static void hand_to_and_fro(void *object)
{
	for (size_t round = 0; round < scaled(200, 20000); round++) {
		usleep(50);
		ask(relay[(round + 1) % 2], retain, object);
		ask(relay[round % 2], sharc_release, object);
	}
	over = true;
}

/* The tables are read one by one, so each rider may be idle just when it is looked at. */
TEST(thread_riders_in_turn_are_never_unique, .once = true, .options.inline_rc_bits = 8)
{
	struct node *node = new_mortal(heap);
	struct helper *driver, *between[8];
	cpu_set_t one = { 0 };

	/* So that a whole turn comes while this thread is preempted. */
	CPU_SET(sched_getcpu(), &one);
	assert_ok(sched_setaffinity(0, sizeof(one), &one));
	driver = new_helper();
	ask(relay[0] = new_helper(), ride, node);
	for (size_t i = 0; i < ARRAY_SIZE(between); i++)
		ask(between[i] = new_helper(), borrow, node);
	ask(relay[1] = new_helper(), ride, node);
	ask(relay[0], retain, node);
	begin(driver, hand_to_and_fro, node);
	while (!over)
		assert_false(sharc_is_unique(node));
	ask(relay[0], sharc_release, node);
	assert_true(sharc_is_unique(node));
	assert_finalizes(sharc_release(node));
	for (size_t i = 0; i < ARRAY_SIZE(between); i++)
		dismiss(between[i]);
	dismiss(relay[0]);
	dismiss(relay[1]);
	assert_ok(sem_wait(&driver->done));
	dismiss(driver);
}

static sem_t ridden;

/* Borrows until the owner has taken the node away. */
static void borrow_while_there(void *argument)
{
	struct node *holder = argument, *node;
	bool told = false;

	for (size_t round = 0;; round++) {
		hasten_rider();
		node = round % 2 ? sharc_weak_load(&holder->back) : sharc_load(&holder->next);
		if (!node)
			break;
		assert_int_equal(node->id, 1);
		if (!told && riders_of(node))
			told = !sem_post(&ridden);
		sharc_release(node);
	}
}

/* Each node has had a rider, and is dead as soon as every call has returned. */
TEST(thread_riders_race_with_the_last_release)
{
	struct node *holder = new_node(heap);

	for (size_t i = 0; i < BORROWERS; i++)
		relay[i] = new_helper();
	for (size_t round = 0; round < scaled(100, 20000); round++) {
		struct node *node = new_mortal(heap);

		assert_ok(sem_init(&ridden, 0, 0));
		assert_ok(sharc_store(&holder->next, node));
		assert_ok(sharc_weak_store(&holder->back, node));
		for (size_t i = 0; i < BORROWERS; i++)
			begin(relay[i], borrow_while_there, holder);
		assert_ok(sem_wait(&ridden));
		if (round % 2)
			sharc_release(node);
		assert_ok(sharc_store(&holder->next, NULL));
		if (!(round % 2))
			sharc_release(node);
		for (size_t i = 0; i < BORROWERS; i++)
			assert_ok(sem_wait(&relay[i]->done));
		assert_int_equal(finalized, round + 1);
		assert_null(sharc_weak_load(&holder->back));
		assert_int_equal(riders_of(node), 0);
	}
	for (size_t i = 0; i < BORROWERS; i++)
		dismiss(relay[i]);
	sharc_release(holder);
}
