/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The module: the core behind /dev/sharc.
 *
 * Locks, in order: a session's, the registry's, a heap's, then the core's.  None
 * but a session's is held across a copy to or from user memory, which can block
 * for ever, and mmap takes none.
 */
#ifndef SHARC_MODULE_H
#define SHARC_MODULE_H

#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/mmu_notifier.h>
#include <linux/mutex.h>
#include <linux/rwsem.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "compat.h"
#include "core/core.h"

/* What one user has, for the quotas. */
struct account {
	struct list_head node;
	struct kref ref;
	kuid_t uid;
	atomic_t heaps;
	atomic_t processes;
	atomic_long_t bytes;
};

struct host_file {
	struct file *file;
};

struct kernel_heap {
	struct heap core;
	struct kref ref; /* keeps this struct and the tables, but not the heap */
	atomic_t holders; /* living processes, and the name if it persists; 0 is for ever */
	struct rw_semaphore lock;
	struct mutex locks[HOST_LOCK_TABLES + 1];
	bool ended; /* under @lock: the core is gone */

	struct account *account;
	struct mem_cgroup *memcg; /* the creator's, which pays for deferred work */
	struct xarray tables;

	/* Under the registry's lock. */
	struct list_head node;
	u64 serial;
	bool named;
	bool exposed;
	u64 secret[SHARC_SECRET_SIZE / sizeof(u64)];

	spinlock_t work_lock; /* for @work_due and @work_pending */
	struct delayed_work work;
	unsigned long work_due;
	bool work_pending;
};

struct process {
	struct client core;
	struct kref ref;
	struct kernel_heap *heap; /* valid while @alive, or to a session */
	int alive;
	struct mmu_notifier notifier;
	struct mm_struct *mm; /* NULL until it is claimed; only ever compared */
	struct pid *pid;
	char comm[HOST_COMM_SIZE];
	struct eventfd_ctx *eventfd;
};

enum role {
	ROLE_NEW,
	ROLE_INVITED,
	ROLE_INVITATION,
	ROLE_UNBORN, /* a fork's, until it is claimed */
	ROLE_OBSERVER,
	ROLE_CLIENT,
};

struct reader;

/* An open file.  Once @role is ROLE_OBSERVER or ROLE_CLIENT, only @reader changes. */
struct session {
	struct mutex lock; /* for changes of role, and for @reader */
	enum role role;
	bool by_name; /* only those may unlink */
	u64 token;
	struct kernel_heap *heap;
	struct process *process;
	struct file *arena;
	struct file *ledger;
	struct reader *reader;
};

static inline struct kernel_heap *to_kernel_heap(const struct heap *heap)
{
	return container_of(heap, struct kernel_heap, core);
}

static inline enum role session_role(const struct session *session)
{
	/* Pairs with set_role(), which comes after the members that the role has. */
	return smp_load_acquire(&session->role);
}

/* main.c */
extern const struct file_operations sharc_fops;
extern unsigned int max_heaps, max_processes, max_table_mib;

/* session.c */
int session_open(struct inode *inode, struct file *file);
int session_release(struct inode *inode, struct file *file);
long session_ioctl(struct file *file, unsigned int number, unsigned long argument);
int session_uring_cmd(struct io_uring_cmd *command, unsigned int issue_flags);

/* registry.c */
int registry_init(void);
void registry_exit(void);
/* Gives a reference; with @hold, a holder's too.  @open is used only to find or create. */
struct kernel_heap *registry_open(kuid_t uid, const struct sharc_cmd *cmd,
				  const struct sharc_open *open, bool hold);
/* The first heap of @uid with a serial above @serial, or NULL. */
struct kernel_heap *registry_next(kuid_t uid, u64 serial);
int registry_unlink(struct kernel_heap *heap);
void registry_expose(struct kernel_heap *heap, void *secret);
void heap_put(struct kernel_heap *heap);
/* The caller has a reference.  The last holder to let go ends the heap. */
void heap_unhold(struct kernel_heap *heap);
/* Fails with -ENOENT once the heap has ended. */
int heap_lock(struct kernel_heap *heap, bool shared);
void heap_unlock(struct kernel_heap *heap, bool shared);

/* process.c */
struct process *process_create(void);
/* For one that was never attached. */
void process_abandon(struct process *process);
/*
 * Gives @process to @session.  It takes over a holder's reference to the heap, on
 * failure too.  @parent is NULL unless this is a fork.
 */
int process_attach(struct session *session, struct process *process, struct process *parent);
/* Ties @process to the caller's address space. */
int process_claim(struct process *process, u32 own_pid);
int process_listen(struct process *process, int fd);
void process_end(struct process *process);
void process_put(struct process *process);

/* memory.c */
int session_mmap(struct file *file, struct vm_area_struct *vma);
void tables_free(struct kernel_heap *heap);

/* read.c */
ssize_t session_read(struct file *file, char __user *buffer, size_t size, loff_t *position);

#endif
