/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Growing arrays of words. */
#ifndef SHARC_CORE_VEC_H
#define SHARC_CORE_VEC_H

#include "core.h"

#define VEC_FIRST_ROOM 64

/* Moves it to twice the room that it needs.  After an error it is as it was. */
int vec_make_room(struct heap *heap, struct vec *vec);
int vec_push(struct heap *heap, struct vec *vec, u64 item);
void vec_free(struct heap *heap, struct vec *vec);

#endif
