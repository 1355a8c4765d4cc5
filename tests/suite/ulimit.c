// SPDX-License-Identifier: MIT
/* What a heap takes of the address space, and working under `ulimit -v` and `ulimit -f`. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "suite.h"

#define LIMITED_TEST(id, ...) \
	TEST(id, .once = true, .no_heap = true, .needs = fits_a_limit, __VA_ARGS__)

static uint64_t address_space(pid_t pid)
{
	return status_number(pid, "VmSize") * KiB;
}

static int note_cap(const struct sharc_heap_info *info, void *cap)
{
	if (!strcmp(info->name, suite.name))
		*(size_t *)cap = info->max_bytes;
	return 0;
}

static size_t cap_of_heap(void)
{
	size_t cap = 0;

	assert_ok(sharc_list(note_cap, &cap));
	return cap;
}

/* Fills most of a heap of @cap bytes, and has a child read it all and add to it. */
static void use_and_finish(sharc_heap *heap, size_t cap)
{
	struct node *chain = new_buffers(heap, cap / 8 * 7);
	struct child child;

	if (in_child(&child)) {
		assert_in_range(read_buffers(chain), cap / 8 * 7, cap);
		sharc_release(new_buffers(heap, cap / 32));
		_exit(0);
	}
	child_join(&child);
	sharc_release(chain);
	finish_heap(heap, 0);
}

LIMITED_TEST(ulimit_need_only_allow_twice_the_cap_and_a_little)
{
	const size_t caps[] = { MiB, 64 * MiB, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		uint64_t before = address_space(getpid()), arena, most;
		struct node *chain;
		pid_t keeper;

		suite.options.max_bytes = caps[i];
		heap = open_heap(suite.name, SHARC_CREATE);
		chain = new_buffers(heap, MiB / 2);
		arena = 2 * cap_of_heap();
		assert_int_equal(arena / 2,
				 caps[i] ?: (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize());
		most = arena + arena / 256;
		assert_in_range(status_number(getpid(), "VmPeak") * KiB - before, arena,
				most + 16 * MiB);
		keeper = strcmp(suite.host, "keeper") ? 0 : find_keeper();
		if (keeper)
			assert_in_range(address_space(keeper), arena, most + 64 * MiB);
		sharc_release(chain);
		finish_heap(heap, 0);
		if (keeper)
			end_keeper(keeper, 0);
	}
}

LIMITED_TEST(ulimit_on_address_space_leaves_a_small_heap_working, .options.max_bytes = 64 * MiB)
{
	set_rlimit(RLIMIT_AS, address_space(getpid()) + (128 + 32) * MiB);
	use_and_finish(open_heap(suite.name, SHARC_CREATE), 64 * MiB);
}

LIMITED_TEST(ulimit_on_file_size_leaves_a_small_heap_working, .options.max_bytes = 64 * MiB)
{
	set_rlimit(RLIMIT_FSIZE, 129 * MiB);
	use_and_finish(open_heap(suite.name, SHARC_CREATE), 64 * MiB);
}

static void *take_address_space(size_t size)
{
	void *start =
		mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_ptr_not_equal(start, MAP_FAILED);
	return start;
}

LIMITED_TEST(ulimit_on_address_space_is_shared_by_a_default_heap_and_the_program)
{
	take_address_space(GiB);
	set_rlimit(RLIMIT_AS, address_space(getpid()) + 128 * MiB);
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_in_range(cap_of_heap(), 30 * MiB, 32 * MiB);
	take_address_space(40 * MiB);
	use_and_finish(heap, cap_of_heap());
}

LIMITED_TEST(ulimit_on_file_size_caps_a_default_heap_only_on_a_keeper)
{
	set_rlimit(RLIMIT_FSIZE, 16 * MiB);
	heap = open_heap(suite.name, SHARC_CREATE);
	if (!strcmp(suite.host, "keeper"))
		assert_in_range(cap_of_heap(), 7 * MiB, 8 * MiB);
	else
		assert_int_equal(cap_of_heap(), (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize());
	use_and_finish(heap, 7 * MiB);
}

LIMITED_TEST(ulimit_leaves_tracing_on, .options.max_bytes = MiB)
{
	set_rlimit(RLIMIT_AS, address_space(getpid()) + 48 * MiB);
	set_rlimit(RLIMIT_FSIZE, 3 * MiB);
	setenv("SHARC_TRACE", "1", 1);
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_int_not_equal(mapped_bytes(getpid(), "sharc-trace"), 0);
	use_and_finish(heap, MiB / 2);
}
