// SPDX-License-Identifier: MIT
/* The commands that the library has a call for: ls, rm, check and dump. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inspect.h"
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

int command_dump(char **arguments)
{
	int fd = options.json ? memfd_create("dump", MFD_CLOEXEC) : STDOUT_FILENO;
	g_autofree char *line = NULL;
	size_t room = 0;
	FILE *dump;

	check(sharc__link_dump(observe(arguments[0]), fd));
	dump = options.json ? fdopen(fd, "r") : NULL;
	if (!dump)
		return 0;
	rewind(dump);
	/* One JSON object for each line, as a heap can have millions. */
	while (getline(&line, &room, dump) > 0) {
		g_auto(GStrv) words = g_strsplit(g_strchomp(line), " ", -1);

		fact("kind", TEXT, T(words[0]));
		for (char **word = words + 1; *word; word++) {
			char *equals = word == words + 1 && strcmp(*words, "counters") ?
					       NULL :
					       strchr(*word, '=');
			const char *key =
				equals ? text("%.*s", (int)(equals - *word), *word) : "subject";
			guint64 number;

			if (equals && strcmp(key, "comm") &&
			    g_ascii_string_to_unsigned(equals + 1, 10, 0, UINT64_MAX, &number,
						       NULL))
				fact(key, COUNT, N(number));
			else
				fact(key, TEXT, T(equals ? equals + 1 : *word));
		}
		report_end(true);
	}
	fclose(dump);
	return 0;
}
