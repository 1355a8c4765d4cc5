/* SPDX-License-Identifier: MIT */
/*
 * Live tagged values.  They have the MSB layout, XORed with a word that each
 * process picks for itself, so a heap holds them in plain form.
 */
#ifndef SHARC_TAGGED_H
#define SHARC_TAGGED_H

#include <stdbool.h>
#include <stdint.h>

#define TAGGED_MARKER (UINT64_C(1) << 63)
#define TAGGED_TAG_SHIFT 60
#define TAGGED_PAYLOAD_MASK ((UINT64_C(1) << TAGGED_TAG_SHIFT) - 1)

/* Set before main(), and never again.  The marker bit is clear. */
extern uint64_t sharc__obfuscator __attribute__((visibility("hidden")));

static inline bool sharc__is_tagged(const void *value)
{
	return (uintptr_t)value & TAGGED_MARKER;
}

/* Between a live tagged value and the bits that mean the same in every process. */
static inline uint64_t sharc__tagged_to_plain(const void *value)
{
	return (uintptr_t)value ^ sharc__obfuscator;
}

static inline void *sharc__tagged_from_plain(uint64_t bits)
{
	return (void *)(uintptr_t)(bits ^ sharc__obfuscator);
}

/* The next three serve the basic tags, 0 to 6. */
static inline void *sharc__tagged(unsigned int tag, uint64_t payload)
{
	return sharc__tagged_from_plain(TAGGED_MARKER | (uint64_t)tag << TAGGED_TAG_SHIFT |
					(payload & TAGGED_PAYLOAD_MASK));
}

static inline bool sharc__has_tag(const void *value, unsigned int tag)
{
	return sharc__tagged_to_plain(value) >> TAGGED_TAG_SHIFT ==
	       (TAGGED_MARKER >> TAGGED_TAG_SHIFT | tag);
}

static inline uint64_t sharc__payload(const void *value)
{
	return sharc__tagged_to_plain(value) & TAGGED_PAYLOAD_MASK;
}

#endif
