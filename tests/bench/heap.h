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

/* The compiler can neither fold the two halves of a pair together nor start one outside its loop. */
[[gnu::always_inline]] inline void retain_release(void *object)
{
	sharc_release(opaque(sharc_retain(opaque(object))));
}

[[gnu::always_inline]] inline void load_release(const sharc_strong *field)
{
	sharc_release(opaque(must(sharc_load(opaque(field)))));
}

[[gnu::always_inline]] inline void load_release(const sharc_weak *weak)
{
	sharc_release(opaque(must(sharc_weak_load(opaque(weak)))));
}

/* The first call creates the heap, with @options. */
sharc_heap *heap(const sharc_options &options = {});
/* Makes heap() the one called @name, which the first process to ask for it creates. */
void attach(const std::string &name);
void close_heap();
struct sharc_stats stats();
/* "module" or "keeper".  Call it before heap(), which it leaves closed. */
std::string probe_host();

const sharc_class *define(const sharc_class_desc &desc);
const sharc_class *payload_class();
const sharc_class *node_class();
void *new_payload();
/* An object that this process holds, and that others could reach. */
void *new_shared();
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

/* Times from the kill of a helper that has run @body until its references are gone. */
void time_reap(const std::function<void()> &body, size_t operations);

#endif
