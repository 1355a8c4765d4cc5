// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Growing arrays of words. */
#include "vec.h"

int vec_make_room(struct heap *heap, struct vec *vec)
{
	size_t count = vec->count, room = count ? 2 * count : VEC_FIRST_ROOM;
	u64 *items = host_alloc(heap, room * sizeof(*items));

	if (!items)
		return -ENOMEM;
	if (count)
		memcpy(items, vec->items, count * sizeof(*items));
	vec_free(heap, vec);
	*vec = (struct vec){ .items = items, .count = count, .room = room };
	return 0;
}

int vec_push(struct heap *heap, struct vec *vec, u64 item)
{
	assert_held(heap, HOST_LOCK_HEAP);
	core_assert(vec->count <= vec->room);
	if (unlikely(vec->count == vec->room) && vec_make_room(heap, vec))
		return -ENOMEM;
	vec->items[vec->count++] = item;
	return 0;
}

void vec_free(struct heap *heap, struct vec *vec)
{
	host_free(heap, vec->items, vec->room * sizeof(*vec->items));
	*vec = (struct vec){};
}
