// SPDX-License-Identifier: MIT
/* Reports as text or JSON; see output.h. */
#include <json.h>
#include <stdio.h>
#include <unistd.h>

#include "output.h"

#define FACT_WIDTH 14
#define PROGRESS_AFTER_US 500000
#define PROGRESS_EVERY_US 100000

static GPtrArray *strings;
static json_object *root;
static enum {
	NOTHING,
	LINE,
	BLOCK
} last_printed;

static struct {
	const char *title;
	const struct column *columns;
	size_t count;
	GPtrArray *data;
	json_object *rows;
} table;

static const char *keep(char *string)
{
	if (!strings)
		strings = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(strings, string);
	return string;
}

const char *text(const char *format, ...)
{
	va_list arguments;
	char *result;

	va_start(arguments, format);
	result = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return keep(result);
}

/* JSON has escapes of its own for the ASCII controls. */
static const char *escape(const char *bytes, bool for_json)
{
	GString *result = g_string_new("");

	while (*bytes) {
		gunichar character = g_utf8_get_char_validated(bytes, -1);

		if ((for_json && character < ' ') ||
		    ((gint32)character > 0 && g_unichar_isprint(character) &&
		     g_unichar_type(character) != G_UNICODE_LINE_SEPARATOR &&
		     g_unichar_type(character) != G_UNICODE_PARAGRAPH_SEPARATOR)) {
			g_string_append_unichar(result, character);
			bytes = g_utf8_next_char(bytes);
		} else {
			g_string_append_printf(result, "\\x%02x", (unsigned char)*bytes++);
		}
	}
	return keep(g_string_free(result, false));
}

const char *escaped(const char *bytes)
{
	return escape(bytes, false);
}

const char *human_bytes(uint64_t bytes)
{
	if (bytes < 1024)
		return text("%" PRIu64 " B", bytes);
	for (const char *unit = "KMGTPE";; unit++, bytes /= 1024)
		if (bytes < 1024 * 1024)
			return text("%.1f %ciB", bytes / 1024.0, *unit);
}

static const char *datum_text(enum format format, union datum datum)
{
	int64_t change = datum.number;

	switch (format) {
	case TEXT:
		return datum.text ? escaped(datum.text) : "-";
	case BYTES:
		return human_bytes(datum.number);
	case HEX:
		return text("0x%" PRIx64, datum.number);
	case CHANGE:
		return change ? text("%+" PRId64, change) : "";
	case BYTES_CHANGE:
		return change ? text("%c%s", change < 0 ? '-' : '+', human_bytes(ABS(change))) : "";
	default:
		return text("%" PRIu64, datum.number);
	}
}

static json_object *datum_json(enum format format, union datum datum)
{
	switch (format) {
	case TEXT:
		return datum.text ? json_object_new_string(escape(datum.text, true)) : NULL;
	case HEX:
		return json_object_new_string(datum_text(format, datum));
	case CHANGE:
	case BYTES_CHANGE:
		return json_object_new_int64(datum.number);
	default:
		return json_object_new_uint64(datum.number);
	}
}

static void add_json(const char *key, json_object *value)
{
	root = root ?: json_object_new_object();
	json_object_object_add(root, key, value);
}

static const char *bold(const char *string)
{
	bool colour = isatty(STDOUT_FILENO) && !g_getenv("NO_COLOR");

	return colour ? text("\033[1;36m%s\033[m", string) : string;
}

static void separate(int kind)
{
	progress(NULL, 0);
	if (last_printed == BLOCK || (last_printed && kind == BLOCK))
		putchar('\n');
	last_printed = kind;
}

void fact(const char *key, enum format format, union datum value)
{
	if (options.json)
		return add_json(key, datum_json(format, value));
	separate(LINE);
	printf("%s %s\n", bold(g_strdelimit((char *)text("%-*s", FACT_WIDTH, key), "_", ' ')),
	       datum_text(format, value));
}

void say(const char *format, ...)
{
	va_list arguments;

	if (options.json)
		return;
	separate(LINE);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

void table_begin(const char *key, const char *title, const struct column *columns, size_t count)
{
	table.title = title;
	table.columns = columns;
	table.count = count;
	if (options.json)
		return add_json(key, table.rows = json_object_new_array());
	table.data = g_ptr_array_new();
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(table.data, (char *)keep(g_strdelimit(
						    g_ascii_strup(columns[i].key, -1), "_", '-')));
}

void table_add(const union datum *data)
{
	json_object *row = options.json ? json_object_new_object() : NULL;

	for (size_t i = 0; i < table.count; i++) {
		const struct column *column = &table.columns[i];

		if (row)
			json_object_object_add(row, column->key,
					       datum_json(column->format, data[i]));
		else
			g_ptr_array_add(table.data, (char *)datum_text(column->format, data[i]));
	}
	if (row)
		json_object_array_add(table.rows, row);
}

static int width_of(const char *string)
{
	int width = 0;

	for (; *string; string = g_utf8_next_char(string))
		if (!g_unichar_iszerowidth(g_utf8_get_char(string)))
			width += 1 + g_unichar_iswide(g_utf8_get_char(string));
	return width;
}

static void print_row(const char **data, const int *widths, bool heading)
{
	g_autoptr(GString) line = g_string_new("");

	for (size_t i = 0; i < table.count; i++) {
		int gap = widths[i] - width_of(data[i]);

		if (table.columns[i].format == TEXT)
			g_string_append_printf(line, "%s%*s  ", data[i], gap, "");
		else
			g_string_append_printf(line, "%*s%s  ", gap, "", data[i]);
	}
	g_strchomp(line->str);
	puts(heading ? bold(line->str) : line->str);
}

void table_end(void)
{
	g_autoptr(GPtrArray) data = g_steal_pointer(&table.data);
	g_autofree int *widths = g_new0(int, table.count);

	if (options.json || data->len == table.count)
		return;
	for (size_t i = 0; i < data->len; i++)
		widths[i % table.count] = MAX(widths[i % table.count], width_of(data->pdata[i]));
	separate(BLOCK);
	if (table.title)
		printf("%s:\n", table.title);
	for (size_t i = 0; i < data->len; i += table.count)
		print_row((const char **)data->pdata + i, widths, !i);
}

void report_end(bool compact)
{
	int flags = JSON_C_TO_STRING_NOSLASHESCAPE |
		    (compact ? 0 : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);

	progress(NULL, 0);
	if (root)
		puts(json_object_to_json_string_ext(root, flags));
	json_object_put(g_steal_pointer(&root));
	if (strings)
		g_ptr_array_set_size(strings, 0);
	last_printed = NOTHING;
	if (fflush(stdout) || ferror(stdout))
		die(1, "cannot write the report: %s", g_strerror(errno));
}

void progress(const char *what, uint64_t done)
{
	static gint64 next;
	static bool shown;
	gint64 now = g_get_monotonic_time();

	if (!what) {
		if (shown)
			fputs("\r\033[K", stderr);
		shown = false;
		next = 0;
	} else if (!next) {
		next = now + PROGRESS_AFTER_US;
	} else if (now >= next && isatty(STDERR_FILENO)) {
		fprintf(stderr, "\r%s: %" PRIu64 " objects\033[K", what, done);
		shown = true;
		next = now + PROGRESS_EVERY_US;
	}
}
