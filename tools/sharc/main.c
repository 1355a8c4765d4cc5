// SPDX-License-Identifier: MIT
/* Choosing a command, and reaching a heap. */
#include <stdio.h>
#include <stdlib.h>

#include "output.h"

struct options options = { .interval = 1 };

static const GOptionEntry json = {
	"json", 0, 0, G_OPTION_ARG_NONE, &options.json, "Write JSON", NULL,
};

static const GOptionEntry top_options[] = {
	{ "interval", 'i', 0, G_OPTION_ARG_DOUBLE, &options.interval, "Between reports",
	  "SECONDS" },
	{ "count", 'n', 0, G_OPTION_ARG_INT64, &options.count, "Stop after so many reports", "N" },
	{ 0 },
};

static const GOptionEntry trace_options[] = {
	{ "count", 'n', 0, G_OPTION_ARG_INT64, &options.count, "Stop after so many steps", "N" },
	{ "seconds", 's', 0, G_OPTION_ARG_DOUBLE, &options.seconds, "Stop after so long",
	  "SECONDS" },
	{ 0 },
};

static const GOptionEntry graph_options[] = {
	{ "by", 0, 0, G_OPTION_ARG_FILENAME, &options.group,
	  "What a node is (default: class, past 200 objects)", "object|class" },
	{ 0 },
};

static const GOptionEntry explain_options[] = {
	{ "layout", 'l', 0, G_OPTION_ARG_FILENAME, &options.layout,
	  "Apple's isa (x86_64, arm64, arm64e) or tagged pointer (lsb, msb, split)", "LAYOUT" },
	{ "obfuscator", 'o', 0, G_OPTION_ARG_FILENAME, &options.obfuscator,
	  "What the tagged value was XORed with", "WORD" },
	{ "permutation", 'p', 0, G_OPTION_ARG_FILENAME, &options.permutation,
	  "What tags 0 to 6 are written as, in the split layout", "DIGITS" },
	{ 0 },
};

/* clang-format off */
static const struct command {
	const char *name;
	const char *arguments;
	int least, most;
	int (*run)(char **arguments);
	const char *summary;
	const GOptionEntry *options;
} commands[] = {
	{ "ls", "", 0, 0, command_ls, .summary = "list your heaps" },
	{ "ps", "HEAP", 1, 1, command_ps, .summary = "list processes, and what each keeps alive" },
	{ "stat", "HEAP", 1, 1, command_stat, .summary = "count by class, queue, stripe and path" },
	{ "top", "HEAP", 1, 1, command_top, "repeat stat, with what is growing", top_options },
	{ "show", "HEAP OBJECT", 2, 2, command_show, .summary = "describe an object, by offset or name" },
	{ "why", "HEAP OBJECT", 2, 2, command_why, .summary = "say what keeps an object alive" },
	{ "leaks", "HEAP", 1, 1, command_leaks, .summary = "find cycles; exit with 1 if there are any" },
	{ "graph", "HEAP", 1, 1, command_graph, "draw the heap for Graphviz", graph_options },
	{ "trace", "HEAP", 1, 1, command_trace, "follow the cold path", trace_options },
	{ "log", "HEAP", 1, 1, command_log, .summary = "list recent deaths and misuse" },
	{ "check", "HEAP", 1, 1, command_check, .summary = "recount everything" },
	{ "dump", "HEAP", 1, 1, command_dump, .summary = "print what /dev/sharc shows, on either host" },
	{ "explain", "[HEAP] VALUE", 1, 2, command_explain, "decode an isa or a tagged value",
	  explain_options },
	{ "rm", "HEAP", 1, 1, command_rm, .summary = "remove a heap's name" },
	{ "load", "[FILE]", 0, 1, command_load, .summary = "load the module" },
	{ "doctor", "", 0, 0, command_doctor, .summary = "say which host would serve, and what is wrong" },
};
/* clang-format on */

void die(int status, const char *format, ...)
{
	va_list arguments;

	progress(NULL, 0);
	fflush(stdout);
	fputs("sharc: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(status);
}

void check(int result)
{
	if (result)
		die(1, "%s", sharc_error());
}

struct link *observe(const char *heap)
{
	struct address address = { .name = strchr(heap, '/') ? NULL : heap, .path = heap };
	static struct link link;
	int error = sharc__link_open(&link, &address, SHARC_OPEN_OBSERVE, NULL);

	if (error == -ENOENT && address.name)
		die(1, "there is no heap \"%s\"; `sharc ls` lists them", escaped(heap));
	check(error);
	return &link;
}

static bool has_answered(struct link *link, int error)
{
	if (error && error != -ENOENT && error != -EOWNERDEAD)
		check(sharc__link_fail(link, error, "inspect"));
	return !error;
}

bool ask(struct link *link, unsigned int op, struct sharc_cmd *cmd)
{
	return has_answered(link, sharc__link_call(link, op, cmd, NULL));
}

bool scan(struct link *link, unsigned int flags, item_visitor *visit, void *context)
{
	return has_answered(link, sharc__link_scan(link, flags, visit, context));
}

uint64_t parse_number(const char *string)
{
	bool hex = !g_ascii_strncasecmp(string, "0x", 2);
	guint64 number;

	if (!g_ascii_string_to_unsigned(string + 2 * hex, hex ? 16 : 10, 0, UINT64_MAX, &number,
					NULL))
		die(EXIT_USAGE, "\"%s\" is not a 64-bit number, such as 0x2a or 42",
		    escaped(string));
	return number;
}

static void print_usage(FILE *out)
{
	fputs("usage: sharc COMMAND [--json] [ARGUMENT...]\n\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-8s%-14s%s\n", commands[i].name, commands[i].arguments,
			commands[i].summary);
	fputs("\nHEAP is a name or a path.  `sharc COMMAND --help` lists a command's options.\n",
	      out);
}

/* GLib would convert its help to the C locale, with a question mark for the ellipsis. */
static void print_utf8(const char *string)
{
	fputs(string, stdout);
}

static int run(const struct command *command, char **words)
{
	g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) arguments = NULL;
	const GOptionEntry common[] = {
		json,
		{ G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments, NULL, NULL },
		{ 0 },
	};
	int count = g_strv_length(words), status;

	g_set_print_handler(print_utf8);
	g_set_prgname(text("sharc %s", command->name));
	g_option_context_set_summary(context, command->summary);
	g_option_context_add_main_entries(context, common, NULL);
	if (command->options)
		g_option_context_add_main_entries(context, command->options, NULL);
	if (!g_option_context_parse(context, &count, &words, &error))
		die(EXIT_USAGE, "%s", escaped(error->message));
	arguments = arguments ?: g_new0(char *, 1);
	count = g_strv_length(arguments);
	if (count < command->least || count > command->most)
		die(EXIT_USAGE, "usage: sharc %s %s", command->name, command->arguments);
	status = command->run(arguments);
	report_end(false);
	return status;
}

int main(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!strcmp(word, commands[i].name))
			return run(&commands[i], argv + 1);
	if (!strcmp(word, "--version")) {
		puts("sharc " SHARC_VERSION);
	} else if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help")) {
		print_usage(stdout);
	} else if (*word) {
		die(EXIT_USAGE, "there is no command \"%s\"; `sharc --help` lists them",
		    escaped(word));
	} else {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	return 0;
}
