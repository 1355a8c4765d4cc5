/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap's figures and its log. */
#ifndef SHARC_CORE_STATS_H
#define SHARC_CORE_STATS_H

#include "core.h"

void stats_gather(struct heap *heap, struct sharc_counters *counters);
int op_stats(struct core_request *request);
int op_log(struct core_request *request);

#endif
