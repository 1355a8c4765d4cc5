// SPDX-License-Identifier: MIT
/* Batching the cold path, and large buffers in a pipeline. */
#include <fcntl.h>
#include <seccomp.h>
#include <sys/resource.h>

#include <uapi/sharc.h>

#include "suite.h"

#define BURST 1000

/* Gives the host calls that a burst of weak references and deaths takes. */
static uint64_t burst(const char *transport)
{
	sharc_heap *heap;
	const sharc_class *cls;
	struct node *holder;
	uint64_t calls = 0;

	setenv("SHARC_TRANSPORT", transport, 1);
	heap = open_heap(NULL, 0);
	cls = node_class(heap);
	holder = new_node(heap);
	for (int i = -5 * BURST; i < BURST; i++) {
		struct node *node = must(sharc_new(cls));

		if (!i)
			calls = stats_of(heap).host_calls;
		assert_ok(sharc_weak_store(&holder->back, node));
		assert_ptr_equal(weak_target(&holder->back), node);
		sharc_release(node);
		assert_null(sharc_weak_load(&holder->back));
	}
	calls = stats_of(heap).host_calls - calls;
	sharc_release(holder);
	finish_heap(heap, 0);
	return calls;
}

TEST(transport_batches_unless_told_not_to, .once = true, .no_heap = true)
{
	assert_in_range(burst("batch"), 0, 4);
	assert_in_range(burst("single"), 2 * BURST - 1, 2 * BURST + 2);
	setenv("SHARC_TRANSPORT", "pigeon", 1);
	assert_fails(sharc_open(NULL, 0, NULL, &heap), EINVAL);
}

static void forbid(int call, unsigned int comparisons, struct scmp_arg_cmp comparison)
{
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));

	assert_ok(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), call, comparisons,
					 &comparison));
	assert_ok(seccomp_load(filter));
	seccomp_release(filter);
}

TEST(transport_io_uring_needs_no_ioctl, .once = true, .no_heap = true, .host = "module")
{
	forbid(SCMP_SYS(ioctl), 1,
	       SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)SHARC_IOCTL(SHARC_OP_FLUSH)));
	assert_in_range(burst("io_uring"), 0, 4);
}

TEST(transport_goes_on_where_io_uring_is_forbidden, .once = true, .no_heap = true)
{
	forbid(SCMP_SYS(io_uring_setup), 0, SCMP_A0(SCMP_CMP_EQ, 0, 0));
	assert_in_range(burst("io_uring"), 0, 4);
}

static long page_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt;
}

TEST(transport_of_large_buffers_takes_no_new_faults, .once = true)
{
	sharc_queue *frames = must(sharc_queue_new(heap, 2, 0));
	const size_t size = 6 * MiB, page = getpagesize();
	struct child consumer;
	long faults = 0;
	char *frame;

	if (in_child(&consumer)) {
		while (!sharc_receive(frames, (void **)&frame, -1)) {
			assert_int_equal(frame[size - page], 1);
			sharc_release(frame);
			post(&consumer, 0);
		}
		_exit(0);
	}
	for (int i = -5; i < 20; i++) {
		faults = i ? faults : page_faults();
		frame = must(sharc_alloc(heap, size, SHARC_UNINIT));
		assert_int_equal((uintptr_t)frame % page, 0);
		for (size_t at = 0; at < size; at += page)
			frame[at] = 1;
		assert_ok(sharc_give(frames, frame, -1));
		await(&consumer);
	}
	/* Fresh memory would take 20 frames' worth; the cache ages once a second. */
	assert_in_range(page_faults() - faults, 0, 3 * size / page);
	assert_ok(sharc_shutdown(frames));
	child_join(&consumer);
	sharc_release(frames);
}

static bool has_direct_io(void)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_DIRECT | O_CLOEXEC);

	return fd >= 0 && !close(fd);
}

TEST(transport_buffer_takes_direct_io, .once = true, .needs = has_direct_io)
{
	char *buffer = must(sharc_alloc(heap, 8 * KiB, SHARC_PAGE_ALIGNED));

	assert_int_equal(
		read(open("/proc/self/exe", O_RDONLY | O_DIRECT | O_CLOEXEC), buffer, 8 * KiB),
		8 * KiB);
	assert_memory_equal(buffer, "\177ELF", 4);
	sharc_release(buffer);
}
