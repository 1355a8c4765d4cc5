// SPDX-License-Identifier: MIT
/*
 * usage: journey [STEP COMMAND]
 *
 * Takes one value from the hot path to the cold one, in the heap "journey".  It names
 * each step as it begins it, or runs COMMAND after that STEP.  See docs/journey.md.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sharc.h>

static const char *chosen, *command;

static void check(bool ok)
{
	if (!ok)
		errx(1, "%s", sharc_error());
}

static void step(const char *name)
{
	static const char *last = "";

	if (!chosen)
		puts(name);
	else if (!strcmp(chosen, last))
		exit(system(command) != 0);
	last = name;
}

int main(int argc, char **argv)
{
	const struct sharc_options options = { .max_bytes = 1 << 20,
					       .inline_rc_bits = 2,
					       .always_cas = 1 };
	static sharc_weak weak;
	sharc_heap *heap;
	void *number;

	if (argc != 1 && argc != 3)
		errx(2, "usage: journey [STEP COMMAND]");
	chosen = argv[1];
	command = chosen ? argv[2] : NULL;
	setlinebuf(stdout);
	check(!sharc_open("journey", SHARC_CREATE | SHARC_EXCL, &options, &heap));

	step("tagged");
	check(sharc_is_tagged(sharc_int(7, heap)));
	step("object");
	number = sharc_int(INT64_MAX, heap);
	check(number);
	step("inline");
	sharc_retain(sharc_retain(number));
	step("spill");
	sharc_retain(number);
	step("weak");
	check(!sharc_weak_store(&weak, number));
	step("dealloc");
	for (int i = 0; i < 4; i++)
		sharc_release(number);
	check(!sharc_weak_load(&weak));
	step("end");
	if (chosen)
		errx(2, "the steps are tagged, object, inline, spill, weak and dealloc");
	sharc_close(heap);
	return 0;
}
