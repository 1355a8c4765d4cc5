/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Watches and notices. */
#ifndef SHARC_CORE_WATCH_H
#define SHARC_CORE_WATCH_H

#include "binding.h"

/* Takes the binding of a watch, and gives its client the notice. */
void watch_fire(struct heap *heap, struct binding *binding);
void watch_name_published(struct heap *heap, const struct binding_key *name);
/* Tells those who listen that a peer has gone, or that finalizers are due. */
void watch_broadcast(struct heap *heap, bool due);
/* Fires the watches on words of the objects whose sharc_debt_bucket() is in @buckets. */
void watch_debts_due(struct heap *heap, const u64 *buckets);
void watch_tick(struct heap *heap);
void watch_forget(struct client *client);
int op_watch(struct core_request *request);
int op_signal(struct core_request *request);
int op_notices(struct core_request *request);

#endif
