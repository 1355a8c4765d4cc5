/* SPDX-License-Identifier: MIT */
/*
 * With SHARC_TRACE set, a process records where it gains and gives up references,
 * in a sparse memfd for each heap, of which it maps what it has used.  The tool opens
 * that through /proc.
 */
#ifndef SHARC_OBJECT_TRACE_FILE_H
#define SHARC_OBJECT_TRACE_FILE_H

#include <stdint.h>

#include "base/hash.h"

#define TRACE_FILE_NAME "sharc-trace-%016llx" /* the heap's identity */
#define TRACE_EARLIER "it was last released at " /* then PATH+0xADDRESS */
#define TRACE_FRAMES 6
#define TRACE_CELLS (1U << 26)
#define TRACE_BRANCH_BITS 3

enum trace_kind {
	TRACE_NEW,
	TRACE_RETAIN,
	TRACE_RELEASE,
	TRACE_KINDS
};

/* One call stack of one object. */
struct trace_site {
	uint64_t frames[TRACE_FRAMES]; /* return addresses, innermost first */
	uint64_t count;
	uint32_t kind;
	uint32_t next; /* index of the site that was used before it, or 0 */
};

/* The objects form a tree on their hashes, which never has to be rearranged under a reader. */
struct trace_object {
	uint64_t offset;
	uint32_t latest; /* the sites since the process last began to hold it */
	uint32_t below[1 << TRACE_BRANCH_BITS];
};

union trace_cell {
	struct trace_site site;
	struct trace_object object;
};

struct trace_file {
	uint64_t counts[TRACE_KINDS];
	uint32_t used; /* the highest cell */
	uint32_t free;
	union trace_cell cells[]; /* the first is the root, which is no object */
};

/* Where in below[], at @depth under the root, the way to the object at @offset goes on. */
static inline unsigned int trace_branch(uint64_t offset, unsigned int depth)
{
	return hash_mix(offset) >> depth * TRACE_BRANCH_BITS % 64 & ((1 << TRACE_BRANCH_BITS) - 1);
}

#endif
