/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The abstract Unix address that stands for a user's name for a heap, on either host. */
#ifndef SHARC_CORE_ADDRESS_H
#define SHARC_CORE_ADDRESS_H

#include "env.h"

#define NAME_ADDRESS_SIZE 64

/*
 * Fills in sun_path, and gives its length.  A name can be longer than an address, so the
 * address has its 128-bit FNV-1a hash.
 */
static inline int name_address(char path[NAME_ADDRESS_SIZE], unsigned int uid, const char *name)
{
	__uint128_t hash = (__uint128_t)0x6c62272e07bb0142ULL << 64 | 0x62b821756295c58dULL;

	while (*name)
		hash = (hash ^ (unsigned char)*name++) * ((__uint128_t)1 << 88 | 0x13b);
	path[0] = 0;
	return 1 + snprintf(path + 1, NAME_ADDRESS_SIZE - 1, "sharc/%u/%016llx%016llx", uid,
			    (unsigned long long)(hash >> 64), (unsigned long long)hash);
}

#endif
