/* SPDX-License-Identifier: MIT */
/* A heap's watches, for those who fork and close. */
#ifndef SHARC_QUEUE_EVENT_H
#define SHARC_QUEUE_EVENT_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

/* fork() holds this, so that a child finds the watches whole. */
extern struct lock sharc__events_lock;
/* With @inherited, also drops the references that the parent's watches had. */
void sharc__free_events(sharc_heap *heap, bool inherited);

#pragma GCC visibility pop

#endif
