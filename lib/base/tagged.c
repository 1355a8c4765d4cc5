// SPDX-License-Identifier: MIT
/* This process's obfuscator for tagged values. */
#include <sys/random.h>

#include "base/hash.h"
#include "base/switch.h"
#include "base/tagged.h"

uint64_t sharc__obfuscator;

/* The priority puts this before a program's own constructors in a static link. */
__attribute__((constructor(101))) static void choose_obfuscator(void)
{
	uint64_t word = 0;

	/* Early in boot there may be no entropy yet; then the load address has to do. */
	if (!is_switched_on("SHARC_NO_OBFUSCATION") &&
	    getrandom(&word, sizeof(word), GRND_NONBLOCK) != sizeof(word))
		word = hash_bytes((uintptr_t)&sharc__obfuscator, "sharc", 5);
	sharc__obfuscator = word & ~TAGGED_MARKER;
}
