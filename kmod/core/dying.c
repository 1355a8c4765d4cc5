// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Who owns a dying object, and the list of those that the host has yet to tear down. */
#include "dying.h"
#include "object.h"
#include "vec.h"
#include "window.h"

void dying_queue(struct heap *heap, u64 object)
{
	if (vec_push(heap, &heap->dying, object))
		heap->lost_dying = true;
}

void dying_set_owner(struct heap *heap, u64 object, u32 owner)
{
	word_change(heap, arena_at(heap, SHARC_ISA_OF(object)), SHARC_ISA_OWNER_MASK,
		    sharc_isa_with_owner(0, owner));
}

bool dying_read(struct heap *heap, u64 at, struct object *object)
{
	return object_read(heap, at, object) && dying_with(object->isa, SHARC_OWNER_HOST);
}

bool dying_hand_over(struct client *client, u64 at)
{
	struct object object;

	if (!dying_read(client->heap, at, &object))
		return false;
	dying_set_owner(client->heap, at, client->id);
	return true;
}
