/* SPDX-License-Identifier: MIT */
/* Names, by which processes find objects.  Include <sharc.h>. */
#ifndef SHARC_NAME_H
#define SHARC_NAME_H

#include <sharc/base.h>

/**
 * sharc_publish() - give an object a name
 * @heap: the heap
 * @name: 1 to 255 bytes
 * @value: an object of this heap or a tagged value; NULL removes the name
 * @flags: with SHARC_WEAK the name does not keep the object alive, and goes
 *	when the object dies.  With SHARC_EXCL the name must not be in use.
 *
 * A name outlives the process that published it.
 *
 * Return: 0; -EEXIST; -ENOENT when removing a name that is not there; -EXDEV if
 * @value is not in @heap; -EILSEQ or -ENAMETOOLONG for a bad name; -ENOMEM.
 */
SHARC_API int sharc_publish(sharc_heap *heap, const char *name, void *value, unsigned int flags);

/**
 * sharc_lookup() - find an object by name
 * @heap: the heap
 * @name: the name
 *
 * Return: the object, retained; or NULL with errno ENOENT.
 */
SHARC_API void *sharc_lookup(sharc_heap *heap, const char *name);

#endif
