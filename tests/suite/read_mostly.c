// SPDX-License-Identifier: MIT
/* How an object of a read-mostly class ends: later than its death, but once, and unasked. */
#include <linux/membarrier.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdatomic.h>

#include "suite.h"

#define LONG 100000

static atomic_uint finalized, hooked, barriers;

static void count_finalized(void *object)
{
	finalized++;
	poison(object);
}

static const sharc_class *plain_class(sharc_heap *heap)
{
	return define_class(heap, read_mostly_desc("plain"));
}

static const sharc_class *mortal_class(sharc_heap *heap)
{
	struct sharc_class_desc desc = read_mostly_desc("mortal");

	desc.finalize = count_finalized;
	return define_class(heap, desc);
}

TEST(read_mostly_is_dying_under_a_cursor)
{
	struct node *holder = new_node(heap), *node;
	sharc_cursor cursor = { 0 };
	sharc_weak variable = { 0 };

	give_chain(&holder->next, mortal_class(heap), 2);
	node = sharc_cursor_follow(&cursor, &holder->next);
	assert_ok(sharc_weak_store(&holder->back, node));
	assert_ok(sharc_weak_store(&variable, node));
	assert_ok(sharc_weak_store(&node->back, holder));
	assert_count(node, 1);
	assert_ptr_equal(sharc_try_retain(node), node);
	assert_ok(sharc_store(&holder->next, NULL));
	sharc_release(node);

	/* The same before the host has looked at it, and after. */
	for (int round = 0; round < 2; round++) {
		assert_null(sharc_try_retain(node));
		assert_count(node, 0);
		assert_null(sharc_weak_load(&holder->back));
		assert_null(sharc_weak_load(&variable));
		assert_ptr_equal(weak_target(&node->back), holder);
		assert_misuse(sharc_retain(node), "retain", "mortal");
		assert_misuse(sharc_store(&holder->other, node), "store", "mortal");
		assert_objects(heap, 3);
		assert_int_equal(finalized, 0);
	}
	/* What it holds is alive, and can be saved. */
	node = must(sharc_try_retain(sharc_cursor_follow(&cursor, &node->next)));
	sharc_cursor_clear(&cursor);
	assert_objects(heap, 2);
	assert_int_equal(finalized, 1);
	assert_int_equal(node->id, 2);
	sharc_release(node);
	sharc_release(holder);
	assert_objects(heap, 0);
	assert_int_equal(finalized, 2);
	assert_ok(sharc_weak_store(&variable, NULL));
}

TEST(read_mostly_that_was_never_shared_ends_at_once)
{
	sharc_release(must(sharc_new(mortal_class(heap))));
	assert_int_equal(finalized, 1);
}

TEST(read_mostly_is_inherited)
{
	struct sharc_class_desc desc = { .name = "sub",
					 .size = sizeof(struct node),
					 .super = plain_class(heap) };
	struct node *holder = new_node(heap);
	sharc_cursor cursor = { 0 };

	give_chain(&holder->next, define_class(heap, desc), 1);
	assert_count(sharc_cursor_follow(&cursor, &holder->next), 1);
	sharc_cursor_clear(&cursor);
	sharc_release(holder);
}

static void count_hooked(void *object)
{
	unsigned int before = finalized;

	hooked++;
	assert_int_equal(((struct node *)object)->id, 1);
	sharc_teardown(object);
	assert_int_equal(finalized, before);
}

static void end_with_a_hook(sharc_heap *heap, void (*finalize)(void *object))
{
	struct sharc_class_desc desc = read_mostly_desc("hooked");
	struct node *holder = new_node(heap), *node;
	sharc_cursor cursor = { 0 };

	desc.finalize = finalize;
	desc.hooks = &(struct sharc_hooks){ .teardown = count_hooked };
	give_chain(&holder->next, define_class(heap, desc), 1);
	node = sharc_cursor_follow(&cursor, &holder->next);
	sharc_release(holder);
	assert_objects(heap, 1);
	assert_int_equal(node->id, 1);
	sharc_cursor_clear(&cursor);
	assert_objects(heap, 0);
	assert_int_equal(hooked, 1);
	assert_int_equal(finalized, !!finalize);
}

TEST(read_mostly_meets_its_teardown_hook_once)
{
	end_with_a_hook(heap, NULL);
}

TEST(read_mostly_meets_its_teardown_hook_and_finalizer_once)
{
	end_with_a_hook(heap, count_finalized);
}

TEST(read_mostly_is_finalized_by_a_close)
{
	sharc_heap *second = open_heap(NULL, 0);
	struct node *holder = new_node(second);

	give_chain(&holder->next, mortal_class(second), 3);
	give_chain(&holder->other, mortal_class(second), 2);
	must(sharc_cursor_follow(&(sharc_cursor){ 0 }, &holder->next));
	assert_ok(sharc_store(&holder->next, NULL));
	sharc_close(second);
	assert_int_equal(finalized, 5);
}

/* Only the host may act meanwhile, so this reads the field's bits and makes no call. */
static void await_freeing(const sharc_weak *weak)
{
	while (__atomic_load_n(&weak->bits, __ATOMIC_RELAXED))
		usleep(1000);
}

TEST(read_mostly_is_freed_without_a_sync, .once = true, .timeout = 30)
{
	struct node *holder = new_node(heap), *node;
	sharc_cursor cursor = { 0 };

	for (int round = 0; round < 6; round++) {
		give_chain(&holder->next, plain_class(heap), 2);
		node = sharc_cursor_follow(&cursor, &holder->next);
		assert_ok(sharc_weak_store(&holder->back, sharc_peek(&node->next)));
		if (round % 3)
			sharc_cursor_clear(&cursor);
		assert_ok(sharc_store(&holder->next, NULL));
		if (!(round % 3)) {
			assert_objects(heap, 3);
			sharc_cursor_clear(&cursor);
		}
		await_freeing(&holder->back);
	}
	sharc_release(holder);
}

TEST(read_mostly_is_finalized_without_a_sync, .once = true, .timeout = 30)
{
	const sharc_class *cls = mortal_class(heap);
	struct node *holder = new_node(heap);

	while (!finalized) {
		give_chain(&holder->next, cls, 1);
		usleep(1000);
	}
	sharc_release(holder);
}

TEST(read_mostly_garbage_does_not_fill_a_heap, .once = true, .options.max_bytes = 16 * MiB)
{
	const sharc_class *classes[] = { plain_class(heap), mortal_class(heap) };
	struct node *holder = new_node(heap);

	for (unsigned int i = 0; i < 200; i++) {
		struct node *node = must(sharc_new(classes[i / 100]));

		give(&node->other, must(sharc_alloc(heap, MiB, SHARC_UNINIT)));
		give(&holder->next, node);
	}
	sharc_release(holder);
	assert_objects(heap, 0);
	assert_int_equal(finalized, 100);
}

TEST(read_mostly_small_garbage_loses_no_finalizer, .once = true, .options.max_bytes = 16 * MiB)
{
	const sharc_class *cls = mortal_class(heap);
	struct node *holder = new_node(heap);

	for (unsigned int i = 0; i < 3000; i++) {
		struct node *node = must(sharc_new(cls));

		give(&node->other, must(sharc_alloc(heap, 20 * KiB, SHARC_UNINIT)));
		give(&holder->next, node);
	}
	sharc_release(holder);
	assert_objects(heap, 0);
	assert_int_equal(finalized, 3000);
}

static void free_long_chains(sharc_heap *heap)
{
	struct node *holder = new_node(heap);

	give_chain(&holder->next, plain_class(heap), LONG);
	give_chain(&holder->other, mortal_class(heap), LONG);
	/* Each node of this one has two references from the one before. */
	for (struct node *node = sharc_peek(&holder->next); node; node = sharc_peek(&node->next))
		assert_ok(sharc_store(&node->other, sharc_peek(&node->next)));
	sharc_release(holder);
	assert_objects(heap, 0);
	assert_int_equal(finalized, LONG);
}

TEST(read_mostly_long_chains_are_freed, .once = true, .host = "module")
{
	free_long_chains(heap);
}

static void *count_barriers(void *listener)
{
	struct seccomp_notif_resp *response;
	struct seccomp_notif *request;

	assert_ok(seccomp_notify_alloc(&request, &response));
	for (;;) {
		*request = (struct seccomp_notif){ 0 };
		if (seccomp_notify_receive((intptr_t)listener, request))
			continue;
		assert_in_range(++barriers, 1, LONG / 500);
		*response =
			(struct seccomp_notif_resp){ .id = request->id,
						     .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		seccomp_notify_respond((intptr_t)listener, response);
	}
	return NULL;
}

/* The keeper inherits a filter that reports each of its barriers to this process. */
TEST(read_mostly_long_chains_take_few_barriers, .once = true, .host = "keeper", .no_heap = true)
{
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));

	assert_ok(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(membarrier), 1,
				   SCMP_A0(SCMP_CMP_EQ, MEMBARRIER_CMD_GLOBAL_EXPEDITED)));
	assert_ok(seccomp_load(filter));
	assert_ok(pthread_create(&(pthread_t){ 0 }, NULL, count_barriers,
				 (void *)(intptr_t)seccomp_notify_fd(filter)));
	seccomp_release(filter);
	heap = open_heap(NULL, 0);
	free_long_chains(heap);
	assert_int_not_equal(barriers, 0);
	finish_heap(heap, 0);
}
