/* SPDX-License-Identifier: MIT */
/* Tags of your own, and the bits of tagged values.  Include <sharc.h>. */
#ifndef SHARC_TAG_H
#define SHARC_TAG_H

#include <sharc/base.h>

/* Basic tags, 0 to 6, have a payload of 60 bits.  Extended tags have 52. */
#define SHARC_TAG_STRING 2
#define SHARC_TAG_NUMBER 3
#define SHARC_TAG_INDEX_PATH 4
#define SHARC_TAG_DATE 6
#define SHARC_TAG_EXTENDED_MIN 8
#define SHARC_TAG_EXTENDED_MAX 263

/**
 * sharc_tag_register() - claim an extended tag for a type of your own
 * @tag: 8 to 263
 * @name: the type's name, 1 to 255 bytes, which is copied
 * @heap: if not NULL, the claim is also checked against those of other
 *	processes, and lasts as long as the heap
 *
 * Claiming a tag again under the same name does nothing.
 *
 * Return: 0; -EINVAL for a bad tag or an empty name; -ENAMETOOLONG; -EEXIST if
 * the tag has another name; -ENOMEM.
 */
SHARC_API int sharc_tag_register(unsigned int tag, const char *name, sharc_heap *heap);

/**
 * sharc_tag_name() - the type that a tag stands for in this process
 * @tag: any number
 *
 * Return: a string that lasts as long as the process, or NULL.
 */
SHARC_API const char *sharc_tag_name(unsigned int tag);

/**
 * sharc_tagged() - make a tagged value from its parts
 * @tag: a tag that has a name
 * @payload: the payload; bits that do not fit are dropped
 *
 * Return: the value, or NULL with errno EINVAL if @tag has no name.
 */
SHARC_API void *sharc_tagged(unsigned int tag, uint64_t payload);

/**
 * sharc_tag_of() - the tag of a tagged value
 * @value: any object
 *
 * Return: 0 to 6 or 8 to 263; -EINVAL if @value is not tagged.
 */
SHARC_API int sharc_tag_of(const void *value);

/**
 * sharc_payload() - the payload of a tagged value
 * @value: any object
 *
 * Return: the payload, zero-extended; 0 if @value is not tagged.
 */
SHARC_API uint64_t sharc_payload(const void *value);

/**
 * sharc_signed_payload() - the payload of a tagged value, as a signed number
 * @value: any object
 *
 * Return: the payload, sign-extended; 0 if @value is not tagged.
 */
SHARC_API int64_t sharc_signed_payload(const void *value);

enum sharc_tag_layout {
	SHARC_LAYOUT_MSB, /* sharc's own; Apple's x86-64 simulator and older iOS */
	SHARC_LAYOUT_LSB, /* x86-64 macOS */
	SHARC_LAYOUT_SPLIT, /* Apple's arm64 */
};

/**
 * struct sharc_tag_codec - one way to pack a tag and a payload into a word
 * @layout: an enum sharc_tag_layout
 * @obfuscator: is XORed with the word, except for the bits that the layout keeps
 *	readable, such as the one that marks a value as tagged
 * @permutation: in the split layout, what each of the tags 0 to 6 is written
 *	as.  All zero is the identity.
 */
struct sharc_tag_codec {
	unsigned int layout;
	uint64_t obfuscator;
	uint8_t permutation[7];
};

/**
 * sharc_tag_live_codec() - the codec of this process's own tagged values
 *
 * Its obfuscator is random, or zero if SHARC_NO_OBFUSCATION=1 was in the
 * environment at start-up.
 *
 * Return: a codec that lasts as long as the process.
 */
SHARC_API const struct sharc_tag_codec *sharc_tag_live_codec(void);

/**
 * sharc_tag_encode() - pack a tagged value in any layout, for study
 * @codec: the layout and its secrets
 * @tag: 0 to 6 or 8 to 263
 * @payload: the payload; bits that do not fit are dropped
 * @word: receives the result
 *
 * Return: 0, or -EINVAL for a bad codec or tag.
 */
SHARC_API int sharc_tag_encode(const struct sharc_tag_codec *codec, unsigned int tag,
			       uint64_t payload, uint64_t *word);

/**
 * sharc_tag_decode() - unpack a tagged value in any layout, for study
 * @codec: the layout and its secrets
 * @word: the value, as a debugger shows it
 * @tag: receives the tag
 * @payload: receives the payload, zero-extended
 *
 * To read the value, give the results to sharc_tagged(), and what that returns to
 * sharc_describe() or a call such as sharc_int_value().
 *
 * Return: 0, or -EINVAL for a bad codec or a word without the marker bit.
 */
SHARC_API int sharc_tag_decode(const struct sharc_tag_codec *codec, uint64_t word,
			       unsigned int *tag, uint64_t *payload);

#endif
