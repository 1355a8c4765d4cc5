// SPDX-License-Identifier: MIT
/* Reporting failures and warnings, always as one printable line. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <sharc.h>

#include "base/atomic.h"
#include "base/cancel.h"
#include "base/error.h"

static sharc_log_handler log_handler;

static __thread char *cause;
static pthread_key_t cause_key;
static bool have_cause_key;

static void free_cause(void *unused)
{
	free(cause);
	cause = NULL;
}

__attribute__((constructor(101))) static void make_cause_key(void)
{
	have_cause_key = !pthread_key_create(&cause_key, free_cause);
}

/* Makes no system call and allocates nothing, so that it can report that memory ran out. */
static void format_line(char line[LINE_SIZE], const char *format, va_list arguments)
{
	char raw[LINE_SIZE / 2], *end = line;

	vsnprintf(raw, sizeof(raw), format, arguments);
	for (const char *at = raw; *at && end < line + LINE_SIZE - sizeof("\\xff"); at++) {
		if (*at >= ' ' && *at <= '~')
			*end++ = *at;
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*at);
	}
	*end = 0;
}

void sharc__print_line(char line[LINE_SIZE], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_line(line, format, arguments);
	va_end(arguments);
}

int(sharc__fail)(int error, const char *format, ...)
{
	va_list arguments;

	if (!cause) {
		cause = malloc(LINE_SIZE);
		if (have_cause_key)
			pthread_setspecific(cause_key, cause);
	}
	va_start(arguments, format);
	if (cause)
		format_line(cause, format, arguments);
	va_end(arguments);
	errno = error > 0 ? error : EIO;
	return -errno;
}

const char *sharc_error(void)
{
	return cause ?: "no cause is on record";
}

void sharc__log(const char *format, ...)
{
	sharc_log_handler handler = load(&log_handler);
	char line[LINE_SIZE];
	va_list arguments;
	int saved = errno;
	UNCANCELLED;

	va_start(arguments, format);
	format_line(line, format, arguments);
	va_end(arguments);
	if (handler)
		handler(line);
	else
		fprintf(stderr, "sharc: %s\n", line);
	errno = saved;
}

sharc_log_handler sharc_set_log_handler(sharc_log_handler handler)
{
	return __atomic_exchange_n(&log_handler, handler, __ATOMIC_ACQ_REL);
}

void sharc__print_escaped(const char *bytes, size_t length, FILE *out)
{
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = bytes[i];

		if (byte < ' ' || byte > '~')
			fprintf(out, "\\x%02x", byte);
		else
			fprintf(out, byte == '"' || byte == '\\' ? "\\%c" : "%c", byte);
	}
}
