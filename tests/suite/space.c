// SPDX-License-Identifier: MIT
/* Where a heap's mappings are, and how they grow. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "suite.h"

#define WIDE_FIELDS 16384

/* The first address past the arena that @object is in. */
static char *end_of_arena(void *object)
{
	char *end = (char *)((uintptr_t)object & -(uintptr_t)getpagesize());

	while (sharc_heap_of(end))
		end += getpagesize();
	return end;
}

TEST(space_arena_is_twice_the_cap_and_ends_exactly, .once = true, .options.max_bytes = 4 * MiB)
{
	struct node *node = new_node(heap);
	char *end = end_of_arena(node), *neighbour;

	assert_in_range(mapped_bytes(getpid(), "sharc-arena"), 8 * MiB, 8 * MiB + 256 * KiB);
	assert_int_equal((uintptr_t)end % GiB, mapped_bytes(getpid(), "sharc-arena"));
	assert_ptr_equal(sharc_heap_of(end - 1), heap);
	neighbour = mmap(end, 1, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	assert_true(neighbour == end || errno == EEXIST);
	assert_int_not_equal(sharc_region_of(end), SHARC_REGION_OBJECT);
	if (neighbour == end) {
		assert_ok(sharc_weak_store((sharc_weak *)neighbour, node));
		assert_ptr_equal(weak_target((sharc_weak *)neighbour), node);
		assert_ok(sharc_weak_store((sharc_weak *)neighbour, NULL));
	}
	sharc_release(node);
}

TEST(space_has_room_for_many_heaps_among_other_mappings, .once = true, .no_heap = true)
{
	struct node *nodes[70];

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		suite.options.max_bytes = i % 7 ? MiB : GiB;
		heap = open_heap(NULL, 0);
		nodes[i] = new_node(heap);
		nodes[i]->id = (uintptr_t)heap;
		assert_ptr_not_equal(mmap(NULL, i % 3 * GiB + 1, PROT_NONE,
					  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
				     MAP_FAILED);
	}
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		heap = sharc_heap_of(nodes[i]);
		assert_int_equal((uintptr_t)heap, nodes[i]->id);
		sharc_release(nodes[i]);
		finish_heap(heap, 0);
		assert_null(sharc_heap_of(nodes[i]));
	}
}

/* Its list of fields takes up to 64 KiB of the tables. */
static const sharc_class *wide_class(sharc_heap *heap, size_t number)
{
	static size_t offsets[WIDE_FIELDS];
	size_t count = WIDE_FIELDS >> number % 4 * 2;

	for (size_t i = 0; i < count; i++)
		offsets[i] = 8 * i;
	return define_class(heap, (struct sharc_class_desc){ .name = text("wide %zu", number),
							     .size = 8 * count,
							     .strong = offsets,
							     .n_strong = count });
}

/* Publishes a chain with an object of each of @count classes, from another process. */
static void publish_wide_chain(sharc_heap *heap, size_t count)
{
	struct child child;

	if (in_child(&child)) {
		sharc_strong *chain = NULL;

		for (size_t i = 0; i < count; i++) {
			sharc_strong *link = must(sharc_new(wide_class(heap, i)));

			assert_ok(sharc_store(link + sharc_size(link) / 8 - 1, chain));
			sharc_release(chain);
			chain = link;
		}
		assert_ok(sharc_publish(heap, "chain", chain, 0));
		sharc_release(chain);
		_exit(0);
	}
	child_join(&child);
}

static void walk_wide_chain(void *first)
{
	sharc_strong *link = sharc_retain(first), *next;
	char name[32];

	for (size_t i = strtoul(sharc_class_name(sharc_class_of(link)) + 5, NULL, 10); link; i--) {
		snprintf(name, sizeof(name), "wide %zu", i);
		assert_string_equal(sharc_class_name(must(sharc_class_of(link))), name);
		next = sharc_load(link + sharc_size(link) / 8 - 1);
		assert_ok(sharc_store(link + sharc_size(link) / 8 - 1, next));
		assert_int_equal(!next, !i);
		sharc_release(link);
		link = next;
	}
}

TEST(space_tables_are_mapped_as_they_are_needed, .once = true, .options.max_bytes = 64 * MiB)
{
	uint64_t before = mapped_bytes(getpid(), " r--s ");
	struct child child;
	const char *name;
	void *chain;

	publish_wide_chain(heap, 160);
	assert_int_equal(mapped_bytes(getpid(), " r--s "), before);
	chain = must(sharc_lookup(heap, "chain"));
	name = sharc_class_name(must(sharc_class_of(chain)));
	assert_in_range(mapped_bytes(getpid(), " r--s ") - before, 64 * KiB,
			2 * MiB + 32 * getpagesize());
	if (in_child(&child)) {
		walk_wide_chain(chain);
		assert_string_equal(name, "wide 159");
		_exit(0);
	}
	child_join(&child);
	walk_wide_chain(chain);
	assert_in_range(mapped_bytes(getpid(), " r--s ") - before, 5 * MiB, 12 * MiB);
	assert_string_equal(name, "wide 159");
	assert_ok(sharc_publish(heap, "chain", NULL, 0));
	sharc_release(chain);
}

static pthread_barrier_t forks_done;

/* In a child, ThreadSanitizer would take a thread that had ended for a leak. */
static void *walk_and_wait(void *chain)
{
	walk_wide_chain(chain);
	pthread_barrier_wait(&forks_done);
	return NULL;
}

TEST(thread_maps_the_tables_while_another_forks, .once = true, .options.max_bytes = 64 * MiB)
{
	pthread_t walkers[2];
	struct child child;
	void *chain;

	pthread_barrier_init(&forks_done, NULL, 1 + ARRAY_SIZE(walkers));
	publish_wide_chain(heap, 80);
	chain = must(sharc_lookup(heap, "chain"));
	for (size_t i = 0; i < ARRAY_SIZE(walkers); i++)
		assert_int_equal(pthread_create(&walkers[i], NULL, walk_and_wait, chain), 0);
	for (int i = 0; i < 4; i++) {
		if (in_child(&child)) {
			walk_wide_chain(chain);
			_exit(0);
		}
		child_join(&child);
	}
	pthread_barrier_wait(&forks_done);
	for (size_t i = 0; i < ARRAY_SIZE(walkers); i++)
		assert_int_equal(pthread_join(walkers[i], NULL), 0);
	assert_ok(sharc_publish(heap, "chain", NULL, 0));
	sharc_release(chain);
}

static __attribute__((noinline)) void retain_once_too_often(void *object)
{
	assert_non_null(sharc_retain(object));
}

TEST(space_trace_grows_with_use, .once = true, .no_heap = true)
{
	static void *objects[4000];
	uint64_t size;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	setenv("SHARC_TRACE", "1", 1);
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_in_range(mapped_bytes(getpid(), "sharc-trace"), 1, 64 * KiB);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		objects[i] = must(sharc_alloc(heap, 16, 0));
		if (i % 2)
			retain_once_too_often(objects[i]);
	}
	size = mapped_bytes(getpid(), "sharc-trace");
	assert_in_range(size, 128 * ARRAY_SIZE(objects), 256 * ARRAY_SIZE(objects));
	for (size_t i = 0; i < ARRAY_SIZE(objects); i += 1333) {
		char *report = shell(
			0, text("'%s' why %s %p", built("bin/sharc"), suite.name, objects[i]));

		assert_contains(report, "allocate");
		assert_int_equal(!!strstr(report, "retain_once_too_often"), i % 2);
	}
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		release_times(objects[i], 1 + i % 2);
	finish_heap(heap, 0);
}

/* An eighth of its address space holds fewer pages than the children's rings have. */
TEST(space_keeper_serves_more_ledger_pages_than_it_maps, .once = true, .no_heap = true,
     .host = "keeper", .needs = fits_a_limit, .options.max_bytes = 2 * MiB)
{
	char *starter = text("%s/starter", suite.directory);
	struct child children[64];
	struct node *target;

	shell(0, text("printf '#!/bin/sh\\nulimit -v 16384; exec \"%s\"' >%s; chmod +x %s",
		      built("lib/sharc/sharc-keeper"), starter, starter));
	setenv("SHARC_KEEPER", starter, 1);
	heap = open_heap(suite.name, SHARC_CREATE);
	target = new_node(heap);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		struct node *holder = new_node(heap);

		if (in_child(&children[i])) {
			for (int n = 0; n <= 2048; n++)
				assert_ok(sharc_weak_store(&holder->back, n % 2 ? NULL : target));
			post_and_pause(&children[i]);
		}
		await(&children[i]);
		sharc_release(holder);
	}
	assert_int_equal(synced_stats(heap).weak_entries, 1);
	assert_count(target, 1 + ARRAY_SIZE(children));
	assert_ok(sharc_check(heap));
	assert_int_equal(mapped_bytes(find_keeper(), "sharc-ledger"), 2 * MiB);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		child_kill(&children[i]);
	assert_int_equal(synced_stats(heap).weak_entries, 0);
	assert_in_range(mapped_bytes(find_keeper(), "sharc-ledger"), 0, 256 * KiB);
	sharc_release(target);
	finish_heap(heap, 0);
}
