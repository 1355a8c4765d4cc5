/* SPDX-License-Identifier: MIT */
/* Finding room for an arena in the address space. */
#ifndef SHARC_OBJECT_PLACE_H
#define SHARC_OBJECT_PLACE_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

/* An inaccessible mapping at the start of a region, or NULL with errno.  Needs sharc__lock. */
char *sharc__reserve_arena(u64 size);
/* The largest arena that this process should get if it names no max_bytes. */
u64 sharc__room_for_arena(void);

#pragma GCC visibility pop

#endif
