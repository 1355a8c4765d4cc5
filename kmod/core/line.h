/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The lines of a dump, for the host to write as text and for the tool to write as JSON. */
#ifndef SHARC_CORE_LINE_H
#define SHARC_CORE_LINE_H

#include "../uapi/sharc.h"

/* A line is one call of @start, whose subject may be NULL, and then its words. */
struct line_writer {
	void (*start)(void *context, const char *kind, const char *subject);
	void (*word)(void *context, const char *key, const char *value);
	void (*number)(void *context, const char *key, __u64 value);
	void *context;
};

/* @item is from a scan with SHARC_SCAN_LINES.  Names in it come out escaped. */
void line_write(const struct line_writer *writer, const struct sharc_item *item);

#endif
