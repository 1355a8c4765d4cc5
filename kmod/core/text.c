// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Text for dumps, fault reports and the log. */
#include "text.h"

void text_vadd(struct text *text, const char *format, va_list arguments)
{
	size_t left = text->room - text->length;

	if (left)
		text->length +=
			min_t(size_t, left - 1,
			      vsnprintf(text->bytes + text->length, left, format, arguments));
}

void text_add(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	text_vadd(text, format, arguments);
	va_end(arguments);
}

static void add_bytes(struct text *text, const char *bytes, size_t length)
{
	size_t left = text->room - text->length;

	if (!left)
		return;
	length = min_t(size_t, length, left - 1);
	memcpy(text->bytes + text->length, bytes, length);
	text->length += length;
	text->bytes[text->length] = 0;
}

void text_add_string(struct text *text, const char *string)
{
	add_bytes(text, string, strlen(string));
}

void text_add_name(struct text *text, const char *name)
{
	for (; *name; name++) {
		u8 byte = *name;

		if (byte <= ' ' || byte > '~' || byte == '\\' || byte == '"')
			text_add(text, "\\x%02x", byte);
		else
			add_bytes(text, name, 1);
	}
}

bool name_is_valid(const char name[SHARC_NAME_SIZE])
{
	return name[0] && memchr(name, 0, SHARC_NAME_SIZE);
}
