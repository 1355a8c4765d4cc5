// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Spans: one large or page-aligned object each.  Only the header is committed;
 * the rest takes memory as it is touched.
 */
#include "internal.h"

#define WARM_SEARCH 64

/* A span that was freed lately still has its pages, and the clients' page tables for them. */
static u32 span_reuse(struct heap *heap, u32 layout, u32 count)
{
	u32 *link = &heap->warm_spans, tries;

	for (tries = 0; *link && tries < WARM_SEARCH; tries++) {
		struct sharc_unit *unit = unit_at(heap, *link);
		u32 index = *link;

		if (unit->layout == layout && unit->size >= count &&
		    unit->size <= count + count / 4) {
			*link = unit->next;
			unit->state = 0;
			heap->warm_units -= unit->size;
			heap->reuses++;
			return index;
		}
		link = &unit->next;
	}
	return 0;
}

static s64 span_make(struct heap *heap, u32 layout, u32 count)
{
	u32 described = layout ? count : 1, i;
	s64 first = space_take(heap, count, described);
	int error;

	if (first < 0)
		return first;
	error = host_commit(heap->arena, unit_start(first), heap->page_size);
	if (error) {
		space_give(heap, first, count);
		return error;
	}
	for (i = 0; i < described; i++) {
		*space_entry(heap, first + i) = (struct sharc_unit){
			.kind = i ? SHARC_UNIT_TAIL : SHARC_UNIT_SPAN,
			.layout = layout,
			.size = i ? i : count,
		};
		breathe(i);
	}
	trim_missed(heap, &heap->span_cache, count);
	return first;
}

/* Another thread can detach the caller at any time, and deferred work then takes its ledger. */
int op_large(struct core_request *request)
{
	struct sharc_cmd *cmd = request->cmd;
	struct heap *heap = request->heap;
	const struct sharc_layout *layout = class_at(heap, cmd->key)->layout;
	u32 shape = sharc_has_fields(layout) ? cmd->key : 0, count;
	s64 index;

	if (cmd->key >= heap->classes.count || cmd->value < layout->size)
		return -EINVAL;
	if (cmd->value > heap->config.max_bytes)
		return -ENOSPC;
	/* So that freeing a span and making the next take one call between them. */
	op_flush(request);
	if (request->client->reaping)
		return -ESTALE;
	count = DIV_ROUND_UP(heap->page_size + max_t(u64, cmd->value, 1), SHARC_UNIT_SIZE);
	index = span_reuse(heap, shape, count);
	cmd->result = index > 0;
	if (!index)
		index = span_make(heap, shape, count);
	if (index < 0) {
		if (trim_for_room(heap))
			return -EINPROGRESS;
		if (request->client->reaping)
			return -ESTALE;
		index = span_make(heap, shape, count);
	}
	if (index < 0)
		return due_skip_oldest(heap) ? -EINPROGRESS : index;

	heap->span_units += unit_at(heap, index)->size;
	heap->span_peak = max_t(u32, heap->span_peak, heap->span_units);
	cmd->object = unit_start(index) + heap->page_size;
	ledger_hand_over(request, cmd->object);
	arena_store(heap, SHARC_AUX_OF(cmd->object), cmd->value);
	arena_store(heap, SHARC_ISA_OF(cmd->object),
		    sharc_isa_new(layout, cmd->key, request->client->id, heap->config.rc_bits) |
			    SHARC_ISA_LARGE);
	return 0;
}

void span_free(struct heap *heap, u32 index)
{
	struct sharc_unit *unit = unit_at(heap, index);

	arena_store(heap, SHARC_ISA_OF(unit_start(index) + heap->page_size), 0);
	if (unit->state & UNIT_WARM) {
		heap_damage(heap, "a large object was freed twice");
		return;
	}
	unit->state = UNIT_WARM;
	unit->next = heap->warm_spans;
	heap->warm_spans = index;
	heap->warm_units += unit->size;
	heap->span_units -= unit->size;
}
