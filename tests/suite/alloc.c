// SPDX-License-Identifier: MIT
/* Allocation of every size, full heaps, and memory going back to the system. */
#include <sys/mman.h>

#include "suite.h"

static void assert_filled(const unsigned char *bytes, size_t size, int value)
{
	assert_int_equal(bytes[0], value & 0xff);
	assert_int_equal(memcmp(bytes, bytes + 1, size - 1), 0);
}

/* What the kernel has in memory for a page-aligned part of a heap, whoever touched it. */
static size_t resident_bytes(void *start, size_t size)
{
	size_t page = getpagesize(), pages = size / page, resident = 0;
	unsigned char *vector = must(malloc(pages));

	assert_return_code(mincore(start, pages * page, vector), errno);
	for (size_t i = 0; i < pages; i++)
		resident += vector[i] & 1;
	free(vector);
	return resident * page;
}

static size_t shared_rss(void)
{
	return status_number(getpid(), "RssShmem") * KiB;
}

TEST(alloc_every_size_is_aligned_zeroed_and_separate, .once = true)
{
	static unsigned char *blocks[1200];

	/* The second round gets the memory that the first one dirtied. */
	for (int round = 0; round < 2; round++) {
		size_t n = 0, total = 0;

		for (size_t size = 1; size < 300 * KiB; size += 1 + size / 24) {
			for (int copy = 0; copy < 3; copy++, n++, total += size) {
				blocks[n] = must(sharc_alloc(heap, size, 0));
				assert_int_equal((uintptr_t)blocks[n] % 16, 0);
				assert_int_equal(sharc_size(blocks[n]), size);
				assert_filled(blocks[n], size, 0);
				memset(blocks[n], (int)n | 1, size);
			}
		}
		assert_int_equal(stats_of(heap).objects, n);
		assert_int_equal(stats_of(heap).bytes, total);
		assert_ok(sharc_check(heap));
		while (n--) {
			assert_filled(blocks[n], sharc_size(blocks[n]), (int)n | 1);
			sharc_release(blocks[n]);
		}
	}
}

TEST(alloc_around_each_power_of_two, .once = true)
{
	for (size_t power = 32; power <= 4 * MiB; power *= 2) {
		for (size_t size = power - 17; size <= power + 1; size++) {
			char *first = must(sharc_alloc(heap, size, SHARC_UNINIT));
			char *second = must(sharc_alloc(heap, size, SHARC_UNINIT));

			first[0] = first[size - 1] = second[0] = second[size - 1] = -1;
			assert_int_equal(sharc_size(first), size);
			assert_int_equal(sharc_size(second), size);
			assert_true(first + size <= second || second + size <= first);
			sharc_release(first);
			sharc_release(second);
		}
	}
}

TEST(alloc_of_nothing_is_still_an_object, .once = true)
{
	void *first = must(sharc_alloc(heap, 0, 0)), *second = must(sharc_alloc(heap, 0, 0));

	assert_ptr_not_equal(first, second);
	assert_int_equal(sharc_size(first), 0);
	sharc_release(first);
	sharc_release(second);
}

TEST(alloc_aligns_to_pages, .once = true)
{
	static const size_t sizes[] = { 1, 4096, 5000, 32 * KiB, MiB + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		unsigned int flags = sizes[i] < 32 * KiB ? SHARC_PAGE_ALIGNED : 0;
		unsigned char *bytes = must(sharc_alloc(heap, sizes[i], flags));

		assert_int_equal((uintptr_t)bytes % getpagesize(), 0);
		assert_int_equal(sharc_size(bytes), sizes[i]);
		assert_filled(bytes, sizes[i], 0);
		memset(bytes, 0xff, sizes[i]);
		sharc_release(bytes);
	}
}

TEST(alloc_refuses_bad_requests, .once = true)
{
	assert_null_errno(sharc_alloc(heap, 8, SHARC_CREATE), EINVAL);
	assert_null_errno(sharc_alloc(heap, SIZE_MAX, 0), ENOMEM);
	assert_null_errno(sharc_alloc(heap, SIZE_MAX - 4096, SHARC_PAGE_ALIGNED), ENOMEM);
	assert_null_errno(sharc_alloc(heap, SIZE_MAX / 2 + 1, 0), ENOMEM);
}

TEST(alloc_many_gibibytes_takes_only_what_is_touched, .once = true, .options.max_bytes = 16 * GiB)
{
	const size_t size = 6 * GiB + 1;
	char *huge = must(sharc_alloc(heap, size, 0));
	struct node *beyond = new_node(heap);
	struct child child;

	assert_int_equal(sharc_size(huge), size);
	assert_int_equal(stats_of(heap).bytes, size + sizeof(*beyond));
	assert_int_equal(huge[0] | huge[4 * GiB] | huge[size - 1], 0);
	huge[size - 1] = 'z';
	assert_in_range(resident_bytes(huge, 256 * MiB), 1, 8 * MiB);
	assert_ok(sharc_store(&beyond->next, huge));
	assert_ok(sharc_publish(heap, "beyond", beyond, SHARC_WEAK));
	sharc_release(huge);

	if (in_child(&child)) {
		beyond = must(sharc_lookup(reopen_heap(heap), "beyond"));
		huge = must(sharc_load(&beyond->next));
		assert_int_equal(huge[size - 1], 'z');
		_exit(0);
	}
	child_join(&child);
	sharc_release(beyond);
}

TEST(alloc_gives_a_large_object_back, .once = true)
{
	const size_t size = 32 * MiB;
	char *large = must(sharc_alloc(heap, size, 0));

	for (size_t i = 0; i < size; i += 4 * KiB)
		large[i] = 1;
	assert_int_equal(resident_bytes(large, size), size);
	assert_in_range(stats_of(heap).committed, size, size + 2 * MiB);
	sharc_release(large);
	assert_in_range(synced_stats(heap).committed, 0, MiB);
	assert_in_range(resident_bytes(large, size), 0, MiB);
}

TEST(alloc_gives_small_objects_back, .once = true)
{
	static void *blocks[32 * KiB];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = memset(must(sharc_alloc(heap, 500, 0)), 1, 500);
	assert_in_range(shared_rss(), 15 * MiB, 32 * MiB);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		sharc_release(blocks[i]);
	assert_in_range(synced_stats(heap).committed, 0, MiB);
	assert_in_range(shared_rss(), 0, 4 * MiB);
}

TEST(alloc_gives_back_what_the_dead_held, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		for (size_t size = 16; size <= 4 * MiB; size *= 2)
			for (size_t total = 0; total < 256 * KiB; total += size)
				must(sharc_alloc(heap, size, 0));
		post_and_pause(&child);
	}
	await(&child);
	assert_in_range(stats_of(heap).committed, 8 * MiB, 32 * MiB);
	child_kill(&child);
	assert_in_range(synced_stats(heap).committed, 0, MiB);
}

/* Fills the heap with objects of @size, which form a list through their first word. */
static size_t fill(sharc_heap *heap, size_t size, void **list)
{
	size_t n = 0;

	for (void **block; (block = sharc_alloc(heap, size, 0)); n++) {
		memset(block, 0xff, size);
		*block = *list;
		*list = block;
	}
	assert_int_equal(errno, ENOMEM);
	assert_in_range(stats_of(heap).committed, 0, suite.options.max_bytes);
	return n;
}

static void release_first(void **list)
{
	void **block = must(*list);

	*list = *block;
	sharc_release(block);
}

TEST(alloc_full_heap_works_again_after_a_release, .once = true, .options.max_bytes = 4 * MiB)
{
	static const size_t sizes[] = { 48, 1000, 100 * KiB, 3 * MiB, 200 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *list = NULL;

		/* Whatever the last size left cached must serve this one. */
		assert_in_range(fill(heap, sizes[i], &list) * sizes[i], 2 * MiB, 4 * MiB);
		assert_null_errno(sharc_alloc(heap, sizes[i], 0), ENOMEM);
		assert_ok(sharc_check(heap));
		release_first(&list);
		assert_int_equal(fill(heap, sizes[i], &list), 1);
		while (list)
			release_first(&list);
	}
}

TEST(alloc_full_heap_works_again_after_a_death, .once = true, .options.max_bytes = 4 * MiB)
{
	const sharc_class *cls = node_class(heap);
	struct child child;

	if (in_child(&child)) {
		void *list = NULL;

		fill(heap, 256, &list);
		post_and_pause(&child);
	}
	await(&child);
	assert_null_errno(sharc_new(cls), ENOMEM);
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	sharc_release(must(sharc_alloc(heap, 3 * MiB, 0)));
}

TEST(alloc_reuses_what_another_process_frees, .once = true, .options.max_bytes = 2 * MiB)
{
	const sharc_class *cls = node_class(heap);
	struct node *box = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		while (await(&child)) {
			assert_ok(sharc_store(&box->next, NULL));
			post(&child, 0);
		}
		_exit(0);
	}
	/* In all, several times what the heap can hold. */
	for (int round = 0; round < 12; round++) {
		for (int i = 0; i < 500; i++) {
			struct node *node = must(sharc_new(cls));
			void *bytes = must(sharc_alloc(heap, 1000, 0));

			assert_ok(sharc_store(&node->other, bytes));
			assert_ok(sharc_store(&node->next, sharc_peek(&box->next)));
			assert_ok(sharc_store(&box->next, node));
			sharc_release(bytes);
			sharc_release(node);
		}
		post(&child, true);
		await(&child);
	}
	post(&child, false);
	child_join(&child);
	sharc_release(box);
}

/* Never syncs: a program that only allocates and releases must level off too. */
TEST(alloc_churn_levels_off, .once = true)
{
	const size_t steps = scaled(2000, 200000);
	size_t live = 0, most_live = 0;
	unsigned int seed = suite.seed;
	char *slots[32] = { 0 };

	for (size_t i = 0; i < steps; i++) {
		char **slot = &slots[rand_r(&seed) % ARRAY_SIZE(slots)];
		size_t size = (size_t)64 << rand_r(&seed) % 20;

		size += rand_r(&seed) % size;
		live += size - sharc_size(*slot);
		most_live = live > most_live ? live : most_live;
		sharc_release(*slot);
		*slot = must(sharc_alloc(heap, size, SHARC_UNINIT));
		(*slot)[0] = (*slot)[size / 2] = (*slot)[size - 1] = 1;
		if (i % (steps / 20) == 0) {
			assert_in_range(stats_of(heap).committed, live, 2 * most_live + 64 * MiB);
			assert_in_range(shared_rss(), 0, 2 * most_live + 64 * MiB);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		sharc_release(slots[i]);
	assert_in_range(synced_stats(heap).committed, 0, 2 * MiB);
}
