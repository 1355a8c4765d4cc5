// SPDX-License-Identifier: MIT
/* Objects whose length is chosen at allocation. */
#include <sys/mman.h>

#include "suite.h"

struct array {
	sharc_strong label;
	uint64_t id;
	union {
		char byte;
		sharc_strong strong;
		sharc_weak weak;
	} items[];
};

static const size_t lengths[] = { 0, 1, 2, 7, 100, 5000 };

static const sharc_class *array_class(sharc_heap *heap, enum sharc_tail tail)
{
	static const size_t strong[] = { offsetof(struct array, label) };
	const struct sharc_class_desc desc = { .name = text("array%d", tail),
					       .size = offsetof(struct array, items),
					       .strong = strong,
					       .n_strong = ARRAY_SIZE(strong),
					       .tail = tail };

	return define_class(heap, desc);
}

static struct array *new_array(sharc_heap *heap, enum sharc_tail tail, size_t length)
{
	struct array *array = must(sharc_new_array(array_class(heap, tail), length));

	assert_int_equal(sharc_length(array), length);
	assert_int_equal(sharc_size(array),
			 sizeof(*array) + length * (tail == SHARC_TAIL_BYTES ? 1 : 8));
	return array;
}

TEST(tail_of_bytes_holds_no_fields, .once = true)
{
	struct node *node = new_node(heap);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct array *array = new_array(heap, SHARC_TAIL_BYTES, lengths[i]);

		memset(array->items, 0x10, lengths[i]);
		assert_ok(sharc_store(&array->label, node));
		if (lengths[i] >= sizeof(sharc_strong))
			assert_fails(sharc_store(&array->items[0].strong, node), EFAULT);
		assert_ok(sharc_check(heap));
		sharc_release(array);
		assert_count(node, 1);
	}
	sharc_release(node);
}

TEST(tail_of_strong_fields_owns_each_element)
{
	struct node *node = new_node(heap);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct array *array = new_array(heap, SHARC_TAIL_STRONG, lengths[i]);

		for (size_t j = 0; j < lengths[i]; j++) {
			assert_null(sharc_load(&array->items[j].strong));
			assert_ok(sharc_store(&array->items[j].strong, node));
		}
		assert_count(node, 1 + lengths[i]);
		assert_ok(sharc_check(heap));
		sharc_release(array);
		assert_count(node, 1);
	}
	sharc_release(node);
}

TEST(tail_of_weak_fields_is_cleared_and_unregistered, .once = true)
{
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct array *array = new_array(heap, SHARC_TAIL_WEAK, lengths[i]);
		struct node *targets[] = { new_node(heap), new_node(heap) };

		for (size_t j = 0; j < lengths[i]; j++)
			assert_ok(sharc_weak_store(&array->items[j].weak, targets[j % 2]));
		assert_ok(sharc_check(heap));
		sharc_release(targets[1]);
		for (size_t j = 0; j < lengths[i]; j++)
			assert_ptr_equal(weak_target(&array->items[j].weak),
					 j % 2 ? NULL : targets[0]);
		sharc_release(array);
		assert_int_equal(synced_stats(heap).weak_entries, 0);
		sharc_release(targets[0]);
	}
}

TEST(tail_has_bounds_and_one_kind, .once = true)
{
	struct array *strong = new_array(heap, SHARC_TAIL_STRONG, 2);
	struct array *weak = new_array(heap, SHARC_TAIL_WEAK, 2);
	struct node *node = new_node(heap);

	assert_fails(sharc_store(&strong->items[2].strong, node), EFAULT);
	assert_fails(sharc_store((sharc_strong *)&strong->id, node), EFAULT);
	assert_fails(sharc_weak_store(&strong->items[0].weak, node), EFAULT);
	assert_fails(sharc_weak_store(&weak->items[2].weak, node), EFAULT);
	assert_fails(sharc_store(&weak->items[0].strong, node), EFAULT);
	sharc_release(node);
	sharc_release(weak);
	sharc_release(strong);
}

TEST(tail_length_is_checked, .once = true)
{
	const sharc_class *cls = array_class(heap, SHARC_TAIL_STRONG), *plain = node_class(heap);
	struct array *empty = must(sharc_new(cls));

	assert_int_equal(sharc_length(empty), 0);
	assert_null_errno(sharc_new_array(plain, 1), EINVAL);
	assert_null_errno(sharc_new_array(cls, SIZE_MAX), ENOMEM);
	assert_null_errno(sharc_new_array(cls, SIZE_MAX / 8 + 2), ENOMEM);
	sharc_release(empty);
}

TEST(tail_is_torn_down_by_the_host_after_a_death)
{
	const sharc_class *cls = node_class(heap);
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		struct array *strong = new_array(heap, SHARC_TAIL_STRONG, 20000);
		struct array *weak = new_array(heap, SHARC_TAIL_WEAK, 20000);

		assert_ok(sharc_store(&strong->label, weak));
		assert_ok(sharc_weak_store(&weak->items[19999].weak, node));
		assert_ok(sharc_store(&strong->items[19999].strong, node));
		for (size_t i = 0; i < 19999; i += 7) {
			void *element = must(sharc_new(cls));

			assert_ok(sharc_store(&strong->items[i].strong, element));
			sharc_release(element);
		}
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
	assert_objects(heap, 1);
	assert_count(node, 1);
	assert_int_equal(stats_of(heap).weak_entries, 0);
	sharc_release(node);
}

static size_t resident_pages(const void *start, size_t size)
{
	size_t pages = size / getpagesize(), count = 0;
	unsigned char *vector = must(malloc(pages));

	assert_return_code(mincore((void *)start, pages * getpagesize(), vector), errno);
	while (pages--)
		count += vector[pages] & 1;
	free(vector);
	return count;
}

TEST(tail_keeps_its_holes_when_the_host_walks_it, .once = true, .options.max_bytes = GiB)
{
	const size_t length = 32 * MiB, places[] = { 0, 511, 512, length / 2 + 1, length - 1 };
	struct array *array = new_array(heap, SHARC_TAIL_STRONG, length);
	struct node *node = new_node(heap);
	struct child child;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		assert_ok(sharc_store(&array->items[places[i]].strong, node));
	assert_ok(sharc_check(heap));
	shell(0, text("'%s' leaks %s", built("bin/sharc"), suite.name));
	assert_in_range(resident_pages(array, sharc_size(array)), 1, 16);
	if (in_child(&child))
		post_and_pause(&child);
	await(&child);
	sharc_release(array);
	child_kill(&child);
	assert_objects(heap, 1);
	assert_count(node, 1);
	sharc_release(node);
}
