// SPDX-License-Identifier: MIT
/* The simple commands, each beside the least that a trip to its host can cost. */
#include "heap.h"

#define COLD(id, title) \
	ROW(id, title, .peers = { within(2, "floor_ioctl"), beside("floor_socket") })

enum Direction {
	SPILL,
	BORROW
};

/* With two inline bits nearly all the time is the command's; the host says how many there were. */
static void time_side_table(Direction timed)
{
	constexpr int DEPTH = 1000;

	heap({ .inline_rc_bits = 2 });

	void *object = new_payload();
	auto sweep = [=](Direction direction, auto step) {
		auto counter = direction == SPILL ? &sharc_stats::spills : &sharc_stats::borrows;
		uint64_t before = stats().*counter;

		if (direction == timed)
			start();
		for (int i = 0; i < DEPTH; i++)
			step(object);
		if (direction == timed) {
			stop(0);
			count_late(static_cast<double>(stats().*counter - before));
		}
	};

	while (more()) {
		sweep(SPILL, sharc_retain);
		sweep(BORROW, sharc_release);
	}
}

COLD(cold_spill, "spill to the side table")
{
	time_side_table(SPILL);
}

COLD(cold_borrow, "borrow from the side table")
{
	time_side_table(BORROW);
}

COLD(cold_raw_isa, "retain or release of a raw-isa object")
{
	void *object = must(sharc_new(
		define({ .name = "raw", .size = sizeof(Payload), .flags = SHARC_CLASS_RAW_ISA })));

	loop([=] { retain_release(object); }, 2);
}

COLD(cold_weak_store, "weak store or clear")
{
	void *object = new_payload();
	Node *holder = new_node();
	auto step = [=] {
		must(sharc_weak_store(&holder->back, object));
		must(sharc_weak_store(&holder->back, nullptr));
	};

	loop(step, 2);
}

COLD(cold_publish, "publish or remove a name")
{
	void *object = new_payload();
	auto step = [=, in = heap()] {
		must(sharc_publish(in, "name", object, 0));
		must(sharc_publish(in, "name", nullptr, 0));
	};

	loop(step, 2);
}

COLD(cold_lookup, "lookup + release")
{
	must(sharc_publish(heap(), "name", new_payload(), 0));
	loop([in = heap()] { sharc_release(must(sharc_lookup(in, "name"))); });
}

COLD(cold_associate, "association set or removed")
{
	void *owner = new_payload(), *value = new_payload();
	auto step = [=, in = heap()] {
		must(sharc_associate(in, owner, 1, value, SHARC_RETAIN));
		must(sharc_associate(in, owner, 1, nullptr, SHARC_RETAIN));
	};

	loop(step, 2);
}
