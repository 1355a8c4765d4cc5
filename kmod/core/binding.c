// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The host's dictionary: names, associations, ids and watches.  It is
 * hashed twice, by key and by the object whose teardown ends a binding.
 */
#include "binding.h"
#include "util.h"

#define MIN_ORDER 6
#define MAX_ORDER 26

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

u32 binding_hash(struct heap *heap, const struct binding_key *key)
{
	u64 hash = mix(mix(heap->seed + key->kind, key->owner), key->number);
	size_t done;

	for (done = 0; done < key->length; done += sizeof(u64)) {
		u64 word = 0;

		memcpy(&word, key->name + done, min_t(size_t, key->length - done, sizeof(u64)));
		hash = mix(hash, word);
	}
	return mix(hash, key->length) >> 32;
}

static struct binding **key_bucket(struct heap *heap, u32 hash)
{
	return &heap->by_key[hash >> (32 - heap->binding_order)];
}

static struct binding **anchor_bucket(struct heap *heap, u64 anchor)
{
	return &heap->by_anchor[mix(mix(heap->seed, anchor), 0) >> (64 - heap->binding_order)];
}

static void link_key(struct heap *heap, struct binding *binding)
{
	struct binding **bucket = key_bucket(heap, binding->hash);

	binding->next = *bucket;
	*bucket = binding;
}

static void link_anchor(struct heap *heap, struct binding *binding)
{
	if (!binding->anchor)
		return;
	binding->anchor_link = anchor_bucket(heap, binding->anchor);
	binding->anchor_next = *binding->anchor_link;
	if (binding->anchor_next)
		binding->anchor_next->anchor_link = &binding->anchor_next;
	*binding->anchor_link = binding;
}

void binding_anchor(struct heap *heap, struct binding *binding, u64 anchor)
{
	if (binding->anchor) {
		*binding->anchor_link = binding->anchor_next;
		if (binding->anchor_next)
			binding->anchor_next->anchor_link = binding->anchor_link;
	}
	binding->anchor = anchor;
	link_anchor(heap, binding);
}

static size_t buckets_size(u32 order)
{
	return 2 * sizeof(struct binding *) << order;
}

static int rehash(struct heap *heap, u32 order)
{
	struct binding **buckets = host_alloc(heap, buckets_size(order));
	struct binding **old = heap->by_key;
	u32 old_order = heap->binding_order;
	size_t i, step = 0;

	if (!buckets)
		return -ENOMEM;
	heap->by_key = buckets;
	heap->by_anchor = buckets + (1UL << order);
	heap->binding_order = order;
	for (i = 0; old && i < 1UL << old_order; breathe(i++)) {
		while (old[i]) {
			struct binding *binding = old[i];

			old[i] = binding->next;
			link_key(heap, binding);
			link_anchor(heap, binding);
			breathe(step++);
		}
	}
	host_free(heap, old, buckets_size(old_order));
	return 0;
}

static bool same_key(const struct binding_key *a, const struct binding_key *b)
{
	return a->kind == b->kind && a->owner == b->owner && a->number == b->number &&
	       a->length == b->length && (!a->length || !memcmp(a->name, b->name, a->length));
}

struct binding *binding_find(struct heap *heap, const struct binding_key *key)
{
	u32 hash = binding_hash(heap, key);
	struct binding *binding = *key_bucket(heap, hash);
	u64 step = 0;

	/* A client can choose keys that collide, which slows only its own heap. */
	for (; binding && !(binding->hash == hash && same_key(&binding->key, key)); breathe(step++))
		binding = binding->next;
	return binding;
}

struct binding *binding_add(struct heap *heap, const struct binding_key *key)
{
	struct binding *binding;

	assert_held(heap, HOST_LOCK_HEAP);
	if (!heap->by_key || heap->bindings >> heap->binding_order) {
		u32 order = max_t(u32, heap->binding_order + 1, MIN_ORDER);

		if (order > MAX_ORDER || rehash(heap, order))
			return NULL;
	}
	binding = host_alloc(heap, sizeof(*binding) + key->length + 1);
	if (!binding)
		return NULL;
	binding->key = *key;
	binding->key.name = binding->name;
	if (key->length)
		memcpy(binding->name, key->name, key->length);
	binding->hash = binding_hash(heap, key);
	link_key(heap, binding);
	heap->bindings++;
	return binding;
}

static void binding_free(struct heap *heap, struct binding *binding)
{
	host_free(heap, binding, sizeof(*binding) + binding->key.length + 1);
}

void binding_remove(struct heap *heap, struct binding *binding)
{
	struct binding **link = key_bucket(heap, binding->hash);
	u64 step = 0;

	assert_held(heap, HOST_LOCK_HEAP);
	core_assert(heap->bindings);
	for (; *link != binding; breathe(step++))
		link = &(*link)->next;
	*link = binding->next;
	binding_anchor(heap, binding, 0);
	binding_free(heap, binding);
	heap->bindings--;
}

struct binding *binding_anchored(struct heap *heap, u64 anchor, struct binding *after)
{
	struct binding *binding = after ? after->anchor_next : *anchor_bucket(heap, anchor);
	u64 step = 0;

	for (; binding && binding->anchor != anchor; breathe(step++))
		binding = binding->anchor_next;
	return binding;
}

struct binding *binding_next(struct heap *heap, u64 *bucket, struct binding *after)
{
	if (after && after->next) {
		host_yield();
		return after->next;
	}
	for (*bucket += !!after; heap->by_key && !(*bucket >> heap->binding_order); ++*bucket) {
		breathe(*bucket);
		if (heap->by_key[*bucket])
			return heap->by_key[*bucket];
	}
	return NULL;
}

struct binding *binding_at(struct heap *heap, struct scan_cursor *cursor)
{
	u64 bucket = cursor->major, i;
	struct binding *binding = binding_next(heap, &bucket, NULL);

	for (i = 0; binding && bucket == cursor->major && i < cursor->minor; breathe(i++))
		binding = binding_next(heap, &bucket, binding);
	cursor->minor = bucket == cursor->major ? cursor->minor + 1 : 1;
	cursor->major = bucket;
	return binding;
}

void bindings_exit(struct heap *heap)
{
	struct binding *binding, *next;
	u64 bucket = 0;

	for (binding = binding_next(heap, &bucket, NULL); binding; binding = next) {
		next = binding_next(heap, &bucket, binding);
		binding_free(heap, binding);
	}
	host_free(heap, heap->by_key, buckets_size(heap->binding_order));
}
