// SPDX-License-Identifier: MIT
/* The heaps that this process has open, and calling their hosts. */
#include "object/heap.h"

struct lock sharc__lock = LOCK_INITIALIZER;
sharc_heap *sharc__heaps;
struct regions sharc__regions;

sharc_heap *sharc_heap_of(const void *address)
{
	return heap_of(address);
}

int sharc__call(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd)
{
	return is_attached(heap) ? sharc__link_call(&heap->link, op, cmd, NULL) : -EBADF;
}

int sharc__request(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd, const char *what)
{
	int error = sharc__call(heap, op, cmd);

	return error ? sharc__link_fail(&heap->link, error, what) : 0;
}
