// SPDX-License-Identifier: MIT
/* The heaps that this process has open, and calling their hosts. */
#include "object/heap.h"

DEFINE_LOCK(sharc__lock);
sharc_heap *sharc__heaps;
struct regions sharc__regions;

sharc_heap *sharc_heap_of(const void *address)
{
	return heap_of(address);
}

int sharc__call(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd)
{
	int error;

	if (!is_attached(heap))
		return -EBADF;
	error = sharc__link_call(&heap->link, op, cmd, NULL);
	reach(heap);
	return error;
}

int sharc__request(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd, const char *what)
{
	int error = sharc__call(heap, op, cmd);

	return error ? sharc__link_fail(&heap->link, error, what) : 0;
}
