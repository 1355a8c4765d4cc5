/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Zeroed blocks of 2^@order bytes in the tables. */
#ifndef SHARC_CORE_TABLE_H
#define SHARC_CORE_TABLE_H

#include "core.h"

/* 0 if there is no memory. */
u64 table_alloc(struct heap *heap, u32 order);
void table_free(struct heap *heap, u64 block, u32 order);
/* The order of a block for @size bytes and a NUL. */
u32 table_order(size_t size);
/* A new block of that order, with a copy of @data. */
u64 table_copy(struct heap *heap, const void *data, size_t size);

#endif
