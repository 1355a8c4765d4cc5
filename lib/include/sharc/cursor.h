/* SPDX-License-Identifier: MIT */
/* Walking a graph that others may change meanwhile.  Include <sharc.h>. */
#ifndef SHARC_CURSOR_H
#define SHARC_CURSOR_H

#include <sharc/field.h>

/* A cursor is empty when it is zero.  One thread uses it, and its members are private. */
typedef struct sharc_cursor {
	uint64_t key;
	uint64_t index;
} sharc_cursor;

/**
 * sharc_cursor_follow() - move a cursor to the value of a strong field
 * @cursor: the cursor
 * @field: a strong field of an object that the caller holds, or of the one
 *	that @cursor is on
 *
 * Until the cursor moves again or is cleared, the result's memory stays valid
 * and no teardown touches its fields, even if a writer unlinks it.  Writers may
 * still change those fields.  The result may be dying, so use
 * sharc_try_retain() if you want to keep it.  A result that is NULL or a tagged
 * value leaves the cursor empty.  Clear the cursor when a walk ends anywhere else,
 * or it keeps that object, and all that the object holds, until the thread exits.
 *
 * This is safe for every class.  A step onto an object of a class with
 * SHARC_CLASS_READ_MOSTLY writes nothing that another thread writes.  Any other
 * step costs a load and a release, and so do the steps of a thread that already
 * has 16 cursors on such objects in the heap.
 *
 * fork() copies the cursors of the thread that calls it.  A thread's exit clears
 * its cursors, and so does closing their heap.
 *
 * Return: the value, borrowed.
 */
SHARC_API void *sharc_cursor_follow(sharc_cursor *cursor, const sharc_strong *field);

/**
 * sharc_cursor_clear() - take a cursor off its object
 * @cursor: the cursor, which may be empty already
 */
SHARC_API void sharc_cursor_clear(sharc_cursor *cursor);

#endif
