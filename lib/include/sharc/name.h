/* SPDX-License-Identifier: MIT */
/* Names and ids, by which processes find objects.  Include <sharc.h>. */
#ifndef SHARC_NAME_H
#define SHARC_NAME_H

#include <sharc/base.h>

/**
 * sharc_publish() - give an object a name
 * @heap: the heap
 * @name: 1 to 255 bytes; names that start with "sharc." are the library's
 * @value: an object of this heap or a tagged value; NULL removes the name
 * @flags: with SHARC_WEAK the name does not keep the object alive, and goes
 *	when the object dies.  With SHARC_EXCL the name must not be in use.
 *
 * A name outlives the process that published it.
 *
 * Return: 0; -EEXIST; -ENOENT when removing a name that is not there; -EXDEV if
 * @value is not in @heap; -EILSEQ or -ENAMETOOLONG for a bad name; -ENOMEM;
 * -ESTALE after a misuse handler has returned.
 */
SHARC_API int sharc_publish(sharc_heap *heap, const char *name, void *value, unsigned int flags);

/**
 * sharc_lookup() - find an object by name
 * @heap: the heap
 * @name: the name
 *
 * Return: the object, retained; or NULL with errno ENOENT, or with EILSEQ or
 * ENAMETOOLONG for a bad name.
 */
SHARC_API void *sharc_lookup(sharc_heap *heap, const char *name);

/**
 * sharc_lookup_wait() - wait for a name to be published, and find its object
 * @heap: the heap
 * @name: the name
 * @timeout_ms: how long to wait; 0 not at all, -1 for ever
 *
 * Return: as sharc_lookup(), but errno is ETIMEDOUT or EINTR if no object came.
 */
SHARC_API void *sharc_lookup_wait(sharc_heap *heap, const char *name, int timeout_ms);

/**
 * sharc_id() - get a number that stands for an object in every process
 * @object: a live object
 *
 * The id can go through any pipe or socket.  It stays the same, is never given
 * to another object, and does not keep this one alive.
 *
 * Return: the id; or 0 with errno EINVAL for NULL and tagged values, or ENOMEM.
 */
SHARC_API uint64_t sharc_id(void *object);

/**
 * sharc_from_id() - find an object by its id
 * @heap: the heap
 * @id: from sharc_id()
 *
 * Return: the object, retained; or NULL with errno ESTALE.
 */
SHARC_API void *sharc_from_id(sharc_heap *heap, uint64_t id);

#endif
