// SPDX-License-Identifier: MIT
/* The bits of tagged values: the three layouts, obfuscation and extended tags. */
#include <inttypes.h>

#include "suite.h"

#define ALL UINT64_MAX
#define BITS(n) ((UINT64_C(1) << (n)) - 1)

static const struct sharc_tag_codec msb = { .layout = SHARC_LAYOUT_MSB };
static const struct sharc_tag_codec lsb = { .layout = SHARC_LAYOUT_LSB };
static const struct sharc_tag_codec split = { .layout = SHARC_LAYOUT_SPLIT };

/* Also checks that the word decodes again. */
static uint64_t encode(struct sharc_tag_codec codec, unsigned int tag, uint64_t payload)
{
	uint64_t word, decoded_payload;
	unsigned int decoded_tag;

	assert_ok(sharc_tag_encode(&codec, tag, payload, &word));
	assert_ok(sharc_tag_decode(&codec, word, &decoded_tag, &decoded_payload));
	assert_int_equal(decoded_tag, tag);
	assert_int_equal(decoded_payload, payload & BITS(tag < 8 ? 60 : 52));
	return word;
}

static void assert_parts(const void *value, int tag, uint64_t payload)
{
	assert_true(sharc_is_tagged(value));
	assert_int_equal(sharc_tag_of(value), tag);
	assert_int_equal(sharc_payload(value), payload);
	assert_int_equal(encode(*sharc_tag_live_codec(), tag, payload), (uintptr_t)value);
}

TEST(tag_int_7_has_apples_bits_in_each_layout, .once = true, .no_heap = true)
{
	assert_parts(sharc_typed_int(7, SHARC_NUMBER_INT, NULL), 3, 0x72);
	assert_int_equal(encode(lsb, 3, 0x72), 0x727);
	assert_int_equal(encode(msb, 3, 0x72), 0xb000000000000072);
	assert_int_equal(encode(split, 3, 0x72), 0x8000000000000393);
}

TEST(tag_payloads_have_apples_bits, .once = true, .no_heap = true)
{
	assert_parts(sharc_typed_int(1, SHARC_NUMBER_CHAR, NULL), 3, 0x10);
	assert_parts(sharc_typed_int(1, SHARC_NUMBER_SHORT, NULL), 3, 0x11);
	assert_parts(sharc_int(-1, NULL), 3, 0xffffffffffffff3);
	assert_parts(sharc_float(1, NULL), 3, 0x14);
	assert_parts(sharc_double(1, NULL), 3, 0x15);

	assert_parts(sharc_string("", NULL), 2, 0);
	assert_parts(sharc_string("kc", NULL), 2, 0x636b2);
	assert_parts(sharc_string("aaaaaaaa", NULL), 2, 0x2082082082088);
	assert_parts(sharc_string("Xeeeeeeei", NULL), 2, 0x3f0000000000019);
	assert_parts(sharc_string("3eeeeeeeeei", NULL), 2, 0x7c000000000001b);

	assert_parts(sharc_date(0, NULL), 6, 0);
	assert_parts(sharc_date(1.5, NULL), 6, 0x108000000000000);
	assert_parts(sharc_date(-0x1p-17, NULL), 6, 0xff0000000000000);

	assert_parts(sharc_index_path((uint64_t[]){ 1, 2, 3, 8191 }, 4, NULL), 4,
		     4 << 3 | 1 << 8 | 2 << 21 | UINT64_C(3) << 34 | UINT64_C(8191) << 47);
}

TEST(tag_extended_index_has_its_place_in_each_layout, .once = true, .no_heap = true)
{
	assert_int_equal(encode(lsb, 8 + 0x12, 0x345), 0x34512f);
	assert_int_equal(encode(msb, 8 + 0x12, 0x345), 0xf120000000000345);
	assert_int_equal(encode(split, 8 + 0x12, 0x345), 0x8900000000001a2f);
}

TEST(tag_codec_round_trips_every_tag, .once = true, .no_heap = true)
{
	const struct sharc_tag_codec codecs[] = {
		msb,
		lsb,
		split,
		{ .layout = SHARC_LAYOUT_MSB, .obfuscator = ALL },
		{ .layout = SHARC_LAYOUT_LSB, .obfuscator = 0x0123456789abcdef },
		{ SHARC_LAYOUT_SPLIT, ALL, { 6, 0, 5, 1, 4, 2, 3 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(codecs); i++)
		for (unsigned int tag = 0; tag <= 263; tag += tag == 6 ? 2 : 1) {
			encode(codecs[i], tag, 0);
			encode(codecs[i], tag, ALL);
			encode(codecs[i], tag, 0xfedcba9876543210);
		}
}

TEST(tag_obfuscator_spares_what_each_layout_reads_plainly, .once = true, .no_heap = true)
{
	struct sharc_tag_codec codec = { .layout = SHARC_LAYOUT_MSB, .obfuscator = ALL };

	assert_int_equal(encode(codec, 3, 0x72), 0xb000000000000072 ^ BITS(63));
	codec.layout = SHARC_LAYOUT_LSB;
	assert_int_equal(encode(codec, 3, 0x72), 0x727 ^ ~BITS(1));

	codec = (struct sharc_tag_codec){ SHARC_LAYOUT_SPLIT, ALL, { 6, 0, 5, 1, 4, 2, 3 } };
	assert_int_equal(encode(codec, 3, 0x72), 0x8000000000000391 ^ 0x3ffffffffffffff8);
	assert_int_equal(encode(codec, 135, 1), encode(split, 135, 1) ^ 0x3ffffffffffffff8);
	assert_int_equal(encode(codec, 136, 1), encode(split, 136, 1));
}

TEST(tag_codec_refuses_nonsense, .once = true, .no_heap = true)
{
	const struct sharc_tag_codec bad[] = {
		{ .layout = 3 },
		{ SHARC_LAYOUT_MSB, 0, { 1, 0, 2, 3, 4, 5, 6 } },
		{ SHARC_LAYOUT_SPLIT, 0, { 1, 1, 2, 3, 4, 5, 6 } },
		{ SHARC_LAYOUT_SPLIT, 0, { 0, 1, 2, 3, 4, 5, 200 } },
	};
	unsigned int tag;
	uint64_t word;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_fails(sharc_tag_encode(&bad[i], 0, 0, &word), EINVAL);
		assert_fails(sharc_tag_decode(&bad[i], ALL, &tag, &word), EINVAL);
	}
	assert_fails(sharc_tag_encode(&msb, 7, 0, &word), EINVAL);
	assert_fails(sharc_tag_encode(&msb, 264, 0, &word), EINVAL);
	assert_fails(sharc_tag_decode(&msb, 0x727, &tag, &word), EINVAL);
	assert_fails(sharc_tag_decode(&lsb, 0xb000000000000072, &tag, &word), EINVAL);
}

TEST(tag_obfuscator_differs_by_process_and_can_be_turned_off, .once = true, .no_heap = true)
{
	char *program = built("tests/suite-tags");
	char *first = shell(0, text("SHARC_NO_OBFUSCATION= '%s'", program));

	assert_string_not_equal(first, shell(0, text("SHARC_NO_OBFUSCATION= '%s'", program)));
	assert_true(strtoull(first, NULL, 16) >> 63);
	assert_string_equal(shell(0, text("SHARC_NO_OBFUSCATION=1 '%s'", program)),
			    "0xb000000000000072\n");
	assert_string_equal(shell(0, text("SHARC_NO_OBFUSCATION=yes '%s'", program)),
			    "0xb000000000000072\n");
	assert_string_not_equal(shell(0, text("SHARC_NO_OBFUSCATION=0 '%s'", program)),
				"0xb000000000000072\n");
}

TEST(tag_extended_payload_is_truncated_and_extended, .once = true, .no_heap = true)
{
	assert_null_errno(sharc_tagged(263, 1), EINVAL);
	assert_ok(sharc_tag_register(263, "color", NULL));
	assert_parts(sharc_tagged(263, ALL - 1), 263, BITS(52) - 1);
	assert_int_equal(sharc_signed_payload(sharc_tagged(263, -2)), -2);
	assert_int_equal(sharc_signed_payload(sharc_tagged(263, BITS(51))), BITS(51));
	assert_int_equal(sharc_signed_payload(sharc_int(-1, NULL)), -13);
	assert_int_equal(sharc_kind_of(sharc_tagged(263, 1)), SHARC_KIND_TAGGED);

	assert_fails(sharc_tag_of(NULL), EINVAL);
	assert_int_equal(sharc_payload(NULL), 0);
}

TEST(tag_has_one_name, .once = true)
{
	assert_null(sharc_tag_name(9));
	assert_ok(sharc_tag_register(9, "point", heap));
	assert_ok(sharc_tag_register(9, "point", heap));
	assert_fails(sharc_tag_register(9, "color", NULL), EEXIST);
	assert_string_equal(sharc_tag_name(9), "point");
	assert_contains(shell(1, text("'%s' '%s'", built("tests/suite-tags"), suite.name)),
			"tag 9 stands for another type in this heap");

	assert_fails(sharc_tag_register(3, "mine", NULL), EINVAL);
	assert_fails(sharc_tag_register(7, "mine", NULL), EINVAL);
	assert_fails(sharc_tag_register(264, "mine", NULL), EINVAL);
	assert_fails(sharc_tag_register(10, "", NULL), EINVAL);
	assert_fails(sharc_tag_register(10, text("%256s", ""), NULL), ENAMETOOLONG);
	assert_null(sharc_tag_name(UINT_MAX));
}

TEST(tag_values_and_hashes_mean_the_same_in_another_process, .once = true)
{
	static const char *const words[] = { "long -5", "string \"hello\"", "string \"helloworld\"",
					     "color (tag 9) 0xff8000" };
	void *values[] = { sharc_int(-5, NULL), sharc_string("hello", NULL),
			   sharc_string("helloworld", heap),
			   (sharc_tag_register(9, "color", heap), sharc_tagged(9, 0xff8000)) };
	char *output;

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		assert_ok(sharc_publish(heap, text("%zu", i), values[i], SHARC_WEAK));
		assert_ok(sharc_associate(heap, values[i], sharc_key("note"), sharc_int(i, NULL),
					  SHARC_RETAIN));
	}
	output = shell(0, text("'%s' '%s' 0 1 2 3", built("tests/suite-tags"), suite.name));
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		assert_contains(output, text("%zu: %s, hash %" PRIx64 ", note long %zu\n", i,
					     words[i], sharc_hash(values[i]), i));
		sharc_release(values[i]);
	}
}

TEST(tag_malformed_payloads_are_not_values, .once = true, .no_heap = true)
{
	void *string = sharc_tagged(SHARC_TAG_STRING, 12);
	void *number = sharc_tagged(SHARC_TAG_NUMBER, 6);
	void *path = sharc_tagged(SHARC_TAG_INDEX_PATH, 5 << 3);
	char buffer[16];
	int64_t value;

	assert_fails(sharc_string_value(string, buffer, sizeof(buffer)), EINVAL);
	assert_fails(sharc_int_value(number, &value), EINVAL);
	assert_fails(sharc_index_path_value(path, NULL, 0), EINVAL);
}

TEST(tag_values_cost_no_memory_and_no_host_call, .once = true)
{
	struct sharc_stats before = stats_of(heap), after;

	for (int i = 0; i < 1000; i++) {
		void *values[] = { sharc_int(i, heap), sharc_double(i, heap), sharc_date(i, heap),
				   sharc_string("hello", heap),
				   sharc_index_path((uint64_t[]){ i }, 1, heap) };

		for (size_t k = 0; k < ARRAY_SIZE(values); k++) {
			assert_true(sharc_equal(values[k], sharc_copy(values[k])));
			sharc_release(values[k]);
			sharc_release(values[k]);
		}
	}
	after = stats_of(heap);
	assert_int_equal(after.host_calls, before.host_calls);
	assert_int_equal(after.committed, before.committed);
}
