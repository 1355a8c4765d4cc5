/* SPDX-License-Identifier: MIT */
/* Reporting calls that break the rules. */
#ifndef SHARC_OBJECT_MISUSE_H
#define SHARC_OBJECT_MISUSE_H

#include "base/error.h"

#pragma GCC visibility push(hidden)

/* Returns only if a handler does.  Gives -ESTALE, as sharc__fail() would. */
__attribute__((cold)) int sharc__misuse(const char *operation, const void *object,
					const char *cause);
/* The same for something that is not a live object, or not held, and says what it is. */
int sharc__dead(const char *operation, const void *object);

#pragma GCC visibility pop

#endif
