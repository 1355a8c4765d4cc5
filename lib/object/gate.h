/* SPDX-License-Identifier: MIT */
/*
 * The gate.  Before a thread changes a count, it enters by naming the objects in its
 * record.  If it dies inside, their counts can only be too high, and the host recounts
 * what the record names.  The host and fork() shut the gate to make counts stand still.
 */
#ifndef SHARC_OBJECT_GATE_H
#define SHARC_OBJECT_GATE_H

#include "object/bias.h"
#include "object/block.h"

#pragma GCC visibility push(hidden)

/* Leaves the gate, and waits for whatever has shut it. */
void sharc__gate_wait(struct seat *seat);

hot_inline bool gate_enter(struct seat *seat, u64 at)
{
	store(&seat->record->busy[0], at);
	light_fence();
	return likely(!load(&seat->ledger->pause));
}

hot_inline void gate_leave(struct seat *seat)
{
	store(&seat->fast->busy[0], 0);
	light_fence();
	if (unlikely(load(&seat->bias.gate_lender)))
		sharc__repay(&seat->bias.gate_lender);
}

hot_inline bool gate_enter_both(struct seat *seat, u64 first, u64 second)
{
	store(&seat->record->busy[1], second);
	return gate_enter(seat, first ?: SHARC_BUSY_NOTHING);
}

hot_inline void gate_leave_both(struct seat *seat)
{
	store(&seat->record->busy[1], 0);
	gate_leave(seat);
}

hot_inline bool is_frozen(const struct seat *seat, u64 isa)
{
	return unlikely(isa & SHARC_ISA_FROZEN) && !load(&seat->heap->hostless) &&
	       sharc_isa_live(isa);
}

/* Enters for a step that does not depend on any object's being unfrozen. */
hot_inline void gate_pass(struct seat *seat, u64 at)
{
	while (!gate_enter(seat, at))
		sharc__gate_wait(seat);
}

/* Enters with an object that cannot be freed meanwhile, and gives its isa. */
hot_inline u64 gate_pass_with(struct seat *seat, const void *object)
{
	for (;;) {
		if (gate_enter(seat, (const char *)object - seat->base)) {
			u64 isa = load(isa_of(object));

			if (!is_frozen(seat, isa))
				return isa;
		}
		sharc__gate_wait(seat);
	}
}

/* The inline paths enter by their mark. */
hot_inline bool is_inside(const struct seat *seat)
{
	return seat->record->busy[0] || seat->record->mark > SHARC_BUSY_NOTHING;
}

#pragma GCC visibility pop

#endif
