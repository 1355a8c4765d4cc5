/* SPDX-License-Identifier: MIT */
/* The last release of an object that was never shared and has nothing to tear down. */
#ifndef SHARC_OBJECT_FREE_H
#define SHARC_OBJECT_FREE_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/*
 * For any block, outside the gate.  Frees such an object if this thread has its entry, but not
 * in the home slot, where the inline path has looked.  False if it has done nothing.
 */
bool sharc__free_displaced(struct seat *seat, void *object);

#pragma GCC visibility pop

#endif
