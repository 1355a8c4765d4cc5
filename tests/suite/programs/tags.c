// SPDX-License-Identifier: MIT
/*
 * A process with an obfuscator of its own, which a fork would not have.  Prints
 * the bits of int 7.  Given a heap, it also prints each name's value and hash.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <sharc.h>

int main(int argc, char **argv)
{
	sharc_heap *heap = NULL;

	printf("%p\n", sharc_typed_int(7, SHARC_NUMBER_INT, NULL));
	if (argc > 1 &&
	    (sharc_open(argv[1], 0, NULL, &heap) || sharc_tag_register(9, "color", heap)))
		errx(1, "%s", sharc_error());
	for (int i = 2; i < argc; i++) {
		SHARC_AUTO void *value = sharc_lookup(heap, argv[i]);
		char *words = sharc_describe(value);
		char *note = sharc_describe(sharc_get_associated(heap, value, sharc_key("note")));

		printf("%s: %s, hash %" PRIx64 ", note %s\n", argv[i], words, sharc_hash(value),
		       note);
		free(note);
		free(words);
	}
	sharc_close(heap);
	return 0;
}
