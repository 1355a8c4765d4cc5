/* SPDX-License-Identifier: MIT */
/* Reports, written once and shown as aligned text or as JSON. */
#ifndef OUTPUT_H
#define OUTPUT_H

#include "tool.h"

enum format {
	TEXT, /* const char *, from anybody; NULL for none */
	COUNT, /* uint64_t, as are the next two */
	BYTES,
	HEX,
	CHANGE, /* int64_t */
	BYTES_CHANGE,
};

/* The heading is the key, in capitals. */
struct column {
	const char *key;
	enum format format;
};

union datum {
	const char *text;
	uint64_t number;
};

#define T(value) ((union datum){ .text = (value) })
#define N(value) ((union datum){ .number = (value) })

/* A table with no rows is left out of the text.  @title may be NULL. */
void table_begin(const char *key, const char *title, const struct column *columns, size_t count);
void table_add(const union datum *data);
void table_end(void);

#define TABLE(key, title, ...)                                          \
	table_begin(key, title, (const struct column[]){ __VA_ARGS__ }, \
		    G_N_ELEMENTS(((const struct column[]){ __VA_ARGS__ })))
#define ROW(...) table_add((const union datum[]){ __VA_ARGS__ })

void fact(const char *key, enum format format, union datum value);
/* A line for people, which JSON leaves out.  The caller escapes what it puts in. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);
/* Ends the report.  With @compact, its JSON is one line. */
void report_end(bool compact);
/* On a terminal, once the work has taken a while.  NULL takes the line away. */
void progress(const char *what, uint64_t done);

/* These strings last until the report ends. */
G_GNUC_PRINTF(1, 2) const char *text(const char *format, ...);
/* Bytes that are not printable UTF-8 become \xNN. */
const char *escaped(const char *bytes);
const char *human_bytes(uint64_t bytes);

#endif
