// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The heap checker.  It shuts every client's gate, so that only the objects in
 * busy records can still change, and verifies all the others.
 */
#include "binding.h"
#include "check.h"
#include "class.h"
#include "count.h"
#include "due.h"
#include "dying.h"
#include "ledger.h"
#include "map.h"
#include "object.h"
#include "page.h"
#include "ring.h"
#include "settle.h"
#include "space.h"
#include "text.h"
#include "util.h"
#include "weak.h"
#include "window.h"

/* A tally is a number of references modulo 2^30, and two marks. */
#define TALLY_ONE 4U
#define TALLY_UNSETTLED 1U /* in a busy record, or waiting for a recount */
#define TALLY_NOTED 2U /* dying, and whoever owns it knows */

struct check {
	struct heap *heap;
	struct text fault;
	u32 **tallies; /* for each unit, for each block */
	u32 units;
	bool no_memory;
	u32 spare;
};

static __printf(3, 4) void fault(struct check *check, u64 at, const char *format, ...)
{
	va_list arguments;

	if (check->fault.length)
		return;
	text_add(&check->fault, "at 0x%llx: ", at);
	va_start(arguments, format);
	text_vadd(&check->fault, format, arguments);
	va_end(arguments);
}

/* The last one stands for the whole page. */
static u32 tallies_in(const struct sharc_unit *unit)
{
	return (unit->kind == SHARC_UNIT_PAGE ? SHARC_UNIT_SIZE / unit->size : 1) + 1;
}

static u32 *unit_tallies(struct check *check, u64 index)
{
	const struct sharc_unit *unit = unit_at(check->heap, index);

	if (!unit || index >= check->units)
		return NULL;
	if (!check->tallies[index] && !check->no_memory)
		check->tallies[index] = host_alloc(check->heap, tallies_in(unit) * sizeof(u32));
	check->no_memory |= !check->tallies[index];
	return check->tallies[index];
}

/* @at is a block. */
static u32 *tally_of(struct check *check, u64 at)
{
	const struct sharc_unit *unit = unit_at(check->heap, unit_of(at));
	u32 *tallies = unit_tallies(check, unit_of(at));

	if (!tallies)
		return &check->spare;
	return tallies + (SHARC_AUX_OF(at) % SHARC_UNIT_SIZE * unit->inverse >> 32);
}

static void mark(struct check *check, u64 at, u32 marks)
{
	struct object object;

	if (object_locate(check->heap, at, &object))
		*tally_of(check, at) |= marks;
}

/* Reads @at, which @from refers to.  False if it is wrong, or cannot be judged now. */
static bool follow(struct check *check, u64 from, u64 at, struct object *object, const char *what)
{
	if (!object_read(check->heap, at, object)) {
		fault(check, from, "%s names 0x%llx, which is not an object", what, at);
		return false;
	}
	return !(*tally_of(check, at) & TALLY_UNSETTLED);
}

static void add_references(struct check *check, u64 from, u64 at, u32 count, const char *what)
{
	struct object object;

	if (!follow(check, from, at, &object, what))
		return;
	if (!sharc_isa_live(object.isa))
		fault(check, from, "%s names 0x%llx, which is dead", what, at);
	*tally_of(check, at) += count * TALLY_ONE;
}

static void set_pause(struct heap *heap, bool pause)
{
	struct client *client;

	for_each_client(heap, client)
		ledger_pause(client, SHARC_PAUSE_HOST, pause ? SHARC_PAUSE_HOST : 0);
}

static void mark_unsettled(struct check *check)
{
	struct heap *heap = check->heap;
	struct client *client;
	u64 index, *suspect;
	struct busy busy;

	for_each_client(heap, client) {
		for_each_busy(client, &busy) {
			u32 *tallies = unit_tallies(check, unit_of(busy.object));

			if (tallies)
				tallies[tallies_in(unit_at(heap, unit_of(busy.object))) - 1] = 1;
			mark(check, busy.object, TALLY_UNSETTLED);
		}
	}
	for_each_slot(heap, &heap->suspects, index, suspect)
		mark(check, *suspect, TALLY_UNSETTLED);
}

static void mark_listed(struct check *check, const u64 *objects, size_t count)
{
	for (; count--; breathe(count))
		mark(check, objects[count] & ~TEARDOWN_SKIP, TALLY_NOTED);
}

static void tally_entry(struct check *check, struct client *client, const struct entry *entry)
{
	bool note = !sharc_entry_paid(entry->bits);
	struct object object;

	if (entry_is_page(entry))
		return;
	if (!object_read(check->heap, entry->at, &object))
		fault(check, entry->at, "process %u holds something that is not an object",
		      client->id);
	else if (*tally_of(check, object.at) & TALLY_UNSETTLED)
		return;
	else if ((note || !(object.isa & SHARC_ISA_SHARED)) &&
		 sharc_isa_owner(object.isa) != client->id)
		fault(check, object.at, "process %u has what is not its own", client->id);
	else if (note)
		*tally_of(check, object.at) |= TALLY_NOTED;
	else
		add_references(check, object.at, object.at, sharc_entry_paid(entry->bits),
			       "a ledger");
}

static void tally_ledger(struct check *check, struct client *client)
{
	struct entry entry;
	struct batch batch = {};

	mark_listed(check, client->adopted, client->n_adopted);
	while (!client->reaping && ledger_next_batch(client, &batch))
		for_each_entry(check->heap, &batch, &entry)
			tally_entry(check, client, &entry);
}

static void check_weak_field(struct check *check, const struct field *field)
{
	struct object target;

	if (!follow(check, field->at, sharc_target(field->bits), &target, "a weak field"))
		return;
	if (!(target.isa & SHARC_ISA_WEAKLY_REFERENCED) ||
	    (!check->heap->lost_weak && !weak_is_registered(check->heap, target.at, field->at)))
		fault(check, field->at, "a weak field names 0x%llx, but was not stored as one",
		      target.at);
}

static void tally_fields(struct check *check)
{
	struct object object;
	struct field field;

	for_each_container(check->heap, &object) {
		for_each_field(check->heap, &object, &field) {
			if (field.kind == SHARC_FIELD_STRONG)
				add_references(check, field.at, field.bits, 1, "a strong field");
			else
				check_weak_field(check, &field);
		}
	}
}

static void tally_bindings(struct check *check)
{
	struct binding *binding;
	struct object object;
	u64 bucket;

	for_each_binding(check->heap, bucket, binding) {
		u64 anchor = sharc_target(binding->anchor);

		if (binding_owned(binding))
			add_references(check, 0, binding->value, 1, "a name or association");
		if (anchor && follow(check, 0, anchor, &object, "a name or association") &&
		    !(object.isa & (SHARC_ISA_HAS_ASSOC | SHARC_ISA_WEAKLY_REFERENCED)))
			fault(check, anchor, "a name or association has outlived this object");
	}
}

static void check_object(struct check *check, const struct object *object)
{
	struct heap *heap = check->heap;
	u32 tally = *tally_of(check, object->at), number = sharc_isa_class(object->isa);
	u64 size = arena_load(heap, SHARC_AUX_OF(object->at)) & SHARC_OFFSET_MASK;
	const struct class_info *info = class_at(heap, number);
	u64 count = count_total(heap, object->at, object->isa);

	if (tally & TALLY_UNSETTLED)
		return;
	if (!sharc_isa_valid(object->isa) || number >= heap->classes.count ||
	    object->shape != (sharc_has_fields(info->layout) ? info : class_at(heap, 0)))
		fault(check, object->at, "the isa 0x%016llx does not belong here", object->isa);
	else if (size > object->room || size < info->layout->size)
		fault(check, object->at, "the size %llu does not belong here", size);
	else if (object->isa & SHARC_ISA_FROZEN)
		fault(check, object->at, "frozen for no reason");
	else if (object->isa & (SHARC_ISA_PINNED | SHARC_ISA_ZOMBIE))
		return;
	else if (sharc_isa_dying(object->isa) && !(tally & TALLY_NOTED) && !heap->lost_dying)
		fault(check, object->at, "dying, but nobody is tearing it down");
	else if ((u32)count * TALLY_ONE != (tally & ~TALLY_NOTED))
		fault(check, object->at, "the count is %llu, but there are %u references", count,
		      tally / TALLY_ONE);
	else if (object->isa & SHARC_ISA_NONPOINTER && object->isa & SHARC_ISA_HAS_SIDE &&
		 count == object->isa >> heap->rc_shift)
		fault(check, object->at, "its side-table slot is missing");
}

static void check_referrers(struct check *check, const struct sharc_weak_slot *slot)
{
	struct heap *heap = check->heap;
	struct object object;
	u64 field, index = 0;

	if (!follow(check, 0, slot->object, &object, "a weak table"))
		return;
	while ((field = weak_next_referrer(heap, slot, &index))) {
		u64 found = field_is_weak(heap, field) ? arena_load(heap, field) : 0;

		if (sharc_target(found) != slot->object)
			fault(check, field, "a weak field holds 0x%llx instead of 0x%llx", found,
			      slot->object);
	}
}

static void check_stripe(struct check *check, const struct sharc_stripe *stripe)
{
	const struct sharc_side_slot *side;
	const struct sharc_weak_slot *weak;
	struct object object;
	u64 index;

	for_each_slot(check->heap, &stripe->side, index, side)
		if (follow(check, 0, side->object, &object, "a side table") &&
		    !(object.isa & SHARC_ISA_HAS_SIDE))
			fault(check, side->object, "a side table counts it, but its isa disagrees");
	for_each_slot(check->heap, &stripe->weak, index, weak)
		check_referrers(check, weak);
}

/* A hint may promise too much, but a block that it hides would be lost. */
static void check_page(struct check *check, u32 index, const struct sharc_unit *unit)
{
	struct heap *heap = check->heap;
	u64 hint = arena_load(heap, sharc_hint_of(index));
	u32 owner = sharc_hint_owner(hint), *tallies = unit_tallies(check, index);

	if (!tallies || tallies[tallies_in(unit) - 1])
		return;
	if (sharc_hint_capacity(hint) != SHARC_UNIT_SIZE / unit->size ||
	    SHARC_KEY_LAYOUT(sharc_hint_key(hint)) != unit->layout)
		fault(check, unit_start(index), "the hint 0x%016llx is not this page's", hint);
	else if (owner && !bit_get(heap->client_ids, owner))
		fault(check, unit_start(index), "the page belongs to a process that is gone");
	else if (!owner && sharc_hint_free(hint) < page_free_blocks(heap, index))
		fault(check, unit_start(index), "the page has lost free blocks");
	else if (sharc_hint_open(hint) &&
		 !(arena_load(heap, sharc_advert_of(index, sharc_hint_key(hint))) >> index % 64 &
		   1))
		fault(check, unit_start(index), "the page has room, but is not advertised");
}

static void check_paused(struct check *check)
{
	struct heap *heap = check->heap;
	struct class_info *info;
	struct client *client;
	struct object object;
	u32 i;

	mark_unsettled(check);
	/* After that: whatever a thread has not posted yet is still in its busy record. */
	ring_drain_all(heap);
	mark_listed(check, heap->dying.items, heap->dying.count);
	mark_listed(check, heap->guarded.items, heap->guarded.count);
	for_each_due_class(heap, info)
		mark_listed(check, info->due.objects.items + info->due.first,
			    info->due.objects.count - info->due.first);
	for_each_client(heap, client)
		tally_ledger(check, client);
	tally_bindings(check);
	/* Before the fields, because only a weak table knows what a field should hold. */
	for (i = 0; i < heap->config.stripes; i++)
		check_stripe(check, &heap->stripes[i]);
	tally_fields(check);
	for_each_object(heap, &object)
		check_object(check, &object);
	for_each_unit(heap, i)
		if (unit_at(heap, i)->kind == SHARC_UNIT_PAGE)
			check_page(check, i, unit_at(heap, i));
}

int op_check(struct core_request *request)
{
	struct heap *heap = request->heap;
	struct check check = {
		.heap = heap,
		.fault = { .bytes = request->data, .room = request->cmd->size },
	};
	u32 i;

	if (heap_settle(heap))
		return -EINPROGRESS;
	check.units = heap->used_end + 1;
	check.tallies = host_alloc(heap, check.units * sizeof(*check.tallies));
	if (!check.tallies)
		return -ENOMEM;

	set_pause(heap, true);
	host_barrier();
	check_paused(&check);
	set_pause(heap, false);
	if (heap->dying.count)
		host_schedule(heap, 0);

	for (i = 0; i < check.units; breathe(i++))
		if (check.tallies[i])
			host_free(heap, check.tallies[i],
				  tallies_in(unit_at(heap, i)) * sizeof(u32));
	host_free(heap, check.tallies, check.units * sizeof(*check.tallies));
	if (!check.fault.length && shared_load(&heap->damage))
		text_add(&check.fault, "%s", shared_load(&heap->damage));
	request->cmd->size = check.fault.length;
	return check.no_memory ? -ENOMEM : 0;
}
