// SPDX-License-Identifier: MIT
/* Numbers, dates, index paths, strings and tags: made, read and released. */
#include <cstdlib>

#include "heap.h"

/* Times make(heap), read(value) and the release. */
template <class Make, class Read> static void time_value(Make make, Read read)
{
	loop([&, in = heap()] {
		void *value = must(make(in));

		must(static_cast<int>(read(value)));
		sharc_release(value);
	});
}

static void *new_string(size_t length)
{
	return must(sharc_string(std::string(length, 'e').c_str(), heap()));
}

ROW(model_typed_int, "tagged short made and read", .peers = { beside("floor_call") })
{
	int64_t out;

	time_value([](sharc_heap *in) { return sharc_typed_int(7, SHARC_NUMBER_SHORT, in); },
		   [&](void *value) { return sharc_int_value(value, &out); });
}

ROW(model_boxed, "double too fine for a tag, made and read", .peers = { beside("std_make") })
{
	double out;

	time_value([](sharc_heap *in) { return sharc_double(0.1, in); },
		   [&](void *value) { return sharc_double_value(value, &out); });
}

ROW(model_date, "tagged date made and read", .peers = { beside("floor_call") })
{
	double out;

	time_value([](sharc_heap *in) { return sharc_date(8e8, in); },
		   [&](void *value) { return sharc_date_value(value, &out); });
}

ROW(model_index_path, "index path of {} made and read", .peers = { beside("std_make") },
    .sizes = { 3, 100 })
{
	std::vector<uint64_t> path(size, 5), out(size);

	time_value([&](sharc_heap *in) { return sharc_index_path(path.data(), size, in); },
		   [&](void *value) { return sharc_index_path_value(value, out.data(), size); });
}

ROW(model_extended_tag, "extended tag made and read", .peers = { beside("floor_call") })
{
	must(sharc_tag_register(SHARC_TAG_EXTENDED_MIN, "colour", nullptr));
	loop([] { keep(sharc_payload(sharc_tagged(SHARC_TAG_EXTENDED_MIN, 7))); });
}

ROW(model_codec, "tag encoded and decoded, split layout", .peers = { beside("floor_call") })
{
	sharc_tag_codec codec = { .layout = SHARC_LAYOUT_SPLIT };
	uint64_t word, payload;
	unsigned int tag;

	loop([&] {
		must(sharc_tag_encode(&codec, SHARC_TAG_NUMBER, 7, &word));
		must(sharc_tag_decode(&codec, word, &tag, &payload));
	});
}

/* The first three sizes are the 8-, 6- and 5-bit forms. */
ROW(model_string, "string of {} characters made and read", .peers = { beside("std_string") },
    .sizes = { 7, 9, 11, 40, 10000 })
{
	std::string text(size, 'e'), out(size + 1, 0);

	time_value([&](sharc_heap *in) { return sharc_string(text.c_str(), in); },
		   [&](void *value) { return sharc_string_value(value, out.data(), out.size()); });
}

ROW(model_string_constant, "constant string found",
    .peers = { beside("floor_ioctl"), beside("floor_socket") })
{
	loop([in = heap()] { must(sharc_string_constant("constant", in)); });
}

ROW(model_copy, "copy of an immutable string", .peers = { beside("boost_copy") })
{
	loop([string = new_string(40)] { sharc_release(must(sharc_copy(string))); });
}

ROW(model_mutable_copy, "mutable copy of {} characters", .peers = { beside("std_string") },
    .sizes = { 40 })
{
	void *string = new_string(size);

	loop([=, in = heap()] { sharc_release(must(sharc_mutable_copy(string, in))); });
}

ROW(model_append, "each of {} appends to a string", .peers = { beside("std_append") },
    .sizes = { 10, 100000 })
{
	void *empty = new_string(0);
	auto build = [=, in = heap()] {
		void *string = must(sharc_mutable_copy(empty, in));

		for (size_t i = 0; i < size; i++)
			must(sharc_string_append(string, "word ", 5));
		sharc_release(string);
	};

	loop(build, static_cast<double>(size));
}

ROW(model_equal_hash, "equality + hash, {} characters", .peers = { beside("std_equal_hash") },
    .sizes = { 7, 10000 })
{
	void *first = new_string(size), *second = new_string(size);

	loop([=] {
		keep(sharc_equal(first, second));
		keep(sharc_hash(first));
	});
}

ROW(model_describe, "description of a value")
{
	loop([string = new_string(7)] { free(must(sharc_describe(string))); });
}
