/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Classes, and who has their finalizers. */
#ifndef SHARC_CORE_CLASS_H
#define SHARC_CORE_CLASS_H

#include "core.h"

int class_init(struct heap *heap);
void class_exit(struct heap *heap);
bool class_finalized_by(struct heap *heap, u32 number, const struct client *client);
/* Adds @delta for each finalizer that @client has. */
void class_count_finalizers(struct heap *heap, const struct client *client, int delta);
int op_class(struct core_request *request);
int op_finalizer(struct core_request *request);

/* Bytes, for a number that is not a class. */
static inline struct class_info *class_at(struct heap *heap, u64 number)
{
	return (struct class_info *)heap->classes.items[number < heap->classes.count ? number : 0];
}

#endif
