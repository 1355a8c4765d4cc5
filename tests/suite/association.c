// SPDX-License-Identifier: MIT
/* Associated objects. */
#include <pthread.h>

#include "suite.h"

TEST(association_policies_own_copy_and_lend_as_they_say)
{
	static const unsigned int policies[] = { 0, 1, 3, 0x301, 0x303 };
	SHARC_AUTO struct node *owner = new_node(heap);
	SHARC_AUTO void *contents = sharc_string("helloworld", heap);
	SHARC_AUTO void *value = sharc_mutable_copy(contents, heap);

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
		void *held = policies[i] & 2 ? contents : value;
		uint64_t count = sharc_retain_count(held);
		void *pool = sharc_pool_push();

		assert_ok(sharc_associate(heap, owner, 1, value, policies[i]));
		assert_count(held, count + (policies[i] != 0));
		assert_ptr_equal(sharc_get_associated(heap, owner, 1), held);
		assert_null(sharc_get_associated(heap, owner, 2));
		/* The old value goes by its own policy, not by this one. */
		assert_ok(sharc_associate(heap, owner, 1, NULL, policies[(i + 1) % 5]));
		assert_null(sharc_get_associated(heap, owner, 1));
		assert_count(held, count + (policies[i] > 3));
		sharc_pool_pop(pool);
		assert_count(held, count);
	}
}

TEST(association_assigned_value_is_not_cleared)
{
	SHARC_AUTO struct node *owner = new_node(heap);
	struct node *value = new_node(heap);

	assert_ok(sharc_associate(heap, owner, 0, value, SHARC_ASSIGN));
	sharc_release(value);
	assert_objects(heap, 1);
	assert_ptr_equal(sharc_get_associated(heap, owner, 0), value);
}

static void attach(void *owner, uint64_t key, void *value, unsigned int policy)
{
	assert_ok(sharc_associate(sharc_heap_of(value), owner, key, value, policy));
	sharc_release(value);
}

TEST(association_remove_all_keeps_system_values)
{
	SHARC_AUTO struct node *owner = new_node(heap);

	for (uint64_t key = 0; key < 100; key++)
		attach(owner, key, new_node(heap), SHARC_RETAIN | (key == 7 ? SHARC_SYSTEM : 0));
	attach(owner, 0, new_node(heap), SHARC_RETAIN);
	assert_objects(heap, 101);
	assert_ok(sharc_dissociate_all(heap, owner));
	assert_objects(heap, 2);
	for (uint64_t key = 0; key < 100; key++)
		assert_int_equal(!!sharc_get_associated(heap, owner, key), key == 7);
}

static char order[8];

static void log_finalize(void *object)
{
	const struct node *node = object;

	order[strlen(order)] = (char)node->id;
	if (node->id == 'o')
		assert_non_null(sharc_get_associated(sharc_heap_of(node), node, 2));
}

static struct node *logged(sharc_heap *heap, char id)
{
	struct sharc_class_desc desc = node_desc("logged");
	struct node *node;

	desc.finalize = log_finalize;
	node = must(sharc_new(define_class(heap, desc)));
	node->id = (uint64_t)id;
	return node;
}

TEST(association_ends_after_the_finalizer_and_the_fields)
{
	struct node *owner = logged(heap, 'o'), *field = logged(heap, 'f');

	attach(owner, 1, logged(heap, 's'), SHARC_RETAIN | SHARC_SYSTEM);
	attach(owner, 2, logged(heap, 'a'), SHARC_RETAIN);
	assert_ok(sharc_store(&owner->next, field));
	sharc_release(field);
	sharc_release(owner);
	assert_ok(sharc_sync(heap));
	assert_string_equal(order, "ofas");
}

TEST(association_on_a_tagged_or_immortal_owner_stays_until_removed, .immortals = 1)
{
	void *owners[] = { sharc_int(5, NULL), sharc_string_constant("five", heap) };

	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		attach(owners[i], 1, new_node(heap), SHARC_RETAIN);
		sharc_release(owners[i]);
		assert_objects(heap, 2);
		assert_count(sharc_get_associated(heap, owners[i], 1), 1);
		assert_null(sharc_get_associated(heap, sharc_int(6, NULL), 1));
		assert_ok(sharc_dissociate_all(heap, owners[i]));
	}
}

TEST(association_outlives_the_process_that_made_it_but_not_its_owner)
{
	SHARC_AUTO struct node *shared = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		attach(shared, sharc_key("note"), sharc_string("from the child", heap), SHARC_COPY);
		attach(new_node(heap), 1, new_node(heap), SHARC_RETAIN);
		post_and_pause(&child);
	}
	await(&child);
	assert_objects(heap, 4);
	child_kill(&child);
	assert_objects(heap, 2);
	assert_count(sharc_get_associated(heap, shared, sharc_key("note")), 1);
	assert_null(sharc_get_associated(heap, shared, sharc_key("Note")));
}

TEST(association_refusals_change_nothing, .once = true)
{
	struct sharc_class_desc desc = node_desc("closed");
	SHARC_AUTO struct node *node = new_node(heap);
	sharc_heap *other = open_heap(NULL, 0);
	SHARC_AUTO void *closed = NULL;

	desc.flags = SHARC_CLASS_NO_ASSOCIATIONS;
	closed = must(sharc_new(define_class(heap, desc)));
	assert_fails(sharc_associate(heap, closed, 1, node, SHARC_RETAIN), EPERM);
	assert_fails(sharc_associate(heap, NULL, 1, node, SHARC_RETAIN), EINVAL);
	assert_fails(sharc_associate(NULL, node, 1, node, SHARC_RETAIN), EINVAL);
	assert_fails(sharc_associate(heap, node, 1, node, 2), EINVAL);
	assert_fails(sharc_associate(heap, node, 1, node, SHARC_ASSIGN | SHARC_ATOMIC), EINVAL);
	assert_fails(sharc_associate(heap, node, 1, node, SHARC_COPY), EOPNOTSUPP);
	assert_fails(sharc_associate(heap, node, 1, new_node(other), SHARC_RETAIN), EXDEV);
	assert_fails(sharc_associate(other, node, 1, NULL, SHARC_RETAIN), EXDEV);
	assert_fails(sharc_dissociate_all(other, node), EXDEV);
	assert_null(sharc_get_associated(heap, node, 1));
	assert_count(node, 1);
	finish_heap(other, 1);
}

static void *set_and_get(void *owner)
{
	sharc_heap *heap = sharc_heap_of(owner);

	for (size_t i = 0; i < scaled(300, 100000); i++) {
		SHARC_AUTO_POOL void *pool = sharc_pool_push();

		attach(owner, 1, sharc_string("helloworld", heap), SHARC_COPY | SHARC_ATOMIC);
		assert_int_equal(sharc_string_value(sharc_get_associated(heap, owner, 1), NULL, 0),
				 10);
	}
	return NULL;
}

TEST(thread_atomic_associations_may_race)
{
	SHARC_AUTO struct node *owner = new_node(heap);
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, set_and_get, owner));
	set_and_get(owner);
	assert_ok(pthread_join(thread, NULL));
}
