/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the host remembers by name or by key. */
#ifndef SHARC_CORE_BINDING_H
#define SHARC_CORE_BINDING_H

#include "core.h"

enum binding_kind {
	BINDING_CLASS,
	BINDING_NAME,
	BINDING_ASSOC,
	BINDING_ID,
	BINDING_WATCH
};

struct binding_key {
	u64 owner;
	u64 number;
	const char *name;
	u8 length;
	u8 kind;
};

struct binding {
	struct binding *next; /* in heap->by_key */
	struct binding *anchor_next; /* in heap->by_anchor */
	struct binding **anchor_link;
	u64 anchor; /* the object whose teardown removes this, or 0 */
	u64 value;
	u32 flags;
	u32 hash;
	struct binding_key key;
	char name[];
};

u32 binding_hash(struct heap *heap, const struct binding_key *key);
struct binding *binding_find(struct heap *heap, const struct binding_key *key);
/* Adds a binding with no value; NULL if there is no memory. */
struct binding *binding_add(struct heap *heap, const struct binding_key *key);
void binding_anchor(struct heap *heap, struct binding *binding, u64 anchor);
/* The first binding with @anchor that comes after @after, which may be NULL. */
struct binding *binding_anchored(struct heap *heap, u64 anchor, struct binding *after);
/* Leaves the value's count as it is. */
void binding_remove(struct heap *heap, struct binding *binding);
void bindings_exit(struct heap *heap);
/* Steps through the bindings by a position that survives changes to them. */
struct binding *binding_at(struct heap *heap, struct scan_cursor *cursor);
/* Walks the buckets from *@bucket on. */
struct binding *binding_next(struct heap *heap, u64 *bucket, struct binding *after);

#define for_each_binding(heap, bucket, binding) \
	for ((bucket) = 0, (binding) = NULL; ((binding) = binding_next(heap, &(bucket), binding));)

/* The object that @binding counts as a reference to, or 0. */
static inline u64 binding_owned(const struct binding *binding)
{
	if (binding->flags & (SHARC_BIND_WEAK | SHARC_BIND_UNOWNED))
		return 0;
	return sharc_target(binding->value);
}

#endif
