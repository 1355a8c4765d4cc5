/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Bitmaps, and pausing in long loops. */
#ifndef SHARC_CORE_UTIL_H
#define SHARC_CORE_UTIL_H

#include "host.h"

static inline bool bit_get(const u64 *bits, u64 index)
{
	return bits[index / 64] >> index % 64 & 1;
}

static inline void bit_set(u64 *bits, u64 index)
{
	bits[index / 64] |= 1ULL << index % 64;
}

static inline void bit_clear(u64 *bits, u64 index)
{
	bits[index / 64] &= ~(1ULL << index % 64);
}

/* For loops whose single steps are short. */
static inline void breathe(u64 step)
{
	if (unlikely(step % 4096 == 4095))
		host_yield();
}

#endif
