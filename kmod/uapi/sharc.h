/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The commands of /dev/sharc.  The keeper serves the same ones on its socket.
 *
 * An open file is a session.  SHARC_OP_OPEN ties it to one heap, as a client
 * or as an observer; a client then maps the three regions of layout.h at the
 * SHARC_MAP_* offsets.  Every command is one ioctl on a struct sharc_cmd and
 * gives 0 or -errno.  -EINPROGRESS means that the host did a bounded share of
 * the work and wants the same command again.
 *
 * An object is named by the offset of its first byte in the arena.  A value is
 * 0, an object, or a tagged value (bit 63) without obfuscation.
 */
#ifndef _UAPI_SHARC_H
#define _UAPI_SHARC_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Covers the commands and layout.h.  Library and host must agree exactly. */
#define SHARC_ABI 3

#define SHARC_NAME_SIZE 256
#define SHARC_DATA_MAX (128 * 1024)
#define SHARC_ADOPT_BATCH 128 /* the most objects that one SHARC_OP_ADOPT hands over */
#define SHARC_QUEUE_CLASS "sharc.queue"

#define SHARC_MAP_ARENA (0ULL << 48)
#define SHARC_MAP_TABLES (1ULL << 48)
#define SHARC_MAP_LEDGER (2ULL << 48)

/**
 * struct sharc_cmd - a command and its answer
 * @token: from SHARC_OP_OPEN; a stale one gives -EBADF, so that a command
 *	cannot reach another heap through a descriptor that was closed and reused
 * @flags: per command; unknown ones give -EINVAL
 * @thread: the caller's record in its ledger, for commands that hand over a
 *	reference.  The host raises the count and writes the object to busy[0].
 * @object: per command
 * @value: per command
 * @key: per command
 * @data: address of the payload
 * @size: bytes of payload or of room for it; on return, bytes written
 * @reserved: must be zero
 * @result: per command
 */
struct sharc_cmd {
	__aligned_u64 token;
	__u32 flags;
	__u32 thread;
	__aligned_u64 object;
	__aligned_u64 value;
	__aligned_u64 key;
	__aligned_u64 data;
	__u32 size;
	__u32 reserved;
	__aligned_u64 result;
};

enum sharc_op {
	/* Sessions.  For OPEN and CLAIM, @object is the caller's pid, which its peers are told. */
	SHARC_OP_OPEN, /* @value: SHARC_ABI; data: struct sharc_open, both ways; sets @token */
	SHARC_OP_UNLINK, /* free the heap's name */
	SHARC_OP_FORK, /* copy the caller's references; @result: descriptor of a new session */
	SHARC_OP_CLAIM, /* on that session: the copies are the caller's; @result: its number */
	SHARC_OP_DETACH, /* as if the caller had died */
	SHARC_OP_INVITE, /* @result: descriptor of an invitation, which serves only JOIN */
	SHARC_OP_JOIN, /* on an invitation; @result: descriptor of a session that is invited */
	SHARC_OP_EXPOSE, /* data out: a secret that OPEN with SHARC_OPEN_INVITED takes as a name */
	SHARC_OP_NOTIFY, /* signal the eventfd @key whenever the caller has events */

	/* Progress. */
	SHARC_OP_DROP, /* drop the caller's references, but stay attached */
	SHARC_OP_FLUSH, /* drain the ring of @thread */
	SHARC_OP_SYNC, /* finish deferred work; @result: 1 if a busy thread holds it up */
	SHARC_OP_WAIT, /* the gate is shut; @result: 1 while an object is still frozen */
	SHARC_OP_ADOPT, /* data out: dying objects whose finalizers the caller must run */

	/* Classes and memory.  -ENOSPC: the heap is at its max_bytes.  -ENOMEM: the system refuses. */
	SHARC_OP_CLASS, /* data: struct sharc_class_def; @result: the class number */
	SHARC_OP_FINALIZER, /* the caller has a finalizer for class @key */
	SHARC_OP_PAGES, /* advertise up to @value pages for @key; @object, @result: fresh units */
	SHARC_OP_LARGE, /* FLUSH, and hand over @value bytes of class @key; @result: 1 if not zeroed */
	SHARC_OP_TRIM, /* too many pages are empty */

	/* Side tables. */
	SHARC_OP_SPILL, /* make room in the inline count of @object */
	SHARC_OP_BORROW, /* refill it from the side table */
	SHARC_OP_RAW, /* add signed @value to a raw object's count; @result: 1 if now dying */
	SHARC_OP_COUNT, /* @result: references to @object, without the spares */

	/* Names and associations.  An old or found strong value is handed over in @value. */
	SHARC_OP_PUBLISH, /* bind the name in data to @value, or unbind it for 0 */
	SHARC_OP_LOOKUP, /* find the name in data */
	SHARC_OP_ASSOCIATE, /* bind @key of @object to @value; @result: the old flags */
	SHARC_OP_ASSOCIATED, /* find @key of @object; @result: its flags */
	SHARC_OP_DISSOCIATE, /* unbind one key of @object, or -ENOENT; @result: its flags */
	SHARC_OP_ID, /* @result: the id of @object */
	SHARC_OP_RESOLVE, /* find the object with the id @key */

	/* Events.  A watch fires once; @thread is the caller's own number for it. */
	SHARC_OP_WATCH, /* see SHARC_WATCH_* */
	SHARC_OP_SIGNAL, /* fire the SHARC_WATCH_WORD watches of @object */
	SHARC_OP_NOTICES, /* data out: struct sharc_notice[] */
	SHARC_OP_REPORT, /* add the line in data to the journal, as misuse of @object */

	/* Inspection, open to observers. */
	SHARC_OP_DIVERT, /* while @value is not zero, no client takes an inline path */
	SHARC_OP_STATS, /* data out: struct sharc_counters */
	SHARC_OP_CHECK, /* data out: the first fault as text, or nothing */
	SHARC_OP_DUMP, /* data out: whole lines from cursor @key, @object, @value; none at the end */
	SHARC_OP_SCAN, /* data out: struct sharc_item[] from the same cursor, in SHARC_DATA_MAX bytes */
	SHARC_OP_LOG, /* data out: struct sharc_log_event[] from serial @key, which is updated */

	SHARC_OPS
};

#define SHARC_IOCTL_TYPE 0xd7
#define SHARC_IOCTL(op) _IOWR(SHARC_IOCTL_TYPE, op, struct sharc_cmd)

/* SHARC_OP_OPEN */
#define SHARC_OPEN_CREATE 0x01
#define SHARC_OPEN_EXCL 0x02
#define SHARC_OPEN_PERSIST 0x04
#define SHARC_OPEN_OBSERVE 0x08 /* no ledger, and the heap does not wait for this session */
#define SHARC_OPEN_NEXT 0x10 /* observe the caller's first heap past @key, and update @key */
#define SHARC_OPEN_ALWAYS_CAS 0x20
#define SHARC_OPEN_INVITED 0x40 /* any user's heap: the one joined, or the one with this secret */
#define SHARC_OPEN_YIELD 0x80 /* -EADDRINUSE, rather than create a name that a keeper may have */

#define SHARC_SECRET_SIZE 32

/* SHARC_OP_PAGES makes no more at once. */
#define SHARC_MAX_GRANT 32

/* SHARC_OP_FLUSH: not now, but drain every ring once SHARC_FLUSH_LATER_MS have passed. */
#define SHARC_FLUSH_LATER 0x1
#define SHARC_FLUSH_LATER_MS 20

/* SHARC_OP_RAW */
#define SHARC_RAW_SHARE 0x1 /* also set SHARC_ISA_SHARED */
#define SHARC_RAW_TRY 0x2 /* refuse an object without it */

/* SHARC_OP_PUBLISH, SHARC_OP_ASSOCIATE and SHARC_OP_DISSOCIATE */
#define SHARC_BIND_UNOWNED 0x1 /* an association that is neither counted nor zeroed */
#define SHARC_BIND_SYSTEM 0x2 /* an association that only teardown removes, last */
#define SHARC_BIND_WEAK 0x4 /* a name that goes when its object dies */
#define SHARC_BIND_EXCL 0x8
#define SHARC_BIND_USER 0xff00 /* stored and returned */

/* SHARC_OP_WATCH takes one of these. */
#define SHARC_WATCH_DEATH 0x1 /* of @object */
#define SHARC_WATCH_NAME 0x2 /* the name in data is published */
#define SHARC_WATCH_WORD 0x4 /* the word at arena offset @key, in @object, is not @value */
#define SHARC_WATCH_CANCEL 0x8
#define SHARC_WATCH_SOON 0x10 /* as SHARC_WATCH_WORD, and it fires at the host's next look anyway */

/* SHARC_OP_SCAN gives the graph, or with this an item for each line of SHARC_OP_DUMP. */
#define SHARC_SCAN_LINES 0x1

/* SHARC_OP_LOG reads the journal, or with this the trace, which runs while it has a reader. */
#define SHARC_LOG_TRACE 0x1

enum sharc_notice_kind {
	SHARC_NOTICE_WATCH, /* @number: the watch */
	SHARC_NOTICE_DIED, /* @number: a pid, or 0 if the journal has moved on */
	SHARC_NOTICE_LEFT, /* the same, after SHARC_OP_DETACH */
	SHARC_NOTICE_DUE, /* SHARC_OP_ADOPT may have something */
};

struct sharc_notice {
	__u32 kind;
	__u32 number;
};

enum sharc_log_kind {
	/* In the journal, and in the trace too.  @text is the process's name, or its report. */
	SHARC_LOG_DIED, /* @object: how many it held; @value: the references to them */
	SHARC_LOG_LEFT,
	SHARC_LOG_MISUSE,
	SHARC_LOG_SKIPPED, /* finalizers: @value of them, of the class @object, named in @text */
	/* In the trace.  @text is the class of @object. */
	SHARC_LOG_SPILL, /* @value: the side count */
	SHARC_LOG_BORROW,
	SHARC_LOG_REGISTER, /* @value: the weak field */
	SHARC_LOG_CLEAR,
	SHARC_LOG_FREE,
	SHARC_LOG_RECOUNT, /* @value: how much a dead thread had left in the count */
	SHARC_LOG_KINDS
};

/* @time is in milliseconds of CLOCK_MONOTONIC; @pid is 0 for the host's own work. */
struct sharc_log_event {
	__aligned_u64 time;
	__aligned_u64 object;
	__aligned_u64 value;
	__u32 kind;
	__u32 pid;
	char text[160];
};

/* What @number and @words mean.  A name follows the words, with a NUL and padding. */
enum sharc_item_kind {
	SHARC_ITEM_CALLS, /* an op; how often it ran; its name */
	SHARC_ITEM_STRIPE, /* its index; side slots, weak slots, spills, borrows */
	SHARC_ITEM_PROCESS, /* its number; pid; its name */
	SHARC_ITEM_CLASS, /* its number; size, super, SHARC_LAYOUT_*, stride, fields, finalizers; name */
	SHARC_ITEM_OBJECT, /* object, isa, size, count with the spares; in rising order */
	SHARC_ITEM_FIELD, /* SHARC_FIELD_STRONG or WEAK; offset in the last object, bits */
	SHARC_ITEM_HOLD, /* a client; object, paid, held; one for each of its entries */
	SHARC_ITEM_NAME, /* SHARC_BIND_*; value; the name */
	SHARC_ITEM_ASSOCIATION, /* SHARC_BIND_*; value, owner, key */
	/* Only with SHARC_SCAN_LINES, which also has PROCESS, CLASS, NAME and ASSOCIATION. */
	SHARC_ITEM_HEAP, /* SHARC_OPEN_*; rc_bits, stripes, max_bytes, damaged; its name */
	SHARC_ITEM_COUNTERS, /* struct sharc_counters */
	SHARC_ITEM_SUMMARY, /* struct sharc_summary; the class's name */
	SHARC_ITEM_SIDE, /* a stripe; object, side count */
	SHARC_ITEM_WEAK, /* a stripe; object, referrers, slots, up to SHARC_LISTED fields */
};

#define SHARC_LISTED 16

/* An object and who holds it. */
struct sharc_summary {
	__aligned_u64 object;
	__aligned_u64 isa;
	__aligned_u64 size;
	__aligned_u64 count; /* without the spares */
	__aligned_u64 in_isa;
	__aligned_u64 in_side_table;
	__aligned_u64 holders;
	struct {
		__u32 pid;
		__u32 references;
	} listed[SHARC_LISTED];
};

struct sharc_item {
	__u16 kind;
	__u16 length; /* words, the name included */
	__u32 number;
	__aligned_u64 words[];
};

/**
 * struct sharc_open - what a heap is to be, and on return what it is
 * @max_bytes: cap on object memory; 0 for the machine's RAM, or as much of it as fits
 * @arena_size: in: the arena that a @max_bytes of 0 has to fit, or 0 for any;
 *	out: bytes at SHARC_MAP_ARENA
 * @tables_size: out: bytes that the tables at SHARC_MAP_TABLES may grow to
 * @ledger_size: out: bytes to map at SHARC_MAP_LEDGER
 * @identity: out: differs between two heaps that have had the same name
 * @rc_bits: width of extra_rc, 2 to 19; 0 for 8
 * @stripes: 8 or 64; 0 for 64
 * @flags: out: SHARC_OPEN_PERSIST and SHARC_OPEN_ALWAYS_CAS
 * @client: out: the caller's number in isa words, or 0 for an observer
 * @name: 1 to 255 bytes and a NUL
 */
struct sharc_open {
	__aligned_u64 max_bytes;
	__aligned_u64 arena_size;
	__aligned_u64 tables_size;
	__aligned_u64 ledger_size;
	__aligned_u64 identity;
	__u32 rc_bits;
	__u32 stripes;
	__u32 flags;
	__u32 client;
	char name[SHARC_NAME_SIZE];
};

#define SHARC_MIN_BYTES (1ULL << 16)
#define SHARC_MAX_BYTES (1ULL << 42)

/**
 * struct sharc_class_def - a class, with what it inherits already merged in
 * @size: bytes before the tail
 * @super: class number, or 0
 * @flags: SHARC_LAYOUT_*
 * @stride: bytes per element of the tail: 0 for none, 1 for bytes, else 8 or 16
 * @n_fields: length of @fields
 * @name: 1 to 255 bytes and a NUL
 * @fields: rising offsets, each with SHARC_FIELD_STRONG or SHARC_FIELD_WEAK added
 */
struct sharc_class_def {
	__aligned_u64 size;
	__u32 super;
	__u32 flags;
	__u32 stride;
	__u32 n_fields;
	char name[SHARC_NAME_SIZE];
	__u32 fields[];
};

/* The members mean what those of struct sharc_stats do. */
struct sharc_counters {
	__aligned_u64 objects;
	__aligned_u64 bytes;
	__aligned_u64 processes;
	__aligned_u64 side_entries;
	__aligned_u64 weak_entries;
	__aligned_u64 spills;
	__aligned_u64 borrows;
	__aligned_u64 host_calls;
	__aligned_u64 committed;
};

_Static_assert(sizeof(struct sharc_cmd) == 64, "struct sharc_cmd is ABI");
_Static_assert(sizeof(struct sharc_open) == 312, "struct sharc_open is ABI");
_Static_assert(sizeof(struct sharc_class_def) == 280, "struct sharc_class_def is ABI");

#endif
