// SPDX-License-Identifier: MIT
/* The commands that the library has a call for: ls, rm, check and dump. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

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

/* A name stays text even if it is all digits. */
static void report_word(const char *key, const char *value)
{
	bool is_name = !strcmp(key, "class") || !strcmp(key, "comm");
	guint64 number;

	if (!is_name && g_ascii_string_to_unsigned(value, 10, 0, UINT64_MAX, &number, NULL))
		fact(key, COUNT, N(number));
	else
		fact(key, TEXT, T(value));
}

/* A line is a kind, a subject unless the kind is "counters", and key=value words. */
static void report_line(char *line)
{
	const char *kind = strsep(&line, " ");

	fact("kind", TEXT, T(kind));
	if (strcmp(kind, "counters"))
		fact("subject", TEXT, T(strsep(&line, " ")));
	while (line) {
		char *value = strsep(&line, " ");
		const char *key = strsep(&value, "=");

		report_word(key, value ?: "");
	}
	report_end(true);
}

int command_dump(char **arguments)
{
	struct link *link = observe(arguments[0]);
	g_autofree char *line = NULL;
	size_t room = 0;
	FILE *dump;

	if (!options.json) {
		check(sharc__link_dump(link, STDOUT_FILENO));
		return 0;
	}
	/* Under ulimit -f, a write is to fail and say so. */
	signal(SIGXFSZ, SIG_IGN);
	dump = fdopen(memfd_create("dump", MFD_CLOEXEC), "r");
	if (!dump)
		die(1, "cannot make a file for the dump: %s", g_strerror(errno));
	check(sharc__link_dump(link, fileno(dump)));
	rewind(dump);
	/* One JSON object for each line, as a heap can have millions. */
	while (getline(&line, &room, dump) > 0)
		report_line(g_strchomp(line));
	fclose(dump);
	return 0;
}
