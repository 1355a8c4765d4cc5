/* SPDX-License-Identifier: MIT */
/* Recording where references are gained and given up; see trace_file.h. */
#ifndef SHARC_OBJECT_TRACE_H
#define SHARC_OBJECT_TRACE_H

#include "object/heap.h"
#include "object/trace_file.h"

#pragma GCC visibility push(hidden)

extern struct lock sharc__trace_lock;
void sharc__trace_start(sharc_heap *heap);
void sharc__trace_stop(sharc_heap *heap);
void sharc__trace(sharc_heap *heap, const void *object, enum trace_kind kind);
/* Writes where this process last released @object; false if that is not known. */
bool sharc__trace_last_release(sharc_heap *heap, const void *object, char *text, size_t size);

/* After the process has gained a reference, or before it gives one up.  Outside the gate. */
hot_inline void trace(sharc_heap *heap, const void *object, enum trace_kind kind)
{
	if (unlikely(heap->trace))
		sharc__trace(heap, object, kind);
}

#pragma GCC visibility pop

#endif
