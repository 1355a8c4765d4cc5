// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finding heaps: by a user's name for one, or by its secret. */
#include "module.h"

static atomic64_t last_serial;

static DEFINE_SPINLOCK(exposed_lock);
static LIST_HEAD(exposed);

/* False if it is ending. */
static bool take(struct kernel_heap *heap, bool hold)
{
	if (!(hold ? atomic_inc_not_zero(&heap->holders) : atomic_read(&heap->holders)))
		return false;
	kref_get(&heap->ref);
	return true;
}

/* In a time that says nothing of the secret. */
static bool has_secret(const struct kernel_heap *heap, const char *guess)
{
	u8 difference = 0;
	unsigned int i;

	for (i = 0; i < sizeof(heap->secret); i++)
		difference |= heap->secret[i] ^ (u8)guess[i];
	return !difference;
}

static struct kernel_heap *open_by_secret(const char *secret, bool hold)
{
	struct kernel_heap *heap;

	spin_lock(&exposed_lock);
	list_for_each_entry(heap, &exposed, exposed)
		if (has_secret(heap, secret) && take(heap, hold))
			goto unlock;
	heap = ERR_PTR(-ENOENT);
unlock:
	spin_unlock(&exposed_lock);
	return heap;
}

static struct kernel_heap *create_named(struct account *account, u32 flags,
					const struct sharc_open *open)
{
	struct address *address = address_get(account->uid, open->name);
	struct kernel_heap *heap;

	/* Any user can bind the address, so the caller chooses whether that counts. */
	if (address == ERR_PTR(-EADDRINUSE) && !(flags & SHARC_OPEN_YIELD))
		address = NULL;
	if (IS_ERR(address))
		return ERR_CAST(address);
	heap = heap_make(account, open, flags);
	if (IS_ERR(heap)) {
		address_put(address);
		return heap;
	}
	heap->serial = atomic64_inc_return(&last_serial);
	heap->named = true;
	heap->address = address;
	kref_get(&heap->ref);
	list_add_tail(&heap->node, &account->heap_list);
	return heap;
}

static void drop_name(struct kernel_heap *heap)
{
	lockdep_assert_held(&heap->account->lock);
	heap->named = false;
	address_put(heap->address);
	heap->address = NULL;
}

static struct kernel_heap *open_by_name(struct account *account, u32 flags,
					const struct sharc_open *open, bool hold, bool *created)
{
	struct kernel_heap *heap;

	lockdep_assert_held(&account->lock);
	list_for_each_entry(heap, &account->heap_list, node) {
		if (!heap->named || strcmp(heap->core.config.name, open->name))
			continue;
		if (flags & SHARC_OPEN_EXCL && atomic_read(&heap->holders))
			return ERR_PTR(-EEXIST);
		if (take(heap, hold))
			return heap;
	}
	heap = flags & SHARC_OPEN_CREATE ? create_named(account, flags, open) : ERR_PTR(-ENOENT);
	*created = !IS_ERR(heap);
	return heap;
}

struct kernel_heap *registry_open(kuid_t uid, u32 flags, const struct sharc_open *open, bool hold,
				  bool *created)
{
	struct kernel_heap *heap = ERR_PTR(-EINTR);
	struct account *account;

	if (flags & SHARC_OPEN_INVITED)
		return open_by_secret(open->name, hold);
	account = flags & SHARC_OPEN_CREATE ? account_get(uid) : account_find(uid);
	if (!account)
		return ERR_PTR(flags & SHARC_OPEN_CREATE ? -ENOMEM : -ENOENT);
	if (!mutex_lock_killable(&account->lock)) {
		heap = open_by_name(account, flags, open, hold, created);
		mutex_unlock(&account->lock);
	}
	account_put(account);
	return heap;
}

struct kernel_heap *registry_next(kuid_t uid, u64 serial)
{
	struct account *account = account_find(uid);
	struct kernel_heap *heap;

	if (!account)
		return NULL;
	mutex_lock(&account->lock);
	list_for_each_entry(heap, &account->heap_list, node)
		if (heap->serial > serial && heap->named && take(heap, false))
			goto unlock;
	heap = NULL;
unlock:
	mutex_unlock(&account->lock);
	account_put(account);
	return heap;
}

static int unlink_locked(struct kernel_heap *heap)
{
	lockdep_assert_held(&heap->account->lock);
	if (!heap->named || !atomic_read(&heap->holders))
		return -ENOENT;
	drop_name(heap);
	if (heap->core.config.flags & SHARC_OPEN_PERSIST)
		heap_unhold(heap);
	return 0;
}

int registry_unlink(struct kernel_heap *heap)
{
	int error;

	mutex_lock(&heap->account->lock);
	error = unlink_locked(heap);
	mutex_unlock(&heap->account->lock);
	return error;
}

void registry_abandon(struct kernel_heap *heap)
{
	mutex_lock(&heap->account->lock);
	if (heap->core.config.flags & SHARC_OPEN_PERSIST && atomic_read(&heap->holders) == 1)
		unlink_locked(heap);
	mutex_unlock(&heap->account->lock);
}

void registry_unlink_all(struct account *account)
{
	struct kernel_heap *heap;

	mutex_lock(&account->lock);
	list_for_each_entry(heap, &account->heap_list, node)
		unlink_locked(heap);
	mutex_unlock(&account->lock);
}

void registry_expose(struct kernel_heap *heap, void *secret)
{
	spin_lock(&exposed_lock);
	/* Without holders it may be past registry_remove(). */
	if (list_empty(&heap->exposed) && atomic_read(&heap->holders))
		list_add(&heap->exposed, &exposed);
	spin_unlock(&exposed_lock);
	memcpy(secret, heap->secret, sizeof(heap->secret));
}

void registry_remove(struct kernel_heap *heap)
{
	spin_lock(&exposed_lock);
	list_del_init(&heap->exposed);
	spin_unlock(&exposed_lock);
	mutex_lock(&heap->account->lock);
	list_del(&heap->node);
	drop_name(heap);
	mutex_unlock(&heap->account->lock);
	heap_put(heap);
}
