// SPDX-License-Identifier: MIT
/* The last release of an object that was never shared and has nothing to tear down. */
#include "object/block.h"
#include "object/free.h"
#include "object/page.h"
#include "object/table.h"

/* If the isa is still as it was made, the object is private and this is its only reference. */
hot_inline bool is_plain(const struct seat *seat, u64 isa)
{
	/* With the rest equal, this is the class number in its place. */
	u64 class_bits = isa ^ seat->plain_isa;
	const struct sharc_layout *layout =
		(const void *)((uintptr_t)seat->layouts +
			       class_bits * (sizeof(*layout) >> SHARC_ISA_CLASS_SHIFT));

	return likely(!(class_bits & ~SHARC_ISA_CLASS_MASK)) &&
	       likely(sharc_frees_at_once(ISA_INLINE, layout));
}

static out_of_line void leave_and_release(void *object, struct sharc_fast *fast)
{
	sharc_fast_leave(fast);
	sharc_slow_release(object);
}

static out_of_line void free_and_leave(void *object, struct seat *seat, u64 isa)
{
	sharc__free_block(seat, object, isa);
	sharc_fast_leave(seat->fast);
}

/* An object that was @displaced from its home slot goes under the next block, which may do better. */
hot_inline void free_plain(struct seat *seat, void *object, u64 isa, __u64 *slot, bool displaced)
{
	struct sharc_fast *fast = seat->fast;
	struct bin *bin;

	store(slot, 0);
	SHARC_WRITE(fast->room, fast->room + 1);
	if (!find_bin(seat, object, &bin))
		return free_and_leave(object, seat, isa);
	clear_header(object, isa);
	if (displaced && *bin->top) {
		void *next = *bin->top;

		*bin->top = object;
		object = next;
	}
	push_block(bin, object);
	sharc_fast_leave(fast);
}

/* The inline path has entered with @object, whose entry in @slot has just one reference. */
void sharc_slow_release_last(void *object, uint64_t *slot)
{
	struct seat *seat = own_front()->seat;
	u64 isa = load(isa_of(object));

	if (unlikely(!is_plain(seat, isa)))
		return leave_and_release(object, seat->fast);
	free_plain(seat, object, isa, (__u64 *)slot, false);
}

bool sharc__free_displaced(struct seat *seat, void *object)
{
	__u64 *slot = sharc__table_search(&seat->table, (uintptr_t)object, false);
	u64 isa;

	if (!slot || load(slot) - (uintptr_t)object != SHARC_FAST_SINGLE ||
	    seat->fast->room >= seat->fast->most_room)
		return false;
	isa = load(isa_of(object));
	if (!is_plain(seat, isa))
		return false;
	free_plain(seat, object, isa, slot, true);
	return true;
}
