// SPDX-License-Identifier: MIT
/*
 * Names, ids and associations, which the host keeps.  It hands references over
 * through the caller's busy record, so the caller is inside the gate throughout.
 */
#include <string.h>

#include "base/argument.h"
#include "base/sleep.h"
#include "object/count.h"
#include "object/misuse.h"
#include "object/name.h"
#include "object/trace.h"

/* Runs a command that may give up a binding's reference, and drops that. */
static int rebind(struct seat *seat, unsigned int op, struct sharc_cmd *cmd)
{
	int error;

	cmd->thread = seat->number;
	gate_pass(seat, SHARC_BUSY_NOTHING);
	error = sharc__call(seat->heap, op, cmd);
	if (!error && cmd->value)
		lower_count(seat, seat->base + cmd->value, load(isa_of(seat->base + cmd->value)),
			    1);
	gate_leave(seat);
	return error;
}

/* Runs a command that finds a binding, and gives its value: retained, if the binding owns it. */
static int fetch(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd, void **value)
{
	struct seat *seat = seat_in(heap);
	int error;

	*value = NULL;
	if (!seat)
		return -errno;
	cmd->thread = seat->number;
	gate_pass(seat, SHARC_BUSY_NOTHING);
	error = sharc__call(heap, op, cmd);
	if (!error) {
		*value = sharc__decode(heap, cmd->value);
		if (sharc_target(cmd->value) && !(cmd->result & SHARC_BIND_UNOWNED) &&
		    !(load(isa_of(*value)) & SHARC_ISA_PINNED))
			record_reference(seat, *value, load(isa_of(*value)));
	}
	gate_leave(seat);
	if (!error && !(cmd->result & SHARC_BIND_UNOWNED))
		trace(heap, *value, TRACE_RETAIN);
	return error;
}

static uint32_t *name_sleepers(const sharc_heap *heap)
{
	return (uint32_t *)(heap->base + SHARC_NAMES_SLEEPERS);
}

static struct sharc_cmd name_command(const char *name)
{
	return (struct sharc_cmd){ .data = (uintptr_t)name, .size = strlen(name) };
}

int sharc__publish(sharc_heap *heap, const char *name, void *value, unsigned int flags)
{
	struct sharc_cmd cmd = name_command(name);
	struct seat *seat = seat_in(heap);
	uint64_t bits;
	int error;

	if (!seat || sharc__encode(heap, value, &bits))
		return -errno;
	cmd.value = bits;
	cmd.flags = (flags & SHARC_WEAK ? SHARC_BIND_WEAK : 0) |
		    (flags & SHARC_EXCL ? SHARC_BIND_EXCL : 0);
	error = rebind(seat, SHARC_OP_PUBLISH, &cmd);
	if (error == -ESTALE)
		return sharc__dead("publish", value);
	if (error == -EEXIST || error == -ENOENT)
		return sharc__fail(-error, "the name \"%s\" is %s use", name,
				   error == -EEXIST ? "already in" : "not in");
	if (error)
		return sharc__link_fail(&heap->link, error, "publish");
	if (value && load(name_sleepers(heap)) & SLEEPERS)
		sharc__wake_all(name_sleepers(heap));
	settle(seat);
	return 0;
}

int sharc_publish(sharc_heap *heap, const char *name, void *value, unsigned int flags)
{
	if (flags & ~(SHARC_WEAK | SHARC_EXCL))
		return sharc__fail(EINVAL, "0x%x has flags that sharc_publish() does not take",
				   flags);
	return sharc__check_own_name(name, "an object") ?: sharc__publish(heap, name, value, flags);
}

void *sharc__lookup(sharc_heap *heap, const char *name)
{
	struct sharc_cmd cmd = name_command(name);
	void *value;
	int error = fetch(heap, SHARC_OP_LOOKUP, &cmd, &value);

	if (error == -ENOENT)
		sharc__fail(ENOENT, "the name \"%s\" is not in use", name);
	else if (error)
		sharc__link_fail(&heap->link, error, "look up a name");
	return value;
}

void *sharc_lookup(sharc_heap *heap, const char *name)
{
	return sharc__check_own_name(name, "an object") ? NULL : sharc__lookup(heap, name);
}

void *sharc_lookup_wait(sharc_heap *heap, const char *name, int timeout_ms)
{
	struct sleep sleep = { .timeout_ms = timeout_ms };
	void *value = sharc_lookup(heap, name);

	if (value || errno != ENOENT)
		return value;
	if (!timeout_ms) {
		sharc__fail(ETIMEDOUT, "the name \"%s\" is not in use yet", name);
		return NULL;
	}
	for (;;) {
		uint32_t ticket = sharc__sleep_prepare(name_sleepers(heap));

		value = sharc__lookup(heap, name);
		if (value || errno != ENOENT ||
		    sharc__sleep(&sleep, name_sleepers(heap), ticket, "for the name"))
			return value;
	}
}

uint64_t sharc_id(void *object)
{
	sharc_heap *heap = heap_of(object);
	struct sharc_cmd cmd = { .object = heap ? offset_in(heap, object) : 0 };
	int error;

	if (!heap) {
		sharc__fail(EINVAL, "only an object has an id");
		return 0;
	}
	error = sharc__call(heap, SHARC_OP_ID, &cmd);
	if (error == -ESTALE)
		sharc__dead("id", object);
	else if (error)
		sharc__link_fail(&heap->link, error, "make an id");
	return error ? 0 : cmd.result;
}

void *sharc_from_id(sharc_heap *heap, uint64_t id)
{
	void *object;
	int error = fetch(heap, SHARC_OP_RESOLVE, &(struct sharc_cmd){ .key = id }, &object);

	if (error == -ENOENT)
		sharc__fail(ESTALE, "no live object of heap \"%s\" has that id",
			    heap->link.config.name);
	else if (error)
		sharc__link_fail(&heap->link, error, "find an object by its id");
	return object;
}

int sharc__associate_in(sharc_heap *heap, void *owner, uint64_t key, void *value,
			unsigned int flags)
{
	struct seat *seat = seat_in(heap);
	uint64_t owner_bits, bits;
	struct sharc_cmd cmd;
	int error;

	if (!seat || sharc__encode(heap, owner, &owner_bits) || sharc__encode(heap, value, &bits))
		return -errno;
	cmd = (struct sharc_cmd){ .object = owner_bits, .key = key, .value = bits, .flags = flags };
	error = rebind(seat, SHARC_OP_ASSOCIATE, &cmd);
	if (error == -ESTALE) {
		bool value_is_dead = sharc_target(bits) && !(flags & SHARC_BIND_UNOWNED) &&
				     !sharc_isa_live(checked_isa(heap, value));

		return sharc__dead("associate", value_is_dead ? value : owner);
	}
	if (error == -EPERM)
		return sharc__fail(EPERM, "class \"%s\" does not allow associations",
				   sharc_class_name(sharc_class_of(owner)));
	if (error && error != -ENOENT)
		return sharc__link_fail(&heap->link, error, "associate");
	settle(seat);
	return 0;
}

static bool may_have_associations(const void *owner)
{
	return sharc__is_tagged(owner) || load(isa_of(owner)) & SHARC_ISA_HAS_ASSOC;
}

void *sharc__associated(sharc_heap *heap, const void *owner, uint64_t key, unsigned int *flags)
{
	struct sharc_cmd cmd = { .key = key };
	void *value = NULL;
	uint64_t bits;
	int error = sharc__encode(heap, owner, &bits);

	if (error)
		return NULL;
	cmd.object = bits;
	error = may_have_associations(owner) ? fetch(heap, SHARC_OP_ASSOCIATED, &cmd, &value) :
					       -ENOENT;
	if (error == -ENOENT)
		sharc__fail(ENOENT, "nothing is associated with that key");
	else if (error)
		sharc__link_fail(&heap->link, error, "find an association");
	*flags = error ? 0 : cmd.result;
	return value;
}

int sharc__unbind_all(struct seat *seat, u64 owner, unsigned int flags)
{
	int error;

	do
		error = rebind(seat, SHARC_OP_DISSOCIATE,
			       &(struct sharc_cmd){ .object = owner, .flags = flags });
	while (!error);
	return error == -ENOENT ? 0 : error;
}

int sharc__dissociate_all(sharc_heap *heap, void *owner)
{
	struct seat *seat = seat_in(heap);
	uint64_t bits;
	int error;

	if (!seat || sharc__encode(heap, owner, &bits))
		return -errno;
	error = may_have_associations(owner) ? sharc__unbind_all(seat, bits, 0) : 0;
	if (error)
		sharc__link_fail(&heap->link, error, "remove associations");
	settle(seat);
	return error;
}
