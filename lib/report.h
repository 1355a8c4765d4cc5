/* SPDX-License-Identifier: MIT */
/* Reporting failures, warnings and misuse. */
#ifndef SHARC_REPORT_H
#define SHARC_REPORT_H

#include <errno.h>
#include <stdio.h>

#pragma GCC visibility push(hidden)

/* For the compiler and the analyzer. */
static inline int surely_negative(int result)
{
	if (result >= 0)
		__builtin_unreachable();
	return result;
}

/* Sets errno and the text of sharc_error(), and gives -@error. */
__attribute__((cold, format(printf, 2, 3))) int sharc__fail(int error, const char *format, ...);
#define sharc__fail(...) surely_negative((sharc__fail)(__VA_ARGS__))
__attribute__((cold, format(printf, 1, 2))) void sharc__log(const char *format, ...);
/* Returns only if a handler does.  Gives -ESTALE, as sharc__fail() would. */
__attribute__((cold)) int sharc__misuse(const char *operation, const void *object,
					const char *cause);

#pragma GCC visibility pop

#endif
