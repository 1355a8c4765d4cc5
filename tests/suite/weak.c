// SPDX-License-Identifier: MIT
/* Weak fields, weak variables and the weak tables. */
#include "suite.h"

#define assert_weak_entries(heap, count) assert_int_equal(synced_stats(heap).weak_entries, count)

static void follow_the_target(sharc_heap *heap, sharc_weak *weak)
{
	struct node *first = new_node(heap), *second = new_node(heap);

	assert_null(sharc_weak_load(weak));
	assert_ok(sharc_weak_store(weak, first));
	assert_ok(sharc_weak_store(weak, first));
	assert_count(first, 1);
	assert_weak_entries(heap, 1);
	assert_ptr_equal(sharc_weak_load(weak), first);
	assert_count(first, 2);

	assert_ok(sharc_weak_store_or_null(weak, second));
	assert_weak_entries(heap, 1);
	release_times(first, 2);
	assert_ptr_equal(weak_target(weak), second);
	sharc_release(second);
	assert_null(sharc_weak_load(weak));
	assert_weak_entries(heap, 0);

	assert_ok(sharc_weak_store(weak, sharc_int(-7, NULL)));
	assert_ptr_equal(sharc_weak_load(weak), sharc_int(-7, NULL));
	assert_weak_entries(heap, 0);
	assert_ok(sharc_weak_store(weak, NULL));
	assert_null(sharc_weak_load(weak));
}

TEST(weak_field_follows_its_target)
{
	struct node *holder = new_node(heap);

	follow_the_target(heap, &holder->back);
	sharc_release(holder);
}

TEST(weak_variable_follows_its_target)
{
	sharc_weak variable = { 0 };

	follow_the_target(heap, &variable);
}

TEST(weak_variable_is_not_a_users_object, .once = true)
{
	struct node *node = new_node(heap);
	sharc_weak variable = { 0 };

	assert_ok(sharc_weak_store(&variable, node));
	assert_objects(heap, 1);
	assert_ok(sharc_weak_store(&variable, NULL));
	assert_weak_entries(heap, 0);
	sharc_release(node);
}

TEST(weak_variable_moves_between_heaps, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct node *ours = new_node(heap), *theirs = new_node(other);
	sharc_weak variable = { 0 };

	assert_ok(sharc_weak_store(&variable, theirs));
	assert_ptr_equal(weak_target(&variable), theirs);
	assert_ok(sharc_weak_store(&variable, ours));
	assert_weak_entries(other, 0);
	sharc_release(theirs);
	finish_heap(other, 0);
	assert_ptr_equal(weak_target(&variable), ours);
	assert_ok(sharc_weak_store(&variable, NULL));
	sharc_release(ours);
}

TEST(weak_field_must_be_declared_and_in_the_same_heap, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct node *holder = new_node(heap), *foreign = new_node(other), local = { 0 };
	sharc_weak *bytes = must(sharc_alloc(heap, 64, 0)), variable = { 0 };

	assert_ok(sharc_weak_store(&holder->back, holder));
	assert_fails(sharc_weak_store((sharc_weak *)&holder->next, holder), EFAULT);
	assert_fails(sharc_weak_store((sharc_weak *)&holder->id, holder), EFAULT);
	assert_fails(sharc_weak_store(bytes, holder), EFAULT);
	assert_fails(sharc_weak_store(&holder->back, foreign), EXDEV);
	assert_fails(sharc_weak_store(&holder->back, &local), EXDEV);
	assert_fails(sharc_weak_store(&variable, &local), EXDEV);
	assert_ptr_equal(weak_target(&holder->back), holder);
	assert_int_equal(holder->next.bits | holder->id | bytes->bits | variable.bits, 0);
	sharc_release(foreign);
	finish_heap(other, 0);
	sharc_release(bytes);
	sharc_release(holder);
}

TEST(weak_never_gives_the_next_object_at_the_address, .once = true)
{
	struct node *holder = new_node(heap), *old = new_node(heap), *keeper = new_node(heap);
	const sharc_class *cls = node_class(heap);
	struct node *node = NULL;
	sharc_weak variable = { 0 };

	assert_ok(sharc_weak_store(&holder->back, old));
	assert_ok(sharc_weak_store(&variable, old));
	sharc_release(old);
	assert_ok(sharc_sync(heap));
	for (int tries = 0; node != old; tries++) {
		assert_in_range(tries, 0, 100000);
		node = must(sharc_new(cls));
		assert_ok(sharc_store(&node->next, sharc_peek(&keeper->next)));
		assert_ok(sharc_store(&keeper->next, node));
		sharc_release(node);
	}
	assert_null(sharc_weak_load(&holder->back));
	assert_null(sharc_weak_load(&variable));
	assert_ok(sharc_weak_store(&variable, NULL));
	sharc_release(keeper);
	sharc_release(holder);
}

/* Four referrers fit in an entry, and its set then grows at 5, 7, 13 and so on. */
TEST(weak_referrers_outgrow_their_entry, .once = true)
{
	static const size_t counts[] = { 1, 4, 5, 6, 7, 12, 13, 25, 1000 };
	const sharc_class *cls = node_class(heap);
	static struct node *holders[1000];

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct node *target = new_node(heap);

		for (size_t j = 0; j < counts[i]; j++) {
			holders[j] = must(sharc_new(cls));
			assert_ok(sharc_weak_store(&holders[j]->back, target));
		}
		assert_weak_entries(heap, 1);
		assert_ok(sharc_check(heap));

		/* A referrer that has left must not be cleared with the others. */
		for (size_t j = 0; j < counts[i]; j += 3)
			assert_ok(sharc_weak_store(&holders[j]->back, holders[j]));
		assert_ok(sharc_check(heap));
		sharc_release(target);
		for (size_t j = 0; j < counts[i]; j++) {
			assert_ptr_equal(weak_target(&holders[j]->back), j % 3 ? NULL : holders[j]);
			sharc_release(holders[j]);
		}
		assert_weak_entries(heap, 0);
	}
}

/* Enough for each of 8 tables to reach 1024 buckets, at which size they also shrink. */
TEST(weak_tables_grow_and_shrink, .once = true, .options.stripes = 8)
{
	static struct node *nodes[4096];
	const size_t n = ARRAY_SIZE(nodes);
	const sharc_class *cls = node_class(heap);

	for (size_t i = 0; i < n; i++)
		nodes[i] = must(sharc_new(cls));
	for (size_t i = 0; i < n; i++)
		assert_ok(sharc_weak_store(&nodes[i]->back, nodes[(i + 64) % n]));
	assert_weak_entries(heap, n);
	assert_ok(sharc_check(heap));

	for (size_t i = 0; i < n; i++)
		if (i % 64)
			sharc_release(nodes[i]);
	assert_weak_entries(heap, n / 64);
	assert_ok(sharc_check(heap));
	for (size_t i = 0; i < n; i += 64) {
		assert_ptr_equal(weak_target(&nodes[i]->back), i + 64 < n ? nodes[i + 64] : NULL);
		sharc_release(nodes[i]);
	}
}

TEST(weak_load_spills_like_a_retain)
{
	struct node *holder = new_node(heap), *target = new_node(heap);

	assert_ok(sharc_weak_store(&holder->back, target));
	for (int i = 0; i < 600; i++)
		assert_ptr_equal(sharc_weak_load(&holder->back), target);
	assert_count(target, 601);
	release_times(target, 601);
	assert_null(sharc_weak_load(&holder->back));
	sharc_release(holder);
}

TEST(weak_clears_when_the_last_holder_is_killed)
{
	struct node *holder = new_node(heap);
	sharc_weak variable = { 0 };
	struct child child;
	void *target;

	if (in_child(&child)) {
		assert_ok(sharc_weak_store(&holder->back, new_node(heap)));
		assert_ok(sharc_weak_store(&variable, holder));
		post_and_pause(&child);
	}
	await(&child);
	target = must(sharc_weak_load(&holder->back));
	assert_ok(sharc_weak_store(&variable, target));
	sharc_release(target);
	assert_weak_entries(heap, 2);

	child_kill(&child);
	assert_weak_entries(heap, 0);
	assert_null(sharc_weak_load(&holder->back));
	assert_null(sharc_weak_load(&variable));
	assert_ok(sharc_weak_store(&variable, NULL));
	sharc_release(holder);
}

TEST(weak_field_never_set_costs_no_host_call, .once = true)
{
	const sharc_class *cls = node_class(heap);
	uint64_t calls;

	sharc_release(must(sharc_new(cls)));
	calls = stats_of(heap).host_calls;
	for (int i = 0; i < 100; i++) {
		struct node *node = must(sharc_new(cls));

		assert_null(sharc_weak_load(&node->back));
		sharc_release(node);
	}
	assert_int_equal(stats_of(heap).host_calls, calls);
}

/* Without its descriptors the child cannot say that the fields are gone, so they must stay. */
TEST(weak_fields_stay_while_the_host_cannot_hear_of_their_end, .once = true)
{
	static struct node *holders[20000];
	const size_t words = 2 * MiB / sizeof(uint64_t);
	const sharc_class *cls = node_class(heap);
	void *target = must(sharc_alloc(heap, 8, 0));
	uint64_t *buffer, bits;
	struct child child;

	if (in_child(&child)) {
		for (size_t i = 0; i < ARRAY_SIZE(holders); i++) {
			holders[i] = must(sharc_new(cls));
			assert_ok(sharc_weak_store(&holders[i]->back, target));
		}
		post(&child, holders[0]->back.bits);
		closefrom(3);
		for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
			sharc_release(holders[i]);
		_exit(0);
	}
	bits = await(&child);
	child_join(&child);
	assert_objects(heap, 1);

	buffer = must(sharc_alloc(heap, words * sizeof(*buffer), 0));
	for (size_t i = 0; i < words; i++)
		buffer[i] = bits;
	sharc_release(target);
	assert_objects(heap, 1);
	for (size_t i = 0; i < words; i++)
		assert_int_equal(buffer[i], bits);
	sharc_release(buffer);
}
