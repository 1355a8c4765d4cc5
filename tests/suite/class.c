// SPDX-License-Identifier: MIT
/* Defining classes and subclasses. */
#include "suite.h"

#define MAX_CLASSES 16384
#define MAX_FIELDS 16384

#define STRONG(...)                                \
	.strong = (const size_t[]){ __VA_ARGS__ }, \
	.n_strong = ARRAY_SIZE(((const size_t[]){ __VA_ARGS__ }))
#define WEAK(...)                                \
	.weak = (const size_t[]){ __VA_ARGS__ }, \
	.n_weak = ARRAY_SIZE(((const size_t[]){ __VA_ARGS__ }))

struct subnode {
	struct node node;
	sharc_strong extra;
	sharc_weak watched;
};

static const sharc_class *subnode_class(sharc_heap *heap)
{
	return define_class(heap, (struct sharc_class_desc){
					  .name = "subnode",
					  .size = sizeof(struct subnode),
					  STRONG(offsetof(struct subnode, extra)),
					  WEAK(offsetof(struct subnode, watched)),
					  .super = node_class(heap),
				  });
}

TEST(class_describes_its_objects, .once = true)
{
	const sharc_class *cls = node_class(heap);
	struct node *node = must(sharc_new(cls));

	assert_ptr_equal(node_class(heap), cls);
	assert_ptr_not_equal(define_class(heap, node_desc("twin")), cls);
	assert_ptr_equal(sharc_class_of(node), cls);
	assert_string_equal(sharc_class_name(cls), "node");
	assert_int_equal(sharc_size(node), sizeof(*node));
	assert_int_equal(sharc_length(node), 0);
	assert_null(sharc_class_of(NULL));
	assert_null(sharc_class_of(sharc_int(1, NULL)));
	assert_objects(heap, 1);
	sharc_release(node);
}

TEST(class_is_the_same_in_every_process, .once = true)
{
	struct child child;
	struct node *node;

	if (in_child(&child)) {
		heap = reopen_heap(heap);
		define_class(heap, node_desc("first"));
		assert_ok(sharc_publish(heap, "node", new_node(heap), 0));
		_exit(0);
	}
	child_join(&child);
	node = must(sharc_lookup(heap, "node"));
	assert_string_equal(sharc_class_name(sharc_class_of(node)), "node");
	assert_ptr_equal(sharc_class_of(node), node_class(heap));
	assert_ok(sharc_publish(heap, "node", NULL, 0));
	sharc_release(node);
}

TEST(class_name_keeps_its_layout, .once = true)
{
	const sharc_class *base =
		define_class(heap, (struct sharc_class_desc){ .name = "base", .size = 8 });
	const struct sharc_class_desc layout = { .name = "c", .size = 32, STRONG(8), WEAK(16) };
	const struct sharc_class_desc others[] = {
		{ .name = "c", .size = 40, STRONG(8), WEAK(16) },
		{ .name = "c", .size = 32, STRONG(24), WEAK(16) },
		{ .name = "c", .size = 32, STRONG(16), WEAK(8) },
		{ .name = "c", .size = 32, STRONG(8, 16) },
		{ .name = "c", .size = 32, STRONG(8) },
		{ .name = "c", .size = 32, STRONG(8), WEAK(16), .tail = SHARC_TAIL_BYTES },
		{ .name = "c", .size = 32, STRONG(8), WEAK(16), .flags = SHARC_CLASS_RAW_ISA },
		{ .name = "c", .size = 32, STRONG(8), WEAK(16), .super = base },
	};
	const sharc_class *cls = define_class(heap, layout), *other;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_fails(sharc_class_define(heap, &others[i], &other), EEXIST);
	assert_ptr_equal(define_class(heap, layout), cls);
}

TEST(class_fields_may_come_in_any_order, .once = true)
{
	struct sharc_class_desc desc = node_desc("node");
	const sharc_class *cls = node_class(heap);

	desc.strong = (const size_t[]){ offsetof(struct node, other), offsetof(struct node, next) };
	assert_ptr_equal(define_class(heap, desc), cls);
}

TEST(class_bad_layouts_are_refused, .once = true)
{
	const sharc_class *node = node_class(heap), *cls;
	struct sharc_class_desc bad[] = {
		{ .size = 16, STRONG(4) },
		{ .size = 16, WEAK(1) },
		{ .size = 16, STRONG(16) },
		{ .size = 12, WEAK(8) },
		{ .size = 16, STRONG(SIZE_MAX - 7) },
		{ .size = 16, STRONG(4 * GiB) },
		{ .size = 8 * GiB, STRONG(4 * GiB) },
		{ .size = 16, STRONG(8, 8) },
		{ .size = 16, STRONG(0), WEAK(0) },
		{ .size = 16, .n_strong = 1 },
		{ .size = 16, .n_weak = 1 },
		{ .size = 16, .strong = (const size_t[]){ 0 }, .n_strong = SIZE_MAX },
		{ .size = SIZE_MAX },
		{ .size = 16, .tail = SHARC_TAIL_WEAK + 1 },
		{ .size = 12, .tail = SHARC_TAIL_STRONG },
		{ .size = 16, .flags = 1u << 31 },
		{ .size = sizeof(struct node) - 8, .super = node },
		{ .size = 64, .super = node, WEAK(offsetof(struct node, next)) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		bad[i].name = text("bad%zu", i);
		if (sharc_class_define(heap, &bad[i], &cls) != -EINVAL)
			fail_msg("layout %zu was not refused as invalid: %s", i, sharc_error());
		/* The refusal left the name free. */
		define_class(heap, node_desc(bad[i].name));
	}
}

TEST(class_names_are_checked, .once = true)
{
	char *longest = text("%*s", SHARC_NAME_MAX, "x");
	struct sharc_class_desc desc = node_desc("");
	const sharc_class *cls;

	assert_fails(sharc_class_define(heap, &desc, &cls), EILSEQ);
	desc.name = NULL;
	assert_fails(sharc_class_define(heap, &desc, &cls), EILSEQ);
	desc.name = "sharc.mine";
	assert_fails(sharc_class_define(heap, &desc, &cls), EILSEQ);
	desc.name = text("%sx", longest);
	assert_fails(sharc_class_define(heap, &desc, &cls), ENAMETOOLONG);
	assert_string_equal(sharc_class_name(define_class(heap, node_desc(longest))), longest);
}

TEST(class_cannot_extend_one_of_another_heap, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct sharc_class_desc desc = { .name = "sub", .size = 64, .super = node_class(other) };
	const sharc_class *cls;

	assert_fails(sharc_class_define(heap, &desc, &cls), EINVAL);
	finish_heap(other, 0);
}

TEST(class_count_is_limited, .once = true)
{
	struct sharc_class_desc desc = node_desc(NULL);
	const sharc_class *cls, *last = NULL;
	size_t defined = 0;

	for (;; defined++) {
		desc.name = text("class%zu", defined);
		if (sharc_class_define(heap, &desc, &cls) || defined > MAX_CLASSES)
			break;
		last = cls;
	}
	assert_fails(sharc_class_define(heap, &desc, &cls), ENOSPC);
	/* The library's own classes count too. */
	assert_in_range(defined, MAX_CLASSES - 64, MAX_CLASSES);
	assert_string_equal(sharc_class_name(define_class(heap, node_desc("class0"))), "class0");
	sharc_release(must(sharc_new(last)));
}

TEST(class_with_the_most_fields, .once = true)
{
	static size_t offsets[MAX_FIELDS + 1];
	struct sharc_class_desc desc = { .name = "wide",
					 .size = sizeof(offsets),
					 .strong = offsets,
					 .n_strong = MAX_FIELDS + 1 };
	struct node *node = new_node(heap);
	const sharc_class *cls;
	sharc_strong *fields;

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		offsets[i] = i * sizeof(*fields);
	assert_fails(sharc_class_define(heap, &desc, &cls), EINVAL);
	desc.n_strong = MAX_FIELDS;
	fields = must(sharc_new(define_class(heap, desc)));
	assert_ok(sharc_store(&fields[0], node));
	assert_ok(sharc_store(&fields[MAX_FIELDS - 1], node));
	assert_fails(sharc_store(&fields[MAX_FIELDS], node), EFAULT);
	assert_count(node, 3);
	sharc_release(fields);
	assert_count(node, 1);
	sharc_release(node);
}

TEST(class_subclass_inherits_fields, .once = true)
{
	struct subnode *sub = must(sharc_new(subnode_class(heap)));
	struct node *node = new_node(heap);

	assert_ok(sharc_store(&sub->node.next, node));
	assert_ok(sharc_store(&sub->extra, node));
	assert_ok(sharc_weak_store(&sub->node.back, node));
	assert_ok(sharc_weak_store(&sub->watched, node));
	assert_count(node, 3);
	assert_ok(sharc_check(heap));
	sharc_release(sub);
	assert_count(node, 1);
	assert_int_equal(synced_stats(heap).weak_entries, 0);
	sharc_release(node);
}

TEST(class_kind_follows_the_chain, .once = true)
{
	const struct sharc_class_desc desc = { .name = "leaf",
					       .size = sizeof(struct subnode),
					       .super = subnode_class(heap) };
	const sharc_class *cls = define_class(heap, desc);
	void *leaf = must(sharc_new(cls)), *node = new_node(heap);

	assert_true(sharc_is_kind_of(leaf, cls));
	assert_true(sharc_is_kind_of(leaf, subnode_class(heap)));
	assert_true(sharc_is_kind_of(leaf, node_class(heap)));
	assert_false(sharc_is_kind_of(leaf, define_class(heap, node_desc("twin"))));
	assert_false(sharc_is_kind_of(node, cls));
	assert_false(sharc_is_kind_of(NULL, cls));
	assert_false(sharc_is_kind_of(sharc_int(1, NULL), cls));
	sharc_release(leaf);
	sharc_release(node);
}
