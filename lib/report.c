// SPDX-License-Identifier: MIT
/* Reporting failures, warnings and misuse, always as one printable line. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "gate.h"

#define RAW_SIZE 1024
#define LINE_SIZE 2048
#define JOURNAL_TEXT_SIZE sizeof((struct sharc_log_entry){ 0 }.text)

static sharc_misuse_handler misuse_handler;
static sharc_log_handler log_handler;

/* Makes no system call and allocates nothing, so that it can report that memory ran out. */
static void format_line(char line[LINE_SIZE], const char *format, va_list arguments)
{
	char raw[RAW_SIZE], *end = line;

	vsnprintf(raw, sizeof(raw), format, arguments);
	for (const char *at = raw; *at && end < line + LINE_SIZE - sizeof("\\xff"); at++) {
		if (*at >= ' ' && *at <= '~')
			*end++ = *at;
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*at);
	}
	*end = 0;
}

__attribute__((format(printf, 2, 3))) static void print_line(char line[LINE_SIZE],
							     const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	format_line(line, format, arguments);
	va_end(arguments);
}

int(sharc__fail)(int error, const char *format, ...)
{
	struct thread *self = &sharc__self;
	va_list arguments;

	if (!self->error) {
		self->error = malloc(LINE_SIZE);
		sharc__watch_thread();
	}
	va_start(arguments, format);
	if (self->error)
		format_line(self->error, format, arguments);
	va_end(arguments);
	errno = error > 0 ? error : EIO;
	return -errno;
}

const char *sharc_error(void)
{
	return sharc__self.error ?: "no cause is on record";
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

/* A block that this library freed remembers the class that it had. */
static const char *class_name(const void *object)
{
	sharc_heap *heap = heap_of(object);
	u64 isa;

	if (!heap || !is_block(heap, object))
		return "?";
	isa = load(isa_of(object)) ?: load(&header_of(object)->aux) >> AUX_ISA_SHIFT;
	if (!(isa & SHARC_ISA_MAGIC) ||
	    sharc_isa_class(isa) >= load(&((const struct sharc_tables *)heap->tables)->classes))
		return "?";
	return heap->tables + heap->layouts[sharc_isa_class(isa)].name;
}

/* For `sharc log`, which outlasts the abort. */
static void tell_host(sharc_heap *heap, const void *object, const char *line)
{
	struct sharc_cmd cmd = {
		.object = offset_in(heap, object),
		.data = (uintptr_t)line,
		.size = strnlen(line, JOURNAL_TEXT_SIZE - 1),
	};

	sharc__call(heap, SHARC_OP_REPORT, &cmd);
}

int sharc__misuse(const char *operation, const void *object, const char *cause)
{
	sharc_misuse_handler handler = load(&misuse_handler);
	char line[LINE_SIZE], earlier[RAW_SIZE / 2];
	const struct sharc_misuse misuse = { operation, object, class_name(object), cause, line };
	sharc_heap *heap = heap_of(object);
	UNCANCELLED;

	if (object)
		print_line(line, "%s of %p (class %s): %s", operation, object, misuse.class_name,
			   cause);
	else
		print_line(line, "%s: %s", operation, cause);
	if (heap)
		tell_host(heap, object, line);
	if (heap && sharc__trace_last_release(heap, object, earlier, JOURNAL_TEXT_SIZE))
		tell_host(heap, object, earlier);
	if (heap && sharc__trace_last_release(heap, object, earlier, sizeof(earlier)))
		print_line(line, "%s; %s", line, earlier);
	if (!handler) {
		fprintf(stderr, "sharc: %s\n", line);
		abort();
	}
	handler(&misuse);
	return sharc__fail(ESTALE, "%s", line);
}

sharc_misuse_handler sharc_set_misuse_handler(sharc_misuse_handler handler)
{
	return __atomic_exchange_n(&misuse_handler, handler, __ATOMIC_ACQ_REL);
}

sharc_log_handler sharc_set_log_handler(sharc_log_handler handler)
{
	return __atomic_exchange_n(&log_handler, handler, __ATOMIC_ACQ_REL);
}
