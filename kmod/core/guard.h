/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Dying objects that a cursor may be on. */
#ifndef SHARC_CORE_GUARD_H
#define SHARC_CORE_GUARD_H

#include "core.h"

/* @object is guarded, and dying in the host's hands. */
void guard_add(struct heap *heap, u64 object);
/* Queues for teardown those that no cursor is on, and looks at the others again later. */
void guard_step(struct heap *heap, s64 *budget);

static inline bool guard_has_new(const struct heap *heap)
{
	return heap->guarded.count > heap->stood_on;
}

#endif
