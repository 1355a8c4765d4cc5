/* SPDX-License-Identifier: MIT */
/*
 * With SHARC_TRACE set, a process records where it gains and gives up references,
 * in a sparse memfd for each heap.  The tool opens that through /proc.
 */
#ifndef SHARC_OBJECT_TRACE_FILE_H
#define SHARC_OBJECT_TRACE_FILE_H

#include <stdint.h>

#define TRACE_FILE_NAME "sharc-trace-%016llx" /* the heap's identity */
#define TRACE_EARLIER "it was last released at " /* then PATH+0xADDRESS */
#define TRACE_FRAMES 6
#define TRACE_SITES (1U << 26)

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

struct trace_file {
	uint64_t counts[TRACE_KINDS];
	uint32_t used;
	uint32_t free;
	struct trace_site sites[TRACE_SITES];
	/* By offset / 32: the sites since the process last began to hold that object. */
	uint32_t latest[];
};

#endif
