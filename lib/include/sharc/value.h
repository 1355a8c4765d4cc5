/* SPDX-License-Identifier: MIT */
/* Tagged values.  Include <sharc.h>. */
#ifndef SHARC_VALUE_H
#define SHARC_VALUE_H

#include <sharc/base.h>

/**
 * sharc_is_tagged() - test whether a pointer carries its value in its own bits
 * @value: any object
 *
 * Return: true for a tagged value.
 */
SHARC_API bool sharc_is_tagged(const void *value);

/**
 * sharc_int() - make an integer
 * @value: the integer
 * @heap: where to allocate if it does not fit 56 signed bits; may be NULL
 *
 * Return: a tagged value or an object; or NULL with errno ERANGE if it needs a
 * heap and has none, or ENOMEM.
 */
SHARC_API void *sharc_int(int64_t value, sharc_heap *heap);

/**
 * sharc_int_value() - read an integer, tagged or not
 * @number: the number
 * @value: receives its value
 *
 * Return: 0, or -EINVAL if @number is not an integer.
 */
SHARC_API int sharc_int_value(const void *number, int64_t *value);

#endif
