// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counts and the side tables.  Clients change extra_rc with CAS at any time;
 * only the host changes a side count, together with SHARC_ISA_HAS_SIDE.
 */
#include "count.h"
#include "damage.h"
#include "dying.h"
#include "ledger.h"
#include "log.h"
#include "map.h"
#include "object.h"
#include "window.h"

static const struct map_kind side_map = { .width = 4, .first_order = 4 };

struct change {
	enum {
		ADD,
		SPILL,
		BORROW
	} kind;
	s64 delta;
	u64 set; /* isa bits to set */
	u64 clear;
	u64 need; /* isa bits without which the object is refused */
	const struct client *client; /* who asked, if anybody did */
	u32 owner; /* who tears it down if the count reaches zero */
};

/* A raw object's first reference needs no slot. */
static u64 side_bias(u64 isa)
{
	return !(isa & SHARC_ISA_NONPOINTER);
}

static u64 side_count(struct heap *heap, u64 object, u64 isa)
{
	const struct sharc_side_slot *slot;

	if (!(isa & SHARC_ISA_HAS_SIDE))
		return 0;
	slot = map_find(heap, &stripe_of(heap, object)->side, object);
	return (slot ? slot->count : 0) + side_bias(isa);
}

u64 count_total(struct heap *heap, u64 object, u64 isa)
{
	return (isa >> heap->rc_shift) + side_count(heap, object, isa);
}

/* How much of @total belongs in the side table.  Halves keep a hovering count off it. */
static u64 side_share(struct heap *heap, const struct change *change, u64 isa, u64 side, u64 total)
{
	u64 half = 1ULL << (heap->config.rc_bits - 1), max = 2 * half - 1;

	if (side_bias(isa))
		return total;
	if (change->kind == SPILL)
		return total - side == max ? side + half : side;
	if (change->kind == BORROW)
		return total - side < 2 ? side - min_t(u64, side, half) : side;
	if (total < side || total - side > max)
		return total > half ? total - half : 0;
	return side;
}

/* Gives 1 if the object is now dying.  After an error, nothing has changed. */
static int count_change(struct heap *heap, u64 object, u64 *word, const struct change *change)
{
	struct sharc_stripe *stripe = stripe_of(heap, object);
	struct sharc_side_slot *slot = NULL;
	u64 isa = shared_load(word), old, side, total, new;
	u32 tries = 0;
	int result;

	assert_held(heap, stripe - heap->stripes);
	for (;;) {
		result = -ESTALE;
		if (!sharc_isa_live(isa) || (isa & change->need) != change->need)
			break;
		old = side_count(heap, object, isa);
		total = (isa >> heap->rc_shift) + old;
		total += isa & SHARC_ISA_PINNED ? 0 : change->delta;
		/* A scribbled isa can claim a side count that is not there. */
		if ((s64)total < 0 || (!total && (change->delta >= 0 || isa & SHARC_ISA_PINNED)))
			break;
		side = side_share(heap, change, isa, old, total);
		result = -ENOMEM;
		if (!slot && max_t(u64, side, old) > side_bias(isa)) {
			slot = map_insert(heap, &stripe->side, side_map, object);
			if (!slot)
				break;
		}

		new = (isa & ~(SHARC_ISA_RC_MASK | SHARC_ISA_HAS_SIDE | change->clear)) |
		      change->set;
		new |= (total - side) << heap->rc_shift | (side ? SHARC_ISA_HAS_SIDE : 0);
		if (shared_cas(word, &isa,
			       total ? new : sharc_isa_with_owner(new, change->owner))) {
			if (slot)
				slot->count = side - min_t(u64, side, side_bias(isa));
			if (side != old && !side_bias(isa)) {
				stripe->spills += side > old;
				stripe->borrows += side < old;
				log_step(heap, change->client,
					 side > old ? SHARC_LOG_SPILL : SHARC_LOG_BORROW, object,
					 isa, side);
			}
			result = !total;
			break;
		}
		result = -EUCLEAN;
		if (!cas_may_retry(heap, &tries))
			break;
	}
	if (slot && !slot->count) {
		map_remove(heap, &stripe->side, object);
		map_shrink(heap, &stripe->side);
	}
	return result;
}

int count_raise(struct heap *heap, u64 at, u64 amount)
{
	struct object object;

	if (!object_locate(heap, at, &object))
		return -ESTALE;
	return count_change(heap, at, arena_at(heap, SHARC_ISA_OF(at)),
			    &(struct change){ .delta = amount, .set = SHARC_ISA_SHARED });
}

int count_raise_unguarded(struct heap *heap, u64 at)
{
	return count_change(heap, at, arena_at(heap, SHARC_ISA_OF(at)),
			    &(struct change){ .delta = 1,
					      .clear = SHARC_ISA_GUARDED,
					      .need = SHARC_ISA_SHARED });
}

bool count_lower_any(struct heap *heap, u64 object, u64 *word, u64 amount)
{
	int result = count_change(heap, object, word,
				  &(struct change){ .delta = -amount, .owner = SHARC_OWNER_HOST });

	if (result < 0)
		heap_damage(heap, "a count is lower than the references to it");
	return result > 0;
}

void count_lower(struct heap *heap, u64 at, u64 amount)
{
	struct object object;

	if (!object_locate(heap, at, &object))
		heap_damage(heap, "a reference names something that is not an object");
	else if (count_lower_block(heap, at, amount))
		dying_queue(heap, at);
}

/* Under the shared heap lock, so it cannot use the heap's windows. */
static int count_command(struct core_request *request, const struct change *change)
{
	struct heap *heap = request->heap;
	u64 at = request->cmd->object, isa = SHARC_ISA_OF(at), *window;
	u32 lock = sharc_stripe_index(at, heap->config.stripes);
	struct object object;
	int result;

	if (!object_locate(heap, at, &object))
		return -ESTALE;
	result = host_window_get(heap->arena, isa - isa % HOST_WINDOW, &window);
	if (result)
		return result == -ENXIO ? -ESTALE : result;
	host_lock(heap, lock);
	result = count_change(heap, at, window + isa % HOST_WINDOW / 8, change);
	host_unlock(heap, lock);
	host_window_put(window);
	request->cmd->result = result > 0;
	return min_t(int, result, 0);
}

/* Neither changes the total, so a caller may die at any point around them. */
int op_spill(struct core_request *request)
{
	return count_command(request, &(struct change){ .kind = SPILL, .client = request->client });
}

int op_borrow(struct core_request *request)
{
	return count_command(request,
			     &(struct change){ .kind = BORROW, .client = request->client });
}

int op_raw(struct core_request *request)
{
	const struct sharc_cmd *cmd = request->cmd;
	struct change change = {
		.delta = cmd->value,
		.set = cmd->flags & SHARC_RAW_SHARE ? SHARC_ISA_SHARED : 0,
		.need = cmd->flags & SHARC_RAW_TRY ? SHARC_ISA_SHARED : 0,
		.owner = request->client->id,
	};

	if (change.delta < -2 || change.delta > 1)
		return -EINVAL;
	return count_command(request, &change);
}

int op_count(struct core_request *request)
{
	struct heap *heap = request->heap;
	struct client *client;
	struct object object;
	struct sharc_holding holding;
	u64 spares = 0;

	if (!object_read(heap, request->cmd->object, &object) || !sharc_isa_valid(object.isa))
		return -ESTALE;
	for_each_client(heap, client) {
		ledger_holding(client, object.at, &holding);
		spares += holding.spares;
	}
	request->cmd->result =
		sharc_count_less_spares(count_total(heap, object.at, object.isa), spares);
	return 0;
}
