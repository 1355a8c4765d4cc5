/* SPDX-License-Identifier: MIT */
/* The last release of an object that was never shared and has nothing to tear down. */
#ifndef SHARC_OBJECT_FREE_H
#define SHARC_OBJECT_FREE_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/*
 * After sharc_fast_enter() with any address.  If that is such an object, and this thread has its
 * entry but not in the home slot, frees it and leaves.  False if it has done nothing.
 */
bool sharc__free_displaced(struct seat *seat, void *object);

#pragma GCC visibility pop

#endif
