// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The commands that give a client memory, and what they try when there is none. */
#include "class.h"
#include "due.h"
#include "grant.h"
#include "ledger.h"
#include "page.h"
#include "settle.h"
#include "space.h"
#include "span.h"
#include "trim.h"
#include "window.h"

/* Frees what can be freed because memory ran out; 0 or -EINPROGRESS. */
static int make_room(struct heap *heap)
{
	if (heap_catch_up(heap))
		return -EINPROGRESS;
	trim_for_room(heap);
	return 0;
}

static bool key_is_valid(struct heap *heap, u64 key)
{
	const struct sharc_layout *layout = class_at(heap, SHARC_KEY_LAYOUT(key))->layout;

	if (SHARC_KEY_INDEX(key) >= SHARC_SIZES || SHARC_KEY_LAYOUT(key) >= heap->classes.count)
		return false;
	return !SHARC_KEY_LAYOUT(key) ||
	       (sharc_has_fields(layout) &&
		layout->size + SHARC_HEADER_SIZE <= sharc_block_size(SHARC_KEY_INDEX(key)));
}

/* The new pages belong to nobody, so a caller that dies now takes nothing with it. */
int op_pages(struct core_request *request)
{
	struct sharc_cmd *cmd = request->cmd;
	struct heap *heap = request->heap;
	u32 count = min_t(u64, cmd->value, SHARC_MAX_GRANT);
	s64 first;

	if (!count || !key_is_valid(heap, cmd->key))
		return -EINVAL;
	cmd->result = 0;
	first = pages_make(heap, cmd->key, count);
	if (first < 0) {
		if (make_room(heap))
			return -EINPROGRESS;
		count = 1;
		first = pages_make(heap, cmd->key, count);
	}
	if (first < 0 && pages_scrape(heap, cmd->key))
		return 0;
	if (first < 0)
		return due_skip_oldest(heap) ? -EINPROGRESS : first;
	trim_missed(heap, &heap->page_cache, count);
	cmd->object = first;
	cmd->result = count;
	return 0;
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
		if (make_room(heap))
			return -EINPROGRESS;
		if (request->client->reaping)
			return -ESTALE;
		index = span_make(heap, shape, count);
	}
	if (index < 0)
		return due_skip_oldest(heap) ? -EINPROGRESS : index;
	if (!cmd->result)
		trim_missed(heap, &heap->span_cache, count);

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
