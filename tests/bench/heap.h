/* SPDX-License-Identifier: MIT */
/* The sample's heap and some objects, for the sides that time sharc. */
#ifndef BENCH_HEAP_H
#define BENCH_HEAP_H

#include <sharc.h>

#include "bench.h"

struct Node {
	sharc_strong next;
	sharc_weak back;
	uint64_t words[4];
};

static_assert(sizeof(Node) == sizeof(Payload));

[[noreturn]] void sharc_failed();

inline void must(int result)
{
	if (__builtin_expect(result < 0, 0))
		sharc_failed();
}

template <class T> T *must(T *result)
{
	if (__builtin_expect(!result, 0))
		sharc_failed();
	return result;
}

/* The first call creates the heap, with @options. */
sharc_heap *heap(const sharc_options &options = {});
struct sharc_stats stats();
/* "module" or "keeper".  Call it before heap(), which it leaves closed. */
std::string probe_host();

const sharc_class *define(const sharc_class_desc &desc);
const sharc_class *payload_class();
const sharc_class *node_class();
void *new_payload();
void *new_bytes(size_t size);
Node *new_node();
/* An object that is nothing but @length fields. */
sharc_strong *new_strong_array(size_t length);
sharc_weak *new_weak_array(size_t length);
/* Fills an array with new objects, which only the array holds; or makes such an array. */
sharc_strong *populate(sharc_strong *array);
sharc_strong *new_population(size_t length);
/* The head of @length nodes, each of which holds the next. */
Node *new_chain(size_t length);

#endif
