/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counts and the side tables. */
#ifndef SHARC_CORE_COUNT_H
#define SHARC_CORE_COUNT_H

#include "window.h"

u64 count_total(struct heap *heap, u64 object, u64 isa);
/* Adds to a live object's count and marks it shared.  -ESTALE or -ENOMEM change nothing. */
int count_raise(struct heap *heap, u64 object, u64 amount);
/* Adds one to a shared block, and clears SHARC_ISA_GUARDED in the same step. */
int count_raise_unguarded(struct heap *heap, u64 object);
/* At zero the host tears the object down. */
void count_lower(struct heap *heap, u64 object, u64 amount);
/* For a block whose isa is at @word.  True if it is now dying, and the caller's to tear down. */
bool count_lower_any(struct heap *heap, u64 object, u64 *word, u64 amount);
int op_spill(struct core_request *request);
int op_borrow(struct core_request *request);
int op_raw(struct core_request *request);
int op_count(struct core_request *request);

/* count_lower_any(), but most counts are all inline and take one CAS. */
static __always_inline bool count_lower_block(struct heap *heap, u64 object, u64 amount)
{
	u64 state = SHARC_ISA_MAGIC_MASK | SHARC_ISA_HAS_SIDE | SHARC_ISA_PINNED;
	u64 *word = arena_at(heap, SHARC_ISA_OF(object)), isa = shared_load(word);
	u64 count = isa >> heap->rc_shift, new = isa - (amount << heap->rc_shift);

	if (count == amount)
		new = sharc_isa_with_owner(new, SHARC_OWNER_HOST);
	/* A private object too, since a survivor may try to retain it through a bare pointer. */
	if (likely((isa & state) == SHARC_ISA_MAGIC && amount - 1 < count &&
		   shared_cas(word, &isa, new)))
		return count == amount;
	return count_lower_any(heap, object, word, amount);
}

#endif
