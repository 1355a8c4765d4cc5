/* SPDX-License-Identifier: MIT */
/* Numbers, dates and index paths, and what all values share.  Include <sharc.h>. */
#ifndef SHARC_VALUE_H
#define SHARC_VALUE_H

#include <sys/types.h>

#include <sharc/base.h>

enum sharc_kind {
	SHARC_KIND_NULL,
	SHARC_KIND_NUMBER,
	SHARC_KIND_STRING,
	SHARC_KIND_MUTABLE_STRING,
	SHARC_KIND_DATE,
	SHARC_KIND_INDEX_PATH,
	SHARC_KIND_TAGGED, /* any other tagged value */
	SHARC_KIND_OBJECT, /* any other object */
};

/* The C type that a number was made from. */
enum sharc_number_type {
	SHARC_NUMBER_CHAR,
	SHARC_NUMBER_SHORT,
	SHARC_NUMBER_INT,
	SHARC_NUMBER_LONG,
	SHARC_NUMBER_FLOAT,
	SHARC_NUMBER_DOUBLE,
};

/* The Unix time at which dates are zero: 2001-01-01 00:00:00 UTC. */
#define SHARC_DATE_EPOCH 978307200

/**
 * sharc_is_tagged() - test whether a pointer carries its value in its own bits
 * @value: any object
 *
 * Return: true for a tagged value.
 */
SHARC_API bool sharc_is_tagged(const void *value);

/**
 * sharc_kind_of() - say what sort of value something is, tagged or not
 * @value: any object
 *
 * Return: the kind.
 */
SHARC_API enum sharc_kind sharc_kind_of(const void *value);

/**
 * sharc_int() - make an integer
 * @value: the integer
 * @heap: where to allocate if it does not fit 56 signed bits; may be NULL
 *
 * Its type is SHARC_NUMBER_LONG.
 *
 * Return: a tagged value or an object; or NULL with errno ERANGE if it needs a
 * heap and has none, or ENOMEM.
 */
SHARC_API void *sharc_int(int64_t value, sharc_heap *heap);

/**
 * sharc_typed_int() - make an integer that remembers its C type
 * @value: the integer
 * @type: SHARC_NUMBER_CHAR, SHARC_NUMBER_SHORT, SHARC_NUMBER_INT or
 *	SHARC_NUMBER_LONG, which have 8, 16, 32 and 64 signed bits
 * @heap: as for sharc_int()
 *
 * Return: as sharc_int(); errno is EINVAL for another @type, and ERANGE if
 * @type cannot hold @value.
 */
SHARC_API void *sharc_typed_int(int64_t value, enum sharc_number_type type, sharc_heap *heap);

/**
 * sharc_double() - make a number from a double
 * @value: the number
 * @heap: where to allocate if it cannot be tagged; may be NULL.  It can be tagged
 *	if it is whole, fits 56 signed bits and is not -0.0.
 *
 * Return: as sharc_int().
 */
SHARC_API void *sharc_double(double value, sharc_heap *heap);

/**
 * sharc_float() - make a number from a float
 * @value: the number
 * @heap: as for sharc_double()
 *
 * Return: as sharc_int().
 */
SHARC_API void *sharc_float(float value, sharc_heap *heap);

/**
 * sharc_int_value() - read an integer, tagged or not
 * @number: a number of any type
 * @value: receives its value
 *
 * Return: 0, or -EINVAL if @number is not a whole number that fits 64 signed bits.
 */
SHARC_API int sharc_int_value(const void *number, int64_t *value);

/**
 * sharc_double_value() - read a number as a double
 * @number: a number of any type
 * @value: receives its value, rounded if it is an integer beyond 2^53
 *
 * Return: 0, or -EINVAL if @number is not a number.
 */
SHARC_API int sharc_double_value(const void *number, double *value);

/**
 * sharc_number_type_of() - the C type that a number was made from
 * @number: the number
 *
 * Return: an enum sharc_number_type, or -EINVAL if @number is not a number.
 */
SHARC_API int sharc_number_type_of(const void *number);

/**
 * sharc_date() - make a date
 * @seconds: the time since SHARC_DATE_EPOCH
 * @heap: where to allocate if it cannot be tagged; may be NULL.  Zero and every
 *	magnitude from a millisecond to 8 million years can be tagged.
 *
 * Return: as sharc_int().
 */
SHARC_API void *sharc_date(double seconds, sharc_heap *heap);

/**
 * sharc_date_value() - read a date, tagged or not
 * @date: the date
 * @seconds: receives the time since SHARC_DATE_EPOCH
 *
 * Return: 0, or -EINVAL if @date is not a date.
 */
SHARC_API int sharc_date_value(const void *date, double *seconds);

/**
 * sharc_index_path() - make a path through nested arrays
 * @indices: the indices, outermost first
 * @length: how many
 * @heap: where to allocate if it cannot be tagged; may be NULL.  It can be tagged
 *	if there are at most 4 indices, all below 8192.
 *
 * Return: as sharc_int().
 */
SHARC_API void *sharc_index_path(const uint64_t *indices, size_t length, sharc_heap *heap);

/**
 * sharc_index_path_value() - read an index path, tagged or not
 * @path: the path
 * @indices: receives the first @capacity indices
 * @capacity: the room in @indices; may be 0
 *
 * Return: the length of the whole path, or -EINVAL if @path is not one.
 */
SHARC_API ssize_t sharc_index_path_value(const void *path, uint64_t *indices, size_t capacity);

/**
 * sharc_equal() - compare two values, whatever their form
 * @a: any object
 * @b: any object, of any heap
 *
 * Numbers are equal if their values are exactly so, whatever their types; NaN
 * equals NaN.  Strings, mutable or not, dates and index paths are equal if
 * their contents are.  Anything else equals only itself.
 *
 * Return: true if they are equal.
 */
SHARC_API bool sharc_equal(const void *a, const void *b);

/**
 * sharc_hash() - hash a value
 * @value: any object
 *
 * Equal values have the same hash, in every process.  It has no secret key, so
 * it does not resist chosen collisions.
 *
 * Return: the hash.
 */
SHARC_API uint64_t sharc_hash(const void *value);

/**
 * sharc_copy() - get a value that later changes to the original do not affect
 * @value: a number, string, date, index path or tagged value
 *
 * An immutable value is its own copy.  This allocates nothing.
 *
 * Return: the copy, retained; NULL for NULL; or NULL with errno EOPNOTSUPP for
 * any other object.
 */
SHARC_API void *sharc_copy(const void *value);

/**
 * sharc_describe() - put a value into words, for people
 * @value: any object
 *
 * Examples: ``int 7``, ``string "kc"``, ``index path 1.2``.  Control characters
 * and bytes outside ASCII are escaped.
 *
 * Return: one line, for the caller to free(); or NULL with errno ENOMEM.
 */
SHARC_API char *sharc_describe(const void *value);

/*
 * A call costs more than making or reading a tagged integer, so the macros do
 * both in line.  sharc_tagged_zero has the bits of sharc_int(0), and is not for
 * programs to use.  The plain symbols serve other languages.
 */
SHARC_EXTERN __attribute__((visibility("default"))) uint64_t sharc_tagged_zero;

static inline void *sharc_int_inline(int64_t value, sharc_heap *heap)
{
	int64_t shifted;

	if (__builtin_expect(__builtin_mul_overflow(value, 256, &shifted), 0))
		return sharc_int(value, heap);
	return (void *)(uintptr_t)((uint64_t)shifted >> 4 ^ sharc_tagged_zero);
}

static inline int sharc_int_value_inline(const void *number, int64_t *value)
{
	uint64_t bits = (uintptr_t)number ^ sharc_tagged_zero;

	/* This brings the marker, the tag and the type together in the low byte. */
	bits = bits << 4 | bits >> 60;
	if (__builtin_expect((uint8_t)bits, 0))
		return sharc_int_value(number, value);
	*value = (int64_t)bits >> 8;
	return 0;
}

#define sharc_int(...) sharc_int_inline(__VA_ARGS__)
#define sharc_int_value(...) sharc_int_value_inline(__VA_ARGS__)

#endif
