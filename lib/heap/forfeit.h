/* SPDX-License-Identifier: MIT */
/* A heap whose references the child of a fork could not get. */
#ifndef SHARC_HEAP_FORFEIT_H
#define SHARC_HEAP_FORFEIT_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

#define FORFEIT_FORMAT "fork() could not give this process its references in heap \"%s\": %s"
/* Unmaps the heap, and has every later use of its addresses reported, until the second call. */
void sharc__forfeit(sharc_heap *heap, int error);
void sharc__end_forfeit(sharc_heap *heap);

#pragma GCC visibility pop

#endif
