// SPDX-License-Identifier: MIT
/* Isa words and tagged values, bit by bit. */
#include <stdlib.h>

#include "output.h"
#include "snapshot.h"
#include "base/tagged.h"

#define BITS(low, high) (~0ULL >> (63 - (high)) & ~0ULL << (low))
#define BIT(index) BITS(index, index)

struct part {
	uint64_t mask;
	const char *name;
	const char *meaning;
};

/* clang-format off */
#define NONPOINTER { BIT(0), "nonpointer", "0 would make this a bare class pointer" }
#define HAS_ASSOC { BIT(1), "has_assoc", "has associated objects" }
#define HAS_DTOR { BIT(2), "has_cxx_dtor", "has fields to destroy" }
#define WEAKLY(bit) { BIT(bit), "weakly_referenced", "has, or had, a weak reference" }
#define HAS_SIDE(bit) { BIT(bit), "has_sidetable_rc", "more of the count is in a side table" }
#define EXTRA_RC(mask) { mask, "extra_rc", "the inline count" }

static const struct {
	const char *name;
	struct part parts[9];
} apple[] = {
	{ "x86_64", { EXTRA_RC(BITS(56, 63)), HAS_SIDE(55), WEAKLY(53),
		      { BITS(47, 52), "magic", "0x3b in an object" },
		      { BITS(3, 46), "shiftcls", "the class's address, over 8" },
		      HAS_DTOR, HAS_ASSOC, NONPOINTER } },
	{ "arm64", { EXTRA_RC(BITS(45, 63)), HAS_SIDE(44), WEAKLY(42),
		     { BITS(36, 41), "magic", "0x1a in an object" },
		     { BITS(3, 35), "shiftcls", "the class's address, over 8" },
		     HAS_DTOR, HAS_ASSOC, NONPOINTER } },
	{ "arm64e", { EXTRA_RC(BITS(56, 63)), HAS_SIDE(55),
		      { BITS(3, 54), "shiftcls_and_sig", "the class's address over 8, signed" },
		      WEAKLY(2), HAS_ASSOC, NONPOINTER } },
};
/* clang-format on */

static const char *const tag_layouts[] = {
	[SHARC_LAYOUT_MSB] = "msb",
	[SHARC_LAYOUT_LSB] = "lsb",
	[SHARC_LAYOUT_SPLIT] = "split",
};

/* Each part has a letter, under its bits and in the table. */
static void draw(uint64_t word, const struct part *parts)
{
	char digits[72] = "", letters[72] = "";

	for (int bit = 63, at = 0; bit >= 0; bit--) {
		digits[at] = '0' + (word >> bit & 1);
		letters[at] = '.';
		for (int i = 0; parts[i].mask; i++)
			if (parts[i].mask & BIT(bit))
				letters[at] = 'a' + i;
		if (++at % 9 == 8 && bit) {
			digits[at] = letters[at] = ' ';
			at++;
		}
	}
	say("\n%s\n%s", digits, letters);
	TABLE("bits", NULL, { "key", TEXT }, { "bits", TEXT }, { "field", TEXT }, { "value", TEXT },
	      { "meaning", TEXT });
	for (int i = 0; parts[i].mask; i++) {
		int low = __builtin_ctzll(parts[i].mask),
		    high = 63 - __builtin_clzll(parts[i].mask);
		uint64_t value = (word & parts[i].mask) >> low;

		ROW(T(text("%c", 'a' + i)),
		    T(low == high ? text("%d", low) : text("%d-%d", high, low)), T(parts[i].name),
		    T(high - low > 19 || !strcmp(parts[i].name, "magic") ?
			      text("0x%" PRIx64, value) :
			      text("%" PRIu64, value)),
		    T(parts[i].meaning));
	}
	table_end();
}

void explain_isa(uint64_t isa, unsigned int rc_bits)
{
	const struct part parts[] = {
		EXTRA_RC(BITS(64 - rc_bits, 63)),
		{ SHARC_ISA_OWNER_MASK, "owner", "the process of a private or dying object" },
		{ SHARC_ISA_ZOMBIE, "zombie", "torn down, and never to be freed" },
		{ SHARC_ISA_WATCHED, "watched", "a process waits for its death" },
		{ SHARC_ISA_LARGE, "large", "has a span to itself" },
		{ SHARC_ISA_PINNED, "pinned", "immortal" },
		{ SHARC_ISA_FINALIZED, "finalized", "its finalizers have begun" },
		{ SHARC_ISA_FROZEN, "frozen", "being recounted after a death" },
		{ SHARC_ISA_SHARED, "shared", "others than its maker can reach it" },
		HAS_SIDE(__builtin_ctzll(SHARC_ISA_HAS_SIDE)),
		WEAKLY(__builtin_ctzll(SHARC_ISA_WEAKLY_REFERENCED)),
		{ SHARC_ISA_GUARDED, "guarded", "a cursor may be on it without a reference" },
		{ SHARC_ISA_MAGIC_MASK, "magic", "0x1b in an object" },
		{ SHARC_ISA_CLASS_MASK, "class", "its number in the heap" },
		{ SHARC_ISA_HAS_FIELDS, "has_fields", "has fields to destroy" },
		HAS_ASSOC,
		{ SHARC_ISA_NONPOINTER, "nonpointer", "0: counted in a side table alone" },
		{ 0 },
	};

	fact("isa", HEX, N(isa));
	draw(isa, parts);
}

const char *describe_tagged(uint64_t bits)
{
	g_autofree char *description = sharc_describe(sharc__tagged_from_plain(bits));

	return text("%s", description ?: "?");
}

static uint64_t encoded(const struct sharc_tag_codec *codec, unsigned int tag, uint64_t payload)
{
	uint64_t word;

	check(sharc_tag_encode(codec, tag, payload, &word));
	return word;
}

/* The codec knows where the parts are: each is whatever changes with it. */
static void draw_tagged(unsigned int layout, unsigned int tag, uint64_t payload)
{
	const struct sharc_tag_codec plain = { .layout = layout };
	uint64_t marker = encoded(&plain, 0, 0),
		 extended = encoded(&plain, SHARC_TAG_EXTENDED_MIN, 0);
	bool is_extended = tag >= SHARC_TAG_EXTENDED_MIN;
	const struct part parts[] = {
		{ marker, "marker", "1: a value, not an address" },
		{ marker ^ extended, "tag", is_extended ? "extended" : sharc_tag_name(tag) },
		{ encoded(&plain, tag, 0) ^ encoded(&plain, tag, ~0ULL), "payload",
		  "the value itself" },
		{ is_extended ? extended ^ encoded(&plain, SHARC_TAG_EXTENDED_MAX, 0) : 0, "index",
		  "the tag, less 8" },
		{ 0 },
	};

	fact("plain", HEX, N(encoded(&plain, tag, payload)));
	draw(encoded(&plain, tag, payload), parts);
}

static void explain_tagged(uint64_t word, unsigned int layout)
{
	struct sharc_tag_codec codec = { .layout = layout };
	const char *digits = options.permutation;
	unsigned int tag;
	uint64_t payload;

	codec.obfuscator = options.obfuscator ? parse_number(options.obfuscator) : 0;
	if (digits && strlen(digits) != sizeof(codec.permutation))
		die(EXIT_USAGE,
		    "a permutation is the digits 0 to 6 in some order, such as 3015624");
	for (size_t i = 0; digits && digits[i]; i++)
		codec.permutation[i] = digits[i] - '0';
	check(sharc_tag_decode(&codec, word, &tag, &payload));
	fact("value", TEXT,
	     T(describe_tagged(encoded(&(struct sharc_tag_codec){ .layout = SHARC_LAYOUT_MSB }, tag,
				       payload))));
	fact("layout", TEXT, T(tag_layouts[layout]));
	fact("tag", COUNT, N(tag));
	fact("payload", HEX, N(payload));
	draw_tagged(layout, tag, payload);
}

static void explain_in_layout(uint64_t word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tag_layouts); i++)
		if (!strcmp(options.layout, tag_layouts[i]))
			return explain_tagged(word, i);
	for (size_t i = 0; i < G_N_ELEMENTS(apple); i++) {
		if (strcmp(options.layout, apple[i].name))
			continue;
		fact("isa", HEX, N(word));
		fact("layout", TEXT, T(apple[i].name));
		if (word & 1)
			return draw(word, apple[i].parts);
		return draw(word,
			    (struct part[]){ { ~0ULL, "class", "a raw isa: an address" }, { 0 } });
	}
	die(EXIT_USAGE, "the layouts are x86_64, arm64, arm64e, lsb, msb and split");
}

int command_explain(char **arguments)
{
	uint64_t word = parse_number(arguments[1] ?: arguments[0]);
	struct snapshot *snapshot;

	if (options.layout) {
		explain_in_layout(word);
	} else if (word & SHARC_TAGGED && (options.obfuscator || !sharc_isa_valid(word))) {
		explain_tagged(word, SHARC_LAYOUT_MSB);
	} else if (!sharc_isa_valid(word)) {
		die(1,
		    "0x%" PRIx64 " is neither a tagged value nor an isa of sharc's; try --layout",
		    word);
	} else if (arguments[1]) {
		snapshot = snapshot_take(observe(arguments[0]));
		if (sharc_isa_class(word) < snapshot->classes.count)
			fact("class", TEXT, T(snapshot->classes.at[sharc_isa_class(word)].name));
		explain_isa(word, snapshot->config.rc_bits);
		snapshot_free(snapshot);
	} else {
		explain_isa(word, 8);
	}
	return 0;
}
