// SPDX-License-Identifier: MIT
/* Opening, closing and unlinking heaps, and their options. */
#include "suite.h"

static void assert_no_heap(const char *name)
{
	sharc_heap *heap;

	assert_fails(sharc_open(name, 0, NULL, &heap), ENOENT);
}

static void publish_mark(sharc_heap *heap, int64_t mark)
{
	assert_ok(sharc_publish(heap, "mark", sharc_int(mark, NULL), 0));
}

static int64_t mark_of(sharc_heap *heap)
{
	int64_t mark;

	assert_ok(sharc_int_value(must(sharc_lookup(heap, "mark")), &mark));
	return mark;
}

TEST(heap_starts_empty, .once = true)
{
	struct sharc_stats stats = stats_of(heap);

	assert_string_equal(sharc_heap_name(heap), suite.name);
	assert_int_equal(stats.processes, 1);
	assert_int_equal(stats.objects + stats.bytes + stats.spills + stats.borrows, 0);
	assert_in_range(stats.committed, 0, MiB);
	sharc_close(NULL);
}

TEST(heap_opened_twice_is_one_counted_handle, .once = true)
{
	struct node *node = new_node(heap);

	assert_ptr_equal(open_heap(suite.name, 0), heap);
	assert_ptr_equal(open_heap(suite.name, SHARC_CREATE), heap);
	assert_int_equal(stats_of(heap).processes, 1);
	sharc_close(heap);
	sharc_close(heap);
	assert_count(node, 1);
	sharc_release(node);
}

TEST(heap_open_follows_its_flags, .once = true)
{
	sharc_heap *other;
	struct child child;

	assert_no_heap(text("%s-missing", suite.name));
	assert_contains(sharc_error(), suite.name);
	assert_fails(sharc_open(suite.name, SHARC_CREATE | SHARC_EXCL, NULL, &other), EEXIST);
	assert_fails(sharc_open(suite.name, SHARC_WEAK, NULL, &other), EINVAL);
	assert_fails(sharc_open(suite.name, 1u << 31, NULL, &other), EINVAL);
	if (in_child(&child)) {
		sharc_close(heap);
		assert_fails(sharc_open(suite.name, SHARC_CREATE | SHARC_EXCL, NULL, &other),
			     EEXIST);
		_exit(0);
	}
	child_join(&child);
}

TEST(heap_names_are_checked, .once = true, .no_heap = true)
{
	char *longest = text("%-*s", SHARC_NAME_MAX, suite.name);
	char *odd = text("%s \n\t\033[1m\"caf\303\251\" %%n", suite.name);

	assert_fails(sharc_open("", SHARC_CREATE, NULL, &heap), EILSEQ);
	assert_fails(sharc_open("a/b", SHARC_CREATE, NULL, &heap), EILSEQ);
	assert_fails(sharc_open(text("%s.", longest), SHARC_CREATE, NULL, &heap), ENAMETOOLONG);
	assert_fails(sharc_unlink("a/b"), EILSEQ);
	assert_no_heap(odd);
	assert_null(strpbrk(sharc_error(), "\n\033"));

	heap = open_heap(odd, SHARC_CREATE);
	assert_string_equal(sharc_heap_name(heap), odd);
	finish_heap(heap, 0);

	heap = open_heap(longest, SHARC_CREATE);
	assert_string_equal(sharc_heap_name(heap), longest);
	longest[SHARC_NAME_MAX - 1] = '.';
	assert_no_heap(longest);
	finish_heap(heap, 0);
}

TEST(heap_options_are_checked, .once = true, .no_heap = true)
{
	static const struct sharc_options bad[] = {
		{ .inline_rc_bits = 1 },       { .inline_rc_bits = 20 },
		{ .max_bytes = 64 * KiB - 1 }, { .max_bytes = 4096 * GiB + 1 },
		{ .max_bytes = SIZE_MAX },     { .stripes = 16 },
	};
	static const struct sharc_options good[] = {
		{ 0 },
		{ .max_bytes = 64 * KiB },
		{ .max_bytes = 4096 * GiB },
		{ .inline_rc_bits = 3, .always_cas = 1, .stripes = 64 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_fails(sharc_open(suite.name, SHARC_CREATE, &bad[i], &heap), EINVAL);
		assert_no_heap(suite.name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_ok(sharc_open(suite.name, SHARC_CREATE | SHARC_EXCL, &good[i], &heap));
		sharc_release(new_node(heap));
		finish_heap(heap, 0);
	}
}

TEST(heap_options_apply_only_at_creation, .once = true, .options.max_bytes = MiB)
{
	struct child child;

	if (in_child(&child)) {
		suite.options.max_bytes = GiB;
		assert_null_errno(sharc_alloc(reopen_heap(heap), 2 * MiB, 0), ENOMEM);
		_exit(0);
	}
	child_join(&child);
}

TEST(heap_structs_can_grow, .once = true)
{
	struct {
		struct sharc_options known;
		uint64_t future;
	} options = { 0 };
	struct {
		struct sharc_stats known;
		uint64_t future;
	} stats = { .future = 1 };
	sharc_heap *other;

	assert_ok(sharc_open_sized(sizeof(options), NULL, 0, &options.known, &other));
	sharc_close(other);
	options.future = 1;
	assert_fails(sharc_open_sized(sizeof(options), NULL, 0, &options.known, &other), E2BIG);

	assert_ok(sharc_stats_sized(sizeof(stats), heap, &stats.known));
	assert_int_equal(stats.known.processes, 1);
	assert_int_equal(stats.future, 0);

	stats.known.committed = 12345;
	assert_ok(sharc_stats_sized(offsetof(struct sharc_stats, committed), heap, &stats.known));
	assert_int_equal(stats.known.committed, 12345);
}

TEST(heap_has_plain_symbols_for_bindings, .once = true)
{
	struct sharc_class_desc desc = node_desc("node");
	struct sharc_stats stats;
	const sharc_class *cls;
	sharc_heap *again;

	assert_ok((sharc_open)(suite.name, 0, &suite.options, &again));
	assert_ok((sharc_class_define)(again, &desc, &cls));
	assert_ptr_equal(cls, node_class(heap));
	assert_ok((sharc_stats)(again, &stats));
	assert_int_equal(stats.processes, 1);
	sharc_close(again);
}

TEST(heap_anonymous_is_shared_by_fork, .once = true, .no_heap = true)
{
	sharc_heap *first = open_heap(NULL, 0), *second = open_heap(NULL, 0);
	struct child child;

	assert_int_equal(sharc_heap_name(first)[0], '@');
	assert_string_not_equal(sharc_heap_name(first), sharc_heap_name(second));
	if (in_child(&child)) {
		publish_mark(first, 1);
		publish_mark(second, 2);
		_exit(0);
	}
	child_join(&child);
	assert_int_equal(mark_of(first), 1);
	assert_int_equal(mark_of(second), 2);
	finish_heap(first, 0);
	finish_heap(second, 0);
}

TEST(heap_of_an_address, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	struct node *ours = new_node(heap), *theirs = new_node(other);

	assert_ptr_equal(sharc_heap_of(ours), heap);
	assert_ptr_equal(sharc_heap_of(&ours->id), heap);
	assert_ptr_equal(sharc_heap_of(theirs), other);
	assert_null(sharc_heap_of(NULL));
	assert_null(sharc_heap_of(&other));
	assert_null(sharc_heap_of(sharc_int(7, NULL)));
	sharc_close(other);
	assert_null(sharc_heap_of(theirs));
	sharc_release(ours);
}

TEST(heap_last_close_drops_every_reference)
{
	struct node *node = new_node(heap);
	struct child child;

	if (in_child(&child)) {
		retain_times(node, 300);
		assert_ok(sharc_store(&new_node(heap)->next, node));
		sharc_close(heap);
		post_and_pause(&child);
	}
	await(&child);
	assert_int_equal(synced_stats(heap).processes, 1);
	assert_objects(heap, 1);
	assert_count(node, 1);
	child_kill(&child);
	sharc_release(node);
}

TEST(heap_ends_with_its_last_process, .once = true, .no_heap = true)
{
	struct child child;

	for (size_t i = 0; i < scaled(5, 500); i++) {
		heap = open_heap(suite.name, SHARC_CREATE | SHARC_EXCL);
		assert_null_errno(sharc_lookup(heap, "mark"), ENOENT);
		publish_mark(heap, 1);
		sharc_close(heap);
		assert_no_heap(suite.name);
	}
	if (in_child(&child)) {
		publish_mark(open_heap(suite.name, SHARC_CREATE), 1);
		post_and_pause(&child);
	}
	await(&child);
	child_kill(&child);
	assert_no_heap(suite.name);
}

TEST(heap_outlives_its_creator, .once = true, .no_heap = true)
{
	struct child child;

	if (in_child(&child)) {
		publish_mark(open_heap(suite.name, SHARC_CREATE), 7);
		post_and_pause(&child);
	}
	await(&child);
	heap = open_heap(suite.name, 0);
	assert_int_equal(stats_of(heap).processes, 2);
	child_kill(&child);
	assert_int_equal(synced_stats(heap).processes, 1);
	assert_int_equal(mark_of(heap), 7);
	finish_heap(heap, 0);
}

TEST(heap_persists_until_unlinked, .once = true, .no_heap = true)
{
	struct node *node;

	heap = open_heap(suite.name, SHARC_CREATE | SHARC_PERSIST);
	node = new_node(heap);
	node->id = 42;
	assert_ok(sharc_publish(heap, "kept", node, 0));
	new_node(heap);
	heap = reopen_heap(heap);

	assert_objects(heap, 1);
	node = must(sharc_lookup(heap, "kept"));
	assert_int_equal(node->id, 42);
	assert_count(node, 2);
	finish_heap(heap, 1);

	assert_ok(sharc_unlink(suite.name));
	assert_no_heap(suite.name);
	assert_fails(sharc_unlink(suite.name), ENOENT);
}

TEST(heap_unlinked_goes_on_beside_its_successor, .once = true)
{
	sharc_heap *successor;

	publish_mark(heap, 1);
	assert_ok(sharc_unlink(suite.name));
	assert_no_heap(suite.name);
	successor = open_heap(suite.name, SHARC_CREATE | SHARC_EXCL);
	assert_ptr_not_equal(successor, heap);
	publish_mark(successor, 2);
	assert_int_equal(mark_of(heap), 1);
	sharc_release(new_node(heap));
	finish_heap(successor, 0);
}

/* Returns how many of several simultaneous opens with @flags succeeded. */
static size_t race_to_create(unsigned int flags)
{
	struct child children[6];
	size_t winners = 0;
	sharc_heap *heap;

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		int result;

		if (!in_child(&children[i]))
			continue;
		await(&children[i]);
		result = sharc_open(suite.name, flags, NULL, &heap);
		if (result)
			assert_int_equal(result, -EEXIST);
		post(&children[i], !result);
		pause();
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		post(&children[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		winners += await(&children[i]);

	heap = open_heap(suite.name, 0);
	assert_int_equal(stats_of(heap).processes, winners + 1);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		child_kill(&children[i]);
	finish_heap(heap, 0);
	return winners;
}

TEST(heap_creation_is_atomic, .once = true, .no_heap = true)
{
	for (size_t i = 0; i < scaled(2, 200); i++) {
		assert_int_equal(race_to_create(SHARC_CREATE), 6);
		assert_int_equal(race_to_create(SHARC_CREATE | SHARC_EXCL), 1);
	}
}

TEST(heap_opens_while_it_is_ending, .once = true, .no_heap = true)
{
	struct child children[3];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		if (!in_child(&children[i]))
			continue;
		for (size_t round = 0; round < scaled(20, 2000); round++) {
			heap = open_heap(suite.name, SHARC_CREATE);
			sharc_release(new_node(heap));
			sharc_close(heap);
		}
		_exit(0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		child_join(&children[i]);
	assert_no_heap(suite.name);
}

TEST(heap_host_must_be_known, .once = true, .no_heap = true)
{
	setenv("SHARC_HOST", "cloud", 1);
	assert_fails(sharc_open(suite.name, SHARC_CREATE, NULL, &heap), EINVAL);
	assert_contains(sharc_error(), "SHARC_HOST");
}

TEST(heap_host_defaults_to_the_module_if_loaded, .once = true, .no_heap = true)
{
	bool loaded = !access("/dev/sharc", F_OK);

	unsetenv("SHARC_HOST");
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_string_equal(sharc_heap_host(heap), loaded ? "module" : "keeper");
	finish_heap(heap, 0);

	setenv("SHARC_HOST", "module", 1);
	assert_fails(sharc_open(suite.name, 0, NULL, &heap), loaded ? ENOENT : ENODEV);
}

/* As when the module is loaded while a keeper is at work. */
TEST(heap_name_never_gives_two_heaps, .once = true, .no_heap = true, .host = "module")
{
	struct child child;

	if (in_child(&child)) {
		setenv("SHARC_HOST", "keeper", 1);
		publish_mark(open_heap(suite.name, SHARC_CREATE), 7);
		post_and_pause(&child);
	}
	await(&child);
	unsetenv("SHARC_HOST");
	heap = open_heap(suite.name, SHARC_CREATE);
	assert_string_equal(sharc_heap_host(heap), "keeper");
	assert_int_equal(mark_of(heap), 7);
	child_kill(&child);
	finish_heap(heap, 0);
}
