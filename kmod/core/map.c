// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The hash map behind the side tables, the weak tables and their referrer sets.
 * It doubles when an insert finds it 3/4 full, so a probe always ends.
 */
#include "map.h"
#include "table.h"
#include "util.h"

#define MAX_ORDER 31
#define SHRINK_FROM_ORDER 10

static u64 map_mask(const struct sharc_map *map)
{
	return (1ULL << map->order) - 1;
}

static u64 *map_slot(struct heap *heap, const struct sharc_map *map, u64 index)
{
	return host_table(heap, map->slots + (index << map->width));
}

/* The multiplier depends on the order, or filling one map from another would cluster. */
static u64 map_home(const struct sharc_map *map, u64 key)
{
	u64 hash = key * (0x9e3779b97f4a7c15ULL + 0x2545f4914f6cdd1cULL * map->order);

	return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL >> (64 - map->order);
}

/* The slot that has @key, or the empty one where it would go. */
static u64 *map_probe(struct heap *heap, const struct sharc_map *map, u64 key, u64 *index)
{
	u64 step;

	core_assert(map->order && map->count <= map_mask(map));
	*index = map_home(map, key);
	for (step = 0;; step++) {
		u64 *slot = map_slot(heap, map, *index);

		if (*slot == key || !*slot)
			return slot;
		*index = (*index + 1) & map_mask(map);
		breathe(step);
	}
}

static int map_resize(struct heap *heap, struct sharc_map *map, u16 width, u16 order)
{
	struct sharc_map new = { .count = map->count, .order = order, .width = width };
	u64 from, to, *slot;

	new.slots = order <= MAX_ORDER ? table_alloc(heap, order + width) : 0;
	if (!new.slots)
		return -ENOMEM;
	for_each_slot(heap, map, from, slot)
		memcpy(map_probe(heap, &new, *slot, &to), slot, 1U << width);
	map_free(heap, map);
	*map = new;
	return 0;
}

void *map_find(struct heap *heap, const struct sharc_map *map, u64 key)
{
	u64 index, *slot;

	if (!map->count)
		return NULL;
	slot = map_probe(heap, map, key, &index);
	return *slot ? slot : NULL;
}

void *map_insert(struct heap *heap, struct sharc_map *map, struct map_kind kind, u64 key)
{
	u64 index, *slot = map->order ? map_probe(heap, map, key, &index) : NULL;

	if (slot && *slot)
		return slot;
	if (!slot || 4ULL * map->count >= 3 * (map_mask(map) + 1)) {
		if (map_resize(heap, map, kind.width, slot ? map->order + 1 : kind.first_order))
			return NULL;
		slot = map_probe(heap, map, key, &index);
	}
	*slot = key;
	map->count++;
	return slot;
}

void map_remove(struct heap *heap, struct sharc_map *map, u64 key)
{
	u64 gap, index, *hole;

	if (!map->count)
		return;
	hole = map_probe(heap, map, key, &gap);
	if (!*hole)
		return;
	/* Close the gap with each later slot whose probe passes over it. */
	for (index = gap + 1;; index++) {
		u64 *slot = map_slot(heap, map, index & map_mask(map));

		if (!*slot)
			break;
		if (((index - map_home(map, *slot)) & map_mask(map)) >= index - gap) {
			memcpy(hole, slot, 1U << map->width);
			hole = slot;
			gap = index;
		}
		breathe(index - gap);
	}
	memset(hole, 0, 1U << map->width);
	map->count--;
}

void map_shrink(struct heap *heap, struct sharc_map *map)
{
	/* Without memory it just stays large. */
	if (map->order >= SHRINK_FROM_ORDER && map->count <= 1U << (map->order - 4))
		map_resize(heap, map, map->width, map->order - 3);
}

void map_free(struct heap *heap, struct sharc_map *map)
{
	if (map->order)
		table_free(heap, map->slots, map->order + map->width);
	*map = (struct sharc_map){};
}

void *map_next(struct heap *heap, const struct sharc_map *map, u64 *index)
{
	for (; map->count && *index <= map_mask(map); ++*index) {
		u64 *slot = map_slot(heap, map, *index);

		breathe(*index);
		if (*slot)
			return slot;
	}
	return NULL;
}
