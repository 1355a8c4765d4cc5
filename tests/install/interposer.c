// SPDX-License-Identifier: MIT
/* For LD_PRELOAD.  Prints a line for each retain that comes to the library. */
#define SHARC_NO_INLINE
#include <stdio.h>

#include <sharc.h>

void *sharc_retain(void *object)
{
	puts("call");
	return sharc_default_retain(object);
}

void *sharc_slow_retain(void *object)
{
	puts("slow");
	return sharc_default_retain(object);
}
