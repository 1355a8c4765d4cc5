// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Dying objects that wait for a client to run their finalizers: a queue for each
 * class, oldest first.  That client may be stopped, or never ask.  So that it blocks
 * nobody, the oldest are torn down without their finalizers when memory is at stake.
 */
#include "binding.h"
#include "class.h"
#include "due.h"
#include "dying.h"
#include "object.h"
#include "page.h"
#include "util.h"
#include "vec.h"

/* How far the heap may grow, in units, while a queue lengthens and nobody takes from it. */
#define MAX_GROWTH ((1U << 30) >> SHARC_UNIT_SHIFT)

static size_t length_of(const struct due *due)
{
	core_assert(due->first <= due->objects.count);
	return due->objects.count - due->first;
}

/* Sends the oldest @count to be torn down, with @flags as for dying_queue(). */
static void give_up(struct heap *heap, struct due *due, size_t count, u64 flags)
{
	for (; count--; breathe(count))
		dying_queue(heap, due->objects.items[due->first++] | flags);
}

/* Frees the space of what has been taken, and unlists the queues that are empty. */
static void tidy(struct heap *heap)
{
	struct class_info **link = &heap->due;

	while (*link) {
		struct due *due = &(*link)->due;
		size_t length = length_of(due);

		if (!length) {
			*link = due->next;
			vec_free(heap, &due->objects);
			*due = (struct due){};
			continue;
		}
		if (due->first >= length) {
			memcpy(due->objects.items, due->objects.items + due->first,
			       length * sizeof(u64));
			due->objects.count = length;
			due->first = 0;
		}
		link = &due->next;
	}
}

int due_add(struct heap *heap, const struct object *object)
{
	struct class_info *info = class_at(heap, sharc_isa_class(object->isa));
	u32 in_use = units_in_use(heap);
	struct due *due = &info->due;

	if (length_of(due) && in_use > due->least_in_use + MAX_GROWTH) {
		give_up(heap, due, length_of(due), TEARDOWN_SKIP);
		tidy(heap);
	}
	if (vec_push(heap, &due->objects, object->at))
		return -ENOMEM;
	if (length_of(due) == 1) {
		due->next = heap->due;
		heap->due = info;
	}
	if (length_of(due) == 1 || in_use < due->least_in_use)
		due->least_in_use = in_use;
	heap->newly_due = true;
	return 0;
}

bool due_skip_oldest(struct heap *heap)
{
	struct class_info *info;
	bool any = heap->due;

	for_each_due_class(heap, info)
		give_up(heap, &info->due, DIV_ROUND_UP(length_of(&info->due), 2), TEARDOWN_SKIP);
	tidy(heap);
	return any;
}

void due_drop_unclaimed(struct heap *heap)
{
	struct class_info *info;

	for_each_due_class(heap, info)
		if (!info->layout->finalizers)
			give_up(heap, &info->due, length_of(&info->due), 0);
	tidy(heap);
}

void due_forget(struct heap *heap)
{
	struct class_info *info;

	for_each_due_class(heap, info)
		info->due.first = info->due.objects.count;
	tidy(heap);
}

/*
 * The caller notes each object in its ledger before it asks again, so only the
 * last batch has to be remembered in case it dies.
 */
int op_adopt(struct core_request *request)
{
	u32 room = min_t(u32, request->cmd->size / sizeof(u64), SHARC_ADOPT_BATCH);
	struct client *client = request->client;
	struct heap *heap = request->heap;
	struct class_info *info;

	client->n_adopted = 0;
	for_each_due_class(heap, info) {
		struct due *due = &info->due;

		if (!class_finalized_by(heap, info->name->value, client))
			continue;
		due->least_in_use = units_in_use(heap);
		for (; length_of(due) && client->n_adopted < room; breathe(due->first++))
			if (dying_hand_over(client, due->objects.items[due->first]))
				client->adopted[client->n_adopted++] =
					due->objects.items[due->first];
	}
	tidy(heap);
	request->cmd->size = client->n_adopted * sizeof(u64);
	memcpy(request->data, client->adopted, request->cmd->size);
	return 0;
}
