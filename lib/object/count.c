// SPDX-License-Identifier: MIT
/* Counts that are not inline, or that do not fit there. */
#include <string.h>

#include "object/count.h"

bool sharc__pin(void *object, u64 need)
{
	u64 isa = load(isa_of(object));

	while (sharc_isa_live(isa) && (isa & (need | SHARC_ISA_PINNED)) == need)
		if (cas(isa_of(object), &isa, isa | SHARC_ISA_PINNED | SHARC_ISA_SHARED))
			return true;
	return false;
}

/* If the host cannot count an object, then nobody does. */
static int ask_host(struct seat *seat, unsigned int op, void *object, struct sharc_cmd *cmd,
		    u64 need)
{
	int error;

	cmd->object = offset_in(seat->heap, object);
	error = sharc__call(seat->heap, op, cmd);
	if (error && error != -ESTALE && sharc__pin(object, need))
		sharc__log("%p is pinned until its heap ends: the host cannot count it: %s", object,
			   strerrordesc_np(-error));
	return error;
}

int sharc__raise_slow(struct seat *seat, void *object, u64 set, u64 need)
{
	u64 one = seat->heap->rc_one;

	for (;;) {
		struct sharc_cmd cmd = { 0 };
		u64 isa = load(isa_of(object));
		int error = 0;

		if (!sharc_isa_live(isa) || (isa & need) != need)
			return -ESTALE;
		if (isa & SHARC_ISA_PINNED)
			return PINNED;
		if (!(isa & SHARC_ISA_NONPOINTER)) {
			cmd.value = 1;
			cmd.flags = (set ? SHARC_RAW_SHARE : 0) | (need ? SHARC_RAW_TRY : 0);
			error = ask_host(seat, SHARC_OP_RAW, object, &cmd, need);
			if (!error)
				return RAISED;
		} else if (isa + one < one) {
			error = ask_host(seat, SHARC_OP_SPILL, object, &cmd, need);
		} else if (cas(isa_of(object), &isa, (isa + one) | set)) {
			return RAISED;
		}
		if (error == -ESTALE)
			return error;
	}
}

/* Gives true if the object is now dying, with this process as its owner. */
bool sharc__lower_slow(struct seat *seat, void *object, u32 amount)
{
	const sharc_heap *heap = seat->heap;
	u64 isa, new;
	int error = 0;

	while (error != -ESTALE) {
		struct sharc_cmd cmd = { .value = -(u64)amount };

		isa = load(isa_of(object));
		if (isa & SHARC_ISA_PINNED)
			return false;
		if (!sharc_isa_live(isa))
			break;
		if (!(isa & SHARC_ISA_NONPOINTER)) {
			error = ask_host(seat, SHARC_OP_RAW, object, &cmd, 0);
			if (!error)
				return cmd.result;
		} else if (isa >> heap->rc_shift >= amount) {
			new = isa - amount * heap->rc_one;
			if (!sharc_isa_counted(new))
				new = sharc_isa_with_owner(new, heap->id);
			if (!sharc_isa_counted(new) && is_out_of_reach(heap, isa))
				store(isa_of(object), new);
			else if (!cas(isa_of(object), &isa, new))
				continue;
			return !sharc_isa_counted(new);
		} else if (isa & SHARC_ISA_HAS_SIDE) {
			error = ask_host(seat, SHARC_OP_BORROW, object, &cmd, 0);
		} else {
			break;
		}
	}
	sharc__log("the heap is damaged: the count of %p is below its references", object);
	return false;
}
