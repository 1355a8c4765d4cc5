// SPDX-License-Identifier: MIT
/* The hot paths over thousands of objects in random order, with the same goals as for one. */
#include "heap.h"
#include "patterns.h"

/* A row for each layout.  @peer names a pair of LAYOUT_SIDES. */
#define MANY(id, work, goal, factor, peer, ...)                                                  \
	static void time_##id(Layout layout, size_t size);                                       \
	ROW(id, work ", {} objects", .peers = { goal(factor, peer "_many") },                    \
	    .sizes = { 1000, 10000 }, __VA_ARGS__)                                               \
	{                                                                                        \
		time_##id(PACKED, size);                                                         \
	}                                                                                        \
	ROW(id##_scattered, work ", {} scattered", .peers = { goal(factor, peer "_scattered") }, \
	    .sizes = { 10000 }, __VA_ARGS__)                                                     \
	{                                                                                        \
		time_##id(SCATTERED, size);                                                      \
	}                                                                                        \
	static void time_##id(Layout layout, size_t size)

using Fields = std::vector<sharc_strong *>;

/* Each is all that holds its object. */
static Fields new_fields(Layout layout, size_t count)
{
	sharc_strong *next = new_strong_array(SCATTERED_AMONG * count);

	return lay_out(layout, count, [&](size_t payloads) {
		void *object = new_bytes(payloads * sizeof(Payload));

		must(sharc_store(next, object));
		sharc_release(object);
		return next++;
	});
}

static std::vector<void *> values(const Fields &fields, void *read(const sharc_strong *))
{
	std::vector<void *> objects;

	for (sharc_strong *field : fields)
		objects.push_back(must(read(field)));
	return objects;
}

static std::vector<void *> new_held(Layout layout, size_t count)
{
	return values(new_fields(layout, count), sharc_load);
}

static Fields new_fields_of_held(Layout layout, size_t count)
{
	Fields fields = new_fields(layout, count);

	values(fields, sharc_load);
	return fields;
}

MANY(many_retain, "retain + release", faster, 2, "boost_copy")
{
	time_each(new_held(layout, size), [](void *object) { retain_release(object); });
}

MANY(many_load_held, "strong load + release, held", faster, 2, "boost_lock")
{
	time_each(new_fields_of_held(layout, size), [](auto field) { load_release(field); });
}

MANY(many_load, "strong load + release, not held", faster, 1, "boost_lock")
{
	time_each(new_fields(layout, size), [](auto field) { load_release(field); });
}

MANY(many_retain_threads, "retain + release, 2 threads", faster, 2, "std_copy_threads",
     .parallel = true)
{
	time_each_in_threads(new_held(layout, size), [](void *object) { retain_release(object); });
}

MANY(many_load_threads, "load + release, held, 2 threads", faster, 2, "std_lock_threads",
     .parallel = true)
{
	time_each_in_threads(new_fields_of_held(layout, size),
			     [](auto field) { load_release(field); });
}

static void time_stores_of(const std::vector<void *> &objects)
{
	time_stores(
		objects, [] { return &new_node()->next; },
		[](sharc_strong *field, void *value) { must(sharc_store(field, value)); });
}

MANY(many_store_held, "strong store, held", within, 1.6, "boost_assign")
{
	time_stores_of(new_held(layout, size));
}

MANY(many_store, "strong store, not held", within, 1.6, "boost_assign")
{
	time_stores_of(values(new_fields(layout, size), sharc_peek));
}

ROW(many_handover, "retained here, released in another thread, {} in use",
    .peers = { beside("std_handover") }, .sizes = { 1, 1000, 10000 }, .parallel = true)
{
	time_handover(
		new_held(PACKED, size), [](void *object) { return sharc_retain(object); },
		[](void *object) { sharc_release(object); });
}
