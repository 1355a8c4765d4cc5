// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Attached processes.  One is over when its address space is, since only then can
 * no thread touch the heap; its descriptors say nothing either way.
 */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "module.h"

static struct process *to_process(const struct client *client)
{
	return container_of(client, struct process, core);
}

/* May run where it cannot sleep. */
static void process_free(struct kref *ref)
{
	struct process *process = container_of(ref, struct process, ref);

	if (process->eventfd)
		eventfd_ctx_put(process->eventfd);
	put_pid(process->pid);
	kfree(process);
}

void process_put(struct process *process)
{
	kref_put(&process->ref, process_free);
}

void host_client_gone(struct client *client)
{
	atomic_dec(&to_kernel_heap(client->heap)->account->processes);
	process_put(to_process(client));
}

struct process *process_create(void)
{
	struct process *process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);

	if (process) {
		kref_init(&process->ref);
		get_task_comm(process->comm, current->group_leader);
	}
	return process;
}

void process_abandon(struct process *process)
{
	if (process->mm)
		mmu_notifier_put(&process->notifier);
	process_put(process);
}

static int attach_locked(struct session *session, struct process *process, struct process *parent)
{
	struct kernel_heap *heap = session->heap;
	int error;

	lockdep_assert_held_write(&heap->lock);
	if (atomic_inc_return(&heap->account->processes) > READ_ONCE(max_processes))
		error = -EDQUOT;
	else if (parent)
		error = client_fork(&parent->core, &process->core);
	else
		error = client_attach(&heap->core, &process->core);
	if (error) {
		atomic_dec(&heap->account->processes);
		return error;
	}
	kref_get(&process->ref);
	process->heap = heap;
	process->alive = true;
	session->process = process;
	session->arena = get_file(heap->core.arena->file);
	session->ledger = get_file(process->core.ledger->file);
	return 0;
}

int process_attach(struct session *session, struct process *process, struct process *parent)
{
	int error = heap_enter(session->heap, false);

	if (!error) {
		error = attach_locked(session, process, parent);
		heap_leave(session->heap, false);
	}
	if (error)
		heap_unhold(session->heap);
	return error;
}

/* Other exits wait for the notifier that calls this, so it only queues work. */
void process_end(struct process *process)
{
	struct kernel_heap *heap = process->heap;

	if (!xchg(&process->alive, false))
		return;
	client_died(&process->core);
	heap_unhold(heap);
	if (process->mm)
		mmu_notifier_put(&process->notifier);
}

static void memory_released(struct mmu_notifier *notifier, struct mm_struct *mm)
{
	process_end(container_of(notifier, struct process, notifier));
}

static void notifier_freed(struct mmu_notifier *notifier)
{
	process_put(container_of(notifier, struct process, notifier));
	module_put(THIS_MODULE);
}

static const struct mmu_notifier_ops notifier_ops = {
	.release = memory_released,
	.free_notifier = notifier_freed,
};

int process_claim(struct process *process, u32 own_pid)
{
	int error;

	process->notifier.ops = &notifier_ops;
	error = mmu_notifier_register(&process->notifier, current->mm);
	if (error)
		return error;
	kref_get(&process->ref);
	__module_get(THIS_MODULE);
	process->mm = current->mm;
	WRITE_ONCE(process->core.pid, own_pid);
	/* Pairs with host_identify(), which a reader of the device may be in. */
	smp_store_release(&process->pid, get_pid(task_tgid(current)));
	return 0;
}

int process_listen(struct process *process, int fd)
{
	struct eventfd_ctx *eventfd = eventfd_ctx_fdget(fd);
	int error = IS_ERR(eventfd) ? -EINVAL : heap_enter(process->heap, false);

	if (!error) {
		if (process->eventfd || process->core.dead) {
			error = -EINVAL;
		} else {
			process->eventfd = eventfd;
			client_listen(&process->core);
		}
		heap_leave(process->heap, false);
	}
	if (error && !IS_ERR(eventfd))
		eventfd_ctx_put(eventfd);
	return error;
}

void host_notify(struct client *client)
{
	if (to_process(client)->eventfd)
		eventfd_signal(to_process(client)->eventfd);
}

u32 host_identify(const struct client *client, char comm[HOST_COMM_SIZE])
{
	struct process *process = to_process(client);
	/* See process_claim(). */
	struct pid *pid = smp_load_acquire(&process->pid);
	struct task_struct *task;

	rcu_read_lock();
	task = READ_ONCE(process->alive) ? pid_task(pid, PIDTYPE_TGID) : NULL;
	if (task)
		get_task_comm(process->comm, task);
	rcu_read_unlock();
	memcpy(comm, process->comm, HOST_COMM_SIZE);
	return pid_vnr(pid);
}
