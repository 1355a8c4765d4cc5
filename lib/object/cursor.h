/* SPDX-License-Identifier: MIT */
/* A thread's cursors, at its start and its end. */
#ifndef SHARC_OBJECT_CURSOR_H
#define SHARC_OBJECT_CURSOR_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/* These two need sharc__lock.  The second is for when the host has dropped every reference. */
void sharc__cursors_begin(struct seat *seat);
void sharc__cursors_forget(struct seat *seat);
/* Clears this thread's cursors, in every heap. */
void sharc__cursors_end(void);
/* In a forked child: clears those of the threads that are gone. */
void sharc__cursors_inherit(sharc_heap *heap);

#pragma GCC visibility pop

#endif
