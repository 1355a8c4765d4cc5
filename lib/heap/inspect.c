// SPDX-License-Identifier: MIT
/* Counting, checking, dumping and listing heaps. */
#include <string.h>

#include "base/cancel.h"
#include "host/inspect.h"
#include "object/heap.h"

static int check_attached(sharc_heap *heap, const char *what)
{
	return is_attached(heap) ? 0 : sharc__link_fail(&heap->link, -EBADF, what);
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

int sharc_check(sharc_heap *heap)
{
	return check_attached(heap, "check") ?: sharc__link_check(&heap->link);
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
