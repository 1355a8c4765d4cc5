// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A heap's figures and its log.  The hot path keeps no counters, so objects are counted here. */
#include "class.h"
#include "log.h"
#include "object.h"
#include "settle.h"
#include "space.h"
#include "stats.h"

void stats_gather(struct heap *heap, struct sharc_counters *counters)
{
	struct object object;
	u32 i;

	*counters = (struct sharc_counters){
		.processes = heap->n_clients - heap->n_reaping,
		.committed = unit_start(heap->committed),
	};
	for (i = 0; i < SHARC_OPS; i++)
		counters->host_calls += heap->calls[i];
	for (i = 0; i < heap->config.stripes; i++) {
		counters->side_entries += heap->stripes[i].side.count;
		counters->weak_entries += heap->stripes[i].weak.count;
		counters->spills += heap->stripes[i].spills;
		counters->borrows += heap->stripes[i].borrows;
	}
	for_each_object(heap, &object) {
		const struct class_info *info = class_at(heap, sharc_isa_class(object.isa));

		if (object.isa & SHARC_ISA_ZOMBIE || info->layout->flags & SHARC_LAYOUT_INTERNAL)
			continue;
		counters->objects++;
		counters->bytes += object_size(heap, &object);
	}
}

int op_stats(struct core_request *request)
{
	if (heap_catch_up(request->heap))
		return -EINPROGRESS;
	stats_gather(request->heap, request->data);
	request->cmd->size = sizeof(struct sharc_counters);
	return 0;
}

int op_log(struct core_request *request)
{
	if (request->cmd->flags & SHARC_LOG_TRACE && log_keep_tracing(request->heap))
		return -ENOMEM;
	heap_catch_up(request->heap);
	log_read(request);
	return 0;
}
