/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Text that is appended to a buffer.  What does not fit is dropped. */
#ifndef SHARC_CORE_TEXT_H
#define SHARC_CORE_TEXT_H

#include "core.h"

struct text {
	char *bytes;
	size_t length;
	size_t room;
};

__printf(2, 0) void text_vadd(struct text *text, const char *format, va_list arguments);
__printf(2, 3) void text_add(struct text *text, const char *format, ...);
void text_add_string(struct text *text, const char *string);
/* A user's name, as one word of printable ASCII. */
void text_add_name(struct text *text, const char *name);
bool name_is_valid(const char name[SHARC_NAME_SIZE]);

#endif
