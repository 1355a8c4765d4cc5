// SPDX-License-Identifier: MIT
/* Assertions about sharc's results, and the checks that end every test. */
#include "suite.h"

static struct {
	unsigned int reports;
	char operation[64];
	char class_name[SHARC_NAME_MAX + 1];
	char message[2048];
	sharc_misuse_handler previous;
} caught;

#define NO_TAG 987654321
#define NO_CAUSE "tag 987654321 is not registered"

void forget_cause(void)
{
	assert_null(sharc_tagged(NO_TAG, 0));
	assert_string_equal(sharc_error(), NO_CAUSE);
	errno = 0;
}

void check_result(int result, int expected, const char *call, const char *file, int line)
{
	if (result == expected && (!result || strcmp(sharc_error(), NO_CAUSE) != 0))
		return;
	print_error("%s gave %d (%s), not %d; sharc_error(): %s\n", call, result, strerror(-result),
		    expected, sharc_error());
	_fail(file, line);
}

void *check_pointer(void *pointer, const char *call, const char *file, int line)
{
	if (pointer)
		return pointer;
	print_error("%s gave NULL (%s); sharc_error(): %s\n", call, strerror(errno), sharc_error());
	_fail(file, line);
	abort();
}

void check_contains(const char *whole, const char *part, const char *file, int line)
{
	if (strstr(whole, part))
		return;
	/* print_error() would cut a long text short. */
	fprintf(stderr, "\"%s\" is not in:\n%s\n", part, whole);
	_fail(file, line);
}

static void catch_misuse(const struct sharc_misuse *misuse)
{
	caught.reports++;
	snprintf(caught.operation, sizeof(caught.operation), "%s", misuse->operation);
	snprintf(caught.class_name, sizeof(caught.class_name), "%s", misuse->class_name);
	snprintf(caught.message, sizeof(caught.message), "%s", misuse->message);
	assert_contains(misuse->message, misuse->operation);
	assert_contains(misuse->message, misuse->cause);
}

void expect_misuse(void)
{
	caught.reports = 0;
	caught.previous = sharc_set_misuse_handler(catch_misuse);
}

void check_misuse(const char *operation, const char *class_name, const char *file, int line)
{
	sharc_set_misuse_handler(caught.previous);
	_assert_int_equal(caught.reports, 1, file, line);
	if (operation)
		check_contains(caught.operation, operation, file, line);
	if (class_name) {
		_assert_string_equal(caught.class_name, class_name, file, line);
		check_contains(caught.message, class_name, file, line);
	}
}

struct sharc_stats stats_of(sharc_heap *heap)
{
	struct sharc_stats stats;

	assert_ok(sharc_stats(heap, &stats));
	return stats;
}

struct sharc_stats synced_stats(sharc_heap *heap)
{
	assert_ok(sharc_sync(heap));
	return stats_of(heap);
}

sharc_heap *open_heap(const char *name, unsigned int flags)
{
	sharc_heap *heap;

	assert_ok(sharc_open(name, flags, &suite.options, &heap));
	return heap;
}

sharc_heap *reopen_heap(sharc_heap *heap)
{
	sharc_close(heap);
	return open_heap(suite.name, 0);
}

void finish_heap(sharc_heap *heap, uint64_t objects)
{
	struct sharc_stats stats = synced_stats(heap);

	assert_ok(sharc_check(heap));
	if (stats.objects != objects)
		fprintf(stderr, "%.4000s\n", dump_of(heap));
	assert_int_equal(stats.objects, objects);
	if (!objects) {
		assert_int_equal(stats.bytes, 0);
		assert_int_equal(stats.side_entries, 0);
		assert_int_equal(stats.weak_entries, 0);
	}
	sharc_close(heap);
}
