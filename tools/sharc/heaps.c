// SPDX-License-Identifier: MIT
/* The commands that the library has a call for: ls, rm, check and dump. */
#include <unistd.h>

#include <core/line.h>

#include "host/inspect.h"
#include "output.h"

static int list_heap(const struct sharc_heap_info *info, void *unused)
{
	ROW(T(info->name), T(info->host), N(info->stats.processes), N(info->stats.objects),
	    N(info->stats.bytes), N(info->stats.committed), N(info->max_bytes),
	    T(info->flags & SHARC_PERSIST ? "persists" : NULL));
	return 0;
}

int command_ls(char **arguments)
{
	TABLE("heaps", NULL, { "name", TEXT }, { "host", TEXT }, { "processes", COUNT },
	      { "objects", COUNT }, { "bytes", BYTES }, { "committed", BYTES }, { "max", BYTES },
	      { "flags", TEXT });
	check(sharc_list(list_heap, NULL));
	table_end();
	return 0;
}

int command_rm(char **arguments)
{
	check(sharc_unlink(arguments[0]));
	if (options.json)
		fact("removed", TEXT, T(arguments[0]));
	return 0;
}

int command_check(char **arguments)
{
	int error = sharc__link_check(observe(arguments[0]));

	if (error != -EUCLEAN)
		check(error);
	if (options.json)
		fact("fault", TEXT, T(error ? sharc_error() : NULL));
	say("%s", error ? sharc_error() : text("heap \"%s\" is sound", escaped(arguments[0])));
	return !!error;
}

static void report_word(void *unused, const char *key, const char *value)
{
	fact(key, TEXT, T(value));
}

static void report_number(void *unused, const char *key, __u64 value)
{
	fact(key, COUNT, N(value));
}

static void report_start(void *unused, const char *kind, const char *subject)
{
	fact("kind", TEXT, T(kind));
	if (subject)
		fact("subject", TEXT, T(subject));
}

/* One JSON object for each line, as a heap can have millions. */
static void report_line(void *unused, const struct sharc_item *item)
{
	line_write(&(struct line_writer){ report_start, report_word, report_number, NULL }, item);
	report_end(true);
}

int command_dump(char **arguments)
{
	struct link *link = observe(arguments[0]);

	if (!options.json)
		check(sharc__link_dump(link, STDOUT_FILENO));
	else if (!scan(link, SHARC_SCAN_LINES, report_line, NULL))
		die(1, "heap \"%s\" has ended", escaped(link->config.name));
	return 0;
}
