// SPDX-License-Identifier: MIT
/* A class with two strong fields and a weak one, for any test to use. */
#include "suite.h"

#define CHAIN_BUFFER (4096 - 16) /* fills its block */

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

struct node *new_buffers(sharc_heap *heap, size_t bytes)
{
	const sharc_class *cls = node_class(heap);
	struct node *chain = NULL;

	for (size_t made = 0; made < bytes; made += CHAIN_BUFFER) {
		struct node *node = must(sharc_new(cls));
		void *buffer = memset(must(sharc_alloc(heap, CHAIN_BUFFER, 0)), 1, CHAIN_BUFFER);

		assert_ok(sharc_store(&node->other, buffer));
		assert_ok(sharc_store(&node->next, chain));
		assert_ok(sharc_weak_store(&node->back, chain));
		sharc_release(buffer);
		sharc_release(chain);
		chain = node;
	}
	return chain;
}

size_t read_buffers(struct node *chain)
{
	size_t bytes = 0;

	for (; chain; chain = sharc_peek(&chain->next)) {
		char *buffer = must(sharc_load(&chain->other));

		assert_ptr_equal(weak_target(&chain->back), sharc_peek(&chain->next));
		bytes += buffer[CHAIN_BUFFER - 1] * sharc_size(buffer);
		sharc_release(buffer);
	}
	return bytes;
}
