// SPDX-License-Identifier: MIT
/* The order in which an entry tries the slots of its thread's table. */
#include "suite.h"
#include "uapi/layout.h"

/* Neighbours fill a run of slots, up to five eighths of a table, and no search may end inside it. */
TEST(probe_leaves_any_run_of_slots, .once = true, .no_heap = true)
{
	for (unsigned int order = SHARC_TABLE_MIN_ORDER; order <= SHARC_TABLE_MAX_ORDER; order++) {
		for (uint64_t page = 0; page < 2000; page++) {
			uint64_t address = 0x7f0000000010 + page * 4096;
			unsigned int eighths = 0;

			for (unsigned int probe = 0; probe < SHARC_MAX_PROBES; probe++)
				eighths |= 1U << (sharc_probe(address, probe) >> (order - 3) & 7);
			assert_in_range(__builtin_popcount(eighths), 7, 8);
		}
	}
}

static bool is_at_home(void *object)
{
	return *sharc_fast_slot(sharc_fast_self(), (uintptr_t)object) ==
	       (uintptr_t)object + SHARC_FAST_SINGLE;
}

void *new_away_from_home(sharc_heap *heap)
{
	void *object;

	do {
		must(sharc_alloc(heap, 16, 0));
		object = must(sharc_alloc(heap, 48, 0));
	} while (!sharc_fast_self()->mask || is_at_home(object));
	return object;
}

static void allocate_after_a_collision(sharc_heap *heap)
{
	void *next = must(sharc_alloc(heap, 48, 0)), *object = new_away_from_home(heap);

	sharc_release(next); /* so that the stack is not empty */
	sharc_release(object);
	assert_ptr_not_equal(must(sharc_alloc(heap, 48, 0)), object);
	assert_ptr_equal(sharc_alloc(heap, 48, 0), object);
}

/* Otherwise a loop that allocates and frees would meet the same collision each time. */
TEST(probe_collision_sends_a_block_under_the_next, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		allocate_after_a_collision(heap);
		_exit(0);
	}
	child_join(&child);
}

/* A small program has a few objects at the start of each of several pages. */
TEST(probe_keeps_the_first_objects_of_pages_apart, .once = true)
{
	bool taken[1 << SHARC_TABLE_MIN_ORDER] = { 0 };

	for (uint64_t page = 0; page < 8; page++) {
		for (uint64_t at = SHARC_HEADER_SIZE; at < 1024; at += 32) {
			uint64_t address = (1ULL << 46) + page * SHARC_UNIT_SIZE + at;
			bool *home = &taken[sharc_probe(address, 0) % ARRAY_SIZE(taken)];

			assert_false(*home);
			*home = true;
		}
	}
}
