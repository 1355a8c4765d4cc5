/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap as items. */
#ifndef SHARC_CORE_SCAN_H
#define SHARC_CORE_SCAN_H

#include "core.h"

struct scan {
	struct heap *heap;
	const struct command *commands; /* only the graph needs it */
	bool lines; /* see SHARC_SCAN_LINES */
	struct scan_cursor cursor;
	char *bytes;
	size_t length;
};

/* With @lines, a step writes at most one item, of at most this size. */
#define SCAN_LINE_MAX (sizeof(struct sharc_item) + sizeof(struct sharc_summary) + SHARC_NAME_SIZE)

bool scan_is_done(const struct scan *scan);
/* Appends what is at the cursor to @bytes, and moves past it. */
void scan_step(struct scan *scan);
int op_scan(struct core_request *request);

#endif
