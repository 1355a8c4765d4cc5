/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The weak tables. */
#ifndef SHARC_CORE_WEAK_H
#define SHARC_CORE_WEAK_H

#include "object.h"

/* 0 unless @field is a weak field. */
u64 weak_field_target(struct heap *heap, u64 field);
/* Registers or unregisters a field with both targets, by what it has named since the post. */
void weak_reconcile(struct heap *heap, const struct sharc_post *post, u64 now);
void weak_unregister(struct heap *heap, u64 object, u64 field);
bool weak_is_registered(struct heap *heap, u64 object, u64 field);
void weak_clear(struct heap *heap, const struct object *object);
/* With heap->lost_weak: clears or registers every weak field in the arena. */
void weak_rebuild(struct heap *heap);
/* Steps through a slot's referrers; start *@index at 0.  Gives 0 at the end. */
u64 weak_next_referrer(struct heap *heap, const struct sharc_weak_slot *slot, u64 *index);

#endif
