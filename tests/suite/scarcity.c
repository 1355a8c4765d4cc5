// SPDX-License-Identifier: MIT
/*
 * Allocating when the system refuses memory.  These change the machine's settings, so
 * they exist only in a guest, and try both hosts there.
 */
#include <sys/stat.h>

#include "suite.h"

/* Leaves 48 MiB to commit, besides the reserve that the kernel keeps from a large process. */
static void make_overcommit_strict(void)
{
	shell(0,
	      "cd /proc/sys/vm; echo 1 >stat_refresh; "
	      "awk -v reserve=$(cat user_reserve_kbytes) "
	      "'/^Committed_AS/ { print $2 + reserve + 49152 }' /proc/meminfo >overcommit_kbytes; "
	      "echo 2 >overcommit_memory");
}

/* Each object is touched, weakly referenced and kept, until one is refused. */
static void fill_up(sharc_heap *heap, size_t size, const char *cause)
{
	struct node *holder = new_node(heap);
	void *object, *last = NULL;
	size_t made = 0;

	for (; (object = sharc_alloc(heap, size, SHARC_UNINIT)); made += size)
		last = memset(object, 1, size);
	assert_int_equal(errno, ENOMEM);
	assert_contains(sharc_error(), cause);
	assert_null(strstr(sharc_error(), "max_bytes"));
	assert_in_range(made, MiB, 256 * MiB);
	for (int i = 0; i < 5000; i++)
		assert_true(!sharc_weak_store(&holder->back, last) || errno == ENOMEM);
	sharc_release(last);
}

static int status_when_strict(const char *host, size_t size)
{
	struct child child;
	int status;

	make_overcommit_strict();
	if (in_child(&child)) {
		setenv("SHARC_HOST", host, 1);
		fill_up(open_heap(NULL, 0), size, "vm.overcommit_memory");
		_exit(0);
	}
	status = child_wait(&child);
	shell(0, "cd /proc/sys/vm; echo 0 >overcommit_memory; echo 50 >overcommit_ratio");
	return status;
}

TEST(scarcity_under_strict_overcommit_is_an_error, .once = true, .no_heap = true, .host = "module",
     .options.max_bytes = GiB)
{
	const size_t sizes[] = { MiB, 40000, 4000, 48 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_int_equal(status_when_strict("module", sizes[i]), 0);
		assert_int_equal(status_when_strict("keeper", sizes[i]), 0);
	}
}

TEST(scarcity_in_a_cgroup_is_named, .once = true, .no_heap = true, .host = "module")
{
	struct child child;

	assert_return_code(mkdir("/sys/fs/cgroup/scarce", 0700), errno);
	if (in_child(&child)) {
		heap = open_heap(NULL, 0);
		assert_null_errno(sharc_alloc(heap, SHARC_QUEUE_MAX << 10, 0), ENOMEM);
		assert_contains(sharc_error(), "max_bytes");
		shell(0, text("cd /sys/fs/cgroup/scarce; echo 16M >memory.max; "
			      "echo %d >cgroup.procs",
			      getpid()));
		while (sharc_alloc(heap, 30000, SHARC_UNINIT))
			;
		_exit(errno != ENOMEM || !strstr(sharc_error(), "cgroup"));
	}
	child_join(&child);
	assert_return_code(rmdir("/sys/fs/cgroup/scarce"), errno);
}
