/* SPDX-License-Identifier: MIT */
/* Names and associations, for the layers above. */
#ifndef SHARC_OBJECT_NAME_H
#define SHARC_OBJECT_NAME_H

#include "object/seat.h"

#pragma GCC visibility push(hidden)

/* As the public calls, but for any name. */
int sharc__publish(sharc_heap *heap, const char *name, void *value, unsigned int flags);
void *sharc__lookup(sharc_heap *heap, const char *name);
int sharc__associate_in(sharc_heap *heap, void *owner, uint64_t key, void *value,
			unsigned int flags);
void *sharc__associated(sharc_heap *heap, const void *owner, uint64_t key, unsigned int *flags);
int sharc__dissociate_all(sharc_heap *heap, void *owner);
/* Drops the associations of @owner.  Call settle() afterwards. */
int sharc__unbind_all(struct seat *seat, u64 owner, unsigned int flags);

#pragma GCC visibility pop

#endif
