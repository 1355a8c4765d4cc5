// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Heaps: finding them, their deferred work, and their end. */
#include <linux/memcontrol.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "module.h"

static DEFINE_MUTEX(registry_lock);
static LIST_HEAD(heaps); /* by rising serial */
static u64 last_serial;

static DEFINE_MUTEX(accounts_lock); /* innermost */
static LIST_HEAD(accounts);

static struct workqueue_struct *workqueue;

static struct account *account_get(kuid_t uid)
{
	struct account *account;

	mutex_lock(&accounts_lock);
	list_for_each_entry(account, &accounts, node) {
		if (uid_eq(account->uid, uid)) {
			kref_get(&account->ref);
			goto unlock;
		}
	}
	account = kzalloc(sizeof(*account), GFP_KERNEL_ACCOUNT);
	if (account) {
		kref_init(&account->ref);
		account->uid = uid;
		list_add(&account->node, &accounts);
	}
unlock:
	mutex_unlock(&accounts_lock);
	return account;
}

static void account_free(struct kref *ref)
{
	struct account *account = container_of(ref, struct account, ref);

	list_del(&account->node);
	kfree(account);
}

static void heap_free(struct kref *ref)
{
	struct kernel_heap *heap = container_of(ref, struct kernel_heap, ref);

	tables_free(heap);
	atomic_dec(&heap->account->heaps);
	mutex_lock(&accounts_lock);
	kref_put(&heap->account->ref, account_free);
	mutex_unlock(&accounts_lock);
	mem_cgroup_put(heap->memcg);
	kvfree(heap);
}

void heap_put(struct kernel_heap *heap)
{
	kref_put(&heap->ref, heap_free);
}

int heap_lock(struct kernel_heap *heap, bool shared)
{
	if (shared ? down_read_killable(&heap->lock) : down_write_killable(&heap->lock))
		return -EINTR;
	if (!heap->ended)
		return 0;
	heap_unlock(heap, shared);
	return -ENOENT;
}

void heap_unlock(struct kernel_heap *heap, bool shared)
{
	if (shared)
		up_read(&heap->lock);
	else
		up_write(&heap->lock);
}

/* Queued work has a reference.  A heap without holders never waits on a timer. */
void host_schedule(struct heap *core, u32 delay)
{
	struct kernel_heap *heap = to_kernel_heap(core);
	unsigned long ticks;

	spin_lock(&heap->work_lock);
	ticks = atomic_read(&heap->holders) ? msecs_to_jiffies(delay) : 0;
	if (!heap->work_pending || !ticks || time_before(jiffies + ticks, heap->work_due)) {
		heap->work_pending = true;
		heap->work_due = jiffies + ticks;
		if (!mod_delayed_work(workqueue, &heap->work, ticks))
			kref_get(&heap->ref);
	}
	spin_unlock(&heap->work_lock);
}

void heap_unhold(struct kernel_heap *heap)
{
	atomic_dec(&heap->holders);
	host_schedule(&heap->core, 0);
}

static void heap_run_work(struct work_struct *work)
{
	struct kernel_heap *heap = container_of(work, struct kernel_heap, work.work);
	struct mem_cgroup *old = set_active_memcg(heap->memcg);
	bool ending;

	/* This also waits for host_schedule() to take the reference that is put below. */
	spin_lock(&heap->work_lock);
	heap->work_pending = false;
	spin_unlock(&heap->work_lock);

	down_write(&heap->lock);
	ending = !heap->ended && !atomic_read(&heap->holders);
	if (ending) {
		heap->ended = true;
		heap_destroy(&heap->core);
	} else if (!heap->ended) {
		heap_work(&heap->core);
	}
	up_write(&heap->lock);
	set_active_memcg(old);

	if (ending) {
		mutex_lock(&registry_lock);
		list_del(&heap->node);
		mutex_unlock(&registry_lock);
		heap_put(heap);
	}
	heap_put(heap);
}

/* With one holder, and one reference besides the registry's. */
static struct kernel_heap *create(kuid_t uid, const struct sharc_open *open, u32 flags)
{
	struct kernel_heap *heap = kvzalloc(sizeof(*heap), GFP_KERNEL_ACCOUNT);
	unsigned int i;
	int error;

	if (!heap)
		return ERR_PTR(-ENOMEM);
	heap->account = account_get(uid);
	if (!heap->account) {
		kvfree(heap);
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&heap->ref);
	init_rwsem(&heap->lock);
	for (i = 0; i < ARRAY_SIZE(heap->locks); i++)
		mutex_init(&heap->locks[i]);
	spin_lock_init(&heap->work_lock);
	INIT_DELAYED_WORK(&heap->work, heap_run_work);
	xa_init_flags(&heap->tables, XA_FLAGS_ACCOUNT);
	heap->memcg = get_mem_cgroup_from_mm(current->mm);

	error = atomic_inc_return(&heap->account->heaps) > READ_ONCE(max_heaps) ? -EDQUOT : 0;
	if (!error)
		error = heap_create(&heap->core, open, flags, get_random_u64());
	if (error) {
		heap_destroy(&heap->core);
		heap_put(heap);
		return ERR_PTR(error);
	}
	atomic_set(&heap->holders, 1);
	get_random_bytes(heap->secret, sizeof(heap->secret));
	heap->serial = ++last_serial;
	heap->named = true;
	list_add_tail(&heap->node, &heaps);
	kref_get(&heap->ref);
	return heap;
}

/* In a time that says nothing of the secret. */
static bool has_secret(const struct kernel_heap *heap, const char *guess)
{
	u8 difference = !heap->exposed;
	unsigned int i;

	for (i = 0; i < sizeof(heap->secret); i++)
		difference |= ((const u8 *)heap->secret)[i] ^ (u8)guess[i];
	return !difference;
}

static bool has_name(const struct kernel_heap *heap, kuid_t uid, const char *name)
{
	return heap->named && uid_eq(heap->account->uid, uid) &&
	       !strcmp(heap->core.config.name, name);
}

struct kernel_heap *registry_open(kuid_t uid, const struct sharc_cmd *cmd,
				  const struct sharc_open *open, bool hold)
{
	struct kernel_heap *heap;

	if (mutex_lock_killable(&registry_lock))
		return ERR_PTR(-EINTR);
	list_for_each_entry(heap, &heaps, node) {
		if (!(cmd->flags & SHARC_OPEN_INVITED ? has_secret(heap, open->name) :
							has_name(heap, uid, open->name)))
			continue;
		if (cmd->flags & SHARC_OPEN_EXCL && atomic_read(&heap->holders)) {
			heap = ERR_PTR(-EEXIST);
			goto unlock;
		}
		if (hold ? atomic_inc_not_zero(&heap->holders) : atomic_read(&heap->holders)) {
			kref_get(&heap->ref);
			goto unlock;
		}
	}
	heap = cmd->flags & SHARC_OPEN_CREATE ? create(uid, open, cmd->flags) : ERR_PTR(-ENOENT);
	if (!IS_ERR(heap) && cmd->flags & SHARC_OPEN_PERSIST)
		atomic_inc(&heap->holders);
unlock:
	mutex_unlock(&registry_lock);
	return heap;
}

struct kernel_heap *registry_next(kuid_t uid, u64 serial)
{
	struct kernel_heap *heap, *found = NULL;

	mutex_lock(&registry_lock);
	list_for_each_entry(heap, &heaps, node) {
		if (heap->serial > serial && heap->named && uid_eq(heap->account->uid, uid) &&
		    atomic_read(&heap->holders)) {
			kref_get(&heap->ref);
			found = heap;
			break;
		}
	}
	mutex_unlock(&registry_lock);
	return found;
}

static int unlink_locked(struct kernel_heap *heap)
{
	if (!heap->named || !atomic_read(&heap->holders))
		return -ENOENT;
	heap->named = false;
	if (heap->core.config.flags & SHARC_OPEN_PERSIST)
		heap_unhold(heap);
	return 0;
}

int registry_unlink(struct kernel_heap *heap)
{
	int error;

	mutex_lock(&registry_lock);
	error = unlink_locked(heap);
	mutex_unlock(&registry_lock);
	return error;
}

void registry_expose(struct kernel_heap *heap, void *secret)
{
	mutex_lock(&registry_lock);
	heap->exposed = true;
	memcpy(secret, heap->secret, sizeof(heap->secret));
	mutex_unlock(&registry_lock);
}

int registry_init(void)
{
	workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	return workqueue ? 0 : -ENOMEM;
}

/* No process is attached, so only names keep heaps. */
void registry_exit(void)
{
	struct kernel_heap *heap;

	mutex_lock(&registry_lock);
	list_for_each_entry(heap, &heaps, node)
		unlink_locked(heap);
	mutex_unlock(&registry_lock);
	destroy_workqueue(workqueue);
}
