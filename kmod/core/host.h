/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a host (the module, the keeper, a fuzzer) provides to the core.  All of it may sleep. */
#ifndef SHARC_CORE_HOST_H
#define SHARC_CORE_HOST_H

#include "env.h"

struct client;
struct heap;

/* Shared memory is reached through aligned windows of this size. */
#define HOST_WINDOW 4096U

/* Sparse memory that clients can map and write: an arena or a ledger. */
struct host_file;

/* The first that a heap asks for is its arena. */
struct host_file *host_file_create(struct heap *heap, const char *name, u64 size);
void host_file_destroy(struct host_file *file);
/* Finds the window that starts at @offset.  For a hole it may give -ENXIO, and need not fill it. */
int host_window_get(struct host_file *file, u64 offset, u64 **window);
void host_window_put(u64 *window);
/* A read leaves holes as they are. */
int host_read(struct host_file *file, u64 offset, void *data, size_t size);
int host_write(struct host_file *file, u64 offset, const void *data, size_t size);
/* The first offset from @offset on that may be outside a hole, or U64_MAX. */
u64 host_next_data(struct host_file *file, u64 offset);
/* The memory that the file has, in swap too. */
u64 host_file_bytes(struct host_file *file);
/* Backs a range with memory, so that touching it cannot raise SIGBUS. */
int host_commit(struct host_file *file, u64 offset, u64 size);
/* Makes a range read as zero, and frees its memory. */
int host_punch(struct host_file *file, u64 offset, u64 size);

/* The tables, which clients can only read.  They start as zero and never shrink. */
int host_tables_create(struct heap *heap, u64 size);
int host_tables_commit(struct heap *heap, u64 offset, u64 size);
/* Valid to the end of the window, for the heap's life.  May be NULL if not committed. */
void *host_table(struct heap *heap, u64 offset);

/* Zeroed private memory, charged to the heap; NULL if there is none. */
void *host_alloc(struct heap *heap, size_t size);
void host_free(struct heap *heap, void *memory, size_t size);

/* Lock 0 to 63 guards a stripe, and this one the tables' allocator.  See core.h. */
#define HOST_LOCK_TABLES 64
void host_lock(struct heap *heap, unsigned int lock);
void host_unlock(struct heap *heap, unsigned int lock);

/* The heap lock, which the host takes itself. */
#define HOST_LOCK_HEAP 65
#define HOST_LOCK_HEAP_SHARED 66
/* Complains unless the caller holds @lock, or the exclusive heap lock, which covers them all. */
void host_assert_held(struct heap *heap, unsigned int lock);

static inline void assert_held(struct heap *heap, unsigned int lock)
{
	if (CORE_ASSERTS)
		host_assert_held(heap, lock);
}

/* Returns once every running thread of every client has passed a full barrier. */
void host_barrier(void);
/* Lets others run, during a long loop. */
void host_yield(void);
/* Monotonic milliseconds. */
u64 host_now(void);
/* Asks for a call of heap_work() within @delay milliseconds. */
void host_schedule(struct heap *heap, u32 delay);
u32 host_page_size(void);
u64 host_ram(void);
/* The largest size that a file, or the tables, can have. */
u64 host_file_limit(void);
/* @message is printable already. */
void host_log(struct heap *heap, const char *message);

#define HOST_COMM_SIZE 16
/* The client's pid as the current reader knows it (0 if it does not), and its name. */
u32 host_identify(const struct client *client, char comm[HOST_COMM_SIZE]);
/* The client has notices to fetch. */
void host_notify(struct client *client);
/* One step of the cold path, by its enum sharc_log_kind. */
void host_trace(struct heap *heap, u32 kind, u64 object, u64 value);
/* The core has finished with a client. */
void host_client_gone(struct client *client);

#endif
