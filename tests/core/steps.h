/* SPDX-License-Identifier: MIT */
/* The steps of a test on the rig.  Each gets there even if one allocation fails. */
#ifndef STEPS_H
#define STEPS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <core/class.h>
#include <core/ledger.h>

#include "actor.h"

/* The fields of a node. */
#define NEXT 0
#define BACK 8

/* Repeats a command while it is in progress, and gives its error. */
u64 run_raw(struct client *client, u32 op, struct sharc_cmd *cmd);
/* A command that fails has to leave everything as it was, and work when it is repeated. */
struct sharc_cmd run(struct client *client, u32 op, struct sharc_cmd cmd, const void *data);
struct client *attach(unsigned int index, struct client *parent);
/* For a heap with two bits of count in the isa. */
void raise_count(struct client *client, u64 object);
u64 define_node(struct client *client, u32 flags);
u64 new_node(struct client *client, u64 class);
void store_weak(struct client *client, u64 field, u64 object);
void stand_on(struct client *client, u32 thread, u64 object);
void assert_sound_with(struct client *client, u64 objects);

/* cases.c */
int run_cases(void);

#endif
