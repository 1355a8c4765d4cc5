/* SPDX-License-Identifier: MIT */
/* A heap's mappings, and the library's private ones. */
#ifndef SHARC_OBJECT_MAPPING_H
#define SHARC_OBJECT_MAPPING_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

int sharc__mappings_open(sharc_heap *heap, const struct descriptors *fds);
int sharc__map_ledger(sharc_heap *heap, const struct descriptors *fds);
/* True before a fork, and false after it; in between, no more of the tables can be mapped. */
void sharc__mappings_inherit(sharc_heap *heap, bool inherit);
void sharc__mappings_close(sharc_heap *heap);
/*
 * Where the kernel does not overcommit, touching a shared page that it has not promised
 * raises SIGBUS.  This takes the pages of a range beforehand, or gives false.
 */
bool sharc__populate(const sharc_heap *heap, void *start, size_t size);
/* Zeroed memory that is taken as it is touched, and that no child gets; or NULL. */
void *sharc__map_private(size_t size);

#pragma GCC visibility pop

#endif
