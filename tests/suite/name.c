// SPDX-License-Identifier: MIT
/* Publishing objects and looking them up. */
#include "suite.h"

static void assert_named(sharc_heap *heap, const char *name, void *object)
{
	assert_ptr_equal(sharc_lookup(heap, name), object);
	sharc_release(object);
}

TEST(name_owns_its_object)
{
	struct node *first = new_node(heap), *second = new_node(heap);

	assert_null_errno(sharc_lookup(heap, "name"), ENOENT);
	assert_ok(sharc_publish(heap, "name", first, 0));
	assert_count(first, 2);
	sharc_release(first);
	for (int i = 0; i < 300; i++)
		assert_ptr_equal(sharc_lookup(heap, "name"), first);
	assert_count(first, 301);
	release_times(first, 300);
	assert_ok(sharc_publish(heap, "name", first, 0));
	assert_count(first, 1);

	assert_ok(sharc_publish(heap, "name", second, 0));
	assert_objects(heap, 1);
	assert_ok(sharc_publish(heap, "name", NULL, 0));
	assert_count(second, 1);
	assert_null_errno(sharc_lookup(heap, "name"), ENOENT);
	assert_fails(sharc_publish(heap, "name", NULL, 0), ENOENT);
	sharc_release(second);
}

TEST(name_weak_goes_with_its_object, .once = true)
{
	struct node *node = new_node(heap);

	assert_ok(sharc_publish(heap, "name", node, 0));
	assert_ok(sharc_publish(heap, "name", node, SHARC_WEAK));
	assert_ok(sharc_publish(heap, "alias", node, SHARC_WEAK));
	assert_count(node, 1);
	assert_named(heap, "name", node);
	assert_fails(sharc_publish(heap, "name", node, SHARC_EXCL), EEXIST);
	assert_ok(sharc_check(heap));

	sharc_release(node);
	assert_null_errno(sharc_lookup(heap, "name"), ENOENT);
	assert_fails(sharc_publish(heap, "alias", NULL, 0), ENOENT);
	assert_ok(sharc_publish(heap, "name", sharc_int(1, NULL), SHARC_EXCL | SHARC_WEAK));
	assert_named(heap, "name", sharc_int(1, NULL));
}

TEST(name_weak_replaced_is_not_removed_by_the_old_object, .once = true)
{
	struct node *old = new_node(heap), *new = new_node(heap);

	assert_ok(sharc_publish(heap, "name", old, SHARC_WEAK));
	assert_ok(sharc_publish(heap, "name", new, SHARC_WEAK));
	sharc_release(old);
	assert_named(heap, "name", new);
	sharc_release(new);
}

TEST(name_errors_change_nothing, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct node *kept = new_node(heap), *node = new_node(heap), *foreign = new_node(other);
	char *longest = text("%*s", SHARC_NAME_MAX, "a/b\n"), *too_long = text("%sx", longest);

	assert_ok(sharc_publish(heap, longest, kept, SHARC_EXCL | SHARC_WEAK));
	assert_fails(sharc_publish(heap, longest, node, SHARC_EXCL), EEXIST);
	assert_fails(sharc_publish(heap, longest, foreign, 0), EXDEV);
	assert_fails(sharc_publish(heap, longest, node, SHARC_PERSIST), EINVAL);
	assert_fails(sharc_publish(heap, too_long, node, 0), ENAMETOOLONG);
	assert_fails(sharc_publish(heap, "", node, 0), EILSEQ);
	assert_fails(sharc_publish(heap, NULL, node, 0), EILSEQ);
	assert_null_errno(sharc_lookup(heap, too_long), ENAMETOOLONG);
	assert_null_errno(sharc_lookup(heap, ""), EILSEQ);
	assert_null_errno(sharc_lookup(other, longest), ENOENT);

	assert_named(heap, longest, kept);
	assert_count(node, 1);
	sharc_release(foreign);
	finish_heap(other, 0);
	sharc_release(node);
	sharc_release(kept);
}

TEST(name_table_holds_many, .once = true)
{
	const sharc_class *cls = node_class(heap);
	const size_t n = scaled(1000, 100000);

	for (size_t i = 0; i < n; i++) {
		struct node *node = must(sharc_new(cls));

		node->id = i;
		assert_ok(sharc_publish(heap, text("%zu", i), node, SHARC_EXCL));
		sharc_release(node);
	}
	assert_objects(heap, n);
	assert_ok(sharc_check(heap));
	for (size_t i = 0; i < n; i++) {
		struct node *node = must(sharc_lookup(heap, text("%zu", i)));

		assert_int_equal(node->id, i);
		assert_ok(sharc_publish(heap, text("%zu", i), NULL, 0));
		sharc_release(node);
	}
}

TEST(name_outlives_its_publisher, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		assert_ok(sharc_publish(heap, "strong", new_node(heap), 0));
		assert_ok(sharc_publish(heap, "weak", new_node(heap), SHARC_WEAK));
		post_and_pause(&child);
	}
	await(&child);
	sharc_release(must(sharc_lookup(heap, "weak")));
	child_kill(&child);
	assert_objects(heap, 1);
	assert_null_errno(sharc_lookup(heap, "weak"), ENOENT);
	sharc_release(must(sharc_lookup(heap, "strong")));
	assert_ok(sharc_publish(heap, "strong", NULL, 0));
}
