// SPDX-License-Identifier: MIT
/* Looking at heaps: the library's calls, the tool, and reading /dev/sharc. */
#include <inttypes.h>
#include <fcntl.h>

#include "suite.h"

/* Listing visits every keeper of the user, so these tests run where only theirs can be seen. */
#define LISTING_TEST(id) TEST(id, .once = true, .no_heap = true, .needs = has_namespaces)

static char *tool(int status, const char *arguments)
{
	return shell(status, text("'%s' %s", built("bin/sharc"), arguments));
}

static int copy_ours(const struct sharc_heap_info *info, void *copy)
{
	if (strcmp(info->name, suite.name) != 0)
		return 0;
	assert_string_equal(info->host, suite.host);
	*(struct sharc_heap_info *)copy = *info;
	return 7;
}

LISTING_TEST(inspect_list_does_not_attach)
{
	struct sharc_heap_info info;

	hide_other_keepers();
	assert_ok(sharc_list(copy_ours, &info));
	suite.options.max_bytes = 8 * MiB;
	heap = open_heap(suite.name, SHARC_CREATE | SHARC_PERSIST);
	assert_ok(sharc_publish(heap, "bytes", must(sharc_alloc(heap, 100, 0)), 0));
	sharc_close(heap);

	assert_int_equal(sharc_list(copy_ours, &info), 7);
	assert_int_equal(info.flags, SHARC_PERSIST);
	assert_int_equal(info.max_bytes, 8 * MiB);
	assert_int_equal(info.stats.processes, 0);
	assert_int_equal(info.stats.objects, 1);
	assert_int_equal(info.stats.bytes, 100);
	assert_ok(sharc_unlink(suite.name));
	assert_ok(sharc_list(copy_ours, &info));
}

LISTING_TEST(inspect_tool_lists_and_removes)
{
	char *odd = text("%s\033[2J\nforged", suite.name), *listing;

	hide_other_keepers();
	sharc_close(open_heap(suite.name, SHARC_CREATE | SHARC_PERSIST));
	listing = tool(0, "ls");
	assert_contains(listing, suite.name);
	assert_contains(listing, suite.host);
	assert_string_equal(tool(0, text("rm %s", suite.name)), "");
	assert_null(strstr(tool(0, "ls"), suite.name));
	assert_contains(tool(1, text("rm %s", suite.name)), suite.name);

	heap = open_heap(odd, SHARC_CREATE);
	listing = tool(0, "ls");
	assert_contains(listing, "forged");
	assert_null(strchr(listing, '\033'));
	assert_null(strstr(listing, "\nforged"));
	finish_heap(heap, 0);
}

TEST(inspect_tool_explains_itself, .once = true, .no_heap = true)
{
	assert_contains(tool(0, "--help"), "check");
	assert_null(strchr(tool(0, "top --help"), '?'));
	assert_contains(tool(0, "--version"), SHARC_VERSION);
	assert_contains(tool(2, "frobnicate"), "frobnicate");
	assert_contains(tool(2, "rm"), "rm");
	assert_contains(tool(1, text("check %s", suite.name)), suite.name);
	assert_contains(tool(1, text("dump %s", suite.name)), suite.name);
}

TEST(inspect_check_finds_a_field_that_was_overwritten, .once = true)
{
	struct node *holder = new_node(heap), *node = new_node(heap);
	char *check = text("check %s", suite.name);

	assert_ok(sharc_store(&holder->next, node));
	tool(0, check);
	holder->other = holder->next;
	assert_fails(sharc_check(heap), EUCLEAN);
	assert_contains(tool(1, check), suite.name);
	holder->other.bits = 0;
	tool(0, check);

	assert_ok(sharc_weak_store(&holder->back, node));
	node->back = holder->back;
	assert_fails(sharc_check(heap), EUCLEAN);
	node->back.bits = 0;
	sharc_release(node);
	sharc_release(holder);
}

TEST(inspect_check_gives_both_values_of_a_weak_field, .once = true)
{
	struct node *holder = new_node(heap), *right = new_node(heap), *other = new_node(heap);
	uint64_t wrong[] = { 0, 0x1238, 0 }, bits;

	assert_ok(sharc_weak_store(&holder->back, right));
	assert_ok(sharc_weak_store(&other->back, other));
	assert_ok(sharc_check(heap));
	bits = holder->back.bits;
	wrong[2] = other->back.bits;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		holder->back.bits = wrong[i];
		assert_fails(sharc_check(heap), EUCLEAN);
		assert_contains(sharc_error(),
				text("holds 0x%" PRIx64 " instead of 0x%" PRIx64, wrong[i], bits));
	}
	holder->back.bits = bits;
	sharc_release(other);
	sharc_release(right);
	sharc_release(holder);
}

TEST(inspect_is_not_counted_as_host_calls, .once = true)
{
	uint64_t calls = stats_of(heap).host_calls;

	assert_ok(sharc_check(heap));
	dump_of(heap);
	assert_int_equal(stats_of(heap).host_calls, calls);
	assert_null_errno(sharc_lookup(heap, "missing"), ENOENT);
	assert_int_equal(stats_of(heap).host_calls, calls + 1);
}

/* One object with 777 references, a side-table entry, a weak referrer and an awkward class. */
static struct node *new_exhibit(sharc_heap *heap)
{
	struct node *node = must(sharc_new(define_class(heap, node_desc("exhibit\033\nforged"))));

	retain_times(node, 776);
	assert_ok(sharc_weak_store(&node->back, node));
	return node;
}

static void assert_shows_exhibit(const char *dump)
{
	assert_contains(dump, suite.name);
	assert_contains(dump, "exhibit");
	assert_contains(dump, "777");
	assert_contains(dump, text("%d", getpid()));
	assert_contains(dump, "\nside ");
	assert_contains(dump, "\nweak ");
	assert_null(strchr(dump, '\033'));
	assert_null(strstr(dump, "\nforged"));
}

TEST(inspect_dump_shows_objects_holders_and_tables, .once = true, .options.inline_rc_bits = 8)
{
	struct node *node = new_exhibit(heap);

	assert_shows_exhibit(dump_of(heap));
	assert_shows_exhibit(tool(0, text("dump %s", suite.name)));
	assert_fails(sharc_dump(heap, open("/dev/full", O_WRONLY | O_CLOEXEC)), ENOSPC);
	release_times(node, 777);
	assert_null(strstr(dump_of(heap), "\nside "));
	assert_null(strstr(dump_of(heap), "\nweak "));
}

TEST(inspect_dump_has_room_for_the_longest_names, .once = true)
{
	char name[SHARC_NAME_MAX + 1] = "", escaped[4 * SHARC_NAME_MAX + 1] = "";
	struct node *node;

	for (size_t i = 0; i < SHARC_NAME_MAX; i++) {
		name[i] = ' ';
		strcpy(escaped + 4 * i, "\\x20");
	}
	node = must(sharc_new(define_class(heap, node_desc(name))));
	assert_contains(dump_of(heap),
			text(" class=%s size=32 holders=%d:1 count=1 ", escaped, getpid()));
	sharc_release(node);
}

TEST(inspect_device_loses_no_line_of_a_long_dump, .once = true, .host = "module")
{
	struct node *head = NULL;

	for (int i = 0; i < 1000; i++) {
		struct node *node = new_node(heap);

		assert_ok(sharc_store(&node->next, head));
		sharc_release(head);
		head = node;
	}
	assert_ok(sharc_sync(heap));
	assert_contains(shell(0, "cat /dev/sharc"), dump_of(heap));
	assert_contains(shell(0, "dd if=/dev/sharc bs=1001"), dump_of(heap));
	sharc_release(head);
}

TEST(inspect_device_reads_as_a_dump, .once = true, .host = "module", .options.inline_rc_bits = 8)
{
	struct node *node = new_exhibit(heap);
	void *many[2000];

	assert_shows_exhibit(shell(0, "cat /dev/sharc"));
	assert_contains(shell(0, "dd if=/dev/sharc bs=7"), dump_of(heap));
	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = must(sharc_new(sharc_class_of(node)));
	assert_string_equal(shell(0, "grep -c '^object .*exhibit' /dev/sharc"), "2001\n");
	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		sharc_release(many[i]);
	release_times(node, 777);
}
