/* SPDX-License-Identifier: MIT */
/* The fuzzer's moves that keep every rule, and what has to hold if it makes no others. */
#ifndef HONEST_H
#define HONEST_H

#include "actor.h"

#define HONEST_THREADS 3
#define HONEST_MOVES 16
/* The first few need no call into the core, so they may come in the middle of one. */
#define HONEST_QUIET_MOVES 4

struct move {
	struct client *client;
	u32 thread;
	u64 object;
	u64 other;
	u8 choice;
};

/* Does nothing unless the thread is entitled to.  Gives the object that it made, or 0. */
u64 honest_move(unsigned int kind, const struct move *move);
/* Between two calls into the core. */
void honest_verify(void);
void honest_verify_fork(struct client *parent, struct client *child);
/* Checks the heap, ends every client, and sees that nothing is left. */
void honest_finish(void);

#endif
