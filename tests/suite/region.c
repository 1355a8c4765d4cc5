// SPDX-License-Identifier: MIT
/* sharc_region_of(). */
#include <pthread.h>
#include <sys/mman.h>

#include "suite.h"

#define assert_region(address, name) \
	assert_string_equal(sharc_region_name(sharc_region_of(address)), name)

static int initialized = 1;
static char zeroed[1 << 20];
static const void *const relocated[] = { &initialized };

TEST(region_of_each_kind_of_address, .once = true)
{
	char *shared = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char *small = must(calloc(1, 1)), *large = must(calloc(1, 64 * MiB));
	SHARC_AUTO struct node *node = new_node(heap);

	assert_region(node_class, "code");
	assert_region(sharc_retain, "code");
#ifdef __x86_64__
	assert_region("a literal", "constant");
#endif
	assert_region(relocated, "constant");
	assert_region(&initialized, "global");
	assert_region(&zeroed[sizeof(zeroed) - 1], "global");
	assert_region(small, "private heap");
	assert_region(large, "private heap");
	/* AddressSanitizer may move local variables off the stack. */
	assert_region(__builtin_frame_address(0), "stack");
	assert_region(node, "sharc object");
	assert_region(&node->id, "sharc object");
	assert_region(sharc_int(1, NULL), "tagged value");
	assert_region(shared, "other mapping");
	assert_region(NULL, "unmapped");
	assert_string_equal(sharc_region_name(-ENOENT), "unknown");
	free(small);
	free(large);
}

static void *check_stacks(void *main_frame)
{
	assert_region(__builtin_frame_address(0), "stack");
	assert_region(main_frame, "stack");
	return NULL;
}

TEST(region_of_a_stack_seen_from_a_thread, .once = true, .no_heap = true)
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, check_stacks, __builtin_frame_address(0)));
	assert_ok(pthread_join(thread, NULL));
}
