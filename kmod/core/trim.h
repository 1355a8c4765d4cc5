/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Giving memory back. */
#ifndef SHARC_CORE_TRIM_H
#define SHARC_CORE_TRIM_H

#include "core.h"

void trim_init(struct heap *heap);
void trim_all(struct heap *heap);
void trim_tick(struct heap *heap);
/* Fresh memory was needed for @units. */
void trim_missed(struct heap *heap, struct cache *cache, u32 units);
void trim_for_room(struct heap *heap);
int op_trim(struct core_request *request);

#endif
