/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Dying objects, and who has to tear them down. */
#ifndef SHARC_CORE_DYING_H
#define SHARC_CORE_DYING_H

#include "object.h"

#define TEARDOWN_SKIP 1ULL /* run no finalizer for it, nor for what dies with it */

/* @object is dying and the host owns it.  TEARDOWN_SKIP may be added. */
void dying_queue(struct heap *heap, u64 object);
void dying_set_owner(struct heap *heap, u64 object, u32 owner);
/* As object_read(), but false unless the object is dying in the host's hands. */
bool dying_read(struct heap *heap, u64 at, struct object *object);
/* Makes @client the owner of @object.  False unless that is dying in the host's hands. */
bool dying_hand_over(struct client *client, u64 object);

static inline bool dying_with(u64 isa, u32 owner)
{
	return sharc_isa_dying(isa) && sharc_isa_owner(isa) == owner;
}

#endif
