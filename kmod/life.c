// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A heap's life in the module: its lock, its deferred work, and its end. */
#include <linux/memcontrol.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "module.h"

static void heap_free(struct kref *ref)
{
	struct kernel_heap *heap = container_of(ref, struct kernel_heap, ref);

	tables_free(heap);
	atomic_dec(&heap->account->heaps);
	account_put(heap->account);
	mem_cgroup_put(heap->memcg);
	kvfree(heap);
}

void heap_put(struct kernel_heap *heap)
{
	kref_put(&heap->ref, heap_free);
}

int heap_enter(struct kernel_heap *heap, bool shared)
{
	if (shared ? down_read_killable(&heap->lock) : down_write_killable(&heap->lock))
		return -EINTR;
	if (!heap->ended)
		return 0;
	heap_leave(heap, shared);
	return -ENOENT;
}

void heap_leave(struct kernel_heap *heap, bool shared)
{
	if (shared)
		up_read(&heap->lock);
	else
		up_write(&heap->lock);
}

/*
 * Queued work has a reference, and takes the work lock before it puts that.  A heap
 * without holders never waits on a timer.
 */
static void schedule_work_in(struct kernel_heap *heap, u32 delay, bool unhold)
{
	unsigned long ticks;
	bool queued = false;

	spin_lock(&heap->work_lock);
	kref_get(&heap->ref);
	if (unhold)
		atomic_dec(&heap->holders);
	ticks = atomic_read(&heap->holders) ? msecs_to_jiffies(delay) : 0;
	if (!heap->work_pending || !ticks || time_before(jiffies + ticks, heap->work_due)) {
		heap->work_pending = true;
		heap->work_due = jiffies + ticks;
		queued = !mod_delayed_work(heap->account->workqueue, &heap->work, ticks);
	}
	if (!queued)
		refcount_dec(&heap->ref.refcount);
	spin_unlock(&heap->work_lock);
}

void host_schedule(struct heap *core, u32 delay)
{
	schedule_work_in(to_kernel_heap(core), delay, false);
}

void heap_unhold(struct kernel_heap *heap)
{
	schedule_work_in(heap, 0, true);
}

/* Gives up the lock. */
static void end_locked(struct kernel_heap *heap)
{
	lockdep_assert_held_write(&heap->lock);
	WRITE_ONCE(heap->ended, true);
	heap_destroy(&heap->core);
	heap_leave(heap, false);
	registry_remove(heap);
}

void heap_end_if_unheld(struct kernel_heap *heap)
{
	if (!atomic_read(&heap->holders) && !heap_enter(heap, false))
		end_locked(heap);
}

static void heap_run_work(struct work_struct *work)
{
	struct kernel_heap *heap = container_of(work, struct kernel_heap, work.work);
	struct mem_cgroup *old;

	spin_lock(&heap->work_lock);
	heap->work_pending = false;
	spin_unlock(&heap->work_lock);

	if (!heap_enter(heap, false)) {
		old = set_active_memcg(heap->memcg);
		if (atomic_read(&heap->holders)) {
			heap_work(&heap->core);
			heap_leave(heap, false);
		} else {
			end_locked(heap);
		}
		set_active_memcg(old);
	}
	heap_put(heap);
}

struct kernel_heap *heap_make(struct account *account, const struct sharc_open *open, u32 flags)
{
	struct kernel_heap *heap = kvzalloc(sizeof(*heap), GFP_KERNEL_ACCOUNT);
	unsigned int i;
	int error;

	if (!heap)
		return ERR_PTR(-ENOMEM);
	kref_get(&account->ref);
	heap->account = account;
	kref_init(&heap->ref);
	init_rwsem(&heap->lock);
	for (i = 0; i < ARRAY_SIZE(heap->locks); i++)
		mutex_init(&heap->locks[i]);
	spin_lock_init(&heap->work_lock);
	INIT_DELAYED_WORK(&heap->work, heap_run_work);
	INIT_LIST_HEAD(&heap->exposed);
	heap->memcg = get_mem_cgroup_from_mm(current->mm);

	error = atomic_inc_return(&account->heaps) > READ_ONCE(max_heaps) ? -EDQUOT : 0;
	if (!error)
		error = heap_create(&heap->core, open, flags, get_random_u64());
	if (error) {
		heap_destroy(&heap->core);
		heap_put(heap);
		return ERR_PTR(error);
	}
	atomic_set(&heap->holders, flags & SHARC_OPEN_PERSIST ? 2 : 1);
	get_random_bytes(heap->secret, sizeof(heap->secret));
	return heap;
}
