/* SPDX-License-Identifier: MIT */
/* Checks of what callers pass.  Each reports its failure, and gives 0 or -errno. */
#ifndef SHARC_BASE_ARGUMENT_H
#define SHARC_BASE_ARGUMENT_H

#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Copies a struct of the caller's size into one of the library's. */
int sharc__copy_in(void *ours, size_t our_size, const void *theirs, size_t size, const char *what);
int sharc__check_name(const char *name, const char *of);
/* The same, and refuses the names that are the library's. */
int sharc__check_own_name(const char *name, const char *of);

#pragma GCC visibility pop

#endif
