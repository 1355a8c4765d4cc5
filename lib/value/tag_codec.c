// SPDX-License-Identifier: MIT
/* Packing a tag and a payload into a word, in each of the three layouts. */
#include <errno.h>
#include <inttypes.h>

#include <sharc.h>

#include "value/value.h"

#define TAG_MASK UINT64_C(7)
#define TAG_EXTENDED 7 /* in the tag bits: the tag is 8 plus the index */
#define INDEX_MASK UINT64_C(0xff)
#define PAYLOAD_MASK ((UINT64_C(1) << 60) - 1)
#define EXTENDED_PAYLOAD_MASK ((UINT64_C(1) << 52) - 1)

static const struct layout {
	/* The lowest bit of each part. */
	unsigned int marker, tag, payload, index, extended_payload;
	/* The tag is permuted instead of XORed. */
	bool permutes;
	/* A word that has all of these bits set is not obfuscated. */
	uint64_t exempt;
} layouts[] = {
	[SHARC_LAYOUT_MSB] = { 63, 60, 0, 52, 0, false, 0 },
	[SHARC_LAYOUT_LSB] = { 0, 1, 4, 4, 12, false, 0 },
	[SHARC_LAYOUT_SPLIT] = { 63, 0, 3, 55, 3, true, UINT64_C(1) << 62 | TAG_EXTENDED },
};

static bool has_permutation(const struct sharc_tag_codec *codec)
{
	/* No permutation has two zeros. */
	return codec->permutation[0] || codec->permutation[1];
}

static int check_codec(const struct sharc_tag_codec *codec)
{
	unsigned int seen = 0;

	if (codec->layout >= sizeof(layouts) / sizeof(layouts[0]))
		return sharc__fail(EINVAL, "there is no tag layout %u", codec->layout);
	for (unsigned int tag = 0; tag < TAG_EXTENDED; tag++)
		seen |= 1u << (codec->permutation[tag] < TAG_EXTENDED ? codec->permutation[tag] :
									TAG_EXTENDED);
	if (seen == 1)
		return 0;
	if (!layouts[codec->layout].permutes)
		return sharc__fail(EINVAL, "only the split layout permutes its tags");
	if (seen != (1u << TAG_EXTENDED) - 1)
		return sharc__fail(EINVAL, "a tag permutation must hold each of 0 to 6 once");
	return 0;
}

static unsigned int permute(const struct sharc_tag_codec *codec, unsigned int tag)
{
	return has_permutation(codec) ? codec->permutation[tag] : tag;
}

/* Its own inverse, because it changes none of the bits that it looks at. */
static uint64_t obfuscate(const struct sharc_tag_codec *codec, uint64_t word)
{
	const struct layout *layout = &layouts[codec->layout];

	if (layout->exempt && (word & layout->exempt) == layout->exempt)
		return word;
	return word ^ (codec->obfuscator & ~(UINT64_C(1) << layout->marker | layout->exempt));
}

int sharc_tag_encode(const struct sharc_tag_codec *codec, unsigned int tag, uint64_t payload,
		     uint64_t *word)
{
	const struct layout *layout;
	uint64_t plain;
	int err = check_codec(codec);

	if (err)
		return err;
	if (tag == TAG_EXTENDED || tag > SHARC_TAG_EXTENDED_MAX)
		return sharc__fail(EINVAL, "%u is not a tag: those are 0 to 6 and 8 to 263", tag);

	layout = &layouts[codec->layout];
	if (tag < TAG_EXTENDED)
		plain = (uint64_t)permute(codec, tag) << layout->tag | (payload & PAYLOAD_MASK)
									       << layout->payload;
	else
		plain = (uint64_t)TAG_EXTENDED << layout->tag |
			(uint64_t)(tag - SHARC_TAG_EXTENDED_MIN) << layout->index |
			(payload & EXTENDED_PAYLOAD_MASK) << layout->extended_payload;
	*word = obfuscate(codec, plain | UINT64_C(1) << layout->marker);
	return 0;
}

int sharc_tag_decode(const struct sharc_tag_codec *codec, uint64_t word, unsigned int *tag,
		     uint64_t *payload)
{
	const struct layout *layout;
	unsigned int written;
	int err = check_codec(codec);

	if (err)
		return err;
	layout = &layouts[codec->layout];
	if (!(word >> layout->marker & 1))
		return sharc__fail(EINVAL, "0x%" PRIx64 " is not tagged: bit %u is clear", word,
				   layout->marker);

	word = obfuscate(codec, word);
	written = word >> layout->tag & TAG_MASK;
	if (written == TAG_EXTENDED) {
		*tag = SHARC_TAG_EXTENDED_MIN + (word >> layout->index & INDEX_MASK);
		*payload = word >> layout->extended_payload & EXTENDED_PAYLOAD_MASK;
		return 0;
	}
	for (*tag = 0; permute(codec, *tag) != written;)
		++*tag;
	*payload = word >> layout->payload & PAYLOAD_MASK;
	return 0;
}
