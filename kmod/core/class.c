// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Classes: layouts that every process and the host agree on, and who can finalize them. */
#include "binding.h"
#include "class.h"
#include "table.h"
#include "text.h"
#include "util.h"
#include "vec.h"

#define LAYOUT_FLAGS                                                                            \
	(SHARC_LAYOUT_TAIL | SHARC_LAYOUT_RAW | SHARC_LAYOUT_NO_ASSOC | SHARC_LAYOUT_INTERNAL | \
	 SHARC_LAYOUT_READ_MOSTLY)

static size_t info_size(u32 n_fields)
{
	return sizeof(struct class_info) + n_fields * sizeof(u32);
}

static bool tail_is_valid(const struct sharc_class_def *def)
{
	switch (def->flags & SHARC_LAYOUT_TAIL) {
	case 0:
		return def->stride <= 1;
	case SHARC_FIELD_STRONG:
	case SHARC_FIELD_WEAK:
		return (def->stride == 8 || def->stride == 16) && def->size % def->stride == 0;
	default:
		return false;
	}
}

static bool def_is_valid(struct heap *heap, const struct sharc_class_def *def, size_t size)
{
	u64 end = 0;
	u32 i;

	if (def->n_fields > SHARC_MAX_FIELDS || size != sizeof(*def) + def->n_fields * sizeof(u32))
		return false;
	if (def->flags & ~LAYOUT_FLAGS || def->size > SHARC_MAX_BYTES || !tail_is_valid(def) ||
	    !name_is_valid(def->name))
		return false;
	if (def->super >= heap->classes.count ||
	    class_at(heap, def->super)->layout->depth >= SHARC_MAX_DEPTH)
		return false;
	for (i = 0; i < def->n_fields; i++) {
		u32 kind = def->fields[i] & SHARC_FIELD_KIND;

		if ((kind != SHARC_FIELD_STRONG && kind != SHARC_FIELD_WEAK) ||
		    def->fields[i] < end)
			return false;
		end = def->fields[i] - kind + 8ULL;
	}
	return end <= def->size;
}

static bool def_matches(const struct sharc_class_def *def, const struct class_info *info)
{
	const struct sharc_layout *layout = info->layout;

	return layout->size == def->size && layout->super == def->super &&
	       layout->flags == def->flags && layout->stride == def->stride &&
	       layout->n_fields == def->n_fields &&
	       !memcmp(info->fields, def->fields, def->n_fields * sizeof(u32));
}

static struct binding_key key_of(const struct sharc_class_def *def)
{
	return (struct binding_key){
		.kind = BINDING_CLASS,
		.name = def->name,
		.length = strlen(def->name),
	};
}

/* Writes the record that clients read. */
static int publish_layout(struct heap *heap, struct class_info *info, u32 number,
			  const struct sharc_class_def *def)
{
	u64 at = SHARC_TABLES_LAYOUTS + number * sizeof(struct sharc_layout);
	struct sharc_layout layout = {
		.size = def->size,
		.n_fields = def->n_fields,
		.super = def->super,
		.flags = def->flags,
		.stride = def->stride,
	};
	size_t length = strlen(def->name);
	u32 i;

	if (host_tables_commit(heap, at, sizeof(layout)))
		return -ENOMEM;
	layout.name = table_copy(heap, def->name, length);
	if (!layout.name)
		return -ENOMEM;
	layout.fields = table_copy(heap, def->fields, def->n_fields * sizeof(u32));
	if (!layout.fields) {
		table_free(heap, layout.name, table_order(length));
		return -ENOMEM;
	}
	for (i = 0; i < def->n_fields && def->fields[i] < SHARC_MASKED_BYTES; i++)
		bit_set(&layout.masks[(def->fields[i] & SHARC_FIELD_KIND) - 1], def->fields[i] / 8);
	if (def->super) {
		layout.finalizers = class_at(heap, def->super)->layout->finalizers;
		layout.depth = class_at(heap, def->super)->layout->depth;
	}
	layout.depth += !!number;
	info->layout = host_table(heap, at);
	*info->layout = layout;
	shared_store(&heap->tables->classes, number + 1);
	return 0;
}

static int class_add(struct heap *heap, const struct sharc_class_def *def)
{
	struct binding_key key = key_of(def);
	u32 number = heap->classes.count;
	struct class_info *info;

	if (number == SHARC_MAX_CLASSES)
		return -ENOSPC;
	info = host_alloc(heap, info_size(def->n_fields));
	if (!info)
		return -ENOMEM;
	memcpy(info->fields, def->fields, def->n_fields * sizeof(u32));
	info->name = binding_add(heap, &key);
	if (!info->name)
		goto free_info;
	info->name->flags = SHARC_BIND_UNOWNED;
	info->name->value = number;
	if (vec_push(heap, &heap->classes, (unsigned long)info))
		goto free_name;
	if (!publish_layout(heap, info, number, def))
		return number;

	heap->classes.count--;
free_name:
	binding_remove(heap, info->name);
free_info:
	host_free(heap, info, info_size(def->n_fields));
	return -ENOMEM;
}

int op_class(struct core_request *request)
{
	const struct sharc_class_def *def = request->data;
	struct heap *heap = request->heap;
	struct binding_key key;
	struct binding *known;
	int number;

	if (!def_is_valid(heap, def, request->cmd->size))
		return -EINVAL;
	key = key_of(def);
	known = binding_find(heap, &key);
	if (known && !def_matches(def, class_at(heap, known->value)))
		return -EEXIST;
	number = known ? (int)known->value : class_add(heap, def);
	if (number < 0)
		return number;
	request->cmd->result = number;
	return 0;
}

int class_init(struct heap *heap)
{
	static const struct sharc_class_def bytes = { .stride = 1, .name = "sharc.bytes" };

	return class_add(heap, &bytes);
}

void class_exit(struct heap *heap)
{
	size_t i;

	for (i = 0; i < heap->classes.count; i++)
		host_free(heap, class_at(heap, i), info_size(class_at(heap, i)->layout->n_fields));
	vec_free(heap, &heap->classes);
}

/* How many of class @number and its superclasses have their bit set in @classes. */
static u32 count_among(struct heap *heap, u32 number, const u64 *classes)
{
	u32 count = 0;

	for (; number; number = class_at(heap, number)->layout->super)
		count += bit_get(classes, number);
	return count;
}

bool class_finalized_by(struct heap *heap, u32 number, const struct client *client)
{
	return count_among(heap, number, client->finalizers);
}

/* A subclass has a higher number than its superclass. */
static void count_finalizers(struct heap *heap, u32 first, const u64 *classes, int delta)
{
	u32 number;

	for (number = first; number < heap->classes.count; number++) {
		struct sharc_layout *layout = class_at(heap, number)->layout;
		u32 count = count_among(heap, number, classes);

		if (count)
			shared_store(&layout->finalizers, layout->finalizers + delta * count);
		breathe(number);
	}
}

void class_count_finalizers(struct heap *heap, const struct client *client, int delta)
{
	if (client->finalizes)
		count_finalizers(heap, 1, client->finalizers, delta);
}

int op_finalizer(struct core_request *request)
{
	struct heap *heap = request->heap;
	u64 number = request->cmd->key, *only = heap->scratch;

	if (!number || number >= heap->classes.count)
		return -EINVAL;
	if (bit_get(request->client->finalizers, number))
		return 0;
	bit_set(request->client->finalizers, number);
	request->client->finalizes = true;
	memset(only, 0, SHARC_MAX_CLASSES / 8);
	bit_set(only, number);
	count_finalizers(heap, number, only, 1);
	return 0;
}
