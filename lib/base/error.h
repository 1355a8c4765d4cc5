/* SPDX-License-Identifier: MIT */
/* Reporting failures and warnings. */
#ifndef SHARC_BASE_ERROR_H
#define SHARC_BASE_ERROR_H

#include <errno.h>
#include <stdio.h>

#pragma GCC visibility push(hidden)

#define LINE_SIZE 2048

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
/* Formats as those do.  @line may be among the arguments. */
__attribute__((format(printf, 2, 3))) void sharc__print_line(char line[LINE_SIZE],
							     const char *format, ...);
/* Writes a user's bytes so that they can stand between double quotes. */
void sharc__print_escaped(const char *bytes, size_t length, FILE *out);

#pragma GCC visibility pop

#endif
