// SPDX-License-Identifier: MIT
/* The paths that make no system call, and the goals for them. */
#include "heap.h"
#include "patterns.h"

static void retain_release(void *object)
{
	sharc_release(sharc_retain(object));
}

/* A node whose fields both refer to @target, which is thereby open to other processes. */
static Node *new_holder(void *target)
{
	Node *holder = new_node();

	must(sharc_store(&holder->next, target));
	must(sharc_weak_store(&holder->back, target));
	return holder;
}

/* An object that this process holds, and that others could reach. */
static void *new_shared()
{
	void *object = new_payload();

	must(sharc_store(&new_node()->next, object));
	return object;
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
    .peers = { faster(3, "boost_copy"), beside("std_copy"), beside("gobject_ref") })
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

ROW(hot_retain_cas, "retain + release, one CAS per call", .peers = { within(1.3, "floor_cas") })
{
	heap({ .always_cas = 1 });

	void *object = new_shared();

	loop([=] { retain_release(object); });
}

ROW(hot_load_held, "strong load + release, object held", .peers = { faster(2, "boost_lock") })
{
	Node *holder = new_holder(new_payload());

	loop([=] { sharc_release(must(sharc_load(&holder->next))); });
}

ROW(hot_weak_load_held, "weak load + release, object held",
    .peers = { faster(2, "boost_lock"), beside("std_lock"), beside("gobject_weak_get") })
{
	Node *holder = new_holder(new_payload());

	loop([=] { sharc_release(must(sharc_weak_load(&holder->back))); });
}

ROW(hot_load, "strong load + release, object not held", .peers = { faster(1, "boost_lock") })
{
	Node *holder = new_sole_holder();

	loop([=] { sharc_release(must(sharc_load(&holder->next))); });
}

ROW(hot_weak_load, "weak load + release, object not held", .peers = { faster(1, "boost_lock") })
{
	Node *holder = new_sole_holder();

	loop([=] { sharc_release(must(sharc_weak_load(&holder->back))); });
}

ROW(hot_store, "strong store over another object", .peers = { beside("boost_assign") })
{
	void *first = new_payload(), *second = new_payload();
	Node *holder = new_node();
	auto step = [=] {
		must(sharc_store(&holder->next, first));
		must(sharc_store(&holder->next, second));
	};

	loop(step, 2);
}

ROW(hot_new, "allocate + free, 48 bytes",
    .peers = { faster(30, "boost_make"), faster(2, "std_make"), beside("boost_allocate"),
	       beside("gobject_new") })
{
	const sharc_class *cls = payload_class();

	loop([=] { sharc_release(must(sharc_new(cls))); });
}

ROW(hot_new_threaded, "allocate + free, after several threads",
    .peers = { beside("std_make_threaded") })
{
	const sharc_class *cls = payload_class();
	void *object = new_shared();

	parked_threads([=] { use_heap(object); });
	loop([=] { sharc_release(must(sharc_new(cls))); });
}

ROW(hot_scatter, "{} allocated, then freed in another order",
    .peers = { faster(2, "std_scatter"), beside("boost_scatter") }, .sizes = { 5000 })
{
	auto make = [cls = payload_class()] { return must(sharc_new(cls)); };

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

	time_relay(fill, [=](size_t i) { must(sharc_store(&slots[i], nullptr)); });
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

ROW(hot_tagged, "tagged value made and read", .instructions = 15)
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

ROW(memory_objects, "memory for each of {} 48-byte objects", .peers = { faster(1, "boost_memory") },
    .sizes = { 10 * MILLION }, .unit = "B", .samples = 1)
{
	weigh(size, new_payload);
}
