// SPDX-License-Identifier: MIT
/* Classes.  The host keeps their layouts; finalizers and hooks stay in the process. */
#include <stdlib.h>
#include <string.h>

#include "base/argument.h"
#include "object/ledger.h"

#define PUBLIC_FLAGS (SHARC_CLASS_RAW_ISA | SHARC_CLASS_NO_ASSOCIATIONS | SHARC_CLASS_READ_MOSTLY)
#define INHERITED (SHARC_LAYOUT_RAW | SHARC_LAYOUT_NO_ASSOC | SHARC_LAYOUT_READ_MOSTLY)

const struct sharc_hooks *sharc__class_hooks(const sharc_heap *heap, u32 number)
{
	for (; number; number = heap->layouts[number].super) {
		const sharc_class *cls = load(&heap->classes[number]);

		if (cls && load(&cls->hooks))
			return cls->hooks;
	}
	return NULL;
}

static void refresh(sharc_class *cls)
{
	const sharc_heap *heap = cls->heap;
	u64 isa = sharc_isa_new(cls->layout, cls->number, heap->id, 64 - heap->rc_shift);

	store(&cls->isa, isa);
	store(&cls->entry, sharc_entry(0, 1, false, slowness(heap, isa)));
}

void sharc__refresh_classes(sharc_heap *heap)
{
	invariant(is_held_here(&sharc__lock));
	for (u32 number = 0; number < heap->top_class; number++)
		if (heap->classes[number])
			refresh(heap->classes[number]);
}

void sharc__free_classes(sharc_heap *heap)
{
	for (u32 number = 0; number < heap->top_class; number++)
		free(heap->classes[number]);
}

static u32 assign_bin(sharc_class *cls, u32 index)
{
	if (!sharc_has_fields(cls->layout))
		return 1 + index;
	if (!cls->bins[index] && cls->heap->bins < BINS)
		store(&cls->bins[index], cls->heap->bins++);
	return cls->bins[index] ?: BIN_NONE;
}

u32 sharc__class_bin(const sharc_class *cls, u32 index)
{
	u32 bin = sharc_has_fields(cls->layout) ? load(&cls->bins[index]) : 1 + index;

	if (bin)
		return bin;
	lock(&sharc__lock);
	bin = assign_bin((sharc_class *)cls, index);
	unlock(&sharc__lock);
	return bin;
}

sharc_class *sharc__class_at_locked(sharc_heap *heap, u32 number)
{
	sharc_class *cls = heap->classes[number];
	const char *name;

	invariant(is_held_here(&sharc__lock));
	if (cls)
		return cls;
	/* The fields too, while a failure can still be told. */
	name = table_at(heap, heap->layouts[number].name);
	if (!name || !table_at(heap, heap->layouts[number].fields))
		return NULL;
	cls = calloc(1, sizeof(*cls));
	if (!cls) {
		sharc__fail(ENOMEM, "no memory for a class");
		return NULL;
	}
	cls->heap = heap;
	cls->number = number;
	cls->layout = &heap->layouts[number];
	cls->name = name;
	cls->bin = cls->layout->size - 1 >= FAST_SIZE ?
			   BIN_NONE :
			   assign_bin(cls, sharc_size_index(cls->layout->size));
	cls->size = cls->layout->size;
	refresh(cls);
	store(&heap->classes[number], cls);
	heap->top_class = heap->top_class > number ? heap->top_class : number + 1;
	return cls;
}

static int compare_fields(const void *a, const void *b)
{
	return (*(const u32 *)a > *(const u32 *)b) - (*(const u32 *)a < *(const u32 *)b);
}

static int add_fields(struct sharc_class_def *def, const size_t *offsets, size_t count, u32 kind,
		      size_t start)
{
	if (count && !offsets)
		return sharc__fail(EINVAL, "class \"%s\" has fields but no offsets", def->name);
	for (size_t i = 0; i < count; i++) {
		size_t at = offsets[i];

		if (at % 8)
			return sharc__fail(EINVAL,
					   "class \"%s\": offset %zu is not a multiple of 8",
					   def->name, at);
		if (at < start || at >= UINT32_MAX || at + 8 > def->size)
			return sharc__fail(
				EINVAL,
				"class \"%s\": offset %zu is outside its own bytes, or past 4 GiB",
				def->name, at);
		def->fields[def->n_fields++] = at + kind;
	}
	return 0;
}

static int inherit(struct sharc_class_def *def, const sharc_class *super)
{
	const struct sharc_layout *layout = super->layout;

	if (def->size < layout->size || (layout->stride && def->size != layout->size))
		return sharc__fail(EINVAL, "class \"%s\" does not start with its superclass",
				   def->name);
	if (layout->depth >= SHARC_MAX_DEPTH)
		return sharc__fail(EINVAL, "class \"%s\" has more than %d levels of superclasses",
				   def->name, SHARC_MAX_DEPTH);
	if (layout->stride) {
		if (def->stride && (def->stride != layout->stride ||
				    (def->flags ^ layout->flags) & SHARC_LAYOUT_TAIL))
			return sharc__fail(EINVAL, "class \"%s\" changes its superclass's tail",
					   def->name);
		def->stride = layout->stride;
	}
	def->super = super->number;
	def->flags |= layout->flags & (INHERITED | SHARC_LAYOUT_TAIL);
	def->n_fields = layout->n_fields;
	memcpy(def->fields, fields_of(super->heap, layout), layout->n_fields * sizeof(u32));
	return 0;
}

static int describe(struct sharc_class_def *def, const struct sharc_class_desc *desc)
{
	size_t start = desc->super ? desc->super->layout->size : 0;
	int error;

	strcpy(def->name, desc->name);
	def->size = desc->size;
	def->flags = (desc->flags & SHARC_CLASS_RAW_ISA ? SHARC_LAYOUT_RAW : 0) |
		     (desc->flags & SHARC_CLASS_NO_ASSOCIATIONS ? SHARC_LAYOUT_NO_ASSOC : 0) |
		     (desc->flags & SHARC_CLASS_READ_MOSTLY ? SHARC_LAYOUT_READ_MOSTLY : 0) |
		     (desc->flags & CLASS_INTERNAL ? SHARC_LAYOUT_INTERNAL : 0);
	if (desc->size > SHARC_MAX_BYTES || desc->tail > SHARC_TAIL_WEAK)
		return sharc__fail(EINVAL, "class \"%s\" has no valid size or tail", def->name);
	if (desc->tail >= SHARC_TAIL_STRONG) {
		def->flags |=
			desc->tail == SHARC_TAIL_STRONG ? SHARC_FIELD_STRONG : SHARC_FIELD_WEAK;
		def->stride = desc->flags & CLASS_WIDE_TAIL ? 16 : 8;
		if (desc->size % def->stride)
			return sharc__fail(EINVAL,
					   "class \"%s\": its tail is not aligned to 8 bytes",
					   def->name);
	} else {
		def->stride = desc->tail == SHARC_TAIL_BYTES;
	}

	error = desc->super ? inherit(def, desc->super) : 0;
	if (!error)
		error = add_fields(def, desc->strong, desc->n_strong, SHARC_FIELD_STRONG, start);
	if (!error)
		error = add_fields(def, desc->weak, desc->n_weak, SHARC_FIELD_WEAK, start);
	if (error)
		return error;
	qsort(def->fields, def->n_fields, sizeof(u32), compare_fields);
	for (u32 i = 1; i < def->n_fields; i++)
		if (def->fields[i] / 8 == def->fields[i - 1] / 8)
			return sharc__fail(EINVAL, "class \"%s\" has two fields at offset %u",
					   def->name, def->fields[i] / 8 * 8);
	return 0;
}

/* Gives the class's number, or -errno. */
static int register_layout(sharc_heap *heap, const struct sharc_class_desc *desc)
{
	size_t count = desc->super ? desc->super->layout->n_fields : 0;
	struct sharc_class_def *def;
	struct sharc_cmd cmd = { 0 };
	int error;

	if (desc->n_strong > SHARC_MAX_FIELDS || desc->n_weak > SHARC_MAX_FIELDS ||
	    (count += desc->n_strong + desc->n_weak) > SHARC_MAX_FIELDS)
		return sharc__fail(EINVAL, "class \"%s\" has more than %d fields", desc->name,
				   SHARC_MAX_FIELDS);
	cmd.size = sizeof(*def) + count * sizeof(u32);
	def = calloc(1, cmd.size);
	if (!def)
		return sharc__fail(ENOMEM, "no memory for a class");
	cmd.data = (uintptr_t)def;
	error = describe(def, desc);
	if (!error) {
		error = sharc__call(heap, SHARC_OP_CLASS, &cmd);
		if (error == -EEXIST)
			sharc__fail(EEXIST, "class \"%s\" already has another layout", desc->name);
		else if (error == -ENOSPC)
			sharc__fail(ENOSPC, "a heap has at most %d classes", SHARC_MAX_CLASSES);
		else if (error)
			sharc__link_fail(&heap->link, error, "define a class");
	}
	free(def);
	return error ?: (int)cmd.result;
}

static void set_hooks(sharc_class *cls, const struct sharc_hooks *given)
{
	const struct sharc_hooks *super = sharc__class_hooks(cls->heap, cls->layout->super);
	struct sharc_hooks hooks = *given;

	if (super) {
		hooks.retain = hooks.retain ?: super->retain;
		hooks.release = hooks.release ?: super->release;
		hooks.autorelease = hooks.autorelease ?: super->autorelease;
		hooks.retain_count = hooks.retain_count ?: super->retain_count;
		hooks.allows_weak = hooks.allows_weak ?: super->allows_weak;
		hooks.retain_weak = hooks.retain_weak ?: super->retain_weak;
		hooks.teardown = hooks.teardown ?: super->teardown;
	}
	if (cls->hooks && !memcmp(cls->hooks, &hooks, sizeof(hooks)))
		return;
	cls->own_hooks = hooks;
	store(&cls->hooks, &cls->own_hooks);
	store(&cls->heap->hooked, true);
	sharc__refresh_classes(cls->heap);
	sharc__heed_hooks(cls->heap);
}

static int set_finalizer(sharc_class *cls, void (*finalize)(void *object))
{
	struct sharc_cmd cmd = { .key = cls->number };
	void (*old)(void *object) = cls->finalize;
	int error;

	/* First, because the host may hand this process an object at once. */
	store(&cls->finalize, finalize);
	store(&cls->heap->finalizes, true);
	error = old ? 0 : sharc__request(cls->heap, SHARC_OP_FINALIZER, &cmd, "define a class");
	if (error)
		store(&cls->finalize, old);
	return error;
}

static int define(sharc_heap *heap, const struct sharc_class_desc *desc, const sharc_class **result)
{
	int error = register_layout(heap, desc);
	sharc_class *cls;

	if (error < 0)
		return error;
	lock(&sharc__lock);
	cls = sharc__class_at_locked(heap, error);
	error = !cls ? -ENOMEM : desc->finalize ? set_finalizer(cls, desc->finalize) : 0;
	if (!error && desc->hooks)
		set_hooks(cls, desc->hooks);
	unlock(&sharc__lock);
	if (!error)
		store(result, cls);
	return error;
}

int sharc_class_define_sized(size_t size, sharc_heap *heap, const struct sharc_class_desc *given,
			     const sharc_class **cls)
{
	struct sharc_class_desc desc;
	int error;

	if (!heap || !given || !cls)
		return sharc__fail(EINVAL, "a class needs a heap, a description and a result");
	error = sharc__copy_in(&desc, sizeof(desc), given, size, "struct sharc_class_desc") ?:
			sharc__check_own_name(desc.name, "a class");
	if (error)
		return error;
	if (desc.flags & ~PUBLIC_FLAGS)
		return sharc__fail(EINVAL, "class \"%s\" has unknown flags", desc.name);
	if (desc.super && desc.super->heap != heap)
		return sharc__fail(EINVAL, "the superclass of \"%s\" is in another heap",
				   desc.name);
	return define(heap, &desc, cls);
}

int(sharc_class_define)(sharc_heap *heap, const struct sharc_class_desc *desc,
			const sharc_class **cls)
{
	return sharc_class_define_sized(
		offsetof(struct sharc_class_desc, flags) + sizeof(desc->flags), heap, desc, cls);
}

const sharc_class *sharc__builtin(sharc_heap *heap, unsigned int which,
				  const struct sharc_class_desc *desc)
{
	if (!load(&heap->builtins[which]))
		define(heap, desc, &heap->builtins[which]);
	return load(&heap->builtins[which]);
}

/* The class number of @object, or -1 if it is not an object. */
static int class_number(const sharc_heap *heap, const void *object)
{
	u64 isa = checked_isa(heap, object);

	if (!sharc_isa_valid(isa) || sharc_isa_class(isa) >= load(&tables_of(heap)->classes))
		return -1;
	return sharc_isa_class(isa);
}

const sharc_class *sharc_class_of(const void *object)
{
	sharc_heap *heap = heap_of(object);
	int number = class_number(heap, object);
	const sharc_class *cls;

	if (number < 0)
		return NULL;
	cls = load(&heap->classes[number]);
	if (likely(cls))
		return cls;
	lock(&sharc__lock);
	cls = sharc__class_at_locked(heap, number);
	unlock(&sharc__lock);
	return cls;
}

const char *sharc_class_name(const sharc_class *cls)
{
	return cls->name;
}

bool sharc_is_kind_of(const void *object, const sharc_class *cls)
{
	const sharc_heap *heap = heap_of(object);
	int number = cls && heap == cls->heap ? class_number(heap, object) : -1;

	if (number < 0)
		return false;
	while (number != (int)cls->number && heap->layouts[number].super)
		number = heap->layouts[number].super;
	return number == (int)cls->number;
}

size_t sharc_size(const void *object)
{
	return checked_isa(heap_of(object), object) ? size_of(object) : 0;
}

size_t sharc_length(const void *object)
{
	const sharc_heap *heap = heap_of(object);
	u64 isa = checked_isa(heap, object);
	const struct sharc_layout *layout;

	if (!isa)
		return 0;
	layout = &heap->layouts[sharc_isa_class(isa)];
	return layout->stride ? (size_of(object) - layout->size) >> __builtin_ctz(layout->stride) :
				0;
}
