// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The weak tables: which fields name an object.
 *
 * A thread writes a weak field itself and posts the change (ring.c).  It holds
 * the target until then, so the post is made before the target can be dying.
 * The host sees an object dying, then drains every ring, and only then clears
 * the fields and frees it: no field ever names a block that has been reused.
 */
#include "damage.h"
#include "log.h"
#include "map.h"
#include "object.h"
#include "weak.h"
#include "window.h"

static const struct map_kind weak_map = { .width = 6, .first_order = 6 };
static const struct map_kind referrer_set = { .width = 3, .first_order = 3 };

static struct sharc_weak_slot *slot_find(struct heap *heap, u64 object)
{
	return map_find(heap, &stripe_of(heap, object)->weak, object);
}

static void slot_remove(struct heap *heap, struct sharc_weak_slot *slot)
{
	struct sharc_map *map = &stripe_of(heap, slot->object)->weak;

	map_free(heap, &slot->more);
	map_remove(heap, map, slot->object);
	map_shrink(heap, map);
}

static u64 *inline_referrer(struct sharc_weak_slot *slot, u64 field)
{
	unsigned int i;

	for (i = 0; i < SHARC_INLINE_REFERRERS; i++)
		if (slot->referrers[i] == field)
			return &slot->referrers[i];
	return NULL;
}

u64 weak_next_referrer(struct heap *heap, const struct sharc_weak_slot *slot, u64 *index)
{
	const u64 *referrer;

	if (!slot->more.order) {
		while (*index < SHARC_INLINE_REFERRERS)
			if (slot->referrers[(*index)++])
				return slot->referrers[*index - 1];
		return 0;
	}
	referrer = map_next(heap, &slot->more, index);
	++*index;
	return referrer ? *referrer : 0;
}

static int weak_register(struct heap *heap, u64 object, u64 field)
{
	struct sharc_weak_slot *slot;
	unsigned int i;
	u64 *referrer;

	slot = map_insert(heap, &stripe_of(heap, object)->weak, weak_map, object);
	if (!slot)
		return -ENOMEM;
	if (!slot->more.order) {
		referrer = inline_referrer(slot, field) ?: inline_referrer(slot, 0);
		if (referrer) {
			*referrer = field;
			return 0;
		}
	}
	if (!map_insert(heap, &slot->more, referrer_set, field))
		return -ENOMEM;
	/* The first set has room for these. */
	for (i = 0; i < SHARC_INLINE_REFERRERS && slot->referrers[i]; i++) {
		map_insert(heap, &slot->more, referrer_set, slot->referrers[i]);
		slot->referrers[i] = 0;
	}
	return 0;
}

void weak_unregister(struct heap *heap, u64 object, u64 field)
{
	struct sharc_weak_slot *slot = slot_find(heap, object);
	u64 *referrer, index = 0;

	if (!slot)
		return;
	referrer = inline_referrer(slot, field);
	if (referrer)
		*referrer = 0;
	map_remove(heap, &slot->more, field);
	if (slot->more.order ? !slot->more.count : !weak_next_referrer(heap, slot, &index))
		slot_remove(heap, slot);
}

bool weak_is_registered(struct heap *heap, u64 object, u64 field)
{
	struct sharc_weak_slot *slot = slot_find(heap, object);

	return slot && (inline_referrer(slot, field) || map_find(heap, &slot->more, field));
}

static void weak_add(struct heap *heap, u64 target, u64 field)
{
	struct object object;

	if (!object_read(heap, target, &object))
		heap_damage(heap, "a weak field names something that is not an object");
	else if (weak_register(heap, target, field))
		heap->lost_weak = true;
	else
		log_step(heap, NULL, SHARC_LOG_REGISTER, target, object.isa, field);
}

u64 weak_field_target(struct heap *heap, u64 field)
{
	return field_is_weak(heap, field) ? sharc_target(arena_load(heap, field)) : 0;
}

/* The field is the truth, so posts may be repeated, reordered between threads, or void. */
void weak_reconcile(struct heap *heap, const struct sharc_post *post, u64 now)
{
	if (post->old && post->old != now)
		weak_unregister(heap, post->old, post->field);
	if (post->new != now && sharc_target(post->new))
		weak_unregister(heap, post->new, post->field);
	if (now && now == post->new)
		weak_add(heap, now, post->field);
}

/* Nobody can store a dying object, so a CAS that fails has lost to another value. */
static void clear_field(struct heap *heap, u64 field, u64 object)
{
	u64 *word = arena_at(heap, field), bits = shared_load(word);

	if (sharc_target(bits) == object)
		shared_cas(word, &bits, 0);
}

void weak_clear(struct heap *heap, const struct object *object)
{
	struct sharc_weak_slot *slot = slot_find(heap, object->at);
	struct sharc_stripe *stripe = stripe_of(heap, object->at);
	u64 field, index = 0;

	if (slot) {
		while ((field = weak_next_referrer(heap, slot, &index))) {
			clear_field(heap, field, object->at);
			log_step(heap, NULL, SHARC_LOG_CLEAR, object->at, object->isa, field);
		}
		slot_remove(heap, slot);
	}
	shared_store(&stripe->clearings, stripe->clearings + 1);
}

void weak_rebuild(struct heap *heap)
{
	struct object object, target;
	struct field field;

	heap->lost_weak = false;
	for_each_container(heap, &object) {
		for_each_field(heap, &object, &field) {
			if (field.kind != SHARC_FIELD_WEAK ||
			    !object_read(heap, sharc_target(field.bits), &target))
				continue;
			if (sharc_isa_dying(target.isa))
				clear_field(heap, field.at, target.at);
			else
				weak_add(heap, target.at, field.at);
		}
	}
}
