/* SPDX-License-Identifier: MIT */
/* What any link can ask about its heap, an observer's too. */
#ifndef SHARC_INSPECT_H
#define SHARC_INSPECT_H

#include <sharc.h>

#include "host/link.h"

#pragma GCC visibility push(hidden)

int sharc__link_stats(struct link *link, struct sharc_stats *stats);
int sharc__link_check(struct link *link);
int sharc__link_dump(struct link *link, int fd);

typedef void item_visitor(void *context, const struct sharc_item *item);
/* Visits each item of a SHARC_OP_SCAN with @flags.  It leaves a failure for the caller to report. */
int sharc__link_scan(struct link *link, unsigned int flags, item_visitor *visit, void *context);

#pragma GCC visibility pop

#endif
