// SPDX-License-Identifier: MIT
/* The last release of an object, which is shortest if it was never shared and has no teardown. */
#include "object/free.h"
#include "object/marked.h"
#include "object/page.h"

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

/* A busy word takes over from the mark, which the teardown needs for its notes. */
static out_of_line void release_entered(void *object, __u64 *slot, struct seat *seat, u64 isa)
{
	struct sharc_fast *fast = seat->fast;

	if (!is_bare(isa, 0, false) || unlikely(isa < fast->one)) {
		sharc_fast_leave(fast);
		return sharc_slow_release(object);
	}
	store(&fast->busy[0], load(&fast->mark));
	store(slot, 0);
	SHARC_WRITE(fast->room, fast->room + 1);
	sharc_fast_leave(fast);
	lower_count(seat, object, isa, 1);
	gate_leave(seat);
	sharc_fast_ended(fast, object);
	settle(seat);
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
		return release_entered(object, (__u64 *)slot, seat, isa);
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
