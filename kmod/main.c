// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The device, its limits, and the small services that the core asks of the kernel. */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/cred.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/smp.h>

#include "module.h"

#define CREATE_TRACE_POINTS
#include "tracepoints.h"

unsigned int max_heaps = 1024;
module_param(max_heaps, uint, 0644);
MODULE_PARM_DESC(max_heaps, "Heaps that one user may have");

unsigned int max_processes = 16384;
module_param(max_processes, uint, 0644);
MODULE_PARM_DESC(max_processes, "Attachments to the heaps of one user");

unsigned int max_table_mib;
module_param(max_table_mib, uint, 0644);
MODULE_PARM_DESC(max_table_mib,
		 "MiB of tables, names and the like for one user (default: RAM / 4)");

const struct file_operations sharc_fops = {
	.owner = THIS_MODULE,
	.open = session_open,
	.release = session_release,
	.read = session_read,
	.mmap = session_mmap,
	.unlocked_ioctl = session_ioctl,
	.uring_cmd = session_uring_cmd,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &sharc_fops,
	.mode = 0666,
};

void host_lock(struct heap *heap, unsigned int lock)
{
	mutex_lock_nested(&to_kernel_heap(heap)->locks[lock], lock == HOST_LOCK_TABLES);
}

void host_unlock(struct heap *heap, unsigned int lock)
{
	mutex_unlock(&to_kernel_heap(heap)->locks[lock]);
}

void host_assert_held(struct heap *core, unsigned int lock)
{
	struct kernel_heap *heap = to_kernel_heap(core);

	/* Nobody else can reach a heap that has no serial yet. */
	if (!heap->serial || lockdep_is_held_type(&heap->lock, 0))
		return;
	if (lock == HOST_LOCK_HEAP)
		lockdep_assert_held_write(&heap->lock);
	else
		lockdep_assert_held_read(&heap->lock);
	if (lock <= HOST_LOCK_TABLES)
		lockdep_assert_held(&heap->locks[lock]);
}

void host_barrier(void)
{
	kick_all_cpus_sync();
	/* What the core reads next must not be from before the other CPUs' barriers. */
	smp_mb();
}

void host_yield(void)
{
	cond_resched();
}

u64 host_now(void)
{
	return ktime_to_ms(ktime_get());
}

u32 host_page_size(void)
{
	return PAGE_SIZE;
}

u64 host_file_limit(void)
{
	return U64_MAX;
}

u64 host_ram(void)
{
	return (u64)totalram_pages() << PAGE_SHIFT;
}

void host_log(struct heap *heap, const char *message)
{
	pr_notice_ratelimited("uid %u: %s\n",
			      from_kuid(&init_user_ns, to_kernel_heap(heap)->account->uid),
			      message);
}

void host_trace(struct heap *heap, u32 kind, u64 object, u64 value)
{
	u64 serial = to_kernel_heap(heap)->serial;

	switch (kind) {
	case SHARC_LOG_DIED:
	case SHARC_LOG_LEFT:
		return trace_sharc_reap(serial, object, value);
	case SHARC_LOG_MISUSE:
		return trace_sharc_misuse(serial, object, value);
	case SHARC_LOG_SPILL:
		return trace_sharc_spill(serial, object, value);
	case SHARC_LOG_BORROW:
		return trace_sharc_borrow(serial, object, value);
	case SHARC_LOG_REGISTER:
		return trace_sharc_weak_register(serial, object, value);
	case SHARC_LOG_CLEAR:
		return trace_sharc_weak_clear(serial, object, value);
	case SHARC_LOG_FREE:
		return trace_sharc_free(serial, object, value);
	case SHARC_LOG_RECOUNT:
		return trace_sharc_repair(serial, object, value);
	}
}

static int __init sharc_init(void)
{
	int error;

	/* A window is reached by its linear address. */
	BUILD_BUG_ON(BITS_PER_LONG != 64);
	if (!max_table_mib)
		max_table_mib = host_ram() / 4 >> 20;
	error = accounts_init();
	if (error)
		return error;
	error = misc_register(&device);
	if (error)
		accounts_exit();
	return error;
}

static void __exit sharc_exit(void)
{
	misc_deregister(&device);
	mmu_notifier_synchronize();
	accounts_exit();
}

module_init(sharc_init);
module_exit(sharc_exit);

MODULE_DESCRIPTION("Reference-counted objects shared between processes");
MODULE_LICENSE("Dual MIT/GPL");
