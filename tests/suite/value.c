// SPDX-License-Identifier: MIT
/* Numbers, dates and index paths, tagged and promoted; equality and hash. */
#include <math.h>

#include "suite.h"

#define LIMIT (INT64_C(1) << 55)

static void assert_same_bits(double a, double b)
{
	assert_memory_equal(&a, &b, sizeof(a));
}

TEST(value_integers_are_promoted_past_56_bits, .once = true)
{
	static const int64_t cases[] = { 0,	1,	    -1,	       LIMIT - 1, -LIMIT,
					 LIMIT, -LIMIT - 1, INT64_MAX, INT64_MIN };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		bool fits = cases[i] >= -LIMIT && cases[i] < LIMIT;
		SHARC_AUTO void *inlined = must(sharc_int(cases[i], heap));
		SHARC_AUTO void *called = must((sharc_int)(cases[i], heap));
		int64_t value = 5;

		assert_int_equal(sharc_is_tagged(inlined), fits);
		assert_int_equal(inlined == called, fits);
		assert_ok(sharc_int_value(called, &value));
		assert_int_equal(value, cases[i]);
		value = 5;
		assert_ok((sharc_int_value)(inlined, &value));
		assert_int_equal(value, cases[i]);
		assert_int_equal(sharc_number_type_of(inlined), SHARC_NUMBER_LONG);
		if (!fits)
			assert_null_errno(sharc_int(cases[i], NULL), ERANGE);
	}
}

TEST(value_integers_keep_their_type, .once = true, .no_heap = true)
{
	for (int type = SHARC_NUMBER_CHAR; type <= SHARC_NUMBER_INT; type++) {
		int64_t min = -(INT64_C(1) << ((8 << type) - 1)), value;
		void *number = must(sharc_typed_int(min, type, NULL));

		assert_int_equal(sharc_number_type_of(number), type);
		assert_ok(sharc_int_value(number, &value));
		assert_int_equal(value, min);
		assert_null_errno(sharc_typed_int(min - 1, type, NULL), ERANGE);
		assert_null_errno(sharc_typed_int(-min, type, NULL), ERANGE);
	}
	assert_null_errno(sharc_typed_int(1, SHARC_NUMBER_FLOAT, NULL), EINVAL);
}

TEST(value_doubles_are_tagged_only_if_whole, .once = true)
{
	static const struct {
		double value;
		bool tagged, integer;
	} cases[] = {
		{ 0, true, true },	    { -3, true, true },	      { -0x1p55, true, true },
		{ 0x1p55, false, true },    { -0x1p63, false, true }, { 0x1p63, false, false },
		{ -0.0, false, true },	    { 0.5, false, false },    { NAN, false, false },
		{ INFINITY, false, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SHARC_AUTO void *wide = must(sharc_double(cases[i].value, heap));
		SHARC_AUTO void *narrow = must(sharc_float((float)cases[i].value, heap));
		int64_t whole;
		double value;

		assert_int_equal(sharc_is_tagged(wide), cases[i].tagged);
		assert_int_equal(sharc_is_tagged(narrow), cases[i].tagged);
		assert_int_equal(sharc_number_type_of(wide), SHARC_NUMBER_DOUBLE);
		assert_int_equal(sharc_number_type_of(narrow), SHARC_NUMBER_FLOAT);
		assert_ok(sharc_double_value(wide, &value));
		assert_same_bits(value, cases[i].value);
		assert_int_equal(sharc_int_value(wide, &whole), cases[i].integer ? 0 : -EINVAL);
		assert_true(sharc_equal(wide, narrow));
	}
}

TEST(value_dates_read_back_exactly, .once = true)
{
	static const struct {
		double seconds;
		bool tagged;
	} cases[] = {
		{ 0, true },
		{ 820540800.123456, true },
		{ -978307200, true },
		{ 0x1p-80, true },
		{ 0x1.fffffffffffffp47, true },
		{ -0x1p-16, true },
		{ 0x1p-16, false }, /* whose payload would be that of 0.0 */
		{ 0x1p-81, false },
		{ 0x1p48, false },
		{ -0.0, false },
		{ INFINITY, false },
		{ NAN, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SHARC_AUTO void *date = must(sharc_date(cases[i].seconds, heap));
		double seconds;

		assert_int_equal(sharc_is_tagged(date), cases[i].tagged);
		assert_ok(sharc_date_value(date, &seconds));
		assert_same_bits(seconds, cases[i].seconds);
	}
}

TEST(value_index_paths_read_back_exactly, .once = true)
{
	static const uint64_t indices[] = { 8191, 0, 1, 2, 3, 8192, UINT64_MAX };

	for (size_t first = 0; first < ARRAY_SIZE(indices); first++)
		for (size_t length = 0; first + length <= ARRAY_SIZE(indices); length++) {
			SHARC_AUTO void *path =
				must(sharc_index_path(indices + first, length, heap));
			uint64_t got[8] = { 77, 77 };

			assert_int_equal(sharc_is_tagged(path),
					 !length || (length <= 4 && first + length <= 5));
			assert_int_equal(sharc_index_path_value(path, got, 1), length);
			assert_int_equal(got[1], 77);
			assert_int_equal(sharc_index_path_value(path, got, 8), length);
			assert_memory_equal(got, indices + first, length * sizeof(*got));
		}
	assert_null_errno(sharc_index_path(indices, 5, NULL), ERANGE);
	assert_null_errno(sharc_index_path(indices, SIZE_MAX / 8 + 2, heap), ENOMEM);
}

TEST(value_accessors_refuse_other_kinds, .once = true)
{
	SHARC_AUTO struct node *node = new_node(heap);
	void *others[] = { NULL, node, sharc_string("7", NULL) };
	int64_t whole;
	double real;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		assert_fails(sharc_int_value(others[i], &whole), EINVAL);
		assert_fails(sharc_double_value(others[i], &real), EINVAL);
		assert_fails(sharc_number_type_of(others[i]), EINVAL);
		assert_fails(sharc_date_value(others[i], &real), EINVAL);
		assert_fails(sharc_index_path_value(others[i], NULL, 0), EINVAL);
	}
	assert_string_equal(sharc_error(), "expected an index path but got a string");
	assert_int_equal(sharc_kind_of(NULL), SHARC_KIND_NULL);
	assert_int_equal(sharc_kind_of(node), SHARC_KIND_OBJECT);
	assert_null_errno(sharc_copy(node), EOPNOTSUPP);
	assert_null(sharc_copy(NULL));
}

TEST(value_equality_and_hash_ignore_form, .once = true, .immortals = 1)
{
	static const uint64_t path[] = { 1, 2, 3, 4, 5, 6 };
	struct node *node = new_node(heap);
	/* Equal within a row, and unequal between rows. */
	void *rows[][3] = {
		{ NULL, NULL, NULL },
		{ sharc_int(0, heap), sharc_double(-0.0, heap), sharc_float(0, heap) },
		{ sharc_int(7, heap), sharc_typed_int(7, SHARC_NUMBER_CHAR, heap),
		  sharc_double(7, heap) },
		{ sharc_int(LIMIT, heap), sharc_int(LIMIT, heap), sharc_double(0x1p55, heap) },
		{ sharc_int(LIMIT + 1, heap), sharc_int(LIMIT + 1, heap),
		  sharc_int(LIMIT + 1, heap) },
		{ sharc_double(0.5, heap), sharc_double(0.5, heap), sharc_float(0.5f, heap) },
		{ sharc_int(0x3fe0000000000000, heap), sharc_int(0x3fe0000000000000, heap),
		  sharc_int(0x3fe0000000000000, heap) }, /* the bits of 0.5 */
		{ sharc_double(NAN, heap), sharc_double(-NAN, heap), sharc_float(NAN, heap) },
		{ sharc_date(0, heap), sharc_date(-0.0, heap), sharc_date(0, heap) },
		{ sharc_date(7, heap), sharc_date(7, heap), sharc_date(7, heap) },
		{ sharc_string("7", heap), sharc_string_constant("7", heap),
		  sharc_mutable_copy(sharc_string("7", heap), heap) },
		{ sharc_index_path(path, 5, heap), sharc_index_path(path, 5, heap),
		  sharc_index_path(path, 5, heap) },
		{ sharc_index_path(path + 1, 5, heap), sharc_index_path(path + 1, 5, heap),
		  sharc_index_path(path + 1, 5, heap) },
		{ sharc_index_path(path, 4, heap), sharc_index_path(path, 4, heap),
		  sharc_index_path(path, 4, heap) },
		{ node, sharc_retain(node), sharc_retain(node) },
	};
	const size_t n = ARRAY_SIZE(rows) * 3;

	for (size_t i = 0; i < n; i++)
		for (size_t k = 0; k < n; k++) {
			void *a = rows[i / 3][i % 3], *b = rows[k / 3][k % 3];

			assert_int_equal(sharc_equal(a, b), i / 3 == k / 3);
			if (i / 3 == k / 3)
				assert_int_equal(sharc_hash(a), sharc_hash(b));
		}
	for (size_t i = 0; i < n; i++)
		sharc_release(rows[i / 3][i % 3]);
}

TEST(value_hashes_spread_over_low_bits, .once = true)
{
	for (int kind = 0; kind < 4; kind++) {
		bool seen[1024] = { false };
		unsigned int buckets = 0;

		for (uint64_t i = 0; i < 1024; i++) {
			SHARC_AUTO void *value =
				kind == 0 ? sharc_int(i << 40, heap) :
				kind == 1 ? sharc_date(i, heap) :
				kind == 2 ? sharc_index_path(&i, 1, heap) :
					    sharc_string(text("key %d", (int)i), heap);

			buckets += !seen[sharc_hash(value) % 1024];
			seen[sharc_hash(value) % 1024] = true;
		}
		/* Random hashes would fill 647. */
		assert_true(buckets > 550);
	}
}

static void assert_described(void *value, const char *expected)
{
	char *words = must(sharc_describe(value));

	assert_string_equal(words, expected);
	free(words);
	sharc_release(value);
}

TEST(value_descriptions_are_one_safe_line, .once = true)
{
	struct node *node = new_node(heap);

	assert_described(NULL, "NULL");
	assert_described(sharc_typed_int(7, SHARC_NUMBER_INT, heap), "int 7");
	assert_described(sharc_double(0.25, heap), "double 0.25");
	assert_described(sharc_date(60, heap), "date 2001-01-01 +60 s");
	assert_described(sharc_index_path((uint64_t[]){ 1, 2 }, 2, heap), "index path 1.2");
	assert_described(sharc_string("\033[2J\"\n\xff", heap),
			 "string \"\\x1b[2J\\\"\\x0a\\xff\"");
	assert_described(sharc_mutable_copy(sharc_string("a", NULL), heap), "mutable string \"a\"");
	assert_described(node, text("node %p", (void *)node));
}
