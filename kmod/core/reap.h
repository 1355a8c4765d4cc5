/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Refunding what a client held. */
#ifndef SHARC_CORE_REAP_H
#define SHARC_CORE_REAP_H

#include "core.h"

/* Spends @budget; true once each dead client is refunded.  Without memory, one may remain. */
bool reap_step(struct heap *heap, s64 *budget);
int op_drop(struct core_request *request);

#endif
