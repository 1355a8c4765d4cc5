// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Names, associations and ids.  The reference that a binding gives up is handed
 * to the caller, so that a finalizer runs in the process that caused it.
 */
#include "binding.h"
#include "class.h"
#include "count.h"
#include "ledger.h"
#include "name.h"
#include "object.h"
#include "util.h"
#include "watch.h"
#include "window.h"

static bool value_is_valid(u64 value)
{
	return value & SHARC_TAGGED || value <= SHARC_OFFSET_MASK;
}

/* Takes the unit or sets the mark that a binding with @flags needs on @value. */
static int claim_value(struct heap *heap, u64 value, u32 flags)
{
	if (!sharc_target(value) || flags & SHARC_BIND_UNOWNED)
		return 0;
	if (flags & SHARC_BIND_WEAK)
		return object_mark(heap, value, SHARC_ISA_SHARED | SHARC_ISA_WEAKLY_REFERENCED);
	return count_raise(heap, value, 1);
}

static void hand_over_old(struct core_request *request, const struct binding *binding)
{
	request->cmd->value = binding_owned(binding);
	request->cmd->result = binding->flags;
	if (request->cmd->value)
		ledger_hand_over(request, request->cmd->value);
}

static int unbind(struct core_request *request, struct binding *binding)
{
	if (!binding)
		return -ENOENT;
	hand_over_old(request, binding);
	binding_remove(request->heap, binding);
	return 0;
}

static int bind(struct core_request *request, struct binding *binding,
		const struct binding_key *key, u64 anchor)
{
	u32 flags = request->cmd->flags & ~SHARC_BIND_EXCL;
	struct heap *heap = request->heap;
	u64 value = request->cmd->value;
	int error;

	if (!value_is_valid(value))
		return -EINVAL;
	if (!binding)
		binding = binding_add(heap, key);
	if (!binding)
		return -ENOMEM;
	error = claim_value(heap, value, flags);
	if (error) {
		if (!binding->value)
			binding_remove(heap, binding);
		return error;
	}
	hand_over_old(request, binding);
	binding->value = value;
	binding->flags = flags;
	binding_anchor(heap, binding, anchor);
	return 0;
}

static int fetch(struct core_request *request, const struct binding *binding)
{
	int error = 0;

	if (!binding)
		return -ENOENT;
	if (sharc_target(binding->value) && !(binding->flags & SHARC_BIND_UNOWNED)) {
		error = count_raise(request->heap, binding->value, 1);
		if (!error)
			ledger_hand_over(request, binding->value);
	}
	request->cmd->value = binding->value;
	request->cmd->result = binding->flags;
	return error == -ESTALE ? -ENOENT : error;
}

static struct binding_key name_key(const struct core_request *request)
{
	return (struct binding_key){
		.kind = BINDING_NAME,
		.name = request->data,
		.length = request->cmd->size,
	};
}

/* A weak name is gone from the moment that its object is dying. */
static struct binding *find_name(struct heap *heap, const struct binding_key *key)
{
	struct binding *binding = binding_find(heap, key);
	struct object object;

	if (!binding || !binding->anchor ||
	    (object_read(heap, binding->anchor, &object) && sharc_isa_live(object.isa)))
		return binding;
	binding_remove(heap, binding);
	return NULL;
}

int op_publish(struct core_request *request)
{
	const struct binding_key key = name_key(request);
	const struct sharc_cmd *cmd = request->cmd;
	struct binding *binding;
	int error;

	if (memchr(key.name, 0, key.length))
		return -EINVAL;
	binding = find_name(request->heap, &key);
	if (!cmd->value)
		return unbind(request, binding);
	if (binding && cmd->flags & SHARC_BIND_EXCL)
		return -EEXIST;
	error = bind(request, binding, &key,
		     cmd->flags & SHARC_BIND_WEAK ? sharc_target(cmd->value) : 0);
	if (!error)
		watch_name_published(request->heap, &key);
	return error;
}

int op_lookup(struct core_request *request)
{
	const struct binding_key key = name_key(request);

	return fetch(request, find_name(request->heap, &key));
}

static struct binding_key assoc_key(const struct core_request *request)
{
	return (struct binding_key){
		.kind = BINDING_ASSOC,
		.owner = request->cmd->object,
		.number = request->cmd->key,
	};
}

/* A finalizer may still add to its dying object. */
static int mark_owner(struct core_request *request, u64 owner)
{
	struct heap *heap = request->heap;
	struct object object;

	if (owner & SHARC_TAGGED)
		return 0;
	if (!object_read(heap, owner, &object) || !sharc_isa_valid(object.isa) ||
	    (sharc_isa_dying(object.isa) && sharc_isa_owner(object.isa) != request->client->id))
		return -ESTALE;
	if (class_at(heap, sharc_isa_class(object.isa))->layout->flags & SHARC_LAYOUT_NO_ASSOC)
		return -EPERM;
	if (!(object.isa & SHARC_ISA_HAS_ASSOC))
		word_change(heap, arena_at(heap, SHARC_ISA_OF(owner)), 0, SHARC_ISA_HAS_ASSOC);
	return 0;
}

int op_associate(struct core_request *request)
{
	const struct binding_key key = assoc_key(request);
	struct binding *binding = binding_find(request->heap, &key);

	if (!request->cmd->value)
		return unbind(request, binding);
	return mark_owner(request, key.owner) ?: bind(request, binding, &key, key.owner);
}

int op_associated(struct core_request *request)
{
	const struct binding_key key = assoc_key(request);

	return fetch(request, binding_find(request->heap, &key));
}

int op_dissociate(struct core_request *request)
{
	struct binding *binding = NULL, *system = NULL;
	u64 step = 0;

	while ((binding = binding_anchored(request->heap, request->cmd->object, binding))) {
		if (binding->key.kind == BINDING_ASSOC && !(binding->flags & SHARC_BIND_SYSTEM))
			return unbind(request, binding);
		if (binding->key.kind == BINDING_ASSOC)
			system = binding;
		breathe(step++);
	}
	return unbind(request, request->cmd->flags & SHARC_BIND_SYSTEM ? system : NULL);
}

/* An id is never used twice, and another heap's are almost surely not among them. */
int op_id(struct core_request *request)
{
	struct heap *heap = request->heap;
	struct binding_key key = { .kind = BINDING_ID };
	u64 object = request->cmd->object, step = 0;
	struct binding *binding = NULL;
	int error = claim_value(heap, object, SHARC_BIND_WEAK);

	if (error || !object || object != sharc_target(object))
		return error ?: -EINVAL;
	while ((binding = binding_anchored(heap, object, binding)) &&
	       binding->key.kind != BINDING_ID)
		breathe(step++);
	if (!binding) {
		key.number = ++heap->ids * (heap->seed * 0x9e3779b97f4a7c15ULL | 1);
		binding = binding_add(heap, &key);
		if (!binding)
			return -ENOMEM;
		binding->value = object;
		binding->flags = SHARC_BIND_WEAK;
		binding_anchor(heap, binding, object);
	}
	request->cmd->result = binding->key.number;
	return 0;
}

int op_resolve(struct core_request *request)
{
	const struct binding_key key = { .kind = BINDING_ID, .number = request->cmd->key };

	return fetch(request, binding_find(request->heap, &key));
}
