/* SPDX-License-Identifier: MIT */
/* A bell: the descriptor that is readable when a heap has events, and those behind it. */
#ifndef SHARC_BELL_H
#define SHARC_BELL_H

#include "host/link.h"

#pragma GCC visibility push(hidden)

struct bell {
	int epoll; /* what users wait on: @counter and @line */
	int counter; /* an eventfd, which the module and the library signal */
	int line; /* a socket that a keeper writes to; on the module, a pipe that stays empty */
	int far_end; /* of that pipe, or -1 */
	struct file_id line_id, far_id;
};

/* Has the host of @link sound it from now on.  Gives 0 or -errno. */
int sharc__bell_open(struct bell *bell, struct link *link);
/* False if the program has closed a part of it. */
bool sharc__bell_intact(const struct bell *bell);
void sharc__bell_close(const struct bell *bell);
/* Makes it readable for the library's own reasons. */
void sharc__bell_sound(const struct bell *bell);
/* Silences it, and gives whether the host had sounded it.  The end of a keeper counts too. */
bool sharc__bell_answer(const struct bell *bell);

#pragma GCC visibility pop

#endif
