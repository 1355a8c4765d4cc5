// SPDX-License-Identifier: MIT
/* Releases an object of the heap argv[1] once too often. */
#include <sharc.h>

int main(int argc, char **argv)
{
	sharc_heap *heap;
	void *object;

	if (argc != 2 || sharc_open(argv[1], 0, NULL, &heap))
		return 1;
	object = sharc_alloc(heap, 8, 0);
	sharc_release(object);
	sharc_release(object);
	return 0;
}
