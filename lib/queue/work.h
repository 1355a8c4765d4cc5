/* SPDX-License-Identifier: MIT */
/* Where a send or a receive on a work queue goes. */
#ifndef SHARC_QUEUE_WORK_H
#define SHARC_QUEUE_WORK_H

#include "queue/queue.h"

#pragma GCC visibility push(hidden)

enum verdict sharc__work_find_room(sharc_queue *queue, struct place *place);
enum verdict sharc__work_find_item(const sharc_heap *heap, sharc_queue *queue, struct place *place);
/* The state that a cell has once this process owes its item. */
u64 sharc__work_owe(const sharc_heap *heap, const struct place *place);

#pragma GCC visibility pop

#endif
