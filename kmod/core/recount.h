/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recounting the objects that dead threads were changing. */
#ifndef SHARC_CORE_RECOUNT_H
#define SHARC_CORE_RECOUNT_H

#include "core.h"

int recount_suspect(struct heap *heap, u64 object);
/* No client may be partly refunded. */
void recount_step(struct heap *heap);

#endif
