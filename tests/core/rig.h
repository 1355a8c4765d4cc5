/* SPDX-License-Identifier: MIT */
/* The core on a host made of malloc, where a sanitizer sees each window and any step can fail. */
#ifndef RIG_H
#define RIG_H

#include <stdlib.h>

#include <core/core.h>

#define require(condition)                                                  \
	do {                                                                \
		if (!(condition)) {                                         \
			fprintf(stderr, "the core broke %s\n", #condition); \
			abort();                                            \
		}                                                           \
	} while (0)

#define RIG_CLIENTS 4

extern struct rig {
	struct heap heap;
	struct client *clients[RIG_CLIENTS]; /* NULL once reaped */
	struct host_file *tables;
	u64 now;
	u64 fail_in; /* the allocation that fails, counted from 1; 0 for none */
	bool starved; /* every allocation fails */
	u64 allocated; /* by host_alloc(), and not yet freed */
	u64 yields; /* a measure of the core's work */
	u64 barriers;
	/* A client's turn, when the core has yielded, mapped or made a barrier so many times. */
	u64 meddle_in;
	void (*meddle)(void);
	_Alignas(u64) char data[SHARC_DATA_MAX];
} rig;

int rig_start(u32 rc_bits, u64 max_bytes);
/* Aborts unless the core has given back exactly what it took. */
void rig_end(void);
/* With a @parent, as a fork. */
int rig_attach(unsigned int index, struct client *parent);
/* Runs a command once, with its payload in rig.data.  Without @client, as an observer. */
int rig_run(struct client *client, u32 op, struct sharc_cmd *cmd);
/* The same for any session.  @client is its client, if its role has one. */
int rig_run_as(struct standing standing, struct client *client, u32 op, struct sharc_cmd *cmd);
/* A word of the arena or a ledger, as a client sees it. */
u64 *rig_word(struct host_file *file, u64 offset);
/* Makes a hole, as a client can.  So does every window that has not been touched yet. */
void rig_punch(struct host_file *file, u64 offset);

#endif
