// SPDX-License-Identifier: MIT
/* Counting, checking, dumping and listing heaps. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect.h"
#include "internal.h"

#define FAULT_SIZE 512

static int check_attached(sharc_heap *heap, const char *what)
{
	return is_attached(heap) ? 0 : sharc__link_fail(&heap->link, -EBADF, what);
}

int sharc__link_stats(struct link *link, struct sharc_stats *stats)
{
	struct sharc_cmd cmd = { .data = (uintptr_t)stats, .size = sizeof(*stats) };
	int error = sharc__link_call(link, SHARC_OP_STATS, &cmd, NULL);

	_Static_assert(sizeof(*stats) == sizeof(struct sharc_counters), "the two have one layout");
	return error ? sharc__link_fail(link, error, "count") : 0;
}

int sharc_stats_sized(size_t size, sharc_heap *heap, struct sharc_stats *stats)
{
	struct sharc_stats ours;
	int error = check_attached(heap, "count") ?: sharc__link_stats(&heap->link, &ours);

	if (error)
		return error;
	memset(stats, 0, size);
	memcpy(stats, &ours, size < sizeof(ours) ? size : sizeof(ours));
	return 0;
}

int(sharc_stats)(sharc_heap *heap, struct sharc_stats *stats)
{
	return sharc_stats_sized(offsetof(struct sharc_stats, committed) + sizeof(stats->committed),
				 heap, stats);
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

int sharc_check(sharc_heap *heap)
{
	return check_attached(heap, "check") ?: sharc__link_check(&heap->link);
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

int sharc_dump(sharc_heap *heap, int fd)
{
	UNCANCELLED;

	return check_attached(heap, "dump") ?: sharc__link_dump(&heap->link, fd);
}

struct listing {
	int (*visit)(const struct sharc_heap_info *info, void *context);
	void *context;
};

static int list_one(struct link *link, void *context)
{
	const struct listing *listing = context;
	struct sharc_heap_info info = {
		.name = link->config.name,
		.host = link->host->name,
		.flags = link->config.flags & SHARC_OPEN_PERSIST ? SHARC_PERSIST : 0,
		.max_bytes = link->config.max_bytes,
	};
	int error = sharc__link_stats(link, &info.stats);

	/* It has ended since it was found. */
	if (error == -EOWNERDEAD || error == -ENOENT)
		return 0;
	return error ?: listing->visit(&info, listing->context);
}

int sharc_list(int (*visit)(const struct sharc_heap_info *info, void *context), void *context)
{
	UNCANCELLED;

	return sharc__link_list(list_one, &(struct listing){ visit, context });
}
