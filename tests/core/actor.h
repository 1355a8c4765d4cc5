/* SPDX-License-Identifier: MIT */
/* What a library does to its ledger, on the rig.  None of this minds a ledger that is scribbled. */
#ifndef ACTOR_H
#define ACTOR_H

#include "rig.h"

#define ACTOR_BASE 0x7f0040000000ULL /* of the arena */
#define ACTOR_MAX_ORDER 14

/* Links it into the ledger and gives it a table, unless it has one. */
struct sharc_record *actor_record(struct client *client, u32 thread);
/* The slot of one of the thread's entries for @object, or NULL. */
u64 *actor_find(struct client *client, u32 thread, u64 object);
void actor_place(struct client *client, u32 thread, u64 entry);
/* Records one more reference, which the caller has counted. */
void actor_hold(struct client *client, u32 thread, u64 object);
void actor_resize(struct client *client, u32 thread, u32 order);
void actor_post(struct client *client, u32 thread, struct sharc_post post);
/* Gives the number of a class that has just these two @fields, or an error. */
int actor_define(struct client *client, const char *name, u32 flags, const u32 fields[2]);

static inline u64 *arena_word(u64 offset)
{
	return rig_word(rig.heap.arena, offset % rig.heap.config.arena_size & ~7ULL);
}

static inline u64 *isa_at(u64 object)
{
	return arena_word(SHARC_ISA_OF(object));
}

#endif
