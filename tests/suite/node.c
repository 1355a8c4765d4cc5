// SPDX-License-Identifier: MIT
/* A class with two strong fields and a weak one, for any test to use. */
#include "suite.h"

struct sharc_class_desc node_desc(const char *name)
{
	static const size_t strong[] = { offsetof(struct node, next),
					 offsetof(struct node, other) };
	static const size_t weak[] = { offsetof(struct node, back) };

	return (struct sharc_class_desc){
		.name = name,
		.size = sizeof(struct node),
		.strong = strong,
		.n_strong = ARRAY_SIZE(strong),
		.weak = weak,
		.n_weak = ARRAY_SIZE(weak),
	};
}

const sharc_class *define_class(sharc_heap *heap, struct sharc_class_desc desc)
{
	const sharc_class *cls;

	assert_ok(sharc_class_define(heap, &desc, &cls));
	return cls;
}

const sharc_class *node_class(sharc_heap *heap)
{
	return define_class(heap, node_desc("node"));
}

struct node *new_node(sharc_heap *heap)
{
	return must(sharc_new(node_class(heap)));
}

struct sharc_class_desc read_mostly_desc(const char *name)
{
	struct sharc_class_desc desc = node_desc(name);

	desc.flags = SHARC_CLASS_READ_MOSTLY;
	return desc;
}

void poison(void *node)
{
	((struct node *)node)->id = 0;
}

void give(sharc_strong *field, void *value)
{
	assert_ok(sharc_store(field, value));
	sharc_release(value);
}

void give_chain(sharc_strong *field, const sharc_class *cls, size_t length)
{
	struct node *head = NULL;

	for (; length; length--) {
		struct node *node = must(sharc_new(cls));

		node->id = length;
		give(&node->next, head);
		head = node;
	}
	give(field, head);
}

const void *weak_target(const sharc_weak *weak)
{
	void *target = sharc_weak_load(weak);

	sharc_release(target);
	return target;
}

void retain_times(void *object, size_t times)
{
	while (times--)
		sharc_retain(object);
}

void release_times(void *object, size_t times)
{
	while (times--)
		sharc_release(object);
}
