// SPDX-License-Identifier: MIT
/* Counting variants, weak variables, associations, teardown, pools and accessors. */
#include <cstdlib>

#include "heap.h"

ROW(model_try_retain, "try-retain + release", .peers = { beside("boost_lock") })
{
	loop([object = new_payload()] { sharc_release(opaque(must(sharc_try_retain(object)))); });
}

ROW(model_is_unique, "is uniquely referenced", .peers = { beside("floor_call") })
{
	loop([object = new_payload()] { keep(sharc_is_unique(object)); });
}

ROW(model_immortal, "retain + release of an immortal object", .peers = { beside("boost_copy") })
{
	void *object = sharc_make_immortal(new_payload());

	loop([=] { retain_release(object); });
}

ROW(model_hooks, "retain + release through hooks", .peers = { beside("boost_copy") })
{
	sharc_hooks hooks = { .retain = sharc_default_retain, .release = sharc_default_release };
	void *object = must(sharc_new(define({ .name = "hooked", .size = 48, .hooks = &hooks })));

	loop([=] { retain_release(object); });
}

ROW(model_stripes, "raw-isa counts in 4 processes, {} stripes", .sizes = { 8, 64 },
    .parallel = true)
{
	heap({ .stripes = size });

	const sharc_class *cls =
		define({ .name = "raw", .size = 48, .flags = SHARC_CLASS_RAW_ISA });

	crowd(PROCESSES, 4, [=] {
		static void *own = must(sharc_new(cls));

		retain_release(own);
	});
}

ROW(model_weak_variable, "weak variable set or cleared", .peers = { beside("gobject_weak_set") })
{
	void *object = new_payload();
	sharc_weak weak;
	auto step = [&] {
		must(sharc_weak_init(&weak, object));
		sharc_weak_destroy(&weak);
	};

	loop(step, 2);
}

ROW(model_weak_variable_load, "weak variable load + release", .peers = { beside("boost_lock") })
{
	static sharc_weak weak;

	must(sharc_weak_init(&weak, new_payload()));
	loop([] { load_release(&weak); });
}

ROW(model_weak_copy, "weak variable copied, moved and destroyed", .peers = { beside("boost_copy") })
{
	static sharc_weak weak, copied, moved;

	must(sharc_weak_init(&weak, new_payload()));
	loop([] {
		must(sharc_weak_copy(&copied, &weak));
		must(sharc_weak_move(&moved, &copied));
		sharc_weak_destroy(&moved);
	});
}

ROW(model_weak_parent, "allocate + weak link to a parent + release",
    .peers = { beside("boost_make_weak") })
{
	loop([parent = new_node()] {
		Node *child = new_node();

		must(sharc_weak_store(&child->back, parent));
		sharc_release(child);
	});
}

ROW(model_association, "association read, among {} keys", .peers = { beside("gobject_get_data") },
    .sizes = { 1, 1000 })
{
	void *owner = new_payload();

	for (uint64_t key = 1; key <= size; key++)
		must(sharc_associate(heap(), owner, key, new_payload(), SHARC_RETAIN));
	loop([=, in = heap()] { must(sharc_get_associated(in, owner, size)); });
}

ROW(model_associated_death, "allocate + associate + release",
    .peers = { beside("floor_ioctl"), beside("floor_socket") })
{
	loop([in = heap(), value = new_payload()] {
		void *owner = new_payload();

		must(sharc_associate(in, owner, 1, value, SHARC_RETAIN | SHARC_ATOMIC));
		sharc_release(owner);
	});
}

ROW(model_finalizers, "allocate + free, {} finalizers in subclasses",
    .peers = { beside("std_make"), beside("gobject_new") }, .sizes = { 1, 8 })
{
	static size_t finalized;
	const sharc_class *cls = nullptr;

	for (size_t i = 0; i < size; i++)
		cls = define({ .name = unique_name().c_str(),
			       .size = 48,
			       .finalize = [](void *) { finalized++; },
			       .super = cls });
	loop([=] { sharc_release(opaque(must(sharc_new(cls)))); });
	if (!finalized)
		fail("no finalizer ran");
}

ROW(model_zombies, "allocate + free, in zombie mode", .peers = { beside("std_make") })
{
	setenv("SHARC_ZOMBIES", "1", 1);
	loop([cls = payload_class()] { sharc_release(opaque(must(sharc_new(cls)))); });
}

ROW(model_pool_empty, "pool pushed and popped", .peers = { beside("floor_call") })
{
	loop([] { sharc_pool_pop(must(sharc_pool_push())); });
}

ROW(model_pool, "retain + autorelease, {} objects to a pool", .peers = { beside("boost_copy") },
    .sizes = { 10, 100000 })
{
	std::vector<void *> objects(size);
	auto turn = [&] {
		void *pool = must(sharc_pool_push());

		for (void *object : objects)
			sharc_autorelease(sharc_retain(object));
		sharc_pool_pop(pool);
	};

	for (void *&object : objects)
		object = new_payload();
	loop(turn, static_cast<double>(size));
}

ROW(model_return, "return hand-off of a reference", .peers = { beside("floor_call") })
{
	must(sharc_pool_push());
	loop([object = new_payload()] { sharc_claim_return(sharc_autorelease_return(object)); });
}

/* Times step(), and the draining of what it autoreleases, in turns of an event loop. */
template <class Step> static void time_in_turns(Step step)
{
	constexpr int STEPS = 100;
	sharc_loop events;
	auto turn = [&] {
		for (int i = 0; i < STEPS; i++)
			step();
		sharc_loop_turn(&events);
	};

	sharc_loop_enter(&events);
	loop(turn, STEPS);
	sharc_loop_leave(&events);
}

static void time_property(unsigned int policy)
{
	void *values[] = { must(sharc_string("the first of two values", heap())),
			   must(sharc_string("the second of two values", heap())) };
	Node *node = new_node();
	size_t next = 0;

	time_in_turns([&] {
		must(sharc_set(&node->next, values[next ^= 1], policy));
		must(sharc_get(&node->next, policy));
	});
}

ROW(model_nonatomic, "nonatomic setter + getter", .peers = { beside("boost_assign") })
{
	time_property(SHARC_RETAIN);
}

ROW(model_atomic, "atomic setter + getter", .peers = { beside("boost_assign") })
{
	time_property(SHARC_RETAIN | SHARC_ATOMIC);
}

ROW(model_copying, "copying setter + getter", .peers = { beside("boost_assign") })
{
	time_property(SHARC_COPY);
}

ROW(model_unretained, "unretained setter + getter", .peers = { beside("floor_call") })
{
	auto *field = static_cast<sharc_unretained *>(new_payload());

	loop([=] {
		must(sharc_unretained_set(field, field));
		must(sharc_unretained_get(field));
	});
}

ROW(model_compare_and_store, "compare-and-store of a field", .peers = { beside("boost_assign") })
{
	void *old = new_payload(), *next = new_payload();
	Node *node = new_node();

	must(sharc_store(&node->next, old));
	loop([&] {
		must(sharc_compare_and_store(&node->next, old, next));
		std::swap(old, next);
	});
}

ROW(model_array, "array of {} strong fields, allocated + freed", .sizes = { 8, 100000 })
{
	loop([=] { sharc_release(new_strong_array(size)); });
}

ROW(model_region, "region of an address from malloc", .peers = { beside("floor_syscall") })
{
	std::vector<char> bytes(100);

	loop([&] { must(sharc_region_of(bytes.data())); });
}
