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
