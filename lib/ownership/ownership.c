// SPDX-License-Identifier: MIT
/* Accessors, variables and associations, built on the calls for fields. */
#include <errno.h>

#include "object/block.h"
#include "object/misuse.h"
#include "object/name.h"
#include "object/weak.h"

/* In the flags of an association, where the host keeps it for us. */
#define ASSOC_ATOMIC 0x100u

/* Gives @value as @policy holds it, retained, in *@held. */
static int hold(void *value, unsigned int policy, sharc_heap *heap, void **held)
{
	switch (policy & ~SHARC_ATOMIC) {
	case SHARC_RETAIN:
		*held = sharc_retain(value);
		return 0;
	case SHARC_COPY:
		*held = sharc_copy(value);
		break;
	case SHARC_MUTABLE_COPY:
		*held = value ? sharc_mutable_copy(value, heap) : NULL;
		break;
	default:
		return sharc__fail(EINVAL, "0x%x is not a policy that owns its value", policy);
	}
	return *held || !value ? 0 : -errno;
}

/*
 * Two plain setters that read the same old object would both release it.  Here
 * the CAS tells the second that it lost.  Where the old value is not counted the
 * race does no harm, and goes unreported.
 */
static int store_nonatomic(sharc_strong *field, void *value)
{
	void *old = sharc_peek(field);
	int err;

	if (!old || sharc__is_tagged(old))
		return sharc_store(field, value);
	err = sharc_compare_and_store(field, old, value);
	if (err != -EAGAIN)
		return err;
	sharc__misuse("nonatomic set", value, "another setter replaced the old value first");
	return sharc__fail(ESTALE, "two nonatomic setters raced");
}

static int check_field(const void *field)
{
	return sharc_heap_of(field) ? 0 : sharc__fail(EFAULT, "field %p is in no heap", field);
}

int sharc_set(sharc_strong *field, void *value, unsigned int policy)
{
	SHARC_AUTO void *held = NULL;
	int err = check_field(field) ?: hold(value, policy, sharc_heap_of(field), &held);

	if (err)
		return err;
	return policy & SHARC_ATOMIC ? sharc_store(field, held) : store_nonatomic(field, held);
}

void *sharc_get(const sharc_strong *field, unsigned int policy)
{
	return policy & SHARC_ATOMIC ? sharc_autorelease(sharc_load(field)) : sharc_peek(field);
}

int sharc_unretained_set(sharc_unretained *field, const void *value)
{
	uint64_t bits;
	int err = check_field(field) ?: sharc__encode(sharc_heap_of(field), value, &bits);

	if (!err)
		__atomic_store_n(&field->bits, bits, __ATOMIC_RELEASE);
	return err;
}

void *sharc_unretained_get(const sharc_unretained *field)
{
	if (check_field(field))
		return NULL;
	return sharc__decode(sharc_heap_of(field), __atomic_load_n(&field->bits, __ATOMIC_ACQUIRE));
}

void sharc_assign(void **variable, void *value)
{
	void *old = *variable;

	if (old == value)
		return;
	*variable = sharc_retain(value);
	sharc_release(old);
}

int sharc_weak_init(sharc_weak *weak, void *value)
{
	/* A field never holds garbage, and the host may have its bits registered. */
	if (weak && !sharc_heap_of(weak))
		weak->bits = 0;
	return sharc_weak_store(weak, value);
}

int sharc_weak_copy(sharc_weak *to, const sharc_weak *from)
{
	SHARC_AUTO void *value = sharc_weak_load(from);

	return to == from ? 0 : sharc_weak_init(to, value);
}

int sharc_weak_move(sharc_weak *to, sharc_weak *from)
{
	if (to == from)
		return 0;
	if (!to || sharc_heap_of(to) || sharc_heap_of(from))
		return sharc_weak_copy(to, from) ?: sharc_weak_store(from, NULL);
	sharc__weak_move_variable(to, from);
	return 0;
}

void sharc_weak_destroy(sharc_weak *weak)
{
	sharc_weak_store(weak, NULL);
}

void *sharc_weak_get(const sharc_weak *weak)
{
	return sharc_autorelease(sharc_weak_load(weak));
}

static int check_owner(const sharc_heap *heap, const void *owner)
{
	if (!heap || !owner)
		return sharc__fail(EINVAL, "an association needs a heap and an owner");
	if (!sharc__is_tagged(owner) && sharc_heap_of(owner) != heap)
		return sharc__fail(EXDEV, "owner %p is not in the heap", owner);
	return 0;
}

int sharc_associate(sharc_heap *heap, void *owner, uint64_t key, void *value, unsigned int policy)
{
	unsigned int flags = policy & SHARC_SYSTEM ? SHARC_BIND_SYSTEM : 0;
	SHARC_AUTO void *held = NULL;
	int err = check_owner(heap, owner);

	if (err)
		return err;
	policy &= ~SHARC_SYSTEM;
	if (policy == SHARC_ASSIGN)
		return sharc__associate_in(heap, owner, key, value, flags | SHARC_BIND_UNOWNED);
	if (policy & SHARC_ATOMIC)
		flags |= ASSOC_ATOMIC;
	return hold(value, policy, heap, &held) ?:
						  sharc__associate_in(heap, owner, key, held, flags);
}

void *sharc_get_associated(sharc_heap *heap, const void *owner, uint64_t key)
{
	unsigned int flags = 0;
	void *value;

	if (check_owner(heap, owner))
		return NULL;
	value = sharc__associated(heap, owner, key, &flags);
	if (flags & ASSOC_ATOMIC)
		sharc_autorelease(sharc_retain(value));
	/* The host's reference did not come through the retain hook. */
	if (!(flags & SHARC_BIND_UNOWNED))
		sharc_default_release(value);
	return value;
}

int sharc_dissociate_all(sharc_heap *heap, void *owner)
{
	return check_owner(heap, owner) ?: sharc__dissociate_all(heap, owner);
}
