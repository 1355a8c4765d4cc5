// SPDX-License-Identifier: MIT
/* What a cursor keeps, and until when.  read_mostly.c has how such objects end. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "suite.h"

#define MANY 40 /* cursors; a thread has 16 that need no count */

static bool by_symbol;

static struct node *follow(sharc_cursor *cursor, const sharc_strong *field)
{
	static typeof(sharc_cursor_follow) *volatile symbol = sharc_cursor_follow;

	return by_symbol ? symbol(cursor, field) : sharc_cursor_follow(cursor, field);
}

static void clear(sharc_cursor *cursor)
{
	static typeof(sharc_cursor_clear) *volatile symbol = sharc_cursor_clear;

	if (by_symbol)
		symbol(cursor);
	else
		sharc_cursor_clear(cursor);
}

static const sharc_class *class_with(sharc_heap *heap, unsigned int flags)
{
	struct sharc_class_desc desc = node_desc(text("flags %u", flags));

	desc.flags = flags;
	return define_class(heap, desc);
}

static void in_every_way(sharc_heap *heap,
			 void (*run)(sharc_heap *heap, struct node *holder, const sharc_class *cls))
{
	static const unsigned int flags[] = { SHARC_CLASS_READ_MOSTLY, 0,
					      SHARC_CLASS_READ_MOSTLY | SHARC_CLASS_RAW_ISA };

	for (size_t way = 0; way < 2 * ARRAY_SIZE(flags); way++) {
		struct node *holder = new_node(heap);

		by_symbol = way % 2;
		run(heap, holder, class_with(heap, flags[way / 2]));
		sharc_release(holder);
		assert_objects(heap, 0);
	}
}

/* Runs with each kind of class as `cls`, in line and by the calls that SHARC_NO_INLINE makes. */
#define CURSOR_TEST(id)                                                                      \
	static void run_##id(sharc_heap *heap, struct node *holder, const sharc_class *cls); \
	TEST(cursor_##id)                                                                    \
	{                                                                                    \
		in_every_way(heap, run_##id);                                                \
	}                                                                                    \
	static void run_##id(sharc_heap *heap, struct node *holder, const sharc_class *cls)

/* Leaves @cursor on the first of a list that nothing else leads to. */
static struct node *strand(sharc_cursor *cursor, struct node *holder, const sharc_class *cls,
			   size_t length)
{
	struct node *first;

	give_chain(&holder->next, cls, length);
	first = must(follow(cursor, &holder->next));
	assert_ok(sharc_store(&holder->next, NULL));
	return first;
}

CURSOR_TEST(keeps_what_is_unlinked_until_it_moves)
{
	sharc_cursor cursor = { 0 };
	struct node *node = strand(&cursor, holder, cls, 4);

	for (uint64_t id = 1; id <= 4; id++) {
		assert_objects(heap, 1 + 5 - id);
		assert_ok(sharc_check(heap));
		assert_int_equal(node->id, id);
		node = follow(&cursor, &node->next);
	}
	assert_null(node);
	assert_objects(heap, 1);
}

CURSOR_TEST(keeps_the_middle_of_a_list_but_not_its_start)
{
	sharc_cursor cursor = { 0 };
	struct node *node;

	give_chain(&holder->next, cls, 5);
	node = follow(&cursor, &holder->next);
	node = follow(&cursor, &node->next);
	node = follow(&cursor, &node->next);
	assert_ok(sharc_store(&holder->next, NULL));
	assert_objects(heap, 1 + 3);
	assert_int_equal(node->id, 3);
	clear(&cursor);
	clear(&cursor);
}

CURSOR_TEST(lets_writers_change_what_it_keeps)
{
	sharc_cursor cursor = { 0 };
	struct node *node = strand(&cursor, holder, cls, 3);

	assert_objects(heap, 1 + 3);
	give_chain(&node->next, cls, 1);
	give_chain(&node->other, cls, 4);
	assert_objects(heap, 1 + 1 + 1 + 4);
	assert_ok(sharc_check(heap));
	must(follow(&cursor, &node->other));
	assert_objects(heap, 1 + 4);
	clear(&cursor);
}

CURSOR_TEST(is_emptied_by_null_and_by_a_tagged_value)
{
	void *values[] = { NULL, sharc_int(7, heap) };
	sharc_cursor cursor = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		assert_ok(sharc_store(&holder->other, values[i]));
		assert_ptr_equal(follow(&cursor, &holder->other), values[i]);
		strand(&cursor, holder, cls, 2);
		assert_ptr_equal(follow(&cursor, &holder->other), values[i]);
		assert_objects(heap, 1);
	}
}

CURSOR_TEST(steps_between_classes)
{
	const sharc_class *classes[] = { cls, node_class(heap), cls,
					 class_with(heap, SHARC_CLASS_READ_MOSTLY), cls };
	sharc_cursor cursor = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		strand(&cursor, holder, classes[i], i + 1);
		assert_objects(heap, 1 + i + 1);
	}
	give(&holder->next, must(sharc_alloc(heap, MiB, 0)));
	assert_int_equal(sharc_size(follow(&cursor, &holder->next)), MiB);
	assert_ok(sharc_store(&holder->next, NULL));
	assert_objects(heap, 2);
	clear(&cursor);
}

CURSOR_TEST(has_no_limit_in_a_thread)
{
	sharc_cursor cursors[MANY] = { 0 };
	struct node *nodes[MANY];

	for (size_t i = 0; i < MANY; i++)
		nodes[i] = strand(&cursors[i], holder, cls, 2);
	assert_objects(heap, 1 + 2 * MANY);
	for (size_t i = 0; i < MANY; i++)
		assert_int_equal(follow(&cursors[i], &nodes[i]->next)->id, 2);
	for (size_t i = 0; i < MANY; i++) {
		assert_objects(heap, 1 + MANY - i);
		clear(&cursors[i * 7 % MANY]);
	}
}

CURSOR_TEST(shares_an_object_with_others)
{
	sharc_cursor cursors[MANY] = { 0 };

	give_chain(&holder->next, cls, 1);
	for (size_t i = 0; i < MANY; i++)
		must(follow(&cursors[i], &holder->next));
	assert_ok(sharc_store(&holder->next, NULL));
	for (size_t i = MANY; i--;) {
		assert_objects(heap, 2);
		clear(&cursors[i]);
	}
}

CURSOR_TEST(moves_between_heaps_and_outlives_one)
{
	sharc_heap *second = open_heap(NULL, 0);
	const sharc_class *far_class = class_with(second, SHARC_CLASS_READ_MOSTLY);
	sharc_cursor here = { 0 }, there = { 0 }, counted = { 0 };
	struct node *far = new_node(second);

	strand(&here, holder, cls, 1);
	strand(&there, far, far_class, 2);
	assert_objects(heap, 1 + 1);
	assert_objects(second, 1 + 2);
	strand(&here, far, far_class, 3);
	assert_objects(heap, 1);
	strand(&there, holder, cls, 4);
	assert_objects(second, 1 + 3);
	clear(&there);
	assert_objects(heap, 1);
	strand(&there, far, far_class, 1);
	strand(&counted, far, node_class(second), 1);
	sharc_close(second);

	/* A new heap may have the old one's addresses, and the old cursors mean nothing in it. */
	second = open_heap(NULL, 0);
	far = new_node(second);
	strand(&(sharc_cursor){ 0 }, far, class_with(second, SHARC_CLASS_READ_MOSTLY), 1);
	strand(&(sharc_cursor){ 0 }, far, node_class(second), 1);
	clear(&here);
	clear(&counted);
	strand(&there, holder, cls, 1);
	assert_objects(second, 1 + 2);
	assert_objects(heap, 1 + 1);
	sharc_close(second);
	clear(&there);
}

/* A thread that has MANY cursors, each on a node of its own, and never clears them. */
struct stander {
	struct node *holder;
	const sharc_class *cls;
	pthread_barrier_t barrier;
	pthread_t thread;
};

static void *stand(void *argument)
{
	struct stander *stander = argument;

	for (size_t i = 0; i < MANY; i++)
		strand(&(sharc_cursor){ 0 }, stander->holder, stander->cls, 1);
	pthread_barrier_wait(&stander->barrier);
	pthread_barrier_wait(&stander->barrier);
	return NULL;
}

static void start_standing(struct stander *stander)
{
	assert_ok(pthread_barrier_init(&stander->barrier, NULL, 2));
	assert_ok(pthread_create(&stander->thread, NULL, stand, stander));
	pthread_barrier_wait(&stander->barrier);
}

static void end_standing(struct stander *stander)
{
	pthread_barrier_wait(&stander->barrier);
	assert_ok(pthread_join(stander->thread, NULL));
}

CURSOR_TEST(is_cleared_by_its_threads_exit)
{
	struct stander stander = { .holder = holder, .cls = cls };

	start_standing(&stander);
	assert_objects(heap, 1 + MANY);
	end_standing(&stander);
	assert_objects(heap, 1);
}

CURSOR_TEST(is_cleared_by_a_close_or_a_death)
{
	enum {
		CLOSE,
		KILL,
		STOP_AND_KILL
	};

	for (int end = CLOSE; end <= STOP_AND_KILL; end++) {
		struct child child;

		if (in_child(&child)) {
			strand(&(sharc_cursor){ 0 }, holder, cls, 2);
			start_standing(&(struct stander){ .holder = holder, .cls = cls });
			step(&child);
			sharc_close(heap);
			post_and_pause(&child);
		}
		await(&child);
		if (end == STOP_AND_KILL)
			child_stop(&child);
		assert_objects(heap, 1 + 2 + MANY);
		if (end == CLOSE) {
			step(&child);
			assert_objects(heap, 1);
		}
		child_kill(&child);
		assert_objects(heap, 1);
	}
}

CURSOR_TEST(of_the_forking_thread_alone_is_copied)
{
	struct stander stander = { .holder = holder, .cls = cls };
	sharc_cursor cursor = { 0 };
	struct node *node = strand(&cursor, holder, cls, 3);
	struct child child;

	start_standing(&stander);
	if (in_child(&child)) {
		step(&child);
		assert_int_equal(node->id, 1);
		assert_int_equal(follow(&cursor, &node->next)->id, 2);
		step(&child);
		clear(&cursor);
		post_and_pause(&child);
	}
	/* At once: the copy has to be there before the child has run. */
	clear(&cursor);
	assert_ok(sharc_sync(heap));
	await(&child);
	end_standing(&stander);
	assert_objects(heap, 1 + 3);
	step(&child);
	assert_objects(heap, 1 + 2);
	step(&child);
	assert_objects(heap, 1);
	child_kill(&child);
}

CURSOR_TEST(of_a_stopped_reader_keeps_nothing_else)
{
	struct child child;
	uint64_t committed = 0;

	if (in_child(&child)) {
		strand(&(sharc_cursor){ 0 }, holder, cls, 1);
		post_and_pause(&child);
	}
	await(&child);
	child_stop(&child);
	for (int round = 0; round < 10; round++) {
		give_chain(&holder->next, cls, 20);
		give(&((struct node *)sharc_peek(&holder->next))->other,
		     must(sharc_alloc(heap, 4 * MiB, 0)));
		assert_objects(heap, 1 + 1 + 20 + 1);
		committed = committed ?: stats_of(heap).committed;
	}
	assert_in_range(stats_of(heap).committed, 0, committed + 16 * MiB);
	child_kill(&child);
}

static void protect(const struct node *node, int protection)
{
	size_t page = getpagesize();

	assert_return_code(
		mprotect((char *)(node - 1) - (uintptr_t)(node - 1) % page, page, protection),
		errno);
}

/* Gives the wait status of a child that walks a list whose memory it cannot write. */
static int walk_read_only(sharc_heap *heap, unsigned int flags)
{
	struct node *holder = new_node(heap), *node;
	sharc_cursor cursors[16] = { 0 };
	struct child child;

	give_chain(&holder->next, class_with(heap, flags), 500);
	if (in_child(&child)) {
		for (node = holder; node; node = sharc_peek(&node->next))
			protect(node, PROT_READ);
		signal(SIGSEGV, _exit);
		for (size_t i = 0; i < ARRAY_SIZE(cursors); i++) {
			by_symbol = i % 2;
			for (node = follow(&cursors[i], &holder->next); node->id < 500;)
				node = follow(&cursors[i], &node->next);
		}
		_exit(0);
	}
	sharc_release(holder);
	return child_wait(&child);
}

TEST(cursor_writes_to_no_read_mostly_object)
{
	assert_int_equal(walk_read_only(heap, SHARC_CLASS_READ_MOSTLY), 0);
	assert_int_equal(walk_read_only(heap, 0), SIGSEGV << 8);
}

#define READERS 3
#define LENGTH 6

/* Ids only rise along the list, and a freed block soon has another. */
static _Noreturn void read_on(struct node *holder, atomic_ulong *walks, unsigned int seed)
{
	for (sharc_cursor cursor = { 0 };; ++*walks) {
		uint64_t before = 0;

		by_symbol = rand_r(&seed) % 2;
		for (struct node *node = holder; (node = follow(&cursor, &node->next));) {
			uint64_t id = node->id;

			assert_int_equal(id % (LENGTH + 1), before % (LENGTH + 1) + 1);
			assert_true(id % (LENGTH + 1) == LENGTH || sharc_peek(&node->next));
			if (!(rand_r(&seed) % 64))
				usleep(100);
			if (!(rand_r(&seed) % 16))
				sharc_release(sharc_try_retain(node));
			assert_int_equal(*(volatile uint64_t *)&node->id, id);
			before = id;
		}
		assert_int_equal(before % (LENGTH + 1), LENGTH);
	}
}

/* Replaces the list from some node on. */
static void rewrite(struct node *holder, const sharc_class *const classes[2], uint64_t edition)
{
	uint64_t kept = rand_r(&suite.seed) % LENGTH;
	struct node *tail = NULL;

	for (uint64_t place = LENGTH; place > kept; place--) {
		struct node *node = must(sharc_new(classes[!(rand_r(&suite.seed) % 8)]));

		node->id = edition * (LENGTH + 1) + place;
		give(&node->next, tail);
		tail = node;
	}
	while (kept--)
		holder = sharc_peek(&holder->next);
	give(&holder->next, tail);
}

TEST(cursor_readers_race_a_writer_that_reuses_blocks)
{
	const sharc_class *classes[] = { class_with(heap, SHARC_CLASS_READ_MOSTLY),
					 node_class(heap) };
	atomic_ulong *walks = mmap(NULL, sizeof(*walks), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct node *holder = new_node(heap);
	struct child readers[READERS];

	give_chain(&holder->next, classes[0], LENGTH);
	for (unsigned int i = 0; i < READERS; i++)
		if (in_child(&readers[i]))
			read_on(holder, walks, suite.seed + i);
	while (!*walks)
		usleep(1000);
	for (uint64_t edition = 1; edition < scaled(20000, 5000000); edition++) {
		rewrite(holder, classes, edition);
		if (edition % 16 == 0 && sharc_sync(heap))
			assert_int_equal(errno, EAGAIN);
	}
	for (unsigned int i = 0; i < READERS; i++)
		child_kill(&readers[i]);
	assert_objects(heap, 1 + LENGTH);
	sharc_release(holder);
}
