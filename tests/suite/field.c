// SPDX-License-Identifier: MIT
/* Strong fields. */
#include "suite.h"

TEST(field_owns_its_value)
{
	struct node *holder = new_node(heap), *first = new_node(heap), *second = new_node(heap);

	assert_null(sharc_load(&holder->next));
	assert_ok(sharc_store(&holder->next, first));
	assert_ptr_equal(sharc_peek(&holder->next), first);
	assert_count(first, 2);
	assert_ptr_equal(sharc_load(&holder->next), first);
	assert_count(first, 3);
	release_times(first, 2);
	assert_objects(heap, 3);

	assert_ok(sharc_store(&holder->next, second));
	assert_objects(heap, 2);
	assert_ok(sharc_store(&holder->next, NULL));
	assert_null(sharc_peek(&holder->next));
	assert_count(second, 1);
	sharc_release(second);
	sharc_release(holder);
}

TEST(field_takes_a_value_that_only_the_old_one_keeps_alive)
{
	struct node *holder = new_node(heap), *first = new_node(heap), *second = new_node(heap);

	assert_ok(sharc_store(&holder->next, first));
	assert_ok(sharc_store(&first->next, second));
	sharc_release(first);
	sharc_release(second);

	assert_ok(sharc_store(&holder->next, sharc_peek(&holder->next)));
	assert_count(first, 1);
	assert_ok(sharc_store(&holder->next, sharc_peek(&first->next)));
	assert_objects(heap, 2);
	assert_count(second, 1);
	sharc_release(holder);
}

TEST(field_holds_tagged_values, .once = true)
{
	struct node *holder = new_node(heap), *node = new_node(heap);

	assert_ok(sharc_store(&holder->next, node));
	assert_ok(sharc_store(&holder->next, sharc_int(-7, NULL)));
	assert_count(node, 1);
	assert_ptr_equal(sharc_load(&holder->next), sharc_int(-7, NULL));
	assert_ptr_equal(sharc_peek(&holder->next), sharc_int(-7, NULL));
	assert_ok(sharc_check(heap));
	sharc_release(node);
	sharc_release(holder);
}

TEST(field_must_be_declared, .once = true)
{
	struct node *node = new_node(heap), *value = new_node(heap);
	sharc_strong *bytes = must(sharc_alloc(heap, 64, 0)), variable = { 0 };
	sharc_strong *large = must(sharc_alloc(heap, MiB, 0));
	sharc_strong *const wrong[] = {
		(sharc_strong *)&node->id,
		(sharc_strong *)&node->back,
		(sharc_strong *)((char *)node + 4),
		&node->next - 1,
		bytes,
		&large[100000],
		&variable,
		NULL,
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_fails(sharc_store(wrong[i], value), EFAULT);
		assert_fails(sharc_store(wrong[i], NULL), EFAULT);
		assert_fails(sharc_compare_and_store(wrong[i], NULL, value), EFAULT);
	}
	assert_memory_equal(node, &(struct node){ 0 }, sizeof(*node));
	assert_int_equal(bytes->bits | large[100000].bits | variable.bits, 0);
	assert_count(value, 1);
	sharc_release(large);
	sharc_release(bytes);
	sharc_release(value);
	sharc_release(node);
}

TEST(field_refuses_a_value_from_elsewhere, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct node *holder = new_node(heap), *kept = new_node(heap), *foreign = new_node(other);
	struct node local = { 0 };

	assert_ok(sharc_store(&holder->next, kept));
	assert_fails(sharc_store(&holder->next, foreign), EXDEV);
	assert_fails(sharc_store(&holder->next, &local), EXDEV);
	assert_fails(sharc_compare_and_store(&holder->next, kept, foreign), EXDEV);
	assert_ptr_equal(sharc_peek(&holder->next), kept);
	assert_count(kept, 2);
	assert_count(foreign, 1);
	sharc_release(foreign);
	finish_heap(other, 0);
	sharc_release(kept);
	sharc_release(holder);
}

TEST(field_compare_and_store)
{
	struct node *holder = new_node(heap), *first = new_node(heap), *second = new_node(heap);
	void *tagged = sharc_int(7, NULL);

	assert_fails(sharc_compare_and_store(&holder->next, first, second), EAGAIN);
	assert_ok(sharc_compare_and_store(&holder->next, NULL, first));
	assert_fails(sharc_compare_and_store(&holder->next, NULL, second), EAGAIN);
	assert_fails(sharc_compare_and_store(&holder->next, second, first), EAGAIN);
	assert_ok(sharc_compare_and_store(&holder->next, first, first));
	assert_count(first, 2);
	assert_count(second, 1);

	assert_ok(sharc_compare_and_store(&holder->next, first, tagged));
	assert_ok(sharc_compare_and_store(&holder->next, tagged, second));
	assert_count(first, 1);
	assert_count(second, 2);
	sharc_release(first);
	sharc_release(second);
	sharc_release(holder);
}

TEST(field_compare_and_store_loses_no_update)
{
	const uint64_t each = scaled(2000, 200000);
	const sharc_class *cls = node_class(heap);
	struct node *counter = new_node(heap), *latest = new_node(heap);
	struct child children[3];

	assert_ok(sharc_store(&counter->next, latest));
	sharc_release(latest);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		if (!in_child(&children[i]))
			continue;
		for (uint64_t done = 0; done < each;) {
			struct node *old = must(sharc_load(&counter->next));
			struct node *new = must(sharc_new(cls));

			new->id = old->id + 1;
			done += !sharc_compare_and_store(&counter->next, old, new);
			sharc_release(old);
			sharc_release(new);
		}
		_exit(0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		child_join(&children[i]);
	latest = sharc_peek(&counter->next);
	assert_int_equal(latest->id, each * ARRAY_SIZE(children));
	assert_objects(heap, 2);
	sharc_release(counter);
}

TEST(field_outlives_the_process_that_set_it)
{
	struct node *holder = new_node(heap), *node;
	struct child child;

	assert_ok(sharc_publish(heap, "holder", holder, SHARC_WEAK));
	if (in_child(&child)) {
		heap = reopen_heap(heap);
		holder = must(sharc_lookup(heap, "holder"));
		node = new_node(heap);
		node->id = 42;
		assert_ok(sharc_store(&holder->next, node));
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
	assert_objects(heap, 2);
	node = must(sharc_load(&holder->next));
	assert_int_equal(node->id, 42);
	assert_count(node, 2);
	sharc_release(node);
	sharc_release(holder);
}

TEST(field_cycle_stays_until_it_is_broken)
{
	struct node *first = new_node(heap), *second = new_node(heap);

	assert_ok(sharc_store(&first->next, second));
	assert_ok(sharc_store(&second->next, first));
	assert_ok(sharc_store(&second->other, second));
	sharc_release(second);
	sharc_release(first);
	assert_objects(heap, 2);
	assert_ok(sharc_check(heap));

	assert_ok(sharc_store(&second->other, NULL));
	/* This store frees the very object that it is made in. */
	assert_ok(sharc_store(&first->next, NULL));
}

TEST(field_of_a_closed_heap_is_reported_and_not_read, .once = true)
{
	sharc_heap *closed = open_heap(NULL, 0);
	struct node *node = new_node(closed);

	sharc_close(closed);
	assert_misuse(assert_null(sharc_load(&node->next)), "load", NULL);
	assert_misuse(assert_null(sharc_peek(&node->next)), "load", NULL);
}
