/* SPDX-License-Identifier: MIT */
/* Strong and weak references inside objects, and weak variables.  Include <sharc.h>. */
#ifndef SHARC_FIELD_H
#define SHARC_FIELD_H

#include <sharc/base.h>

/* Both are empty when zero.  Only the calls below may read or write the bits. */
typedef struct sharc_strong {
	uint64_t bits;
} sharc_strong;

typedef struct sharc_weak {
	uint64_t bits;
} sharc_weak;

/**
 * sharc_store() - set a strong field, atomically
 * @field: a declared strong field of a live object, or of one under a cursor
 * @value: an object of the same heap, a tagged value or NULL
 *
 * The field takes a reference of its own, and drops the one that it had.
 *
 * Return: 0; -EFAULT if @field was not declared strong; -EXDEV if @value is not
 * in the same heap; -ESTALE after a misuse handler has returned.
 */
SHARC_API int sharc_store(sharc_strong *field, void *value);

/**
 * sharc_load() - read a strong field, atomically
 * @field: a strong field of a live object, or of one under a cursor
 *
 * Return: the value, retained; NULL if the field is empty.
 */
SHARC_API void *sharc_load(const sharc_strong *field);

/**
 * sharc_compare_and_store() - set a strong field if it still has a given value
 * @field: as for sharc_store()
 * @expected: the value that the field must have
 * @value: as for sharc_store()
 *
 * Return: 0; -EAGAIN if the field has another value; or an error of
 * sharc_store().
 */
SHARC_API int sharc_compare_and_store(sharc_strong *field, const void *expected, void *value);

/**
 * sharc_peek() - read a strong field without retaining its value
 * @field: a strong field of a live object
 *
 * The result is valid only while something else keeps it alive, so a store to
 * the field by another thread or process may free it.
 *
 * Return: the value, borrowed.
 */
SHARC_API void *sharc_peek(const sharc_strong *field);

/**
 * sharc_weak_store() - set a weak field or variable, atomically
 * @weak: a declared weak field of a live object, or a variable in this
 *	process's own memory.  A variable starts zeroed, and must be given NULL
 *	before its memory is reused or its target's heap is closed.
 * @value: a live object, a tagged value or NULL
 *
 * Storing a dying object is misuse, and so is storing one that its class's
 * allows_weak hook refuses.
 *
 * Return: 0; -EFAULT if @weak is in a heap but was not declared weak; -EXDEV if
 * @value is not in the field's heap; -ENOMEM; -EOWNERDEAD; -ESTALE after a
 * misuse handler has returned.
 */
SHARC_API int sharc_weak_store(sharc_weak *weak, void *value);

/**
 * sharc_weak_store_or_null() - sharc_weak_store() that accepts a dying object
 * @weak: as for sharc_weak_store()
 * @value: the value; a dying object is stored as NULL
 *
 * Return: as sharc_weak_store().
 */
SHARC_API int sharc_weak_store_or_null(sharc_weak *weak, void *value);

/**
 * sharc_weak_load() - read a weak field or variable, atomically
 * @weak: the field or variable
 *
 * Return: the value, retained; NULL from the moment that its count reaches zero.
 */
SHARC_API void *sharc_weak_load(const sharc_weak *weak);

#endif
