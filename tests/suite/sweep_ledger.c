// SPDX-License-Identifier: MIT
/* The kill sweep's operations on a thread's own record: inline paths, cursors and its table. */
#include <pthread.h>
#include <semaphore.h>

#include "sweep.h"

#define LENGTH 4

/* All of these are the child's. */
static struct node *nodes[LENGTH];
static sharc_cursor cursor;
static sem_t errand_done;

/* The inline paths find an entry only in its home slot.  Nodes that miss theirs stay held. */
static struct node *node_at_home(const struct stage *stage)
{
	for (;;) {
		struct node *node = must(sharc_new(stage->cls));
		uint64_t entry = *sharc_fast_slot(sharc_fast_self(), (uintptr_t)node);

		if ((entry & SHARC_FAST_ADDRESS) == (uintptr_t)node)
			return node;
	}
}

/* The holder leads to nodes with the ids 3, as before, and then 1, 2 and 3. */
static void lengthen_the_list(struct stage *stage)
{
	for (size_t i = 0; i < LENGTH; i++) {
		nodes[i] = node_at_home(stage);
		nodes[i]->id = i ?: 3;
	}
	assert_ok(sharc_weak_store(&stage->holder->back, nodes[0]));
	for (size_t i = 0; i < LENGTH; i++)
		give(i ? &nodes[i - 1]->next : &stage->holder->next, nodes[i]);
}

SWEEP(inline_load_and_release, lengthen_the_list, .in_line = true)
{
	struct node *node = sharc_load(&stage->holder->next), *next;

	for (; node; node = next) {
		next = sharc_load(&node->next);
		sharc_release(node);
	}
}

static void hold_the_list(struct stage *stage)
{
	lengthen_the_list(stage);
	for (size_t i = 0; i < LENGTH; i++) {
		nodes[i] = must(sharc_load(i ? &nodes[i - 1]->next : &stage->holder->next));
		sharc_release(sharc_retain(nodes[i]));
	}
}

SWEEP(inline_spares, hold_the_list, .in_line = true)
{
	for (size_t i = 0; i < LENGTH; i++) {
		sharc_release(sharc_retain(nodes[i]));
		sharc_release(sharc_load(&nodes[i]->next));
	}
}

/* The second gives a spare to the field, and keeps the old value's count as one. */
SWEEP(store_of_spares, hold_the_list)
{
	sharc_store(&nodes[1]->other, nodes[2]);
	sharc_store(&nodes[1]->other, nodes[3]);
}

static void hold_the_list_often(struct stage *stage)
{
	hold_the_list(stage);
	for (size_t i = 0; i < LENGTH; i++) {
		retain_times(nodes[i], 2);
		sharc_release(nodes[i]);
	}
}

SWEEP(store_of_spares_among_several, hold_the_list_often)
{
	sharc_store(&nodes[1]->other, nodes[2]);
	sharc_store(&nodes[1]->other, nodes[3]);
}

/* It may be let go after the parent has unlinked the list, and had the host look at it. */
static void walk_the_list(struct stage *stage)
{
	size_t length = 0;
	uint64_t first = 0;

	for (struct node *node = stage->holder; (node = sharc_cursor_follow(&cursor, &node->next));
	     length++) {
		uint64_t id = node->id;

		if (!length)
			first = id;
		else if (id != length)
			abort();
	}
	if (!(first == 3 && length == LENGTH) && !(first == 4 && length == 1))
		abort();
}

SWEEP(cursor_steps, lengthen_the_list, .read_mostly = true, .in_line = true)
{
	walk_the_list(stage);
}

SWEEP(cursor_steps_by_count, lengthen_the_list)
{
	walk_the_list(stage);
}

static void stand_on_the_list(struct stage *stage)
{
	lengthen_the_list(stage);
	nodes[0] = must(sharc_cursor_follow(&cursor, &stage->holder->next));
}

/* A second cursor takes its first step in the library. */
SWEEP(cursor_unlink_and_keep, stand_on_the_list, .read_mostly = true)
{
	sharc_cursor second = { 0 };

	sharc_store(&stage->holder->next, NULL);
	nodes[1] = sharc_cursor_follow(&second, &nodes[0]->next);
	sharc_cursor_clear(&cursor);
	sharc_release(sharc_try_retain(nodes[1]));
	assert_int_equal(nodes[1]->id, 1);
	sharc_cursor_clear(&second);
}

SWEEP(cursor_fork, stand_on_the_list, .read_mostly = true)
{
	if (!fork())
		_exit(0);
}

SWEEP(read_mostly_teardown, lengthen_the_list, .read_mostly = true)
{
	sharc_store(&stage->holder->next, NULL);
	sharc_sync(stage->heap);
}

struct errand {
	void (*run)(struct stage *stage);
	struct stage *stage;
};

static void *run_and_stay(void *argument)
{
	const struct errand *errand = argument;

	errand->run(errand->stage);
	sem_post(&errand_done);
	for (;;)
		pause();
	return NULL;
}

static void in_another_thread(struct errand errand)
{
	assert_ok(sem_init(&errand_done, 0, 0));
	assert_ok(pthread_create(&(pthread_t){ 0 }, NULL, run_and_stay, &errand));
	assert_ok(sem_wait(&errand_done));
}

static void hold_the_list_and_a_node(struct stage *stage)
{
	hold_the_list(stage);
	sharc_retain(nodes[1]);
	stage->own = new_node(stage->heap);
}

static void let_another_thread_hold(struct stage *stage)
{
	in_another_thread((struct errand){ hold_the_list_and_a_node, stage });
}

/* An entry with a spare, one with two references, and the last of a private object. */
SWEEP(release_for_another_thread, let_another_thread_hold)
{
	sharc_release(nodes[0]);
	sharc_release(nodes[1]);
	sharc_release(stage->own);
}

static void meet_a_collision(struct stage *stage)
{
	stage->own = new_away_from_home(stage->heap);
}

SWEEP(free_away_from_home, meet_a_collision)
{
	sharc_release(stage->own);
}

SWEEP(rider_making, let_another_thread_hold)
{
	ride(stage->own);
	sharc_release(sharc_retain(stage->own));
}

static void ride_two_nodes(struct stage *stage)
{
	ride(stage->own);
	ride(nodes[0]);
	sharc_retain(nodes[0]);
}

static void let_another_thread_ride(struct stage *stage)
{
	stage->own = new_node(stage->heap);
	nodes[0] = must(sharc_load(&stage->holder->next));
	in_another_thread((struct errand){ ride_two_nodes, stage });
}

/* A rider that has a reference, and an idle one that has the last of a count. */
SWEEP(rider_recall, let_another_thread_ride)
{
	sharc_release(nodes[0]);
	sharc_release(stage->own);
}

static void fill_the_table(struct stage *stage)
{
	while (sharc_fast_self()->room > 0)
		must(sharc_new(stage->cls));
}

SWEEP(table_growth, fill_the_table)
{
	uintptr_t table = sharc_fast_self()->table;

	sharc_load(&stage->holder->next);
	assert_int_not_equal(sharc_fast_self()->table, table);
}

/* Grows this thread's table to hold @count, then empties it until one more release is too many. */
static void *slacken(struct stage *stage, size_t count)
{
	void **objects = must(calloc(count, sizeof(*objects))), *last;

	for (size_t i = 0; i < count; i++)
		objects[i] = must(sharc_alloc(stage->heap, 8, 0));
	while (sharc_fast_self()->room < sharc_fast_self()->most_room)
		sharc_release(objects[--count]);
	last = objects[count - 1];
	free(objects);
	return last;
}

static void keep_a_large_table(struct stage *stage)
{
	sharc_release(slacken(stage, 6200));
}

/* A process keeps only so much in slack tables, and another thread has all of that. */
static void have_too_much_slack(struct stage *stage)
{
	in_another_thread((struct errand){ keep_a_large_table, stage });
	stage->own = slacken(stage, 800);
}

SWEEP(table_shrinking, have_too_much_slack)
{
	uintptr_t table = sharc_fast_self()->table;

	sharc_release(stage->own);
	assert_int_not_equal(sharc_fast_self()->table, table);
}
