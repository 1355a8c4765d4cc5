// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Recounting the objects that dead threads were in the middle of changing.
 *
 * A suspect is frozen, which keeps threads from entering the gate with it.
 * Once a barrier shows that none is still inside, every reference to it stands
 * still and can be counted.  A thread that does not leave in time is presumed
 * stopped: the object is thawed, and left alone until that thread moves on.
 * Nothing here waits; the host calls again.
 *
 *   state    isa frozen  goes to  when
 *   WAITING  no          FROZEN   a round starts, and the thread that held it up has moved on
 *            no          DONE     the same, but it is dying, private or pinned
 *   FROZEN   yes         READY    no live thread's busy record names it
 *            yes         WAITING  one still does after FREEZE_MS
 *   READY    yes         FROZEN   this call has no time left for it, or a table kept moving
 *            yes         DONE     it has been counted, and any surplus taken off
 *            yes         WAITING  the same, but it was suspected again meanwhile
 *   DONE     no                   it is forgotten
 *
 * Between two calls a suspect is WAITING or FROZEN, and heap->frozen counts the latter.
 */
#include "binding.h"
#include "count.h"
#include "ledger.h"
#include "log.h"
#include "map.h"
#include "object.h"
#include "recount.h"
#include "window.h"

#define FREEZE_MS 50
#define POLL_MS 1
#define MAX_BACKOFF_MS 1000
#define MAX_READS 65536 /* of ledgers, for one round of suspects */

struct suspect {
	u64 object;
	u64 references;
	u32 client; /* with @thread: who was last seen inside the gate with it */
	u32 thread;
	bool again; /* suspected anew since the freeze, perhaps as the block's next object */
	enum {
		WAITING,
		FROZEN,
		READY,
		DONE
	} state;
};

static const struct map_kind suspect_map = { .width = 5, .first_order = 3 };

#define for_each_suspect(heap, index, suspect) \
	for_each_slot(heap, &(heap)->suspects, index, suspect)

int recount_suspect(struct heap *heap, u64 object)
{
	struct suspect *suspect = map_insert(heap, &heap->suspects, suspect_map, object);

	if (!suspect)
		return -ENOMEM;
	suspect->again = true;
	heap->recount_at = 0;
	heap->backoff = 0;
	return 0;
}

static bool still_blocked(struct heap *heap, const struct suspect *suspect)
{
	u64 busy = RECORD_WORD(suspect->thread, mark);
	struct client *client;
	u32 i;

	for_each_client(heap, client) {
		if (client->id != suspect->client || client->reaping)
			continue;
		for (i = 0; i < BUSY_WORDS; i++)
			if (ledger_load(client, busy + i * sizeof(u64)) == suspect->object)
				return true;
	}
	return false;
}

/* A count left too high by the dead would have kept the object shared and alive. */
static bool may_be_too_high(u64 isa)
{
	return sharc_isa_live(isa) && isa & SHARC_ISA_SHARED && !(isa & SHARC_ISA_PINNED);
}

static bool freeze(struct heap *heap, u64 at)
{
	struct object object;
	u32 tries = 0;

	if (!object_read(heap, at, &object))
		return false;
	while (may_be_too_high(object.isa)) {
		if (shared_cas(arena_at(heap, SHARC_ISA_OF(at)), &object.isa,
			       object.isa | SHARC_ISA_FROZEN))
			return true;
		if (!cas_may_retry(heap, &tries))
			break;
	}
	return false;
}

/* The owner of a dying object may free it with a plain store at any moment. */
static void thaw(struct heap *heap, u64 at)
{
	struct object object;
	u32 tries = 0;

	core_assert(heap->frozen);
	heap->frozen--;
	if (!object_read(heap, at, &object))
		return;
	while (object.isa & SHARC_ISA_FROZEN &&
	       !shared_cas(arena_at(heap, SHARC_ISA_OF(at)), &object.isa,
			   object.isa & ~SHARC_ISA_FROZEN) &&
	       cas_may_retry(heap, &tries))
		;
}

static bool round_is_full(const struct heap *heap)
{
	return heap->frozen * heap->n_clients >= MAX_READS;
}

static void freeze_all(struct heap *heap, u64 now)
{
	struct suspect *suspect;
	u64 index;

	for_each_suspect(heap, index, suspect) {
		if (round_is_full(heap)) {
			heap->backoff = 0;
			break;
		}
		host_yield();
		if (suspect->client && still_blocked(heap, suspect))
			continue;
		suspect->again = false;
		suspect->state = freeze(heap, suspect->object) ? FROZEN : DONE;
		heap->frozen += suspect->state == FROZEN;
	}
	if (heap->frozen)
		host_barrier();
	heap->thaw_at = now + FREEZE_MS;
}

static void find_ready(struct heap *heap)
{
	struct suspect *suspect;
	struct client *client;
	struct busy busy;
	u64 index;

	for_each_suspect(heap, index, suspect)
		if (suspect->state == FROZEN)
			suspect->state = READY;
	for_each_client(heap, client) {
		if (client->reaping)
			continue;
		for_each_busy(client, &busy) {
			suspect = map_find(heap, &heap->suspects, busy.object);
			if (!suspect || suspect->state != READY)
				continue;
			suspect->state = FROZEN;
			suspect->client = client->id;
			suspect->thread = busy.thread;
		}
	}
}

/* What the count has beyond the references found so far; 0 if the object has moved on. */
static u64 surplus(struct heap *heap, const struct suspect *suspect)
{
	struct object object;
	u64 total;

	if (suspect->state != READY || !object_read(heap, suspect->object, &object) ||
	    !sharc_isa_live(object.isa) || !(object.isa & SHARC_ISA_FROZEN))
		return 0;
	total = count_total(heap, object.at, object.isa);
	return total - min_t(u64, total, suspect->references);
}

static bool any_surplus(struct heap *heap)
{
	struct suspect *suspect;
	u64 index;

	for_each_suspect(heap, index, suspect)
		if (surplus(heap, suspect))
			return true;
	return false;
}

static void found_reference(struct heap *heap, u64 object)
{
	struct suspect *suspect = object ? map_find(heap, &heap->suspects, object) : NULL;

	if (suspect)
		suspect->references++;
}

/* Cheapest first: each kind is counted only if the ones before leave something unexplained. */
static void count_references(struct heap *heap)
{
	struct suspect *suspect;
	struct sharc_holding holding;
	struct binding *binding;
	struct client *client;
	struct object object;
	struct field field;
	u64 index, start = heap->probes;

	for_each_suspect(heap, index, suspect) {
		suspect->references = 0;
		if (suspect->state == READY && ledger_probed_enough(heap, start))
			suspect->state = FROZEN;
		if (suspect->state != READY)
			continue;
		for_each_client(heap, client) {
			if (!ledger_holding(client, suspect->object, &holding))
				suspect->state = FROZEN;
			suspect->references += holding.paid;
		}
	}
	if (!any_surplus(heap))
		return;
	for_each_binding(heap, index, binding)
		found_reference(heap, binding_owned(binding));
	if (!any_surplus(heap))
		return;
	for_each_container(heap, &object) {
		for_each_field(heap, &object, &field)
			if (field.kind == SHARC_FIELD_STRONG)
				found_reference(heap, sharc_target(field.bits));
	}
}

static void settle_frozen(struct heap *heap, bool late)
{
	struct suspect *suspect;
	u64 index;

	find_ready(heap);
	count_references(heap);
	for_each_suspect(heap, index, suspect) {
		u64 extra = surplus(heap, suspect);

		if (extra) {
			log_step(heap, NULL, SHARC_LOG_RECOUNT, suspect->object,
				 arena_load(heap, SHARC_ISA_OF(suspect->object)), extra);
			count_lower(heap, suspect->object, extra);
		}
		if (suspect->state == READY || (suspect->state == FROZEN && late)) {
			thaw(heap, suspect->object);
			suspect->state =
				suspect->state == READY && !suspect->again ? DONE : WAITING;
		}
	}
}

static void forget_done(struct heap *heap)
{
	struct suspect *suspect;
	u64 index;

	for_each_suspect(heap, index, suspect) {
		core_assert(suspect->state != READY && (suspect->state != FROZEN || heap->frozen));
		if (suspect->state == DONE) {
			map_remove(heap, &heap->suspects, suspect->object);
			index--;
		}
	}
	if (!heap->suspects.count)
		map_free(heap, &heap->suspects);
}

void recount_step(struct heap *heap)
{
	u64 now;

	if (!heap->suspects.count)
		return;
	now = host_now();
	if (heap->frozen || now >= heap->recount_at) {
		if (!heap->frozen)
			freeze_all(heap, now);
		if (heap->frozen)
			settle_frozen(heap, now >= heap->thaw_at);
		forget_done(heap);
		if (!heap->frozen) {
			heap->backoff = min_t(u32, 2 * heap->backoff + POLL_MS, MAX_BACKOFF_MS);
			heap->recount_at = now + heap->backoff;
		}
	}
	if (heap->suspects.count)
		host_schedule(heap, heap->frozen ? POLL_MS : heap->recount_at - now);
}
