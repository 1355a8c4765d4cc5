/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Spans, which hold one object each. */
#ifndef SHARC_CORE_SPAN_H
#define SHARC_CORE_SPAN_H

#include "core.h"

/* The first unit of a free span that is still committed, or 0. */
u32 span_reuse(struct heap *heap, u32 layout, u32 count);
/* The first unit of a new span, or -errno. */
s64 span_make(struct heap *heap, u32 layout, u32 count);
void span_free(struct heap *heap, u32 index);

#endif
