/* SPDX-License-Identifier: MIT */
/* Strings: tagged, heap, constant and mutable.  Include <sharc.h>. */
#ifndef SHARC_STRING_H
#define SHARC_STRING_H

#include <sys/types.h>

#include <sharc/base.h>

/**
 * sharc_string() - make an immutable string
 * @text: the text, ended by a NUL
 * @heap: where to allocate if it cannot be tagged; may be NULL
 *
 * A text of up to 7 ASCII characters always becomes a tagged value.  So does one of
 * up to 11, if all of its characters are common ones.
 *
 * Return: a tagged value or an object; or NULL with errno ERANGE if it needs a
 * heap and has none, EINVAL if @text is NULL, or ENOMEM.
 */
SHARC_API void *sharc_string(const char *text, sharc_heap *heap);

/**
 * sharc_string_from_bytes() - make an immutable string of a given length
 * @bytes: any bytes, NUL included
 * @length: how many
 * @heap: as for sharc_string()
 *
 * Return: as sharc_string().
 */
SHARC_API void *sharc_string_from_bytes(const void *bytes, size_t length, sharc_heap *heap);

/**
 * sharc_string_constant() - find or make an immortal string
 * @text: the text, ended by a NUL
 * @heap: the heap
 *
 * The same text gives the same object in every process.  It is never tagged,
 * needs no release, and lasts as long as the heap.  Each call asks the host, so
 * keep the result.
 *
 * Return: the string; or NULL with errno set, as by sharc_string().
 */
SHARC_API void *sharc_string_constant(const char *text, sharc_heap *heap);

/**
 * sharc_string_value() - read a string of any form
 * @string: the string
 * @buffer: receives at most @size - 1 bytes and a NUL, as from snprintf(3)
 * @size: the room in @buffer; may be 0
 *
 * Return: the length of the whole string, or -EINVAL if @string is not one.
 */
SHARC_API ssize_t sharc_string_value(const void *string, char *buffer, size_t size);

/**
 * sharc_mutable_copy() - make a string that can be changed
 * @string: what the new string starts as: a string of any form, of any heap
 * @heap: where to allocate
 *
 * Return: a new object, never a tagged value; or NULL with errno EINVAL if
 * @string is not a string, ERANGE if @heap is NULL, or ENOMEM.
 */
SHARC_API void *sharc_mutable_copy(const void *string, sharc_heap *heap);

/**
 * sharc_string_append() - add to the end of a mutable string, atomically
 * @string: a result of sharc_mutable_copy()
 * @bytes: any bytes
 * @length: how many
 *
 * The time taken does not depend on the length of @string.
 *
 * Return: 0; -EINVAL if @string is not a mutable string; -ENOMEM.
 */
SHARC_API int sharc_string_append(void *string, const void *bytes, size_t length);

/**
 * sharc_string_replace() - replace the contents of a mutable string, atomically
 * @string: a result of sharc_mutable_copy()
 * @contents: a string of any form, of any heap
 *
 * Return: 0; -EINVAL if either argument is of another kind; -ENOMEM.
 */
SHARC_API int sharc_string_replace(void *string, const void *contents);

#endif
