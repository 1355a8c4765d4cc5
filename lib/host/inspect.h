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

#pragma GCC visibility pop

#endif
