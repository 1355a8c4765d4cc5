// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The order of a heap's deferred work, and the commands that ask for it. */
#include "log.h"
#include "reap.h"
#include "recount.h"
#include "ring.h"
#include "settle.h"
#include "teardown.h"
#include "trim.h"
#include "watch.h"
#include "window.h"

/* Roughly objects and fields, per hold of the heap lock.  A ring, a recount or an object is not split. */
#define STEP_BUDGET 65536

int heap_settle(struct heap *heap)
{
	s64 budget = STEP_BUDGET;
	bool reaped = reap_step(heap, &budget), torn_down;

	if (reaped)
		recount_step(heap);
	/* Its own budget, so that a long refund cannot pile up work for it. */
	budget = 2 * STEP_BUDGET;
	torn_down = teardown_step(heap, &budget);
	if (!torn_down || budget <= 0)
		host_schedule(heap, heap->lost_dying && !heap->dying.count ? 100 : 0);
	trim_tick(heap);
	watch_tick(heap);
	log_tick(heap);
	/* Each committed unit is a page, or part of a span that is in use or kept. */
	core_assert(heap->committed == heap->pages + heap->span_units + heap->warm_units);
	core_assert(heap->n_reaping <= heap->n_clients && !heap->freed_blocks);
	return reaped && torn_down ? 0 : -EINPROGRESS;
}

int heap_catch_up(struct heap *heap)
{
	ring_drain_all(heap);
	heap->guard_at = 0;
	return heap_settle(heap);
}

/* For threads that leave posts in their rings and may never fill a batch. */
static void drain_if_asked(struct heap *heap)
{
	u64 now;

	if (!heap->drain_at)
		return;
	now = host_now();
	if (now >= heap->drain_at) {
		ring_drain_all(heap);
		heap->drain_at = now > heap->drain_until ? 0 : now + SHARC_FLUSH_LATER_MS;
	}
	if (heap->drain_at)
		host_schedule(heap, heap->drain_at - now);
}

static void drain_later(struct heap *heap)
{
	heap->drain_until = host_now() + SHARC_FLUSH_LATER_MS;
	if (heap->drain_at)
		return;
	heap->drain_at = heap->drain_until + 1;
	host_schedule(heap, SHARC_FLUSH_LATER_MS + 1);
}

void heap_work(struct heap *heap)
{
	assert_held(heap, HOST_LOCK_HEAP);
	drain_if_asked(heap);
	heap_settle(heap);
	windows_close(heap);
}

int op_flush(struct core_request *request)
{
	if (request->cmd->flags & SHARC_FLUSH_LATER) {
		drain_later(request->heap);
		return 0;
	}
	ring_drain(request->client, request->cmd->thread);
	/* Whatever is left has been scheduled. */
	heap_settle(request->heap);
	return 0;
}

int op_sync(struct core_request *request)
{
	struct heap *heap = request->heap;

	request->cmd->result = 0;
	heap->recount_at = 0;
	if (heap_catch_up(heap))
		return shared_load(&heap->damage) ? -EUCLEAN : -EINPROGRESS;
	trim_all(heap);
	if (heap->n_reaping)
		return -ENOMEM;
	request->cmd->result = !!heap->suspects.count;
	return shared_load(&heap->damage) ? -EUCLEAN : 0;
}

/* A check holds the heap lock throughout, so getting here has waited for it. */
int op_wait(struct core_request *request)
{
	if (request->heap->frozen)
		heap_settle(request->heap);
	request->cmd->result = !!request->heap->frozen;
	return 0;
}
