// SPDX-License-Identifier: MIT
/* Retain and release: the inline count, the side tables, raw isa words and immortals. */
#include "suite.h"

/* Half the range of the inline count, which is what a spill or a borrow moves. */
static size_t half(void)
{
	return (size_t)1 << (suite.options.inline_rc_bits - 1);
}

static void assert_moves(sharc_heap *heap, uint64_t spills, uint64_t borrows, uint64_t entries)
{
	struct sharc_stats stats = stats_of(heap);

	assert_int_equal(stats.spills, spills);
	assert_int_equal(stats.borrows, borrows);
	assert_int_equal(stats.side_entries, entries);
}

static const sharc_class *raw_class(sharc_heap *heap)
{
	struct sharc_class_desc desc = node_desc("raw");

	desc.flags = SHARC_CLASS_RAW_ISA;
	return define_class(heap, desc);
}

TEST(count_rises_and_falls)
{
	struct node *node = new_node(heap);

	for (uint64_t count = 1; count < 600; count++) {
		assert_count(node, count);
		assert_ptr_equal(count % 2 ? sharc_retain(node) : sharc_try_retain(node), node);
	}
	for (uint64_t count = 600; count > 0; count--) {
		assert_count(node, count);
		assert_int_equal(sharc_is_unique(node), count == 1);
		sharc_release(node);
	}
}

TEST(count_ignores_null_and_tagged_values, .once = true)
{
	void *tagged = sharc_int(7, NULL);

	assert_null(sharc_retain(NULL));
	assert_null(sharc_try_retain(NULL));
	assert_null(sharc_make_immortal(NULL));
	sharc_release(NULL);
	assert_count(NULL, 0);
	assert_false(sharc_is_unique(NULL));

	assert_ptr_equal(sharc_retain(tagged), tagged);
	assert_ptr_equal(sharc_try_retain(tagged), tagged);
	assert_ptr_equal(sharc_make_immortal(tagged), tagged);
	release_times(tagged, 5);
	assert_count(tagged, UINT64_MAX);
	assert_false(sharc_is_unique(tagged));
	assert_int_equal(sharc_size(tagged) + sharc_size(NULL), 0);
}

TEST(count_spills_and_borrows_by_halves, .options.always_cas = 1)
{
	struct node *node = new_node(heap);

	retain_times(node, 2 * half() - 2);
	assert_moves(heap, 0, 0, 0);
	sharc_retain(node);
	assert_moves(heap, 1, 0, 1);
	retain_times(node, half() - 1);
	assert_moves(heap, 1, 0, 1);
	sharc_retain(node);
	assert_moves(heap, 2, 0, 1);
	assert_count(node, 3 * half());

	/* An inline count of zero is a live object while the side table has the rest. */
	release_times(node, half());
	assert_moves(heap, 2, 0, 1);
	assert_count(node, 2 * half());
	assert_ok(sharc_check(heap));
	sharc_release(must(sharc_try_retain(node)));

	sharc_release(node);
	assert_moves(heap, 2, 1, 1);
	release_times(node, half() - 1);
	assert_moves(heap, 2, 1, 1);
	sharc_release(node);
	assert_moves(heap, 2, 2, 0);
	assert_count(node, half() - 1);
	release_times(node, half() - 1);
}

TEST(count_hovering_at_the_limit_spills_once)
{
	struct node *node = new_node(heap);
	uint64_t calls;

	retain_times(node, 2 * half() - 1);
	assert_moves(heap, 1, 0, 1);
	calls = stats_of(heap).host_calls;
	for (int i = 0; i < 1000; i++) {
		sharc_release(node);
		sharc_retain(node);
	}
	assert_int_equal(stats_of(heap).host_calls, calls);
	release_times(node, 2 * half());
}

TEST(count_has_eight_inline_bits_by_default, .once = true, .no_heap = true)
{
	struct node *node;

	assert_ok(sharc_open(NULL, 0, NULL, &heap));
	node = new_node(heap);
	retain_times(node, 254);
	assert_moves(heap, 0, 0, 0);
	sharc_retain(node);
	assert_moves(heap, 1, 0, 1);
	release_times(node, 256);
	finish_heap(heap, 0);
}

TEST(count_sums_processes_fields_and_names)
{
	struct node *node = new_node(heap), *holder = new_node(heap);
	struct child child;

	assert_ok(sharc_store(&holder->next, node));
	assert_ok(sharc_publish(heap, "node", node, 0));
	if (in_child(&child)) {
		retain_times(node, 2 * half());
		/* This leaves the child a spare unit, which is not a reference. */
		sharc_release(sharc_retain(node));
		post_and_pause(&child);
	}
	await(&child);
	assert_count(node, 4 + 2 * half());
	assert_int_equal(stats_of(heap).side_entries, 1);
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	assert_count(node, 3);
	assert_ok(sharc_publish(heap, "node", NULL, 0));
	sharc_release(holder);
	assert_count(node, 1);
	sharc_release(node);
}

TEST(count_is_unique_only_without_other_owners)
{
	struct node *node = new_node(heap), *holder = new_node(heap);
	struct child child;

	assert_ok(sharc_weak_store(&holder->back, node));
	assert_true(sharc_is_unique(node));
	assert_ok(sharc_store(&holder->next, node));
	assert_false(sharc_is_unique(node));
	sharc_release(holder);
	assert_true(sharc_is_unique(node));

	if (in_child(&child))
		post_and_pause(&child);
	await(&child);
	assert_false(sharc_is_unique(node));
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	assert_true(sharc_is_unique(node));
	sharc_release(node);
}

/* Grows every stripe's side table, then empties it in another order. */
static void spill_many_objects(sharc_heap *heap)
{
	static struct node *nodes[1000];
	const sharc_class *cls = node_class(heap);

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		nodes[i] = must(sharc_new(cls));
		retain_times(nodes[i], 3 + i % 3);
	}
	assert_int_equal(stats_of(heap).side_entries, ARRAY_SIZE(nodes));
	assert_ok(sharc_check(heap));
	for (size_t n = 0; n < ARRAY_SIZE(nodes); n++) {
		size_t i = n * 7 % ARRAY_SIZE(nodes);

		assert_count(nodes[i], 4 + i % 3);
		release_times(nodes[i], 4 + i % 3);
	}
}

TEST(count_fills_64_stripes, .once = true, .options = { .inline_rc_bits = 2 })
{
	spill_many_objects(heap);
}

TEST(count_fills_8_stripes, .once = true, .options = { .inline_rc_bits = 2, .stripes = 8 })
{
	spill_many_objects(heap);
}

TEST(count_of_a_raw_isa_is_kept_by_the_host, .once = true)
{
	const struct sharc_class_desc heir = { .name = "heir",
					       .size = sizeof(struct node),
					       .super = raw_class(heap) };
	const sharc_class *classes[] = { heir.super, define_class(heap, heir) };

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		struct node *raw = must(sharc_new(classes[i]));
		uint64_t calls = stats_of(heap).host_calls;

		assert_count(raw, 1);
		assert_true(sharc_is_unique(raw));
		retain_times(raw, 10);
		assert_in_range(stats_of(heap).host_calls - calls, 10, UINT64_MAX);
		assert_int_equal(stats_of(heap).side_entries, 1);
		assert_count(raw, 11);
		assert_false(sharc_is_unique(raw));
		assert_ok(sharc_check(heap));
		release_times(raw, 11);
		assert_objects(heap, 0);
	}
}

TEST(count_of_a_raw_isa_follows_fields_and_deaths)
{
	struct node *raw = must(sharc_new(raw_class(heap))), *holder = new_node(heap);
	struct child child;

	assert_ok(sharc_store(&holder->next, raw));
	assert_ok(sharc_weak_store(&holder->back, raw));
	if (in_child(&child)) {
		assert_ptr_equal(sharc_load(&holder->next), raw);
		assert_ptr_equal(sharc_weak_load(&holder->back), raw);
		assert_ptr_equal(sharc_try_retain(raw), raw);
		post_and_pause(&child);
	}
	await(&child);
	assert_count(raw, 6);
	assert_ok(sharc_store(&holder->next, NULL));
	sharc_release(raw);
	assert_count(raw, 4);
	child_kill(&child);
	assert_objects(heap, 1);
	assert_null(sharc_weak_load(&holder->back));
	sharc_release(holder);
}

static void outlive_every_owner(sharc_heap *heap, struct node *node)
{
	struct node *holder = new_node(heap);
	struct child child;

	retain_times(node, 300);
	assert_ok(sharc_store(&holder->next, node));
	assert_ok(sharc_weak_store(&holder->back, node));
	if (in_child(&child)) {
		assert_ptr_equal(sharc_make_immortal(node), node);
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
	assert_ok(sharc_store(&holder->next, NULL));
	release_times(node, 1000);
	assert_ok(sharc_sync(heap));
	assert_count(node, UINT64_MAX);
	assert_false(sharc_is_unique(node));
	assert_ptr_equal(sharc_weak_load(&holder->back), node);
	sharc_release(holder);
}

TEST(count_of_an_immortal_never_falls, .immortals = 2)
{
	outlive_every_owner(heap, new_node(heap));
	outlive_every_owner(heap, must(sharc_new(raw_class(heap))));
}

TEST(count_of_an_immortal_outlives_its_only_holder, .once = true, .immortals = 2)
{
	struct child child;

	if (in_child(&child)) {
		struct node *node = sharc_make_immortal(new_node(heap));

		assert_ok(sharc_store(&node->next, new_node(heap)));
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
}
