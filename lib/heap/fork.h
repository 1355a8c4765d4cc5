/* SPDX-License-Identifier: MIT */
/* What opening a heap and forking have in common. */
#ifndef SHARC_HEAP_FORK_H
#define SHARC_HEAP_FORK_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

int sharc__watch_forks(void);
/* Takes the number that the host gave this process. */
void sharc__set_id(sharc_heap *heap, u32 id);

#pragma GCC visibility pop

#endif
