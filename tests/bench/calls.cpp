// SPDX-License-Identifier: MIT
/* The rest of the interface, at small and large sizes. */
#include <fcntl.h>
#include <unistd.h>

#include "heap.h"
#include "patterns.h"

#define BESIDE_HOST .peers = { beside("floor_ioctl"), beside("floor_socket") }

ROW(call_create, "heap created and closed", .peers = { beside("boost_create") }, .parallel = true)
{
	loop([] {
		sharc_heap *anonymous;

		must(sharc_open(nullptr, 0, nullptr, &anonymous));
		sharc_close(anonymous);
	});
}

ROW(call_open, "existing heap opened and closed", .peers = { beside("boost_open") },
    .parallel = true)
{
	std::string name = unique_name();
	sharc_heap *opened;

	parked_helper([&] { must(sharc_open(name.c_str(), SHARC_CREATE, nullptr, &opened)); });
	loop([&] {
		must(sharc_open(name.c_str(), 0, nullptr, &opened));
		sharc_close(opened);
	});
}

ROW(call_define, "class found again", BESIDE_HOST)
{
	loop([] { define({ .name = "again", .size = 48 }); });
}

ROW(call_sync, "sync with nothing to do", BESIDE_HOST)
{
	loop([in = heap()] { must(sharc_sync(in)); });
}

ROW(call_retain_count, "retain count", .peers = { beside("floor_call") })
{
	loop([object = new_payload()] { keep(sharc_retain_count(object)); });
}

ROW(call_size, "size of an object", .peers = { beside("floor_call") })
{
	loop([object = new_bytes(100)] { keep(sharc_size(object)); });
}

ROW(call_kind_of, "class test", .peers = { beside("floor_call") })
{
	loop([node = new_node(), cls = node_class()] { keep(sharc_is_kind_of(node, cls)); });
}

ROW(call_heap_of, "heap of an address", .peers = { beside("floor_call") })
{
	loop([object = new_payload()] { must(sharc_heap_of(object)); });
}

ROW(call_alloc, "{}B allocated + freed, untouched", .peers = { beside("libc_malloc") },
    .sizes = { 1, 1000, 20000, MiB, GiB })
{
	loop([=, in = heap()] { sharc_release(must(sharc_alloc(in, size, SHARC_UNINIT))); });
}

ROW(call_alloc_used, "{}B allocated, zeroed, written + freed",
    .peers = { beside("libc_calloc_touch") }, .sizes = { 1000, 100000, 8 * MiB })
{
	loop([=] {
		void *bytes = new_bytes(size);

		touch(bytes, size);
		sharc_release(bytes);
	});
}

ROW(call_scatter, "{} allocated, then freed in another order", .peers = { beside("std_scatter") },
    .sizes = { 100, 200000 })
{
	run_side("hot_scatter", size);
}

ROW(call_deep, "retain + release, {} deep", .peers = { beside("boost_copy") },
    .sizes = { 100, 100000 })
{
	auto climb = [=, object = new_payload()] {
		for (size_t i = 0; i < size; i++)
			sharc_retain(opaque(object));
		for (size_t i = 0; i < size; i++)
			sharc_release(opaque(object));
	};

	loop(climb, static_cast<double>(size));
}

ROW(call_lookup, "lookup + release, among {} names", .peers = { beside("boost_find") },
    .sizes = { 10, 10000 }, .samples = 3)
{
	auto add = [](const char *name) {
		void *object = new_payload();

		must(sharc_publish(heap(), name, object, 0));
		sharc_release(object);
	};

	time_names(size, add, [in = heap()](const char *name) {
		sharc_release(must(sharc_lookup(in, name)));
	});
}

ROW(call_fork, "fork, exit and reap, {} references held", .peers = { beside("floor_fork") },
    .sizes = { 1, MILLION }, .parallel = true)
{
	for (size_t i = 0; i < size; i++)
		new_payload();
	while (more()) {
		start();
		join_helper(helper([] { _exit(0); }));
		must(sharc_sync(heap()));
		stop(1);
	}
}

template <class Build> static void time_teardown(size_t size, Build build)
{
	while (more()) {
		void *root = build(size);

		start();
		sharc_release(root);
		stop(static_cast<double>(size));
	}
}

ROW(call_teardown_array, "teardown, each of {} objects in an array",
    .peers = { beside("std_teardown") }, .sizes = { 100, MILLION })
{
	time_teardown(size, new_population);
}

ROW(call_teardown_chain, "teardown, each of {} objects in a chain",
    .peers = { beside("std_teardown") }, .sizes = { 100, MILLION })
{
	time_teardown(size, new_chain);
}

ROW(call_threads_retain, "retain + release, {} threads on one object",
    .peers = { beside("std_copy_threads") }, .sizes = { 32 }, .parallel = true)
{
	crowd(THREADS, size, [object = new_payload()] { retain_release(object); });
}

ROW(call_threads_load, "strong load + release, {} threads on one field",
    .peers = { beside("std_load_threads") }, .sizes = { 2, 32 }, .parallel = true)
{
	sharc_strong *field = new_population(1);

	crowd(THREADS, size, [=] { load_release(field); });
}

ROW(call_threads_new, "allocate + free, {} threads", .peers = { beside("std_make_threads") },
    .sizes = { 2, 32 }, .parallel = true)
{
	crowd(THREADS, size,
	      [cls = payload_class()] { sharc_release(opaque(must(sharc_new(cls)))); });
}

/* Times inspect() per object of a heap that has @size. */
template <class Inspect> static void time_walk(size_t size, Inspect inspect)
{
	new_population(size);
	while (more()) {
		start();
		inspect();
		stop(static_cast<double>(size));
	}
}

ROW(call_stats, "statistics, each of {} objects", .sizes = { 10, 100000 })
{
	time_walk(size, stats);
}

ROW(call_check, "heap check, each of {} objects", .sizes = { 10, 100000 })
{
	time_walk(size, [] { must(sharc_check(heap())); });
}

ROW(call_dump, "dump, each of {} objects", .sizes = { 10, 100000 })
{
	int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);

	time_walk(size, [=] { must(sharc_dump(heap(), sink)); });
}

ROW(call_list, "list of heaps", BESIDE_HOST)
{
	heap();
	loop([] { must(sharc_list([](const sharc_heap_info *, void *) { return 0; }, nullptr)); });
}
