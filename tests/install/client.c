// SPDX-License-Identifier: MIT
/* A user's first program, in the common subset of C and C++.  Given a heap's name, it waits. */
#include <stdio.h>

#include <sharc.h>

int main(int argc, char **argv)
{
	sharc_heap *heap;
	void *object;

	if (sharc_open(argv[1], SHARC_CREATE, NULL, &heap)) {
		fprintf(stderr, "%s\n", sharc_error());
		return 1;
	}
	object = sharc_alloc(heap, 42, 0);
	sharc_publish(heap, "object", object, 0);
	printf("%s %zu %d\n", sharc_heap_host(heap), sharc_size(object),
	       (int)sharc_retain_count(object));
	if (argc > 1 && !fflush(stdout))
		getchar();
	sharc_close(heap);
	return 0;
}
