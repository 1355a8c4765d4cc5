// SPDX-License-Identifier: MIT
/* The paths that make no system call, and the goals for them. */
#include "heap.h"
#include "patterns.h"

/* A node whose fields both refer to @target, which is thereby open to other processes. */
static Node *new_holder(void *target)
{
	Node *holder = new_node();

	must(sharc_store(&holder->next, target));
	must(sharc_weak_store(&holder->back, target));
	return holder;
}

static Node *new_sole_holder()
{
	void *object = new_payload();
	Node *holder = new_holder(object);

	sharc_release(object);
	return holder;
}

static void use_heap(void *object)
{
	retain_release(object);
	sharc_release(new_payload());
}

ROW(hot_retain, "retain + release of a held object",
    .peers = { faster(2, "boost_copy"), beside("std_copy"), beside("gobject_ref") },
    .instructions = 30)
{
	void *object = new_shared();

	loop([=] { retain_release(object); });
}

ROW(hot_retain_threaded, "retain + release, after several threads",
    .peers = { faster(2, "boost_copy_threaded"), beside("std_copy_threaded") })
{
	void *object = new_shared();

	parked_threads([=] { use_heap(object); });
	loop([=] { retain_release(object); });
}

ROW(hot_retain_processes, "retain + release, {} processes on one object",
    .peers = { faster(8, "boost_copy_processes") }, .sizes = { 2 }, .parallel = true)
{
	void *object = new_shared();

	crowd(PROCESSES, size, [=] { retain_release(object); });
}

ROW(hot_retain_threads, "retain + release, {} threads on one object",
    .peers = { faster(2, "std_copy_threads") }, .sizes = { 2 }, .parallel = true)
{
	crowd(THREADS, size, [object = new_shared()] { retain_release(object); });
}

ROW(hot_load_threads, "strong load + release, {} threads on one held object",
    .peers = { faster(2, "std_lock_threads"), faster(2, "std_load_threads") }, .sizes = { 2 },
    .parallel = true)
{
	crowd(THREADS, size, [holder = new_holder(new_payload())] { load_release(&holder->next); });
}

ROW(hot_retain_cas, "retain + release, one CAS per call", .peers = { within(1.3, "floor_cas") })
{
	heap({ .always_cas = 1 });

	void *object = new_shared();

	loop([=] { retain_release(object); });
}

ROW(hot_load_held, "strong load + release, object held", .peers = { faster(2, "boost_lock") })
{
	Node *holder = new_holder(new_payload());

	loop([=] { load_release(&holder->next); });
}

ROW(hot_weak_load_held, "weak load + release, object held",
    .peers = { faster(2, "boost_lock"), beside("std_lock"), beside("gobject_weak_get") })
{
	Node *holder = new_holder(new_payload());

	loop([=] { load_release(&holder->back); });
}

ROW(hot_load, "strong load + release, object not held", .peers = { faster(1, "boost_lock") })
{
	Node *holder = new_sole_holder();

	loop([=] { load_release(&holder->next); });
}

ROW(hot_weak_load, "weak load + release, object not held", .peers = { faster(1, "boost_lock") })
{
	Node *holder = new_sole_holder();

	loop([=] { load_release(&holder->back); });
}

static void time_store(void *first, void *second)
{
	auto step = [=, field = &new_node()->next] {
		must(sharc_store(opaque(field), opaque(first)));
		must(sharc_store(opaque(field), opaque(second)));
	};

	loop(step, 2);
}

ROW(hot_store_held, "strong store, values held", .peers = { within(1.6, "boost_assign") })
{
	time_store(new_payload(), new_payload());
}

ROW(hot_store, "strong store, values not held", .peers = { within(1.6, "boost_assign") })
{
	time_store(sharc_peek(&new_sole_holder()->next), sharc_peek(&new_sole_holder()->next));
}

ROW(hot_new, "allocate + free, 48 bytes",
    .peers = { faster(30, "boost_make"), faster(2, "std_make"), beside("boost_allocate"),
	       beside("gobject_new") })
{
	const sharc_class *cls = payload_class();

	loop([=] { sharc_release(opaque(must(sharc_new(cls)))); });
}

ROW(hot_new_threaded, "allocate + free, after several threads",
    .peers = { beside("std_make_threaded") })
{
	const sharc_class *cls = payload_class();
	void *object = new_shared();

	parked_threads([=] { use_heap(object); });
	loop([=] { sharc_release(opaque(must(sharc_new(cls)))); });
}

ROW(hot_scatter, "{} allocated, then freed in another order",
    .peers = { faster(2, "std_scatter"), beside("boost_scatter") }, .sizes = { 1000, 5000, 10000 })
{
	auto make = [cls = payload_class()] { return must(sharc_new(cls)); };

	time_scatter(size, make, [](void *object) { sharc_release(object); });
}

ROW(hot_scatter_mixed, "{} of mixed sizes allocated, then freed",
    .peers = { faster(2, "std_scatter_mixed") }, .sizes = { 10000 })
{
	auto make = [in = heap(), sizes = MixedSizes()]() mutable {
		return must(sharc_alloc(in, sizes.next() * sizeof(Payload), 0));
	};

	time_scatter(size, make, [](void *object) { sharc_release(object); });
}

ROW(hot_relay, "allocated in one process, freed in another", .peers = { faster(10, "boost_relay") },
    .parallel = true)
{
	const sharc_class *cls = payload_class();
	sharc_strong *slots = new_strong_array(RELAY_SLOTS);
	auto fill = [=](size_t i) {
		void *object = must(sharc_new(cls));

		must(sharc_store(&slots[i], object));
		sharc_release(object);
	};

	time_relay(PROCESSES, fill, [=](size_t i) { must(sharc_store(&slots[i], nullptr)); });
}

ROW(hot_new_weak, "allocate + weak store + release",
    .peers = { faster(2, "boost_make_weak"), beside("gobject_new_weak") })
{
	const sharc_class *cls = payload_class();
	Node *holder = new_node();

	loop([=] {
		void *object = must(sharc_new(cls));

		must(sharc_weak_store(&holder->back, object));
		sharc_release(object);
	});
}

ROW(hot_tagged, "tagged value made and read", .instructions = 13)
{
	auto round_trip = [] {
		int64_t unknown = 42, value;
		void *tagged;

		/* The compiler must not fold an inline version away. */
		asm volatile("" : "+r"(unknown));
		tagged = sharc_int(unknown, nullptr);
		asm volatile("" : "+r"(tagged));
		sharc_int_value(tagged, &value);
		return value;
	};

	if (round_trip() != 42)
		fail("the value changed");
	loop([=] { keep(round_trip()); });
}
