/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The module: the core behind /dev/sharc.
 *
 * Locks, in order: a session's; an account's or a heap's, never both; the core's, or that
 * of the addresses; and the spinlocks, which are never nested.  None but a session's is held
 * across a copy to or from user memory, which can block for ever, and mmap takes none.
 */
#ifndef SHARC_MODULE_H
#define SHARC_MODULE_H

#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/mmu_notifier.h>
#include <linux/mutex.h>
#include <linux/rwsem.h>
#include <linux/seq_file.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "core/core.h"

/* At a cgroup's limit, fail rather than kill. */
#define GFP_GENTLE (__GFP_RETRY_MAYFAIL | __GFP_NOWARN)

#define PART_PAGES (SHARC_MAP_TABLES >> PAGE_SHIFT)

struct account {
	struct list_head node;
	struct kref ref;
	kuid_t uid;
	struct workqueue_struct *workqueue;
	struct work_struct end;

	struct mutex lock;
	struct list_head heap_list; /* by rising serial */

	/* For the quotas. */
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
	bool ended; /* set under @lock: the core is gone */

	struct account *account;
	struct mem_cgroup *memcg; /* the creator's, which pays for deferred work */
	void **leaves; /* the tables: each leaf is a page of pointers to their pages */
	size_t n_leaves;

	u64 serial;
	struct list_head node; /* this, @named and @address are under the account's lock */
	bool named;
	struct address *address; /* while @named; may be NULL */
	struct list_head exposed; /* see registry.c */
	u8 secret[SHARC_SECRET_SIZE];

	spinlock_t work_lock; /* for @work_due and @work_pending */
	struct delayed_work work;
	unsigned long work_due;
	bool work_pending;
};

/* The process behind one client.  A process that has several heaps has one for each. */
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

/* How far a session has read the device. */
struct reader {
	u64 done; /* the serial of the last heap that is finished */
	u64 serial; /* of the heap that @cursor is in */
	struct scan_cursor cursor;
};

/* An open file.  Once @role is ROLE_OBSERVER or ROLE_CLIENT, only @reader changes. */
struct session {
	struct mutex lock; /* for changes of role, and for @reader */
	enum role role;
	bool by_name; /* see struct standing */
	u64 token;
	struct kernel_heap *heap;
	struct process *process;
	struct file *arena;
	struct file *ledger;
	struct reader reader;
};

static inline struct kernel_heap *to_kernel_heap(const struct heap *heap)
{
	return container_of(heap, struct kernel_heap, core);
}

static inline struct session *session_of(const struct file *file)
{
	return ((struct seq_file *)file->private_data)->private;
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

/* account.c */
int accounts_init(void);
void accounts_exit(void);
/* Each gives a reference, or NULL.  The second makes the account if need be. */
struct account *account_find(kuid_t uid);
struct account *account_get(kuid_t uid);
void account_put(struct account *account);

/* address.c */
/* In the caller's network namespace.  NULL if it may have no socket; -EADDRINUSE if another has it. */
struct address *address_get(kuid_t uid, const char *name);
void address_put(struct address *address);

/* registry.c */
/* Gives a reference; with @hold, a holder's too.  @open is used only to find or create. */
struct kernel_heap *registry_open(kuid_t uid, u32 flags, const struct sharc_open *open, bool hold,
				  bool *created);
/* The first heap of @uid with a serial above @serial, or NULL. */
struct kernel_heap *registry_next(kuid_t uid, u64 serial);
int registry_unlink(struct kernel_heap *heap);
/* Its creator could not attach, so it is not to persist unless another has. */
void registry_abandon(struct kernel_heap *heap);
void registry_unlink_all(struct account *account);
void registry_expose(struct kernel_heap *heap, void *secret);
/* Puts the registry's reference to a heap that has ended. */
void registry_remove(struct kernel_heap *heap);

/* life.c */
/* With one reference, and a holder besides the name. */
struct kernel_heap *heap_make(struct account *account, const struct sharc_open *open, u32 flags);
void heap_put(struct kernel_heap *heap);
/* Only queues work, which ends the heap if this was its last holder. */
void heap_unhold(struct kernel_heap *heap);
/* Does that work here.  The caller has a reference. */
void heap_end_if_unheld(struct kernel_heap *heap);
/* Takes the heap's lock.  Fails with -EINTR if the caller is killed, or -ENOENT after the end. */
int heap_enter(struct kernel_heap *heap, bool shared);
void heap_leave(struct kernel_heap *heap, bool shared);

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
/* Counts @size bytes against the owner's quota, unless they do not fit. */
bool quota_charge(struct kernel_heap *heap, long size);

/* tables.c */
extern const struct vm_operations_struct tables_ops;
void tables_free(struct kernel_heap *heap);

/* read.c */
extern const struct seq_operations dump_ops;
ssize_t session_read(struct file *file, char __user *buffer, size_t size, loff_t *position);

#endif
