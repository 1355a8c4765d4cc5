/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Teardown by the host. */
#ifndef SHARC_CORE_TEARDOWN_H
#define SHARC_CORE_TEARDOWN_H

#include "core.h"

/* As dying_queue(), or frees @object at once if it can.  Call page_count_freed() afterwards. */
void teardown_in_unit(struct heap *heap, u64 object, const struct sharc_unit *unit);
/* Spends @budget; true once everything that was queued has been freed or is due. */
bool teardown_step(struct heap *heap, s64 *budget);

#endif
