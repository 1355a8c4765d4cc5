// SPDX-License-Identifier: MIT
/* Strings: the three immutable forms, copies, and mutable strings. */
#include <pthread.h>

#include "suite.h"

static void assert_text(const void *string, const char *expected)
{
	size_t length = strlen(expected);
	char *buffer = must(malloc(length + 1));

	assert_int_equal(sharc_string_value(string, buffer, length + 1), length);
	assert_string_equal(buffer, expected);
	free(buffer);
}

static void *new_mutable(sharc_heap *heap, const char *contents)
{
	SHARC_AUTO void *string = must(sharc_string(contents, heap));

	return must(sharc_mutable_copy(string, heap));
}

TEST(string_is_tagged_if_its_characters_allow, .once = true)
{
	static const char alphabet[] =
		"eilotrm.apdnsIc ufkMShjTRxgC4013bDNvwyUL2O856P-B79AFKEWV_zGJ/HYX";

	/* Every byte at every place of every length. */
	for (size_t length = 1; length <= 12; length++)
		for (size_t place = 0; place < length; place++)
			for (int byte = 0; byte < 256; byte++) {
				size_t letters = length <= 9 ? 64 : length <= 11 ? 32 : 0;
				char bytes[] = "promised.lot", got[13];
				SHARC_AUTO void *string = NULL;

				bytes[place] = (char)byte;
				string = must(sharc_string_from_bytes(bytes, length, heap));
				assert_int_equal(sharc_is_tagged(string),
						 length <= 7 ? byte < 128 :
							       !!memchr(alphabet, byte, letters));
				assert_int_equal(sharc_string_value(string, got, sizeof(got)),
						 length);
				assert_memory_equal(got, bytes, length);
			}
	assert_true(sharc_is_tagged(sharc_string("hello", NULL)));
	assert_null_errno(sharc_string("helloworld", NULL), ERANGE);
	assert_null_errno(sharc_string(NULL, heap), EINVAL);
}

TEST(string_value_truncates_like_snprintf, .once = true)
{
	SHARC_AUTO void *string = sharc_string("helloworld", heap);
	char buffer[8] = "xxxxxxx";

	assert_int_equal(sharc_string_value(string, NULL, 0), 10);
	assert_int_equal(sharc_string_value(string, buffer, 4), 10);
	assert_memory_equal(buffer, "hel\0xxx", 8);
	assert_int_equal(sharc_string_value(sharc_string("kc", NULL), buffer, 1), 2);
	assert_string_equal(buffer, "");
	assert_fails(sharc_string_value(sharc_int(1, NULL), buffer, 8), EINVAL);
	assert_fails(sharc_string_value(NULL, buffer, 8), EINVAL);
}

TEST(string_constant_is_one_immortal_object, .immortals = 2)
{
	SHARC_AUTO_WEAK sharc_weak weak = { 0 };
	struct child child;
	void *constant;

	if (in_child(&child)) {
		post(&child, (uintptr_t)must(sharc_string_constant("kc", heap)));
		_exit(0);
	}
	constant = (void *)(uintptr_t)await(&child);
	child_join(&child);
	assert_ptr_equal(sharc_string_constant("kc", heap), constant);
	assert_false(sharc_is_tagged(constant));
	assert_count(constant, UINT64_MAX);
	assert_ok(sharc_weak_store(&weak, constant));
	release_times(constant, 300);
	assert_ptr_equal(sharc_weak_load(&weak), constant);
	assert_ptr_equal(sharc_copy(constant), constant);
	assert_text(constant, "kc");
	assert_text(must(sharc_string_constant(text("%1000s", ""), heap)), text("%1000s", ""));
	assert_ok(sharc_weak_store(&weak, NULL));
}

TEST(string_copy_of_an_immutable_one_is_a_retain)
{
	SHARC_AUTO void *string = sharc_string("helloworld", heap);
	SHARC_AUTO void *copy = sharc_copy(string);

	assert_ptr_equal(copy, string);
	assert_count(string, 2);
	assert_fails(sharc_string_append(string, "!", 1), EINVAL);
	assert_fails(sharc_string_replace(string, copy), EINVAL);
}

TEST(string_copies_do_not_see_later_changes)
{
	SHARC_AUTO void *string = new_mutable(heap, "hello");
	SHARC_AUTO void *twin = must(sharc_mutable_copy(string, heap));
	SHARC_AUTO void *before = sharc_copy(string);
	SHARC_AUTO void *after = NULL;

	assert_false(sharc_is_tagged(string));
	assert_true(sharc_is_tagged(before));
	assert_ok(sharc_string_append(string, "world", 5));
	after = sharc_copy(string);
	assert_int_equal(sharc_kind_of(after), SHARC_KIND_STRING);
	assert_ok(sharc_string_replace(string, sharc_string("bye", NULL)));
	assert_fails(sharc_string_replace(string, NULL), EINVAL);

	assert_text(string, "bye");
	assert_text(twin, "hello");
	assert_text(before, "hello");
	assert_text(after, "helloworld");
	assert_null_errno(sharc_mutable_copy(sharc_int(1, NULL), heap), EINVAL);
}

/* @whole as a mutable string, appended in pieces of about @step bytes. */
static void *in_pieces(sharc_heap *heap, const char *whole, size_t step)
{
	void *string = new_mutable(heap, "");

	for (size_t n = 1; *whole; whole += n) {
		n = strnlen(whole, n % 3 + step);
		assert_ok(sharc_string_append(string, whole, n));
	}
	return string;
}

TEST(string_pieces_do_not_show, .once = true)
{
	static const size_t steps[] = { 1, 7, 100, 223, 1000 };
	SHARC_AUTO void *flat = NULL;
	char whole[3001] = "", start[301];

	for (size_t i = 0; i < 3000; i++)
		whole[i] = (char)('a' + i * i % 23);
	flat = sharc_string(whole, heap);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		SHARC_AUTO void *string = in_pieces(heap, whole, steps[i]);

		assert_text(string, whole);
		assert_int_equal(sharc_string_value(string, start, sizeof(start)), 3000);
		assert_string_equal(start, text("%.300s", whole));
		assert_true(sharc_equal(flat, string));
		assert_int_equal(sharc_hash(flat), sharc_hash(string));
		for (size_t place = 0; place < 3000; place += 2999 / 2) {
			SHARC_AUTO void *same = in_pieces(heap, whole, 61);
			SHARC_AUTO void *other = NULL;

			whole[place] ^= 0x20;
			other = in_pieces(heap, whole, 61);
			whole[place] ^= 0x20;
			assert_true(sharc_equal(string, same));
			assert_false(sharc_equal(string, other));
		}
	}
}

TEST(string_appends_take_memory_in_proportion, .once = true)
{
	SHARC_AUTO void *string = new_mutable(heap, "");
	size_t length = scaled(20000, 20000000);

	for (size_t i = 0; i < length; i++)
		assert_ok(sharc_string_append(string, "x", 1));
	assert_int_equal(sharc_string_value(string, NULL, 0), length);
	assert_true(synced_stats(heap).bytes < length * 5 / 4);
}

TEST(string_append_to_a_full_heap_loses_nothing, .once = true, .options.max_bytes = MiB)
{
	SHARC_AUTO void *string = new_mutable(heap, "helloworld");
	char *big = must(calloc(2, MiB));

	assert_fails(sharc_string_append(string, big, 2 * MiB), ENOMEM);
	assert_null_errno(sharc_string_from_bytes(big, 2 * MiB, heap), ENOMEM);
	assert_text(string, "helloworld");
	free(big);
}

TEST(string_mutable_copy_crosses_heaps, .once = true)
{
	sharc_heap *other = open_heap(NULL, 0);
	void *string = in_pieces(other, text("%500s", "end"), 200);
	SHARC_AUTO void *copy = must(sharc_mutable_copy(string, heap));

	assert_true(sharc_equal(copy, string));
	sharc_release(string);
	finish_heap(other, 0);
	assert_text(copy, text("%500s", "end"));
}

static void *append_many(void *string)
{
	for (size_t i = 0; i < scaled(2000, 200000); i++)
		assert_ok(sharc_string_append(string, "abc", 3));
	return NULL;
}

TEST(thread_string_appends_from_threads_and_processes_all_land)
{
	SHARC_AUTO void *string = new_mutable(heap, "");
	struct child child;
	pthread_t thread;

	if (in_child(&child)) {
		append_many(string);
		_exit(0);
	}
	assert_ok(pthread_create(&thread, NULL, append_many, string));
	append_many(string);
	assert_ok(pthread_join(thread, NULL));
	child_join(&child);
	assert_int_equal(sharc_string_value(string, NULL, 0), 9 * scaled(2000, 200000));
}
