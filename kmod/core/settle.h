/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Deferred work. */
#ifndef SHARC_CORE_SETTLE_H
#define SHARC_CORE_SETTLE_H

#include "core.h"

/* Gives -EINPROGRESS until all that was dead or dying at some moment is dealt with. */
int heap_settle(struct heap *heap);
/* The same, with what the threads have posted, and what their cursors have left. */
int heap_catch_up(struct heap *heap);
int op_flush(struct core_request *request);
int op_sync(struct core_request *request);
int op_wait(struct core_request *request);

#endif
