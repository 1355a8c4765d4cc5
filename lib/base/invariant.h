/* SPDX-License-Identifier: MIT */
/*
 * Checks of the library's own state, never of what another process can write.  They
 * are on with SHARC_ASSERTS, as in the sanitizers' builds, and else cost nothing.
 */
#ifndef SHARC_BASE_INVARIANT_H
#define SHARC_BASE_INVARIANT_H

#include <assert.h>

#pragma GCC visibility push(hidden)

#ifdef SHARC_ASSERTS
#define invariant(condition) \
	((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#else
#define invariant(condition) ((void)sizeof(!(condition)))
#endif

#pragma GCC visibility pop

#endif
