// SPDX-License-Identifier: MIT
#include "heap.h"

static sharc_heap *the_heap;

void sharc_failed()
{
	fail(std::string("sharc: ") + sharc_error());
}

sharc_heap *heap(const sharc_options &with)
{
	if (!the_heap)
		must(sharc_open(unique_name().c_str(), SHARC_CREATE | SHARC_EXCL, &with,
				&the_heap));
	return the_heap;
}

void attach(const std::string &name)
{
	must(sharc_open(name.c_str(), SHARC_CREATE, nullptr, &the_heap));
}

void close_heap()
{
	if (the_heap)
		sharc_close(the_heap);
	the_heap = nullptr;
}

std::string probe_host()
{
	std::string host = sharc_heap_host(heap());

	close_heap();
	return host;
}

struct sharc_stats stats()
{
	struct sharc_stats figures;

	must(sharc_stats(heap(), &figures));
	return figures;
}

const sharc_class *define(const sharc_class_desc &desc)
{
	const sharc_class *cls;

	must(sharc_class_define(heap(), &desc, &cls));
	return cls;
}

const sharc_class *payload_class()
{
	static const sharc_class *cls = define({ .name = "payload", .size = sizeof(Payload) });

	return cls;
}

const sharc_class *node_class()
{
	static const size_t strong = offsetof(Node, next), weak = offsetof(Node, back);
	static const sharc_class *cls = define({
		.name = "node",
		.size = sizeof(Node),
		.strong = &strong,
		.n_strong = 1,
		.weak = &weak,
		.n_weak = 1,
	});

	return cls;
}

void *new_payload()
{
	return must(sharc_new(payload_class()));
}

void *new_shared()
{
	void *object = new_payload();

	must(sharc_store(&new_node()->next, object));
	return object;
}

void *new_bytes(size_t size)
{
	return must(sharc_alloc(heap(), size, 0));
}

Node *new_node()
{
	return static_cast<Node *>(must(sharc_new(node_class())));
}

sharc_strong *new_strong_array(size_t length)
{
	static const sharc_class *cls = define({ .name = "strongs", .tail = SHARC_TAIL_STRONG });

	return static_cast<sharc_strong *>(must(sharc_new_array(cls, length)));
}

sharc_weak *new_weak_array(size_t length)
{
	static const sharc_class *cls = define({ .name = "weaks", .tail = SHARC_TAIL_WEAK });

	return static_cast<sharc_weak *>(must(sharc_new_array(cls, length)));
}

sharc_strong *populate(sharc_strong *array)
{
	for (size_t i = 0, length = sharc_length(array); i < length; i++) {
		Node *node = new_node();

		must(sharc_store(&array[i], node));
		sharc_release(node);
	}
	return array;
}

sharc_strong *new_population(size_t length)
{
	return populate(new_strong_array(length));
}

Node *new_chain(size_t length)
{
	Node *head = nullptr;

	while (length--) {
		Node *node = new_node();

		must(sharc_store(&node->next, head));
		sharc_release(head);
		head = node;
	}
	return head;
}

void time_reap(const std::function<void()> &body, size_t operations)
{
	sharc_heap *in = heap();
	pid_t victim = parked_helper(body);

	start();
	kill_helper(victim);
	must(sharc_sync(in));
	stop(static_cast<double>(operations));
}
