/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Hash tables that clients can read.  A slot's address is valid until the map next changes. */
#ifndef SHARC_CORE_MAP_H
#define SHARC_CORE_MAP_H

#include "core.h"

struct map_kind {
	u16 width;
	u16 first_order;
};

void *map_find(struct heap *heap, const struct sharc_map *map, u64 key);
/* Finds @key, or adds it in a zeroed slot; NULL if there is no memory. */
void *map_insert(struct heap *heap, struct sharc_map *map, struct map_kind kind, u64 key);
/* May move a later slot to the place of this one. */
void map_remove(struct heap *heap, struct sharc_map *map, u64 key);
void map_shrink(struct heap *heap, struct sharc_map *map);
void map_free(struct heap *heap, struct sharc_map *map);
/* The first slot in use from *@index on, or NULL. */
void *map_next(struct heap *heap, const struct sharc_map *map, u64 *index);

#define for_each_slot(heap, map, index, slot) \
	for ((index) = 0; ((slot) = map_next(heap, map, &(index))); (index)++)

static inline struct sharc_stripe *stripe_of(struct heap *heap, u64 object)
{
	return &heap->stripes[sharc_stripe_index(object, heap->config.stripes)];
}

#endif
