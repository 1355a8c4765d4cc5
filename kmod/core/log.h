/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The journal and the trace. */
#ifndef SHARC_CORE_LOG_H
#define SHARC_CORE_LOG_H

#include "object.h"

int log_init(struct heap *heap);
void log_exit(struct heap *heap);
void log_tick(struct heap *heap);
/* @client may be NULL.  The caller holds the heap lock, shared or not. */
void log_step(struct heap *heap, const struct client *client, u32 kind, u64 object, u64 isa,
	      u64 value);
void log_departure(struct client *client);
void log_skipped(struct heap *heap, const struct object *object);
int op_report(struct core_request *request);
/* Starts the trace, or lets it run for a while longer. */
int log_keep_tracing(struct heap *heap);
void log_read(struct core_request *request);

#endif
