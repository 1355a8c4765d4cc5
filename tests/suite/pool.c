// SPDX-License-Identifier: MIT
/* Autorelease pools and the return hand-off. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "suite.h"

static const sharc_class *logged_class;
static char order[64]; /* the ids of the nodes finalized so far */
static char warnings[1024];

static struct node *logged(char id)
{
	struct node *node = must(sharc_new(logged_class));

	node->id = (uint64_t)id;
	return node;
}

/* Node '!' uses the pools while one is being popped. */
static void log_finalize(void *object)
{
	const struct node *node = object;

	order[strlen(order)] = (char)node->id;
	assert_ptr_equal(sharc_autorelease(object), object);
	assert_ptr_equal(sharc_autorelease_return(object), object);
	if (node->id == '!') {
		void *inner = sharc_pool_push();

		for (int i = 0; i < 600; i++)
			sharc_autorelease(new_node(sharc_heap_of(object)));
		sharc_pool_pop(inner);
		sharc_autorelease(logged('x'));
		sharc_autorelease_return(logged('y'));
	}
}

static void define_logged(sharc_heap *heap)
{
	struct sharc_class_desc desc = node_desc("logged");

	desc.finalize = log_finalize;
	logged_class = define_class(heap, desc);
}

static char *dump(void)
{
	int fd = memfd_create("pools", MFD_CLOEXEC);

	assert_ok(sharc_pool_dump(fd));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return read_all(fd);
}

static void fill(sharc_heap *heap, size_t entries)
{
	while (entries--)
		sharc_autorelease(must(sharc_alloc(heap, 1, 0)));
}

TEST(pool_defers_releases_and_makes_them_newest_first)
{
	void *outer = sharc_pool_push(), *inner;

	define_logged(heap);
	assert_count(sharc_autorelease(logged('a')), 1);
	inner = sharc_pool_push();
	sharc_autorelease(logged('b'));
	sharc_autorelease(logged('c'));
	sharc_pool_pop(inner);
	assert_string_equal(order, "cb");

	sharc_autorelease(logged('d'));
	must(sharc_pool_push());
	sharc_autorelease(logged('e'));
	sharc_pool_pop(outer);
	assert_string_equal(order, "cbeda");
	assert_contains(dump(), "open pools: 0\n");
}

TEST(pool_pop_takes_in_what_finalizers_autorelease)
{
	void *pool = sharc_pool_push();

	define_logged(heap);
	sharc_autorelease(logged('a'));
	sharc_autorelease(logged('!'));
	sharc_pool_pop(pool);
	assert_string_equal(order, "!yxa");
}

TEST(pool_allocates_nothing_until_it_is_used, .once = true, .no_heap = true)
{
	void *pool = must(sharc_pool_push());

	assert_null(sharc_autorelease(NULL));
	assert_ptr_equal(sharc_autorelease(sharc_int(1, NULL)), sharc_int(1, NULL));
	assert_ptr_equal(sharc_autorelease_return(sharc_int(1, NULL)), sharc_int(1, NULL));
	assert_string_equal(dump(), "open pools: 1\n");
	sharc_pool_pop(pool);
	sharc_pool_pop(NULL);
	assert_string_equal(dump(), "open pools: 0\n");
	assert_misuse(sharc_pool_pop(pool), "pool pop", NULL);
	assert_fails(sharc_pool_dump(-1), EBADF);
	assert_fails(sharc_pool_dump(open("/dev/full", O_WRONLY | O_CLOEXEC)), ENOSPC);
}

TEST(pool_pages_hold_505_entries_after_a_56_byte_header, .once = true)
{
	SHARC_AUTO_POOL void *outer = sharc_pool_push();
	uint64_t *token = sharc_pool_push();

	assert_int_equal((uintptr_t)token % 4096, 56 + 8);
	assert_int_equal(*token, 0);
	fill(heap, 503);
	assert_contains(dump(), "page 0: 505 of 505 entries, hot\n");
	fill(heap, 1);
	assert_contains(dump(), "page 1: 1 of 505 entries, hot\n");
	sharc_pool_pop(token);
	assert_int_equal(token[0], 0xa3a3a3a3a3a3a3a3);
	assert_int_equal(token[503], 0xa3a3a3a3a3a3a3a3);
}

TEST(pool_keeps_a_spare_page_only_if_half_full, .once = true)
{
	SHARC_AUTO_POOL void *outer = sharc_pool_push();

	fill(heap, 250);
	for (int half_full = 0; half_full <= 1; half_full++) {
		void *inner = sharc_pool_push();

		fill(heap, 1500);
		assert_contains(dump(), "page 3:");
		sharc_pool_pop(inner);
		assert_int_equal(!!strstr(dump(), "page 1: 0 of"), half_full);
		assert_null(strstr(dump(), "page 2:"));
		fill(heap, 1);
	}
}

TEST(pool_holds_very_many_objects_and_pools, .once = true)
{
	void *outer = sharc_pool_push();

	for (size_t i = 0; i < scaled(20000, 10000000); i++) {
		fill(heap, 1);
		must(sharc_pool_push());
	}
	sharc_pool_pop(outer);
	assert_string_equal(dump(), "open pools: 0\npage 0: 0 of 505 entries, hot\n");
}

static void lend(void *object)
{
	sharc_autorelease(sharc_retain(object));
}

TEST(pool_coalesces_among_the_top_four_entries, .once = true)
{
	SHARC_AUTO struct node *node = new_node(heap);
	void *pool = sharc_pool_push();

	lend(node);
	fill(heap, 3);
	lend(node);
	assert_contains(dump(), "page 0: 5 of");
	assert_string_equal(strstr(dump(), text("%p", (void *)node)),
			    text("%p node x2\n", (void *)node));
	fill(heap, 4);
	lend(node);
	assert_contains(dump(), "page 0: 10 of");
	must(sharc_pool_push());
	lend(node);
	assert_contains(dump(), "page 0: 12 of");
	assert_count(node, 5);
	sharc_pool_pop(pool);
	assert_count(node, 1);
}

TEST(pool_entry_stands_for_65536_releases, .once = true, .options.inline_rc_bits = 19)
{
	SHARC_AUTO struct node *node = new_node(heap);
	void *pool = sharc_pool_push();

	for (int i = 0; i < 65536 + 2; i++)
		lend(node);
	assert_contains(dump(), text("node x65536\n    %p node x2\n", (void *)node));
	sharc_pool_pop(pool);
	assert_count(node, 1);
}

static void *pop_foreign(void *token)
{
	SHARC_AUTO_POOL void *own = sharc_pool_push();

	assert_misuse(sharc_pool_pop(token), "pool pop", NULL);
	return NULL;
}

TEST(thread_pool_refuses_bad_tokens_and_damaged_pages, .once = true)
{
	SHARC_AUTO_POOL void *outer = sharc_pool_push();
	char *token = sharc_pool_push(), *header = token - (uintptr_t)token % 4096;
	pthread_t thread;

	fill(heap, 1);
	assert_ok(pthread_create(&thread, NULL, pop_foreign, token));
	assert_ok(pthread_join(thread, NULL));
	assert_misuse(sharc_pool_pop(token + 1), "pool pop", NULL);
	assert_misuse(sharc_pool_pop(token + 8), "pool pop", NULL);
	assert_misuse(sharc_autorelease(&thread), "autorelease", NULL);
	*header ^= 1;
	assert_misuse(sharc_pool_pop(token), "pool pop", NULL);
	*header ^= 1;
	assert_objects(heap, 1);

	sharc_pool_pop(token);
	assert_misuse(sharc_pool_pop(token), "pool pop", NULL);
	fill(heap, 1);
	assert_misuse(sharc_pool_pop(token), "pool pop", NULL);
	assert_objects(heap, 1);
}

static void *leave_pools_open(void *unused)
{
	sharc_autorelease(logged('a'));
	must(sharc_pool_push());
	sharc_autorelease(logged('!'));
	sharc_autorelease_return(logged('c'));
	return NULL;
}

static void *only_park(void *unused)
{
	return sharc_autorelease_return(logged('p'));
}

static void run_thread(void *(*run)(void *))
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, run, NULL));
	assert_ok(pthread_join(thread, NULL));
}

TEST(thread_exit_drains_the_pools_of_that_thread_only)
{
	SHARC_AUTO_POOL void *pool = sharc_pool_push();

	define_logged(heap);
	sharc_autorelease(logged('m'));
	run_thread(leave_pools_open);
	run_thread(only_park);
	assert_string_equal(order, "c!yxap");
}

TEST(pool_claimed_result_changes_no_count_and_takes_no_entry)
{
	SHARC_AUTO_POOL void *pool = sharc_pool_push();
	struct node *node = sharc_autorelease_return(new_node(heap));

	assert_contains(dump(), text("parked:\n    %p node\n", (void *)node));
	assert_ptr_equal(sharc_claim_return(node), node);
	assert_count(node, 1);
	assert_string_equal(dump(), "open pools: 1\n");

	/* With nothing parked, a claim retains and a discard does nothing. */
	assert_count(sharc_claim_return(node), 2);
	assert_count(sharc_discard_return(node), 2);
	assert_count(sharc_discard_return(sharc_autorelease_return(node)), 1);
	sharc_release(node);
	assert_null(sharc_claim_return(NULL));
	assert_null(sharc_discard_return(NULL));
}

TEST(pool_unclaimed_result_counts_as_autoreleased)
{
	void *outer = sharc_pool_push();
	struct node *first;

	define_logged(heap);
	first = sharc_autorelease_return(logged('a'));
	sharc_autorelease_return(logged('b'));
	assert_count(sharc_claim_return(first), 2);
	sharc_release(first);
	sharc_pool_pop(sharc_pool_push());
	assert_string_equal(order, "");
	sharc_autorelease_return(logged('c'));
	sharc_pool_pop(outer);
	assert_string_equal(order, "cba");
}

static int hook_calls;

static void *counting_autorelease(void *object)
{
	hook_calls++;
	return sharc_default_autorelease(object);
}

TEST(pool_calls_the_autorelease_hook, .once = true)
{
	SHARC_AUTO_POOL void *pool = sharc_pool_push();
	struct sharc_class_desc desc = node_desc("hooked");
	const sharc_class *cls;

	desc.hooks = &(struct sharc_hooks){ .autorelease = counting_autorelease };
	cls = define_class(heap, desc);
	sharc_autorelease(sharc_new(cls));
	sharc_autorelease_return(sharc_new(cls));
	assert_int_equal(hook_calls, 2);
	assert_contains(dump(), "page 0: 3 of");
}

TEST(pool_references_are_copied_by_fork_and_dropped_by_death)
{
	SHARC_AUTO struct node *node = new_node(heap);
	void *pool = sharc_pool_push();
	struct child child;

	lend(node);
	sharc_autorelease_return(sharc_retain(node));
	if (in_child(&child)) {
		step(&child);
		sharc_pool_pop(pool);
		step(&child);
		must(sharc_pool_push());
		fill(heap, 600);
		sharc_autorelease_return(sharc_retain(node));
		post_and_pause(&child);
	}
	await(&child);
	assert_count(node, 6);
	step(&child);
	assert_count(node, 4);
	step(&child);
	child_kill(&child);
	assert_objects(heap, 1);
	assert_count(node, 3);
	sharc_pool_pop(pool);
}

TEST(pool_may_outlive_a_heap, .once = true)
{
	void *pool = sharc_pool_push();
	sharc_heap *other = open_heap(NULL, 0);
	struct node *node;

	sharc_autorelease(new_node(other));
	fill(heap, 1);
	sharc_autorelease_return(new_node(other));
	sharc_close(other);

	/* The next heap must not be taken for the closed one. */
	other = open_heap(NULL, 0);
	node = new_node(other);
	sharc_pool_pop(pool);
	assert_count(node, 1);
	finish_heap(other, 1);
}

static void note_warning(const char *message)
{
	size_t length = strlen(warnings);

	snprintf(warnings + length, sizeof(warnings) - length, "%s\n", message);
}

/* The variable is read when a process first uses a pool. */
static void debug_pools(const char *options)
{
	assert_ok(setenv("SHARC_POOL_DEBUG", options, 1));
	sharc_set_log_handler(note_warning);
}

TEST(thread_pool_debug_reports_and_leaks_without_a_pool, .once = true, .immortals = 1)
{
	debug_pools("missing");
	define_logged(heap);
	run_thread(leave_pools_open);
	assert_contains(warnings, "was autoreleased with no pool open");
	assert_string_equal(order, "c!yx");
}

TEST(pool_debug_logs_depth_and_high_water, .once = true)
{
	static const size_t entries[] = { 600, 10, 1100 };

	debug_pools("high-water,depth=3,dpeth");
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		SHARC_AUTO_POOL void *pool = sharc_pool_push();

		fill(heap, entries[i]);
	}
	assert_string_equal(
		warnings,
		"SHARC_POOL_DEBUG takes missing, high-water, page-per-pool and depth=PAGES\n"
		"this thread's pools have a new high-water mark of 601 entries\n"
		"this thread's pools have reached 3 pages\n"
		"this thread's pools have a new high-water mark of 1101 entries\n");
}

TEST(pool_debug_gives_each_pool_its_own_page, .once = true)
{
	void *outer, *inner;

	debug_pools("page-per-pool");
	outer = sharc_pool_push();
	fill(heap, 2);
	inner = sharc_pool_push();
	fill(heap, 1);
	assert_contains(dump(), "page 1: 2 of");
	sharc_pool_pop(inner);
	assert_null(strstr(dump(), "page 1"));
	assert_objects(heap, 2);
	sharc_pool_pop(outer);
	assert_string_equal(dump(), "open pools: 0\n");
}

/* Opens heaps until the first object of one has the address @wanted, or any if that is NULL. */
static void *first_object_at(const void *wanted)
{
	for (int tries = 0; tries < 200; tries++) {
		sharc_heap *heap = open_heap(NULL, 0);
		void *object = must(sharc_alloc(heap, 32, 0));

		if (!wanted || object == wanted)
			return object;
		sharc_close(heap);
	}
	fail_msg("no heap came to be at %p", wanted);
	return NULL;
}

TEST(pool_entry_of_a_closed_heap_spares_a_later_heap_at_its_address, .once = true, .no_heap = true,
     .options.max_bytes = MiB, .timeout = 600)
{
	void *object = first_object_at(NULL);

	for (int autoreleases = 0; autoreleases < 2; autoreleases++) {
		void *pool = sharc_pool_push();

		sharc_autorelease(sharc_retain(object));
		sharc_autorelease_return(object);
		sharc_close(sharc_heap_of(object));
		object = first_object_at(object);
		sharc_release(sharc_claim_return(object));
		if (autoreleases)
			sharc_autorelease(sharc_retain(object));
		sharc_pool_pop(pool);
		assert_count(object, 1);
	}
	sharc_close(sharc_heap_of(object));
}
