// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Spans: one large or page-aligned object each.  Only the header is committed;
 * the rest takes memory as it is touched.
 */
#include "damage.h"
#include "ledger.h"
#include "space.h"
#include "span.h"
#include "util.h"
#include "window.h"

#define WARM_SEARCH 64

/* A span that was freed lately still has its pages, and the clients' page tables for them. */
u32 span_reuse(struct heap *heap, u32 layout, u32 count)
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

s64 span_make(struct heap *heap, u32 layout, u32 count)
{
	u32 described = layout ? count : 1, i;
	s64 first = space_take(heap, count, described);
	int error;

	if (first < 0)
		return first;
	ledger_announce_extent(heap);
	error = host_commit(heap->arena, unit_start(first), heap->page_size);
	if (error) {
		space_give(heap, first, count);
		return error;
	}
	for (i = 0; i < described; i++) {
		*space_unit(heap, first + i) = (struct sharc_unit){
			.kind = i ? SHARC_UNIT_TAIL : SHARC_UNIT_SPAN,
			.layout = layout,
			.size = i ? i : count,
		};
		breathe(i);
	}
	return first;
}

void span_free(struct heap *heap, u32 index)
{
	struct sharc_unit *unit = unit_at(heap, index);

	core_assert(unit->kind == SHARC_UNIT_SPAN);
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
