/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Dying objects that wait for their finalizers. */
#ifndef SHARC_CORE_DUE_H
#define SHARC_CORE_DUE_H

#include "object.h"

int due_add(struct heap *heap, const struct object *object);
/* The heap is full: queues the older half for teardown.  False if there are none. */
bool due_skip_oldest(struct heap *heap);
/* A client has left: queues those for which nobody has a finalizer any more. */
void due_drop_unclaimed(struct heap *heap);
void due_forget(struct heap *heap);
int op_adopt(struct core_request *request);

#define for_each_due_class(heap, info) for ((info) = (heap)->due; (info); (info) = (info)->due.next)

#endif
