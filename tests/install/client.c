// SPDX-License-Identifier: MIT
/* A user's first program, in the common subset of C and C++. */
#include <stdio.h>

#include <sharc.h>

int main(void)
{
	sharc_heap *heap;
	void *object;

	if (sharc_open(NULL, 0, NULL, &heap)) {
		fprintf(stderr, "%s\n", sharc_error());
		return 1;
	}
	object = sharc_alloc(heap, 42, 0);
	sharc_publish(heap, "object", object, 0);
	printf("%s %zu %d\n", sharc_heap_host(heap), sharc_size(object),
	       (int)sharc_retain_count(object));
	sharc_close(heap);
	return 0;
}
