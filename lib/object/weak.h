/* SPDX-License-Identifier: MIT */
/* Weak fields and variables. */
#ifndef SHARC_OBJECT_WEAK_H
#define SHARC_OBJECT_WEAK_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/* Stores @bits, which name nothing or a live object that the caller keeps alive. */
int sharc__weak_set(struct seat *seat, uint64_t *field, u64 bits);

/* Passes the proxy on, since nothing knows a variable's address. */
void sharc__weak_move_variable(sharc_weak *to, sharc_weak *from);

#pragma GCC visibility pop

#endif
