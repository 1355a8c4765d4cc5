// SPDX-License-Identifier: MIT
/* Classes that do their own counting. */
#include <pthread.h>

#include "suite.h"

static unsigned int retains, releases, finalized;
static void *postponed;

static void *count_retain(void *object)
{
	retains++;
	return sharc_default_retain(object);
}

static void count_release(void *object)
{
	releases++;
	sharc_default_release(object);
}

static uint64_t inflate_count(const void *object)
{
	return 1000 + sharc_default_retain_count(object);
}

static bool has_id(void *object)
{
	return ((struct node *)object)->id;
}

static void postpone(void *object)
{
	assert_null(postponed);
	postponed = object;
}

static void count_finalizer(void *object)
{
	finalized++;
}

static const struct sharc_hooks counting = {
	.retain = count_retain,
	.release = count_release,
	.retain_count = inflate_count,
};

static const sharc_class *hooked_class(sharc_heap *heap, struct sharc_hooks hooks)
{
	struct sharc_class_desc desc = node_desc("hooked");

	desc.hooks = &hooks;
	desc.finalize = count_finalizer;
	return define_class(heap, desc);
}

TEST(hooks_replace_counting_and_are_inherited)
{
	const struct sharc_class_desc heir = { .name = "heir",
					       .size = sizeof(struct node),
					       .super = hooked_class(heap, counting) };
	const sharc_class *classes[] = { heir.super, define_class(heap, heir) };

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		struct node *node = must(sharc_new(classes[i]));

		retains = releases = finalized = 0;
		for (int round = 0; round < 3; round++)
			sharc_release(sharc_retain(node));
		retain_times(node, 300);
		assert_count(node, 1301);
		release_times(node, 301);
		assert_int_equal(retains, 303);
		assert_int_equal(releases, 304);
		assert_int_equal(finalized, 1);
	}
}

TEST(hooks_are_not_called_for_fields_names_or_other_classes, .once = true)
{
	struct node *node = must(sharc_new(hooked_class(heap, counting))), *holder = new_node(heap);

	assert_ok(sharc_store(&holder->next, node));
	assert_ok(sharc_publish(heap, "name", node, 0));
	assert_count(node, 1003);
	assert_ok(sharc_publish(heap, "name", NULL, 0));
	sharc_release(sharc_retain(holder));
	sharc_release(holder);
	sharc_default_release(node);
	assert_int_equal(retains + releases, 0);
	assert_int_equal(finalized, 1);
}

TEST(hooks_are_balanced_by_reading_an_association, .once = true)
{
	struct node *node = must(sharc_new(hooked_class(heap, counting))), *owner = new_node(heap);

	for (unsigned int atomic = 0; atomic < 2; atomic++) {
		void *pool = sharc_pool_push();

		assert_ok(sharc_associate(heap, owner, 1, node,
					  SHARC_RETAIN | atomic * SHARC_ATOMIC));
		assert_ptr_equal(sharc_get_associated(heap, owner, 1), node);
		sharc_pool_pop(pool);
		assert_int_equal(releases, retains);
	}
	sharc_release(owner);
	sharc_release(node);
}

TEST(hooks_belong_to_the_process_that_gave_them, .once = true)
{
	struct node *node = must(sharc_new(hooked_class(heap, counting)));
	struct child child;

	assert_ok(sharc_publish(heap, "name", node, SHARC_WEAK));
	if (in_child(&child)) {
		node = sharc_retain(must(sharc_lookup(reopen_heap(heap), "name")));
		assert_count(node, 3);
		sharc_release(node);
		assert_int_equal(retains + releases, 0);
		_exit(0);
	}
	child_join(&child);
	sharc_release(node);
}

TEST(hooks_can_refuse_a_weak_store, .once = true)
{
	const struct sharc_hooks hooks = { .allows_weak = has_id };
	struct node *node = must(sharc_new(hooked_class(heap, hooks)));
	sharc_weak variable = { 0 }, *const slots[] = { &node->back, &variable };

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		node->id = false;
		assert_misuse(assert_fails(sharc_weak_store(slots[i], node), ESTALE), NULL,
			      "hooked");
		node->id = true;
		assert_ok(sharc_weak_store(slots[i], node));
		assert_ptr_equal(weak_target(slots[i]), node);
		node->id = false;
		assert_ok(sharc_weak_store_or_null(slots[i], node));
		assert_null(sharc_weak_load(slots[i]));
	}
	sharc_release(node);
}

TEST(hooks_can_refuse_a_weak_load, .once = true)
{
	const struct sharc_hooks hooks = { .retain_weak = has_id };
	struct node *node = must(sharc_new(hooked_class(heap, hooks)));
	sharc_weak variable = { 0 }, *const slots[] = { &node->back, &variable };

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		node->id = false;
		assert_ok(sharc_weak_store(slots[i], node));
		assert_null(sharc_weak_load(slots[i]));
		assert_count(node, 1);
		node->id = true;
		assert_ptr_equal(weak_target(slots[i]), node);
		assert_ok(sharc_weak_store(slots[i], NULL));
	}
	sharc_release(node);
}

/* Leaves a dying object in `postponed`, which owns another and which @watcher points to. */
static void postpone_a_teardown(sharc_heap *heap, struct node *watcher)
{
	const struct sharc_hooks hooks = { .teardown = postpone };
	struct node *node = must(sharc_new(hooked_class(heap, hooks))), *owned = new_node(heap);

	assert_ok(sharc_store(&node->next, owned));
	assert_ok(sharc_weak_store(&watcher->back, node));
	sharc_release(owned);
	sharc_release(node);
	assert_ptr_equal(postponed, node);
}

static void *tear_down(void *object)
{
	sharc_teardown(object);
	return NULL;
}

TEST(thread_finishes_a_teardown_that_a_hook_postponed, .once = true)
{
	struct node *watcher = new_node(heap);
	pthread_t thread;

	postpone_a_teardown(heap, watcher);
	assert_objects(heap, 3);
	assert_count(postponed, 0);
	assert_null(sharc_try_retain(postponed));
	assert_null(sharc_weak_load(&watcher->back));
	assert_int_equal(finalized, 0);
	assert_ok(sharc_check(heap));

	assert_int_equal(pthread_create(&thread, NULL, tear_down, postponed), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(finalized, 1);
	assert_objects(heap, 1);
	sharc_release(watcher);
}

TEST(hooks_postponed_teardown_is_finished_after_a_death, .once = true)
{
	struct node *watcher = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		postpone_a_teardown(heap, watcher);
		post_and_pause(&child);
	}
	await(&child);
	assert_objects(heap, 3);
	child_kill(&child);
	assert_objects(heap, 1);
	sharc_release(watcher);
}

TEST(hooks_teardown_of_a_live_object_is_misuse, .once = true)
{
	struct node *node = new_node(heap);

	assert_misuse(sharc_teardown(node), NULL, "node");
	assert_count(node, 1);
	sharc_release(node);
}

TEST(hooks_still_run_after_a_forked_child_gives_a_reference_away)
{
	struct node *node = sharc_retain(must(sharc_new(hooked_class(heap, counting))));
	sharc_queue *queue = must(sharc_queue_new(heap, 1, 0));
	struct child child;

	if (in_child(&child)) {
		assert_ok(sharc_give(queue, node, 0));
		retains = releases = 0;
		for (int i = 0; i < 10; i++)
			sharc_release(sharc_retain(node));
		assert_int_equal(retains, 10);
		assert_int_equal(releases, 10);
		_exit(0);
	}
	child_join(&child);
	sharc_release(queue);
	release_times(node, 2);
}

TEST(hooks_give_back_only_the_object_itself, .once = true)
{
	const sharc_class *cls = hooked_class(heap, (struct sharc_hooks){ .teardown = postpone });
	struct node *node = must(sharc_new(cls));

	sharc_release(node);
	assert_misuse(sharc_teardown(&node->other), "teardown", NULL);
	sharc_teardown(node);
}
