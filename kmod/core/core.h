/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The core: one heap's cold path, for any host.  This header has the heap's
 * state and what a host calls.  Each part has a header of its own for the others.
 *
 * Each part uses only those before it, which `make lint` checks.  From the bottom:
 *
 *   support    text line vec table map damage window
 *   reading    space object ledger binding class
 *   telling    watch log
 *   changing   dying count weak page span due trim client fork ring
 *   deferred   guard teardown recount reap settle
 *   commands   grant name stats check scan dump heap command
 *
 * Teardown is recursive, since freeing an object lowers other counts.  That
 * circle goes through a list and not through calls: count.c adds to heap->dying,
 * and teardown.c takes from it.  The host is below all of these (host.h) and
 * above them too, because it provides the memory and also brings the commands.
 *
 * Whatever comes from the arena or a ledger is hostile: it is read once, and
 * checked against the tables before use.
 *
 * Locks, in order:
 *
 *   heap lock   The host's.  Exclusive around every call below on a heap that
 *               clients can reach, except that a command marked COMMAND_SHARED
 *               needs it only shared.
 *   stripe      A stripe's side table, among those commands.
 *   tables      The tables' allocator, among those commands.
 *
 * No lock is ever held while waiting for a client.
 */
#ifndef SHARC_CORE_H
#define SHARC_CORE_H

#include "../uapi/layout.h"
#include "../uapi/sharc.h"
#include "host.h"

#define JOURNAL_EVENTS 512
#define WINDOWS 64
#define TABLE_ORDERS 40

/* A growing array of words. */
struct vec {
	u64 *items;
	size_t count;
	size_t room;
};

struct window {
	struct host_file *file;
	u64 offset;
	u64 *words;
};

/* Memory that is free but kept, in units.  See trim.c. */
struct cache {
	u32 budget;
	u32 trimmed; /* lately, and not yet missed */
	u64 trimmed_at;
};

/* One class's objects that wait for their finalizers.  See due.c. */
struct due {
	struct vec objects;
	size_t first; /* those before it have been taken */
	u32 least_in_use; /* units of the heap, since a client last took any */
	struct class_info *next; /* in heap->due */
};

struct class_info {
	struct sharc_layout *layout; /* in the tables */
	struct binding *name;
	struct due due;
	u32 fields[];
};

struct log {
	struct sharc_log_event *events;
	u64 serial; /* of the next */
	u64 unread; /* nobody has fetched an event from this serial on */
};

/* Where a walk over a ledger's entries stands.  See ledger_next_batch(). */
struct batch {
	u64 base;
	u64 table;
	u64 offset; /* in the ledger, of the first entry in heap->scratch */
	u64 reads;
	u64 reads_paid;
	u32 thread;
	u32 count;
};

/* A process's attachment to one heap. */
struct client {
	struct heap *heap;
	struct client *next;
	struct host_file *ledger;
	u32 id;
	u32 dead; /* set by client_died(), under no lock */
	u32 pid; /* the host sets this and @left: the pid as the process knows it, or 0 */
	bool left; /* by SHARC_OP_DETACH */
	bool reaping;
	u64 objects_held; /* what reaping has found so far */
	u64 references_held;

	bool listening; /* see client_listen() */
	bool due;
	u64 journal_seen;
	struct watch *watches;
	struct watch *fired;

	struct batch refunded; /* the last that was */
	bool is_refunded;
	u32 n_adopted;
	u64 adopted[SHARC_ADOPT_BATCH]; /* handed over for finalizing, and perhaps not yet noted */
	bool finalizes; /* a bit below is set */
	u64 finalizers[SHARC_MAX_CLASSES / 64];
};

struct heap {
	/* Fixed at creation. */
	struct sharc_open config;
	u32 page_size;
	u32 rc_shift;
	u32 first_unit;
	u32 units;
	struct host_file *arena;
	struct sharc_tables *tables;
	struct sharc_stripe *stripes;

	/* Under no lock. */
	const char *damage; /* the first sign that a client has scribbled, or NULL */
	u32 deaths; /* some client may be dead and not yet being reaped */
	u64 calls[SHARC_OPS]; /* atomic for a shared command */

	/* Under the tables lock. */
	u64 tables_end;
	u64 tables_free[TABLE_ORDERS];
	struct log trace;

	/* The rest is under the exclusive heap lock. */
	struct window windows[WINDOWS];
	u64 windows_used;
	u64 blank; /* stands in for a word that has no memory */
	u64 *scratch; /* a batch of ledger entries, or a bit for each class */
	u64 probes; /* ever made in the tables of ledgers */

	struct client *clients;
	u32 n_clients;
	u32 n_reaping;
	bool diverted;
	u64 drain_at; /* with the next: see SHARC_FLUSH_LATER */
	u64 drain_until;
	u64 client_ids[(SHARC_MAX_CLIENTS + 64) / 64];
	u64 resting_ids[(SHARC_MAX_CLIENTS + 64) / 64]; /* see SHARC_GENERATION_BITS */

	struct vec classes;
	struct binding **by_key;
	struct binding **by_anchor;
	u32 bindings;
	u32 binding_order;
	u64 seed;

	u64 *used; /* a bit for each unit */
	u32 lowest_free;
	u32 used_end;
	u32 extent; /* the units that clients have been told to open */
	u32 committed;
	u32 pages;
	u32 freed_page; /* has @freed_blocks that its hint does not count yet */
	u32 freed_blocks;
	u64 hints_end; /* the arena's hints are committed below this offset */
	u32 warm_spans; /* free but kept, linked through their units */
	u32 warm_units;
	u32 span_units; /* in use */
	u32 span_peak;
	struct cache page_cache;
	struct cache span_cache;
	u64 reuses; /* of warm spans */
	u64 reuses_seen; /* those and refilled pages, at the last tick */
	u64 tick_at;

	struct vec dying; /* to be torn down */
	struct vec clearing; /* torn down, but weak references may still name them */
	struct vec guarded; /* a cursor may be on them; see guard.c */
	size_t stood_on; /* so many at its start had one at the last look */
	u64 guard_at;
	u32 guard_backoff;
	struct class_info *due; /* the classes with objects that wait for their finalizers */
	bool newly_due; /* the clients have not been told yet */
	bool has_skipped; /* a finalizer that some client had */
	bool lost_dying; /* one of those could not grow: the arena has to be searched */
	bool lost_weak; /* a weak table could not grow: likewise */

	struct log journal;
	u64 trace_until;
	u64 ids;
	u32 word_watches;
	u64 poll_at;

	struct sharc_map suspects; /* see recount.c */
	u32 frozen;
	u32 backoff;
	u64 thaw_at;
	u64 recount_at;
};

#define for_each_client(heap, client) \
	for ((client) = (heap)->clients; (client); (client) = (client)->next)

/* Where the parts of the tables that have a fixed place end. */
static inline u64 heap_fixed_tables(const struct heap *heap)
{
	return sharc_fixed_tables(heap->config.arena_size);
}

/* A command as its handler gets it.  @data is the host's own copy of the payload. */
struct core_request {
	struct heap *heap;
	struct client *client; /* NULL for an observer */
	struct sharc_cmd *cmd;
	void *data;
	const struct command *commands; /* the whole table; the core sets it */
};

/*
 * What a session is.  Each is a bit, so that a command can list those that may give it.
 *
 *   role        comes from               may give           and becomes
 *   NEW         opening the host         OPEN               an observer or a client
 *   INVITATION  a client's INVITE        JOIN, many times
 *   GUEST       JOIN, or an exposed      OPEN, if it says   an observer or a client
 *               keeper's path            INVITED
 *   UNBORN      a client's FORK          CLAIM              a client
 *   OBSERVER    OPEN with OBSERVE        inspection, UNLINK
 *   CLIENT      OPEN or CLAIM            all the rest too   one that has ended, by DETACH
 */
enum role {
	ROLE_NEW = 0x01,
	ROLE_INVITATION = 0x02,
	ROLE_GUEST = 0x04,
	ROLE_UNBORN = 0x08,
	ROLE_OBSERVER = 0x10,
	ROLE_CLIENT = 0x20,
};

/* The roles that have opened a heap.  A session keeps either for good. */
#define ROLES_OPEN (ROLE_OBSERVER | ROLE_CLIENT)

/* All that decides what a session may do. */
struct standing {
	enum role role;
	bool by_name; /* it, or the parent of its fork, was not invited */
	bool ended; /* it has had a client, which is dead or detached */
};

#define COMMAND_IN 0x01 /* reads the payload */
#define COMMAND_OUT 0x02 /* writes it, and sets cmd->size */
#define COMMAND_SHARED 0x04 /* needs the heap lock only shared */
#define COMMAND_NAMED 0x08 /* only for a session that came by the heap's name */
#define COMMAND_THREAD 0x10 /* uses cmd->thread */

struct command {
	const char *name;
	u32 roles; /* that may give it */
	int (*run)(struct core_request *request); /* NULL: the host's own */
	u32 traits;
	u32 flags;
	u32 min_size;
	u32 max_size;
};

/* OPEN, CLAIM and JOIN, which lead up to an open session. */
static inline bool command_is_way_in(const struct command *command)
{
	return !(command->roles & ROLES_OPEN);
}

/* command.c */
const struct command *command_find(u32 op);
/* Checks what needs no heap.  Call it before copying the payload. */
int command_check(const struct command *command, const struct sharc_cmd *cmd);
/* 0 if a session may give a command that has passed command_check(), or else the error. */
int command_permit(const struct command *command, const struct sharc_cmd *cmd,
		   struct standing standing);
/* For a command that has passed both. */
int command_run(const struct command *command, struct core_request *request);

/* heap.c */
/* Checks the name and options of a SHARC_OP_OPEN. */
int heap_check_open(const struct sharc_cmd *cmd, const struct sharc_open *open);
/* @heap is zeroed.  Call heap_destroy() whether this succeeds or not. */
int heap_create(struct heap *heap, const struct sharc_open *open, u32 flags, u64 seed);
void heap_destroy(struct heap *heap);

/* settle.c.  Does a share of the deferred work, and schedules the rest. */
void heap_work(struct heap *heap);

/* client.c.  @client is zeroed; on success the core has it until host_client_gone(). */
int client_attach(struct heap *heap, struct client *client);
/* As client_attach(), with a copy of each reference of @parent. */
int client_fork(struct client *parent, struct client *child);
/* No thread of @client can touch the heap again.  Takes no lock; schedule heap_work(). */
void client_died(struct client *client);

/* watch.c.  From now on the core calls host_notify() when @client has notices. */
void client_listen(struct client *client);

/* A position in a walk of the heap, which may change between two steps.  See scan.c. */
struct scan_cursor {
	u64 section;
	u64 major;
	u64 minor;
};

#define DUMP_LINE_MAX 4096U
/* dump.c.  Writes whole lines into @room bytes, at least DUMP_LINE_MAX.  Gives 0 at the end. */
size_t heap_dump(struct heap *heap, struct scan_cursor *cursor, char *text, size_t room);

#endif
