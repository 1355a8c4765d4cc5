/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The memory that a client shares with its host, in three sparse regions:
 *
 *   arena   objects and allocator hints; every client writes it
 *   tables  units, classes, side tables and weak tables; only the host writes
 *   ledger  one per client: what it holds, and what its threads are doing
 *
 * For every live object that is not pinned, in a busy record or waiting for a recount:
 *
 *   extra_rc + side count = paid in all ledgers + strong fields + strong bindings
 *
 * The host trusts the tables and nothing else.
 */
#ifndef _UAPI_SHARC_LAYOUT_H
#define _UAPI_SHARC_LAYOUT_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <linux/compiler.h>
#define SHARC_READ_ONCE READ_ONCE
#else
#define SHARC_READ_ONCE(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#endif

#define SHARC_TAGGED (1ULL << 63)
#define SHARC_OFFSET_BITS 44
#define SHARC_OFFSET_MASK ((1ULL << SHARC_OFFSET_BITS) - 1)

/* The object that a field names, or 0. */
static inline __u64 sharc_target(__u64 bits)
{
	return bits & SHARC_TAGGED ? 0 : bits & SHARC_OFFSET_MASK;
}

/* Objects */

/* The 16 bytes before an object.  A block is free exactly when its isa is zero. */
struct sharc_header {
	__u64 aux; /* the size, in SHARC_OFFSET_MASK; the rest is the allocator's */
	__u64 isa;
};

#define SHARC_HEADER_SIZE 16
#define SHARC_AUX_OF(object) ((object)-16)
#define SHARC_ISA_OF(object) ((object)-8)

/*
 * The isa word:
 *
 *   63          45 44     32 31    22 21   17 16     3 2    0
 *  +--------------+---------+--------+-------+--------+------+
 *  | extra_rc ... |  owner  | flags  | magic | class  | flags|
 *  +--------------+---------+--------+-------+--------+------+
 *
 *   state   magic  extra_rc or HAS_SIDE  who may change it
 *   free    no     -                     the thread that has claimed its block
 *   live    yes    yes                   any client, by CAS, and the host
 *   dying   yes    no                    its owner, who tears it down
 */
#define SHARC_ISA_NONPOINTER (1ULL << 0) /* clear: raw, counted in the side table alone */
#define SHARC_ISA_HAS_ASSOC (1ULL << 1)
#define SHARC_ISA_HAS_FIELDS (1ULL << 2)
#define SHARC_ISA_CLASS_SHIFT 3
#define SHARC_ISA_CLASS_MASK (0x3fffULL << SHARC_ISA_CLASS_SHIFT)
#define SHARC_ISA_MAGIC_MASK (0x1fULL << 17)
#define SHARC_ISA_MAGIC (0x1bULL << 17)
#define SHARC_ISA_GUARDED (1ULL << 22) /* once shared, a cursor may be on it without a reference */
#define SHARC_ISA_WEAKLY_REFERENCED (1ULL << 23)
#define SHARC_ISA_HAS_SIDE (1ULL << 24) /* a raw object keeps this until it is dying */
#define SHARC_ISA_SHARED (1ULL << 25) /* clear: only the owner can have references */
#define SHARC_ISA_FROZEN (1ULL << 26) /* being recounted: stay outside the gate */
#define SHARC_ISA_FINALIZED (1ULL << 27)
#define SHARC_ISA_PINNED (1ULL << 28) /* immortal: no longer counted */
#define SHARC_ISA_LARGE (1ULL << 29) /* has a span to itself, which the host frees */
#define SHARC_ISA_WATCHED (1ULL << 30) /* the host wants to hear of its death at once */
#define SHARC_ISA_ZOMBIE (1ULL << 31) /* torn down, but never to be freed */
#define SHARC_ISA_OWNER_SHIFT 32 /* who holds a private object, or tears a dying one down */
#define SHARC_ISA_OWNER_MASK (0x1fffULL << SHARC_ISA_OWNER_SHIFT)
#define SHARC_ISA_RC_MASK (~0ULL << 45) /* extra_rc is the top 2 to 19 bits */

#define SHARC_MAX_CLASSES 16384
#define SHARC_MAX_CLIENTS 8190 /* numbered from 1 */
#define SHARC_OWNER_HOST 8191

static inline __u32 sharc_isa_class(__u64 isa)
{
	return (isa & SHARC_ISA_CLASS_MASK) >> SHARC_ISA_CLASS_SHIFT;
}

static inline __u32 sharc_isa_owner(__u64 isa)
{
	return (isa & SHARC_ISA_OWNER_MASK) >> SHARC_ISA_OWNER_SHIFT;
}

static inline __u64 sharc_isa_with_owner(__u64 isa, __u32 owner)
{
	return (isa & ~SHARC_ISA_OWNER_MASK) | (__u64)owner << SHARC_ISA_OWNER_SHIFT;
}

static inline _Bool sharc_isa_valid(__u64 isa)
{
	return (isa & SHARC_ISA_MAGIC_MASK) == SHARC_ISA_MAGIC;
}

static inline _Bool sharc_isa_counted(__u64 isa)
{
	return isa & (SHARC_ISA_RC_MASK | SHARC_ISA_HAS_SIDE);
}

static inline _Bool sharc_isa_live(__u64 isa)
{
	return sharc_isa_valid(isa) && sharc_isa_counted(isa);
}

static inline _Bool sharc_isa_dying(__u64 isa)
{
	return sharc_isa_valid(isa) && !sharc_isa_counted(isa);
}

/* Such an object is torn down only after the host has seen that no cursor is on it. */
static inline _Bool sharc_isa_guarded(__u64 isa)
{
	return isa & SHARC_ISA_GUARDED && isa & SHARC_ISA_SHARED;
}

/* Classes.  Number 0 is plain bytes. */

#define SHARC_FIELD_STRONG 1
#define SHARC_FIELD_WEAK 2
#define SHARC_FIELD_KIND 7
#define SHARC_MAX_FIELDS 16384
#define SHARC_MAX_DEPTH 64

#define SHARC_LAYOUT_TAIL 0x3 /* the kind of field that starts each element of the tail */
#define SHARC_LAYOUT_RAW 0x4
#define SHARC_LAYOUT_NO_ASSOC 0x8
#define SHARC_LAYOUT_INTERNAL 0x10 /* the library's own: left out of the statistics */
#define SHARC_LAYOUT_READ_MOSTLY 0x20

struct sharc_layout {
	__u64 size;
	__u64 masks[2]; /* strong and weak fields among the first 64 words */
	__u64 fields; /* where the tables have struct sharc_class_def's fields[] */
	__u64 name; /* and its name */
	__u32 n_fields;
	__u32 super;
	__u32 flags;
	__u32 stride;
	__u32 finalizers; /* not zero if a client has one for this class or a superclass */
	__u32 depth;
};

static inline _Bool sharc_has_fields(const struct sharc_layout *layout)
{
	return layout->n_fields || layout->flags & SHARC_LAYOUT_TAIL;
}

/* The isa of a new, private object with a count of one. */
static inline __u64 sharc_isa_new(const struct sharc_layout *layout, __u32 number, __u32 owner,
				  __u32 rc_bits)
{
	__u64 isa = SHARC_ISA_MAGIC | (__u64)number << SHARC_ISA_CLASS_SHIFT;

	if (sharc_has_fields(layout))
		isa |= SHARC_ISA_HAS_FIELDS;
	if (layout->flags & SHARC_LAYOUT_READ_MOSTLY)
		isa |= SHARC_ISA_GUARDED;
	if (layout->flags & SHARC_LAYOUT_RAW)
		isa |= SHARC_ISA_HAS_SIDE;
	else
		isa |= SHARC_ISA_NONPOINTER | 1ULL << (64 - rc_bits);
	return sharc_isa_with_owner(isa, owner);
}

static inline _Bool sharc_needs_finalizer(__u64 isa, const struct sharc_layout *layout)
{
	return !(isa & SHARC_ISA_FINALIZED) && SHARC_READ_ONCE(layout->finalizers);
}

/* Whether a dying object has nothing to tear down, so that one store frees its block. */
static inline _Bool sharc_frees_at_once(__u64 isa, const struct sharc_layout *layout)
{
	return !(isa & (SHARC_ISA_HAS_FIELDS | SHARC_ISA_HAS_ASSOC | SHARC_ISA_WEAKLY_REFERENCED |
			SHARC_ISA_LARGE | SHARC_ISA_ZOMBIE)) &&
	       !sharc_isa_guarded(isa) && !sharc_needs_finalizer(isa, layout);
}

/* A walk over an object's fields, in the order of teardown: subclasses first, the tail last. */
struct sharc_walk {
	const struct sharc_layout *layout;
	const __u32 *fields;
	__u64 count;
	__u64 next;
	__u64 offset; /* of the field that the walk is at */
	__u32 kind;
};

static inline struct sharc_walk sharc_walk_of(const struct sharc_layout *layout,
					      const __u32 *fields, __u64 size)
{
	struct sharc_walk walk = { layout, fields, layout->n_fields, 0, 0, 0 };

	if (layout->flags & SHARC_LAYOUT_TAIL && size >= layout->size)
		walk.count += (size - layout->size) >> (layout->stride == 8 ? 3 : 4);
	return walk;
}

static inline _Bool sharc_walk_on(struct sharc_walk *walk)
{
	const struct sharc_layout *layout = walk->layout;
	__u64 index = walk->next++;

	if (index >= walk->count)
		return 0;
	if (index < layout->n_fields) {
		__u32 field = walk->fields[layout->n_fields - 1 - index];

		walk->kind = field & SHARC_FIELD_KIND;
		walk->offset = field - walk->kind;
	} else {
		walk->kind = layout->flags & SHARC_LAYOUT_TAIL;
		walk->offset = layout->size + (index - layout->n_fields) * layout->stride;
	}
	return 1;
}

#define SHARC_MASKED_BYTES (64 * 8ULL) /* of an object, for which its layout has masks */

/* Whether an object of @size bytes has a field of @kind at @offset. */
static inline _Bool sharc_is_field(const struct sharc_layout *layout, const __u32 *fields,
				   __u64 size, __u64 offset, __u32 kind)
{
	__u32 low = 0, high = layout->n_fields;

	if (offset & 7)
		return 0;
	if (offset >= layout->size)
		return (layout->flags & SHARC_LAYOUT_TAIL) == kind && offset < size &&
		       !((offset - layout->size) & (layout->stride - 1));
	if (offset < SHARC_MASKED_BYTES)
		return layout->masks[kind - 1] >> (offset / 8) & 1;
	while (low < high) {
		__u32 middle = (low + high) / 2;

		if (fields[middle] == offset + kind)
			return 1;
		if (fields[middle] < offset + kind)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/*
 * The arena is cut into units.  A page is one unit of equal blocks; a span is
 * a run of units for one object, which starts one memory page into it.  Objects
 * with fields are kept apart by class, so a field's position tells its kind.
 */

#define SHARC_UNIT_SHIFT 16
#define SHARC_UNIT_SIZE (1ULL << SHARC_UNIT_SHIFT)
#define SHARC_SIZES 43
#define SHARC_SMALL_MAX (32768 - SHARC_HEADER_SIZE)

enum sharc_unit_kind {
	SHARC_UNIT_FREE, /* or inside a span without fields */
	SHARC_UNIT_PAGE,
	SHARC_UNIT_SPAN,
	SHARC_UNIT_TAIL, /* inside a span with fields */
};

struct sharc_unit {
	__u8 kind;
	__u8 state; /* the host's */
	__u16 layout; /* the class of its objects if they have fields, else 0 */
	__u32 size; /* page: bytes per block; span: units; tail: units back to the span */
	__u32 inverse; /* page: 2^32 / size + 1 */
	__u32 next; /* the host's */
};

/* Blocks go from 32 to 256 bytes in steps of 16, and then by quarters. */
static inline __u32 sharc_size_index(__u32 bytes)
{
	__u32 last = bytes + SHARC_HEADER_SIZE - 1, log;

	if (last < 256)
		return last < 32 ? 0 : last / 16 - 1;
	log = 31 - __builtin_clz(last);
	return 15 + (log - 8) * 4 + (last >> (log - 2) & 3);
}

static inline __u32 sharc_block_size(__u32 index)
{
	if (index < 15)
		return 32 + 16 * index;
	return (5 + (index - 15) % 4) << (6 + (index - 15) / 4);
}

/*
 * The object whose block covers arena offset @at, which is in @unit; or 0.  In a
 * page it may be the last, partial block, whose isa is never set.
 */
static inline __u64 sharc_container(const struct sharc_unit *unit, __u64 at, __u32 page_size)
{
	__u64 start = at & ~(SHARC_UNIT_SIZE - 1);

	if (__builtin_expect(unit->kind == SHARC_UNIT_PAGE, 1))
		return start + ((at - start) * unit->inverse >> 32) * unit->size +
		       SHARC_HEADER_SIZE;
	if (unit->kind == SHARC_UNIT_TAIL)
		start -= (__u64)unit->size << SHARC_UNIT_SHIFT;
	return unit->kind == SHARC_UNIT_FREE ? 0 : start + page_size;
}

/*
 * Allocator hints.  Unit 0 holds three words, and the units after it one group
 * of hints each.  Nothing is lost or handed out twice if a hint is wrong.
 *
 * A page's hint word counts the free blocks that no thread has claimed.  A page
 * with enough of them and no owner is advertised in the bitmap for its key.
 *
 *   63     48  47  46     34 33      22 21                  0
 *  +---------+----+---------+----------+---------------------+
 *  |  free   |aged|  owner  | capacity | key: layout, size   |
 *  +---------+----+---------+----------+---------------------+
 */

#define SHARC_PAGES_EMPTIED 0 /* times that a page became empty */
#define SHARC_PAGES_REFILLED 8 /* times that an empty page was claimed */
#define SHARC_NAMES_SLEEPERS 64 /* the library's: a futex for those who wait for a name */

#define SHARC_GROUP_UNITS 512
#define SHARC_BITMAPS 256
#define SHARC_GROUP_BYTES ((SHARC_GROUP_UNITS + SHARC_BITMAPS) * 64)

#define SHARC_HINT_KEY_MASK 0x3fffffULL
#define SHARC_HINT_CAPACITY_SHIFT 22
#define SHARC_HINT_OWNER_SHIFT 34
#define SHARC_HINT_OWNER_MASK (0x1fffULL << SHARC_HINT_OWNER_SHIFT)
#define SHARC_HINT_AGED (1ULL << 47) /* empty when the host last looked */
#define SHARC_HINT_FREE_SHIFT 48
#define SHARC_HINT_FREE_ONE (1ULL << SHARC_HINT_FREE_SHIFT)

#define SHARC_KEY(layout, index) ((layout) << 6 | (index))
#define SHARC_KEY_LAYOUT(key) ((key) >> 6)
#define SHARC_KEY_INDEX(key) ((key)&63)

static inline __u64 sharc_group_of(__u64 unit)
{
	return (1 + unit / SHARC_GROUP_UNITS) << SHARC_UNIT_SHIFT;
}

/* The first unit after the hints. */
static inline __u32 sharc_first_unit(__u64 arena_size)
{
	return 1 + ((arena_size >> SHARC_UNIT_SHIFT) + SHARC_GROUP_UNITS - 1) / SHARC_GROUP_UNITS;
}

/* Twice the cap, so that gaps between spans rarely refuse what would fit.  It has the hints too. */
static inline __u64 sharc_arena_size(__u64 max_bytes)
{
	__u64 units = 2 * ((max_bytes + SHARC_UNIT_SIZE - 1) >> SHARC_UNIT_SHIFT);

	return (units + 3) << SHARC_UNIT_SHIFT;
}

static inline __u64 sharc_hint_of(__u64 unit)
{
	return sharc_group_of(unit) + unit % SHARC_GROUP_UNITS * 64;
}

static inline __u32 sharc_bitmap(__u32 key)
{
	if (!SHARC_KEY_LAYOUT(key))
		return key;
	return SHARC_SIZES +
	       (SHARC_KEY_LAYOUT(key) + SHARC_KEY_INDEX(key) * 31) % (SHARC_BITMAPS - SHARC_SIZES);
}

/* The word whose bit unit % 64 advertises @unit. */
static inline __u64 sharc_advert_of(__u64 unit, __u32 key)
{
	return sharc_group_of(unit) + (SHARC_GROUP_UNITS + sharc_bitmap(key)) * 64ULL +
	       unit % SHARC_GROUP_UNITS / 64 * 8;
}

static inline __u32 sharc_hint_key(__u64 hint)
{
	return hint & SHARC_HINT_KEY_MASK;
}

static inline __u32 sharc_hint_capacity(__u64 hint)
{
	return hint >> SHARC_HINT_CAPACITY_SHIFT & 0xfff;
}

static inline __u32 sharc_hint_owner(__u64 hint)
{
	return (hint & SHARC_HINT_OWNER_MASK) >> SHARC_HINT_OWNER_SHIFT;
}

static inline __u32 sharc_hint_free(__u64 hint)
{
	return hint >> SHARC_HINT_FREE_SHIFT;
}

/* Whether enough of the page is free to be worth a claim. */
static inline _Bool sharc_hint_roomy(__u64 hint)
{
	return sharc_hint_free(hint) > sharc_hint_capacity(hint) / 8;
}

static inline _Bool sharc_hint_open(__u64 hint)
{
	return !sharc_hint_owner(hint) && sharc_hint_roomy(hint);
}

static inline _Bool sharc_hint_empty(__u64 hint)
{
	return !sharc_hint_owner(hint) && sharc_hint_free(hint) >= sharc_hint_capacity(hint);
}

/* Whoever changes a hint so has to advertise the page. */
static inline _Bool sharc_hint_opened(__u64 old, __u64 new)
{
	return sharc_hint_open(new) && !sharc_hint_open(old);
}

/* Whoever changes a hint so has to add one to SHARC_PAGES_EMPTIED. */
static inline _Bool sharc_hint_emptied(__u64 old, __u64 new)
{
	return sharc_hint_empty(new) && !sharc_hint_empty(old);
}

/* Tables */

/* Open addressing with linear probing.  A slot starts with its key, 0 if empty. */
struct sharc_map {
	__u64 slots; /* offset in the tables */
	__u32 count;
	__u16 order; /* log2 of the number of slots; 0 for none */
	__u16 width; /* log2 of the bytes in one */
};

struct sharc_side_slot {
	__u64 object;
	__u64 count; /* for a raw object, the count minus one */
};

#define SHARC_INLINE_REFERRERS 4

struct sharc_weak_slot {
	__u64 object;
	__u64 referrers[SHARC_INLINE_REFERRERS]; /* field offsets, until @more takes over */
	struct sharc_map more;
	__u64 reserved;
};

struct sharc_stripe {
	struct sharc_map side;
	struct sharc_map weak;
	__u64 spills;
	__u64 borrows;
	__u64 clearings; /* raised between clearing an object's weak fields and freeing it */
	__u64 reserved;
};

#define SHARC_MAX_STRIPES 64

static inline __u32 sharc_stripe_index(__u64 object, __u32 stripes)
{
	return (object >> 4 ^ object >> 9) & (stripes - 1);
}

/* Work queues fall into buckets, so that a death concerns only those that may be owed something. */
#define SHARC_DEBT_BUCKETS 256

static inline __u32 sharc_debt_bucket(__u64 queue)
{
	return queue * 0x9e3779b97f4a7c15ULL >> 56;
}

struct sharc_tables {
	__u32 page_size;
	__u32 classes;
	__u32 pages_end; /* no page has been made from this unit on */
	__u32 trim_at; /* ask for SHARC_OP_TRIM past this many empty pages */
	__u32 departures[SHARC_DEBT_BUCKETS]; /* of debtors; raised after their generation */
};

/* Before this many bits of its generation wrap, a client number rests until no other is free. */
#define SHARC_GENERATION_BITS 12

#define SHARC_TABLES_STRIPES 0x1000ULL
#define SHARC_TABLES_GENERATIONS 0x2000ULL /* a __u16 for each client number: how many have gone */
#define SHARC_TABLES_LAYOUTS 0x6000ULL
#define SHARC_TABLES_UNITS 0x110000ULL

_Static_assert(SHARC_TABLES_LAYOUTS + SHARC_MAX_CLASSES * sizeof(struct sharc_layout) <=
		       SHARC_TABLES_UNITS,
	       "the layouts end before the units");

/* Blocks follow the fixed part.  One crosses a multiple of the grain only if it is larger. */
#define SHARC_TABLES_GRAIN 0x10000ULL
#define SHARC_TABLES_MAX_BLOCKS (1ULL << 34) /* bytes of them */

static inline __u64 sharc_fixed_tables(__u64 arena_size)
{
	__u64 units = (arena_size >> SHARC_UNIT_SHIFT) * sizeof(struct sharc_unit);

	return SHARC_TABLES_UNITS + ((units + SHARC_TABLES_GRAIN - 1) & ~(SHARC_TABLES_GRAIN - 1));
}

/*
 * The ledger is a header and parcels, which the library hands out as it needs them.
 * Each thread has two: one for its record and its ring, and one for its table of entries.
 */

#define SHARC_MAX_THREADS 16383
#define SHARC_PARCEL_SHIFT 16 /* a parcel's offset is a multiple of the smallest size */
#define SHARC_LEDGER_LEAST (5ULL << SHARC_PARCEL_SHIFT)

/*
 * While @pause is not zero, every thread stays outside the gate.  Above these bits it has
 * the arena's extent if that has grown: the client opens so much of it, and clears them.
 */
#define SHARC_PAUSE_HOST 1ULL
#define SHARC_PAUSE_FORK 2ULL
#define SHARC_PAUSE_EXTENT (~0ULL << SHARC_UNIT_SHIFT)

struct sharc_ledger {
	__u64 pause;
	__u64 diverted; /* not zero: every call goes into the library */
	__u64 base; /* the address of the arena in the client, since entries hold addresses */
	__u64 first; /* the record with the lowest number, or 0 */
	__u64 reserved[4];
	__u64 debts[SHARC_DEBT_BUCKETS]; /* at least the items that it owes to those queues */
};

/* In a busy word: at work, but on no object's count. */
#define SHARC_BUSY_NOTHING 1
#define SHARC_CURSORS 16

/* A record's number is its offset in parcels.  Its start is <sharc/inline.h>'s struct too. */
struct sharc_record {
	__u64 stray;
	/* The host zeroes these two, after it has set @pause or @diverted, to end the inline paths. */
	__u64 mask;
	__u64 extent;
	/* The objects whose counts this thread may have left too high.  The first is inline's. */
	__u64 mark;
	__u64 busy[2];
	__u64 library[10];
	/* The thread writes @next first, so the host reads it first. */
	struct sharc_cursor_pair {
		__u64 next;
		__u64 present;
	} cursors[SHARC_CURSORS];

	__u64 following; /* the record with the next higher number, or 0 */
	__u64 table; /* its offset, plus log2 of its slots; 0 for none */
	__u64 probes; /* no entry took more to place */
	__u64 moves; /* raised after each change of @table, before the old one goes */
	__u64 reserved[4];

	__u64 head; /* posts that the host has taken */
	__u64 tail; /* twice the posts made, plus 1 while the next may or may not be true */
};

/*
 * "@field may have changed from @old to @new": the host looks, and corrects the
 * weak tables.  With a zero @field: "finish tearing down @old".
 */
struct sharc_post {
	__u64 field;
	__u64 old;
	__u64 new;
};

#define SHARC_RING_POSTS 2048
#define SHARC_RECORD_OF(number) ((__u64)(number) << SHARC_PARCEL_SHIFT)
#define SHARC_RING_OF(number) (SHARC_RECORD_OF(number) + 1024)

/*
 * An entry:
 *
 *   63 62      51   50      49        48     47           4 3    0
 *  +--+----------+------+---------+----------+--------------+------+
 *  | 0|   paid   | slow | no room | no spare |   address    | kind |
 *  +--+----------+------+---------+----------+--------------+------+
 *
 * The client has paid that much into the count of the object at the address, and holds as
 * many references, less the spare.  It always holds one, so a spare keeps nothing alive.
 * A rider relies for that on another entry of the client; see lib/object/rider.c.
 *
 *   paid  spare  no spare  no room   the inline paths may
 *   1     no     1         1         end it, and lower the count
 *   2...  no     1         0         release: leave a spare
 *   2...  yes    0         1         retain: take the spare
 *   1     no     1         0         a rider: as two rows up
 *   1     yes    0         1         an idle rider: likewise
 *
 * The flags are negative so that one XOR with an address and one test decide.  "Slow"
 * refuses all three.  Kinds 0 to 3 are scales: each counts SHARC_ENTRY_CARRY of the one
 * before.  The other kinds are notes, which pay nothing.  An object may have any number
 * of entries, in one table or in several; only their sum matters.
 */
#define SHARC_ENTRY_KIND 15ULL
#define SHARC_ENTRY_KEY ((1ULL << 48) - 1)
#define SHARC_ENTRY_NO_SPARE (1ULL << 48)
#define SHARC_ENTRY_NO_ROOM (1ULL << 49)
#define SHARC_ENTRY_SLOW (1ULL << 50)
#define SHARC_ENTRY_PAID_SHIFT 51
#define SHARC_ENTRY_PAID_MAX 4095U
#define SHARC_ENTRY_CARRY_SHIFT 11
#define SHARC_ENTRY_CARRY (1U << SHARC_ENTRY_CARRY_SHIFT)

enum sharc_entry_kind {
	SHARC_ENTRY_SCALES = 4,
	SHARC_NOTE_DYING = SHARC_ENTRY_SCALES, /* the client is tearing it down */
	SHARC_NOTE_HOOKED, /* the same, and a teardown hook has it */
	SHARC_NOTE_PAGE, /* the client may own the page that starts there */
};

/* @key is an address and a kind, and @slow is SHARC_ENTRY_SLOW or 0. */
static inline __u64 sharc_entry(__u64 key, __u64 paid, _Bool spare, __u64 slow)
{
	return key | paid << SHARC_ENTRY_PAID_SHIFT | slow | (spare ? 0 : SHARC_ENTRY_NO_SPARE) |
	       (spare || paid < 2 ? SHARC_ENTRY_NO_ROOM : 0);
}

static inline __u64 sharc_entry_address(__u64 entry)
{
	return entry & SHARC_ENTRY_KEY & ~SHARC_ENTRY_KIND;
}

/* What it has paid, in its own scale. */
static inline __u32 sharc_entry_digit(__u64 entry)
{
	return entry >> SHARC_ENTRY_PAID_SHIFT & SHARC_ENTRY_PAID_MAX;
}

static inline __u64 sharc_entry_paid(__u64 entry)
{
	return (__u64)sharc_entry_digit(entry)
	       << entry % SHARC_ENTRY_SCALES * SHARC_ENTRY_CARRY_SHIFT;
}

static inline _Bool sharc_entry_has_spare(__u64 entry)
{
	return sharc_entry_digit(entry) && !(entry & SHARC_ENTRY_NO_SPARE);
}

static inline __u64 sharc_entry_held(__u64 entry)
{
	return sharc_entry_paid(entry) - sharc_entry_has_spare(entry);
}

/* What some entries of one object add up to. */
struct sharc_holding {
	__u64 paid;
	__u64 spares;
};

static inline void sharc_holding_add(struct sharc_holding *holding, __u64 entry, __u64 address)
{
	if (sharc_entry_address(entry) != address)
		return;
	holding->paid += sharc_entry_paid(entry);
	holding->spares += sharc_entry_has_spare(entry);
}

/*
 * A table is open addressing with double hashing.  An entry never moves within one, and
 * an empty slot ends no search.  Slot 0 is never used: it is where a zero mask leads.
 *
 * The home slot goes up by just over one for each 32 bytes of address.  So neighbours
 * fill a table in order, and the odd fraction spreads objects that lie far apart.  It sets
 * one page's start 95 slots from the last one's, so that a few objects in each do not meet.
 */
#define SHARC_HOME_FACTOR 0x42f8d19ULL
#define SHARC_HOME_SHIFT 31
#define SHARC_TABLE_MIN_ORDER 9
#define SHARC_TABLE_MAX_ORDER 33
#define SHARC_TABLE_ORDER 63ULL
#define SHARC_MAX_PROBES 128

/*
 * To be masked with the table's size.  A fixed stride could be so short that every probe fell
 * among the neighbours, so it grows.  No slot comes twice, since it is odd and its growth even.
 */
static inline __u64 sharc_probe(__u64 address, __u64 probe)
{
	__u64 stride = (address >> 12) * 0x9e3779b97f4a7c15ULL >> 31 | 1;

	stride += (probe - 1) * 0x9e3779b97f4a7c16ULL;
	return (address * SHARC_HOME_FACTOR >> SHARC_HOME_SHIFT) + probe * stride;
}

/* The two are read at different moments, and a live object has at least one reference. */
static inline __u64 sharc_count_less_spares(__u64 count, __u64 spares)
{
	return count > spares ? count - spares : !!count;
}

#endif
