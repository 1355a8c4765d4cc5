/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Saying that something is wrong with a heap. */
#ifndef SHARC_CORE_DAMAGE_H
#define SHARC_CORE_DAMAGE_H

#include "core.h"

/* Writes to the host's own log. */
void heap_warn(struct heap *heap, const char *what, const char *cause);
void heap_damage(struct heap *heap, const char *cause);

#endif
