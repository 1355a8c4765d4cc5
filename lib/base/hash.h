/* SPDX-License-Identifier: MIT */
/* Hashing, for tables whose keys are not chosen by an enemy. */
#ifndef SHARC_BASE_HASH_H
#define SHARC_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Multiplying carries each bit upwards and the shift brings it back, so any bits make an index. */
static inline uint64_t hash_mix(uint64_t hash)
{
	hash *= UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
	while (length--)
		hash = hash_mix(hash + 1 + ((const unsigned char *)bytes)[length]);
	return hash;
}

#pragma GCC visibility pop

#endif
