// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What the module keeps for each user who has a heap.  The heaps' list and their
 * workers are here, so that a user who stalls either stalls nobody else.
 */
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "module.h"

#define WORKERS 16

static DEFINE_SPINLOCK(accounts_lock);
static LIST_HEAD(accounts);

static struct workqueue_struct *undertaker;
static atomic_t unfreed;

/* A workqueue cannot be destroyed from its own work, which may put the last reference. */
static void account_free(struct work_struct *work)
{
	struct account *account = container_of(work, struct account, end);

	destroy_workqueue(account->workqueue);
	kfree(account);
	if (atomic_dec_and_test(&unfreed))
		wake_up_var(&unfreed);
}

static void account_release(struct kref *ref)
{
	struct account *account = container_of(ref, struct account, ref);

	spin_lock(&accounts_lock);
	list_del_init(&account->node);
	spin_unlock(&accounts_lock);
	queue_work(undertaker, &account->end);
}

void account_put(struct account *account)
{
	kref_put(&account->ref, account_release);
}

/* Without an account of @uid, adds @spare, which may be NULL. */
static struct account *find_or_add(kuid_t uid, struct account *spare)
{
	struct account *account;

	spin_lock(&accounts_lock);
	list_for_each_entry(account, &accounts, node)
		if (uid_eq(account->uid, uid) && kref_get_unless_zero(&account->ref))
			goto unlock;
	account = spare;
	if (account)
		list_add(&account->node, &accounts);
unlock:
	spin_unlock(&accounts_lock);
	return account;
}

struct account *account_find(kuid_t uid)
{
	return find_or_add(uid, NULL);
}

struct account *account_get(kuid_t uid)
{
	struct account *account = account_find(uid), *spare;

	if (account)
		return account;
	spare = kzalloc(sizeof(*spare), GFP_KERNEL_ACCOUNT);
	if (!spare)
		return NULL;
	spare->workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, WORKERS);
	if (!spare->workqueue) {
		kfree(spare);
		return NULL;
	}
	spare->uid = uid;
	kref_init(&spare->ref);
	mutex_init(&spare->lock);
	INIT_LIST_HEAD(&spare->node);
	INIT_LIST_HEAD(&spare->heap_list);
	INIT_WORK(&spare->end, account_free);
	atomic_inc(&unfreed);
	account = find_or_add(uid, spare);
	if (account != spare)
		account_put(spare);
	return account;
}

int accounts_init(void)
{
	undertaker = alloc_workqueue(KBUILD_MODNAME "-end", WQ_UNBOUND, 0);
	return undertaker ? 0 : -ENOMEM;
}

/* Gives a reference to an account that it has not given before, or NULL. */
static struct account *next_to_close(void)
{
	struct account *account, *found = NULL;

	spin_lock(&accounts_lock);
	while (!found && !list_empty(&accounts)) {
		account = list_first_entry(&accounts, struct account, node);
		list_del_init(&account->node);
		found = kref_get_unless_zero(&account->ref) ? account : NULL;
	}
	spin_unlock(&accounts_lock);
	return found;
}

/* No process is attached, so only names keep heaps. */
void accounts_exit(void)
{
	struct account *account;

	while ((account = next_to_close())) {
		registry_unlink_all(account);
		account_put(account);
	}
	wait_var_event(&unfreed, !atomic_read(&unfreed));
	destroy_workqueue(undertaker);
}
