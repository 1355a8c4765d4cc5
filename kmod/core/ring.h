/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Draining the threads' rings of posts. */
#ifndef SHARC_CORE_RING_H
#define SHARC_CORE_RING_H

#include "core.h"

void ring_drain(struct client *client, u32 thread);
void ring_drain_client(struct client *client);
void ring_drain_all(struct heap *heap);

#endif
