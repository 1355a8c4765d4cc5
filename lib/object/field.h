/* SPDX-License-Identifier: MIT */
/* What strong and weak fields have in common, and the fast path of a load from either. */
#ifndef SHARC_OBJECT_FIELD_H
#define SHARC_OBJECT_FIELD_H

#include "object/count.h"

#pragma GCC visibility push(hidden)

typedef void *loader(const uint64_t *field);

enum load_result {
	LOAD_DONE,
	LOAD_CHANGED,
	LOAD_REFUSED
};

/* The heap in which @field is a declared field of @kind, or NULL with the failure reported. */
sharc_heap *sharc__field_heap(const void *field, u32 kind);
/* Retains what @field was seen to name.  The field itself lasts while *@guard is @guarded. */
enum load_result sharc__load_once(sharc_heap *heap, const uint64_t *field, u64 bits,
				  const uint64_t *guard, u64 guarded);
/* The field changed while its object's count was raised: lowers that, and goes @long_way. */
void *sharc__load_undo(const uint64_t *field, struct seat *seat, void *object, loader *long_way);
/* The field is not in the recent heap: turns to its heap and goes @again, or else @long_way. */
void *sharc__load_elsewhere(const uint64_t *field, loader *again, loader *long_way);

/*
 * Reads a weak variable's proxy, which another thread may have freed and reused.  The
 * value counts only if the variable is then unchanged, so the race is harmless.
 */
__attribute__((no_sanitize("thread"))) static inline u64 load_proxy(const uint64_t *field)
{
	u64 bits = *(const volatile uint64_t *)field;

#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
#endif
	return bits;
}

/* The offset in @bits, or for a tagged value a number that is in no heap. */
hot_inline u64 offset_or_tag(u64 bits)
{
	return bits & (SHARC_TAGGED | SHARC_OFFSET_MASK);
}

/*
 * Takes a spare unit of what a field was seen to name.  Only this thread can have
 * left the unit, so the process has held the object since before the field was read.
 */
hot_inline bool load_held(const struct seat *seat, struct gate gate, u64 at)
{
	__u64 *entry = entry_behind(gate, at);
	u64 old;

	gate_mark(gate, SHARC_BUSY_NOTHING);
	old = load(entry);
	return take_spare(entry, old, own_part(seat, old, at));
}

/* load_held(), or sharc__load_once() with one CAS, or else @long_way. */
hot_inline void *load_field(const uint64_t *field, loader *self, loader *long_way)
{
	const struct recent *recent = sharc__self.recent;
	u64 size = load(&recent->size), bits, at, old;
	const sharc_heap *heap;
	struct seat *seat;
	struct gate gate;
	char *object;

	if (unlikely((uintptr_t)field - (uintptr_t)recent->base >= size))
		return sharc__load_elsewhere(field, self, long_way);
	seat = recent->seat;
	bits = load(field);
	at = offset_or_tag(bits);
	if (unlikely(SHARC_AUX_OF(at) >= size))
		return bits ? long_way(field) : NULL;
	object = seat->base + at;
	gate = gate_of(seat);
	if (!load_held(seat, gate, at)) {
		heap = seat->heap;
		if (unlikely(load(&heap->attentive) || !gate_step_in(gate, at) ||
			     load(field) != bits || !raise_once(seat, object, SHARC_ISA_SHARED))) {
			gate_step_out(gate);
			return long_way(field);
		}
		if (unlikely(load(field) != bits))
			return sharc__load_undo(field, seat, object, long_way);
		/* Until the raise, another thread could have reused the block and its entry. */
		old = load(entry_behind(gate, at));
		if (unlikely(own_part(seat, old, at) >= ENTRY_PAID_MASK))
			return sharc__record_and_leave(seat, object);
		store(entry_behind(gate, at), (old + SHARC_ENTRY_PAID_ONE) | heap->policy);
	}
	gate_step_out(gate);
	return object;
}

#pragma GCC visibility pop

#endif
