// SPDX-License-Identifier: MIT
/* The C half of arc_owner.m, which starts it with the name of a heap. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <sharc.h>

int main(int argc, char **argv)
{
	static const char reply[] = ", and from C";
	sharc_heap *heap;
	void *greeting;
	char text[64];

	if (argc != 2)
		errx(2, "usage: arc_peer HEAP");
	if (sharc_open(argv[1], 0, NULL, &heap))
		errx(1, "%s", sharc_error());

	greeting = sharc_lookup(heap, "greeting");
	if (!greeting || sharc_string_value(greeting, text, sizeof(text)) < 0 ||
	    sharc_string_append(greeting, reply, strlen(reply)))
		errx(1, "%s", sharc_error());
	printf("C reads: %s\n", text);

	sharc_release(greeting);
	sharc_close(heap);
	return 0;
}
