/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Growing arrays of words. */
#ifndef SHARC_CORE_VEC_H
#define SHARC_CORE_VEC_H

#include "core.h"

int vec_push(struct heap *heap, struct vec *vec, u64 item);
void vec_free(struct heap *heap, struct vec *vec);

#endif
