// SPDX-License-Identifier: MIT
/*
 * mlockall() makes resident whatever a process can touch.  A failure here would take all of
 * the machine's memory, so these tests exist only in a guest, and try both hosts there.
 */
#include <sys/mman.h>

#include "suite.h"

struct footprint {
	int64_t resident;
	int64_t shared; /* the machine's, since it outlasts the process that touched it */
};

static struct footprint footprint(void)
{
	char *shared = shell(
		0, "echo 1 >/proc/sys/vm/stat_refresh; awk '/^Shmem:/ { print $2 }' /proc/meminfo");

	return (struct footprint){ status_number(getpid(), "VmRSS") * KiB,
				   strtoll(shared, NULL, 10) * KiB };
}

static void assert_near(struct footprint before, size_t used)
{
	struct footprint now = footprint();

	if (now.resident - before.resident > (int64_t)(used + used / 4 + 12 * MiB) ||
	    now.shared - before.shared > (int64_t)(used + used / 4 + 6 * MiB))
		fail_msg("%zu KiB in use take %jd KiB, and %jd KiB of shared memory", used / KiB,
			 (intmax_t)(now.resident - before.resident) / 1024,
			 (intmax_t)(now.shared - before.shared) / 1024);
}

static void lock_memory(void)
{
	assert_return_code(mlockall(MCL_CURRENT | MCL_FUTURE), errno);
}

static void work_locked(bool lock_first)
{
	size_t growth = suite.options.max_bytes / 2 ?: 24 * MiB;
	struct footprint before;
	struct child child;
	struct node *chain;
	sharc_heap *heap;

	/* The program's own pages are not the heap's doing. */
	lock_memory();
	before = footprint();
	if (!lock_first)
		assert_return_code(munlockall(), errno);
	heap = open_heap(NULL, 0);
	sharc_release(new_node(heap));
	if (!lock_first)
		lock_memory();
	assert_near(before, 0);

	chain = new_buffers(heap, growth);
	assert_near(before, growth);
	if (in_child(&child)) {
		lock_memory();
		assert_in_range(read_buffers(chain), growth, 2 * growth);
		sharc_release(new_node(heap));
		assert_near(before, growth);
		_exit(0);
	}
	child_join(&child);
	sharc_release(chain);
	finish_heap(heap, 0);
}

static void work_locked_everywhere(bool lock_first)
{
	for (int i = 0; i < 4; i++) {
		struct child child;

		if (in_child(&child)) {
			setenv("SHARC_HOST", i % 2 ? "keeper" : "module", 1);
			suite.options.max_bytes = i / 2 ? 0 : MiB;
			work_locked(lock_first);
			_exit(0);
		}
		child_join(&child);
	}
}

TEST(locked_before_the_open_takes_what_is_used, .once = true, .no_heap = true, .host = "module")
{
	work_locked_everywhere(true);
}

TEST(locked_after_the_open_takes_what_is_used, .once = true, .no_heap = true, .host = "module")
{
	work_locked_everywhere(false);
}
