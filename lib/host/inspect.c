// SPDX-License-Identifier: MIT
/* Asking a host to count, check or dump its heap. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/inspect.h"

#define FAULT_SIZE 512

int sharc__link_stats(struct link *link, struct sharc_stats *stats)
{
	struct sharc_cmd cmd = { .data = (uintptr_t)stats, .size = sizeof(*stats) };
	int error = sharc__link_call(link, SHARC_OP_STATS, &cmd, NULL);

	_Static_assert(sizeof(*stats) == sizeof(struct sharc_counters), "the two have one layout");
	return error ? sharc__link_fail(link, error, "count") : 0;
}

int sharc__link_check(struct link *link)
{
	char fault[FAULT_SIZE];
	struct sharc_cmd cmd = { .data = (uintptr_t)fault, .size = sizeof(fault) };
	int error = sharc__link_call(link, SHARC_OP_CHECK, &cmd, NULL);

	if (error)
		return sharc__link_fail(link, error, "check");
	if (!cmd.size)
		return 0;
	return sharc__fail(EUCLEAN, "heap \"%s\" is damaged: %.*s", link->config.name,
			   (int)cmd.size, fault);
}

static int write_all(int fd, const char *text, size_t size)
{
	while (size) {
		ssize_t done = TEMP_FAILURE_RETRY(write(fd, text, size));

		if (done < 0)
			return sharc__fail(errno, "cannot write to descriptor %d: %s", fd,
					   strerrordesc_np(errno));
		text += done;
		size -= done;
	}
	return 0;
}

int sharc__link_dump(struct link *link, int fd)
{
	char *text = malloc(SHARC_DATA_MAX);
	struct sharc_cmd cmd = { .data = (uintptr_t)text };
	int error = text ? 0 : sharc__fail(ENOMEM, "no memory for a dump");

	while (!error) {
		cmd.size = SHARC_DATA_MAX;
		error = sharc__link_call(link, SHARC_OP_DUMP, &cmd, NULL);
		error = error ? sharc__link_fail(link, error, "dump") :
				write_all(fd, text, cmd.size);
		if (!cmd.size)
			break;
	}
	free(text);
	return error;
}

int sharc__link_scan(struct link *link, unsigned int flags, item_visitor *visit, void *context)
{
	char *bytes = malloc(SHARC_DATA_MAX);
	struct sharc_cmd cmd = { .flags = flags, .data = (uintptr_t)bytes };
	int error = bytes ? 0 : -ENOMEM;

	while (!error && !cmd.result) {
		cmd.size = SHARC_DATA_MAX;
		error = sharc__link_call(link, SHARC_OP_SCAN, &cmd, NULL);
		for (const char *at = bytes; !error && at < bytes + cmd.size;) {
			const struct sharc_item *item = (const struct sharc_item *)at;

			visit(context, item);
			at = (const char *)&item->words[item->length];
		}
	}
	free(bytes);
	return error;
}
