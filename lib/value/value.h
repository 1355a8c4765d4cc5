/* SPDX-License-Identifier: MIT */
/* What the files that implement values share. */
#ifndef SHARC_VALUE_VALUE_H
#define SHARC_VALUE_VALUE_H

#include <stdio.h>

#include <sharc.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/tagged.h"

#pragma GCC visibility push(hidden)

/* What sharc_equal(), sharc_hash() and sharc_describe() need from each kind. */
struct value_ops {
	bool (*equal)(const void *a, const void *b);
	uint64_t (*hash)(const void *value);
	int (*print)(const void *value, FILE *out);
};

extern const struct value_ops sharc__number_ops, sharc__string_ops, sharc__date_ops,
	sharc__index_path_ops;

/* The objects that stand in for values which cannot be tagged. */
struct number {
	union {
		int64_t integer;
		double real; /* for SHARC_NUMBER_FLOAT and SHARC_NUMBER_DOUBLE */
	};
	uint64_t type;
};

/* The text is that of @prefix, an immutable string or NULL, and then @bytes. */
struct string {
	sharc_strong prefix;
	uint64_t prefix_length;
	char bytes[];
};

struct mutable_string {
	sharc_strong contents; /* an immutable string */
};

/* Allocates the object for a value of @kind, with @tail bytes after its struct. */
void *sharc__value_new(enum sharc_kind kind, size_t tail, sharc_heap *heap);
/* Fails with EINVAL because @value is not of the kind @wanted. */
int sharc__wrong_kind(const void *value, enum sharc_kind wanted);

/* Bits that two doubles share if they are equal, or are both NaN. */
uint64_t sharc__canonical_double(double value);

/* The most indices in a tagged path. */
#define SHORT_PATH_MAX 4

/* short_string.c */

#define SHORT_STRING_MAX 11

/* NULL if the text does not fit. */
void *sharc__short_string(const char *bytes, size_t length);
/* Gives the length, and writes no NUL. */
size_t sharc__short_string_value(const void *string, char bytes[SHORT_STRING_MAX]);

#pragma GCC visibility pop

#endif
