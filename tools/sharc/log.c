// SPDX-License-Identifier: MIT
/* What has happened, and what is happening: log and trace. */
#include <stdio.h>

#include "output.h"
#include "snapshot.h"

#define POLL_US 20000
#define BATCH (SHARC_DATA_MAX / sizeof(struct sharc_log_event))

static const char *const kinds[SHARC_LOG_KINDS] = {
	[SHARC_LOG_DIED] = "died",	[SHARC_LOG_LEFT] = "left",
	[SHARC_LOG_MISUSE] = "misuse",	[SHARC_LOG_SPILL] = "spill",
	[SHARC_LOG_BORROW] = "borrow",	[SHARC_LOG_REGISTER] = "register",
	[SHARC_LOG_CLEAR] = "clear",	[SHARC_LOG_FREE] = "free",
	[SHARC_LOG_RECOUNT] = "repair", [SHARC_LOG_SKIPPED] = "skipped",
};

static struct sharc_log_event events[BATCH];

/* Gives how many it read, or -1 once the heap has ended. */
static int read_log(struct link *link, struct sharc_cmd *cmd)
{
	cmd->data = (uintptr_t)events;
	cmd->size = sizeof(events);
	return ask(link, SHARC_OP_LOG, cmd) ? (int)(cmd->size / sizeof(*events)) : -1;
}

static const char *time_of(const struct sharc_log_event *event)
{
	gint64 then = g_get_real_time() - g_get_monotonic_time() + event->time * 1000;
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(then / G_USEC_PER_SEC);
	g_autofree char *seconds = g_date_time_format(time, options.json ? "%FT%T" : "%T");
	g_autofree char *zone = g_date_time_format(time, options.json ? "%:z" : "");

	return text("%s.%03d%s", seconds, (int)(then / 1000 % 1000), zone);
}

static const char *detail_of(const struct sharc_log_event *event)
{
	const char *object = text("%s 0x%llx", event->text, event->object);

	switch (event->kind) {
	case SHARC_LOG_DIED:
	case SHARC_LOG_LEFT:
		return text("%s: reclaimed %llu references to %llu objects", event->text,
			    event->value, event->object);
	case SHARC_LOG_MISUSE:
		return resolve_report(event->text);
	case SHARC_LOG_SKIPPED:
		return text("%s: the finalizers of %llu objects waited too long", event->text,
			    event->value);
	case SHARC_LOG_SPILL:
	case SHARC_LOG_BORROW:
		return text("%s: the side count is %llu", object, event->value);
	case SHARC_LOG_REGISTER:
	case SHARC_LOG_CLEAR:
		return text("%s: weak field 0x%llx", object, event->value);
	case SHARC_LOG_RECOUNT:
		return text("%s: the count was %llu too high", object, event->value);
	default:
		return object;
	}
}

int command_log(char **arguments)
{
	struct sharc_cmd cmd = { 0 };
	int count = read_log(observe(arguments[0]), &cmd);

	if (cmd.result)
		fact("forgotten", COUNT, N(cmd.result));
	TABLE("log", NULL, { "time", TEXT }, { "pid", COUNT }, { "event", TEXT },
	      { "detail", TEXT });
	for (int i = 0; i < count; i++)
		ROW(T(time_of(&events[i])), N(events[i].pid), T(kinds[events[i].kind]),
		    T(detail_of(&events[i])));
	table_end();
	return 0;
}

static void print_step(const struct sharc_log_event *event)
{
	say("%s  %7s  %-8s  %s", time_of(event), event->pid ? text("%u", event->pid) : "host",
	    kinds[event->kind], escaped(detail_of(event)));
	if (!options.json)
		return;
	fact("time", TEXT, T(time_of(event)));
	fact("pid", COUNT, N(event->pid));
	fact("event", TEXT, T(kinds[event->kind]));
	if (event->kind > SHARC_LOG_LEFT && event->kind != SHARC_LOG_SKIPPED)
		fact("object", HEX, N(event->object));
	fact("detail", TEXT, T(detail_of(event)));
	report_end(true);
}

int command_trace(char **arguments)
{
	struct sharc_cmd cmd = { .flags = SHARC_LOG_TRACE, .key = UINT64_MAX };
	gint64 start = g_get_monotonic_time(), steps = 0;
	struct link *link;
	int count;

	if (options.count < 0 || !(options.seconds >= 0))
		die(EXIT_USAGE, "the count and the seconds cannot be negative");
	link = observe(arguments[0]);
	count = read_log(link, &cmd);
	fprintf(stderr, "tracing heap \"%s\"\n", escaped(link->config.name));
	for (; count >= 0; count = read_log(link, &cmd)) {
		if (cmd.result) {
			fact("missed", COUNT, N(cmd.result));
			report_end(true);
		}
		for (int i = 0; i < count; i++) {
			print_step(&events[i]);
			if (++steps == options.count)
				return 0;
		}
		report_end(true);
		if (options.seconds &&
		    g_get_monotonic_time() - start > options.seconds * G_USEC_PER_SEC)
			return 0;
		if (count < (int)BATCH)
			g_usleep(POLL_US);
	}
	say("The heap has ended.");
	return 0;
}
