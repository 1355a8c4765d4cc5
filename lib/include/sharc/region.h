/* SPDX-License-Identifier: MIT */
/* Which kind of memory an address is in.  Include <sharc.h>. */
#ifndef SHARC_REGION_H
#define SHARC_REGION_H

#include <sharc/base.h>

enum sharc_region {
	SHARC_REGION_UNMAPPED, /* NULL too */
	SHARC_REGION_CODE,
	SHARC_REGION_CONSTANT,
	SHARC_REGION_GLOBAL,
	SHARC_REGION_PRIVATE_HEAP, /* malloc(), and other private anonymous memory */
	SHARC_REGION_STACK, /* of this thread or the main one */
	SHARC_REGION_OBJECT, /* anywhere in an open sharc heap */
	SHARC_REGION_TAGGED,
	SHARC_REGION_OTHER, /* a mapped file, or shared memory that is not sharc's */
};

/**
 * sharc_region_of() - say which kind of memory an address is in, for debugging
 * @address: any address, which is not dereferenced
 *
 * The kernel does not mark the stacks of other threads, so they count as
 * private heap.  Where the linker puts constants in the code segment, as it does
 * by default on arm64, they count as code.
 *
 * Return: an enum sharc_region, or -errno if /proc/self/maps cannot be read.
 */
SHARC_API int sharc_region_of(const void *address);

/**
 * sharc_region_name() - name a region
 * @region: a result of sharc_region_of()
 *
 * Return: a constant string such as "private heap"; "unknown" for an error.
 */
SHARC_API const char *sharc_region_name(int region);

#endif
