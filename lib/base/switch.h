/* SPDX-License-Identifier: MIT */
/* The environment variables that are either on or off. */
#ifndef SHARC_SWITCH_H
#define SHARC_SWITCH_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool is_switched_on(const char *variable)
{
	const char *value = secure_getenv(variable);

	return value && *value && strcmp(value, "0") != 0;
}

#endif
