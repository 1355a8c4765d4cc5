/* SPDX-License-Identifier: MIT */
/*
 * The library's own state, and its parts for each other.
 *
 * Locks, in order: a heap's adopt_lock; those that a fork holds, which are the events',
 * the trace's and sharc__lock (the list of heaps, their classes and seats); the gate;
 * and the lock of a link.
 */
#ifndef SHARC_INTERNAL_H
#define SHARC_INTERNAL_H

#include <sharc.h>
#include <uapi/layout.h>

#include "link.h"
#include "report.h"
#include "tagged.h"
#include "trace.h"

#pragma GCC visibility push(hidden)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define hot_inline static inline __attribute__((always_inline))
#define out_of_line __attribute__((noinline))

#define load(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define store(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define cas(word, old, new) \
	__atomic_compare_exchange_n(word, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)
/* Stands for a full fence, because the other side of each pair calls membarrier(). */
#define light_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

typedef __u32 u32;
typedef __u64 u64;

/* A thread's number is its slot here, and its record in every ledger.  Slot 0 is none. */
#define SLOTS (SHARC_MAX_THREADS + 1)
#define LARGEST_PAGE 65536
#define BINS 32768
#define BIN_NONE 0 /* always empty; then one for each size of object without fields */
#define BIN_PAGES 16
#define FAST_SIZE 64 /* the largest object that the fast paths make */

enum builtin {
	/* The first are the kinds of values. */
	BUILTIN_CELL = 8,
	BUILTIN_QUEUE,
	BUILTINS
};

/* Class flags that only the library may use. */
#define CLASS_INTERNAL 0x40000000u
#define CLASS_WIDE_TAIL 0x80000000u /* each field of the tail has a plain word after it */

/* See debt.c. */
struct debts {
	pthread_mutex_t lock; /* taken inside the gate */
	struct debt **buckets;
	struct debt *only; /* the bucket while there are no others */
	size_t size;
	size_t count;
};

struct sharc_heap {
	/* A fork wipes the pages that these are in.  The odd sizes are as in struct seat. */
	char gap_before[LARGEST_PAGE + 0x700];
	struct seat *seats[SLOTS];
	char gap_after[LARGEST_PAGE + 0xe00];

	char *base;
	const char *tables;
	char *ledger;
	const struct sharc_layout *layouts;
	const struct sharc_unit *units;
	u64 size;
	u64 rc_one;
	u64 policy; /* ENTRY_NO_SPARE if no object keeps a spare unit, else 0 */
	u32 rc_shift;
	u32 page_size;
	u32 id; /* this process, in isa words */
	u64 birth; /* greater for a heap that this process opened later */
	bool hooked; /* some class has hooks */
	bool attentive; /* @hooked or @trace: the long way sees every call */
	bool finalizes; /* some class has a finalizer */
	bool zombies;
	bool strict; /* the kernel does not overcommit: see sharc__populate() */
	bool hostless; /* nobody is left to thaw anything */
	bool closing;

	struct link link;
	pthread_mutex_t adopt_lock;
	struct events *events;
	struct debts debts;
	struct trace_file *trace; /* NULL unless SHARC_TRACE is set */
	int trace_fd;
	struct file_id trace_id;
	const sharc_class *builtins[BUILTINS];
	const sharc_class *bytes;

	/* Under sharc__lock. */
	sharc_heap *next;
	u64 serial; /* changes when the seats go: at the last close, and in a forked child */
	unsigned int opens;
	pthread_t closer; /* while @closing */
	u32 bins;
	u32 top_class;
	bool forking;
	int unborn; /* while @forking: the descriptor of the child's session, or -errno */
	struct forfeit *forfeit; /* in a child that could not get its references */
	sharc_class *classes[SHARC_MAX_CLASSES];
};

struct sharc_class {
	sharc_heap *heap;
	/* What a new object starts with. */
	u64 isa;
	u64 size;
	u64 entry;
	u32 bin; /* for sharc_new()'s fast path, or BIN_NONE */
	u32 number;

	const struct sharc_layout *layout;
	const char *name;
	enum sharc_kind kind;
	void (*finalize)(void *object);
	const struct sharc_hooks *hooks; /* NULL, or @own_hooks */
	struct sharc_hooks own_hooks;
	uint16_t bins[SHARC_SIZES]; /* by block size; 0 until first used */
};

/* The pages that a thread allocates from, for one size and layout. */
struct bin {
	u32 key;
	u32 cursor; /* the unit at which the search for a page goes on */
	u32 grant; /* pages to ask for next */
	u32 count;
	u32 units[BIN_PAGES]; /* oldest first */
	void **stack; /* NULL, and then the free blocks that it has claimed in them */
};

/* A seat's claim on ledger entries; see bias.c. */
struct bias {
	u64 tag; /* entries with this tag take plain stores.  Any thread may make it TAG_NONE. */
	u64 alive; /* the tag that others have to revoke, or 0 */
	/* The rest is the owner's. */
	u64 mint; /* the tag to leave in entries, or 0 */
	u64 last;
	u32 patience;
	u32 countdown; /* entries to change by CAS before it takes a new tag */
};

/* One thread's place in one heap.  It passes to the next thread that gets the slot. */
struct seat {
	void *const no_stack; /* what the top of a bin is until it has one */
	/* Ledgers and pages are busiest at their start, and equal offsets fight over a cache set. */
	char gap[0x900 - sizeof(void *)];
	struct sharc_record *record;
	char *base;
	__u64 *entries;
	const struct sharc_layout *layouts;
	u64 plain_isa; /* without its class: an object that needs no teardown; see count.c */
	u64 rc_one;
	u64 fast_policy; /* the heap's policy, unless it is attentive: then 0 */
	struct bias bias;
	sharc_heap *heap;
	struct sharc_post *ring;
	u32 slot;
	u32 top_bin;
	u64 flush_at; /* the post before which the host has to hear of the others */
	u64 posted_bytes; /* of objects whose freeing waits in the ring */
	u64 first_dying, last_dying; /* linked through their notes */
	bool draining;
	bool finalizing;
	bool must_flush;
	uintptr_t tops[BINS]; /* of each bin's stack, counted from the seat */
	struct bin bins[BINS];
	uint16_t bin_of[]; /* for each unit: the bin that has it, or BIN_NONE */
};

/* The heap that a slot's thread used last, so that the fast paths need not look for it. */
struct recent {
	_Alignas(64) char *base;
	u64 size; /* 0 for none.  Whoever closes a heap clears it. */
	struct seat *seat;
};

struct thread {
	struct recent *recent; /* its slot's */
	u32 slot;
	uint8_t failed_spins; /* in a row, on any queue */
	uint8_t spins_to_skip;
	bool last_received; /* and did not send */
	char *error;
};

extern __thread struct thread sharc__self __attribute__((tls_model("initial-exec")));
extern pthread_mutex_t sharc__lock;
extern sharc_heap *sharc__heaps;

/* map.c: arenas are aligned to a GiB, so a table by GiB finds an address's heap. */
#define ADDRESS_BITS 48
#define REGION_SHIFT 30
#define REGIONS (1 << (ADDRESS_BITS - REGION_SHIFT))

/* The margins let whole pages around the rest be wiped by a fork. */
extern struct regions {
	char before[LARGEST_PAGE + 0x600];
	struct recent recents[SLOTS];
	sharc_heap *table[REGIONS];
	char after[LARGEST_PAGE];
} sharc__regions;

hot_inline sharc_heap *heap_of(const void *address)
{
	uintptr_t region = (uintptr_t)address >> REGION_SHIFT;

	return likely(region < REGIONS) ? sharc__regions.table[region] : NULL;
}

/* False in a child that did not get a copy of the references. */
static inline bool is_attached(const sharc_heap *heap)
{
	return heap_of(heap->base) == heap;
}

int sharc__map_heap(sharc_heap *heap, const struct descriptors *fds);
int sharc__map_ledger(sharc_heap *heap, const struct descriptors *fds);
void sharc__map_inherit(sharc_heap *heap, bool inherit);
void sharc__unmap_heap(sharc_heap *heap);
/*
 * Where the kernel does not overcommit, touching a shared page that it has not promised
 * raises SIGBUS.  This takes the pages of a range beforehand, or gives false.
 */
bool sharc__populate(const sharc_heap *heap, void *start, size_t size);
void sharc__free_handle(sharc_heap *heap);
/* Zeroed memory that is taken as it is touched, and that no child gets; or NULL. */
void *sharc__map_private(size_t size);

hot_inline struct sharc_header *header_of(const void *object)
{
	return (struct sharc_header *)object - 1;
}

hot_inline __u64 *isa_of(const void *object)
{
	return &header_of(object)->isa;
}

hot_inline u64 size_of(const void *object)
{
	return load(&header_of(object)->aux) & SHARC_OFFSET_MASK;
}

hot_inline u64 offset_in(const sharc_heap *heap, const void *address)
{
	return (const char *)address - heap->base;
}

/* Whether a block starts at @object, by the word of the tables.  It may be free. */
static inline bool is_block(const sharc_heap *heap, const void *object)
{
	u64 at = offset_in(heap, object), aux = SHARC_AUX_OF(at);

	return aux < heap->size &&
	       sharc_container(&heap->units[aux >> SHARC_UNIT_SHIFT], aux, heap->page_size) == at;
}

/* The isa of any address, or 0 if no block of @heap starts there.  @heap may be NULL. */
static inline u64 checked_isa(const sharc_heap *heap, const void *object)
{
	return heap && is_block(heap, object) ? load(isa_of(object)) : 0;
}

static inline struct sharc_ledger *ledger_of(const sharc_heap *heap)
{
	return (struct sharc_ledger *)heap->ledger;
}

static inline const __u32 *fields_of(const sharc_heap *heap, const struct sharc_layout *layout)
{
	return (const __u32 *)(heap->tables + layout->fields);
}

/* heap.c */
/* Copies a struct of the caller's size into one of the library's. */
int sharc__copy_in(void *ours, size_t our_size, const void *theirs, size_t size, const char *what);
/* sharc__link_call() for a heap.  The second form reports a failure. */
int sharc__call(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd);
int sharc__request(sharc_heap *heap, unsigned int op, struct sharc_cmd *cmd, const char *what);
/* Takes the number that the host gave this process. */
void sharc__set_id(sharc_heap *heap, u32 id);

/* thread.c */
/* Makes sure that this thread's exit is seen. */
void sharc__watch_thread(void);
struct seat *sharc__make_seat(sharc_heap *heap);
void sharc__free_seats(sharc_heap *heap);
/* In a forked child: the other threads are gone. */
void sharc__forget_threads(void);

/* Makes the heap of @address the recent one.  False unless this thread has a seat there. */
hot_inline bool turn_to(const void *address)
{
	const sharc_heap *heap = heap_of(address);
	struct seat *seat = heap ? heap->seats[sharc__self.slot] : NULL;
	struct recent *recent = sharc__self.recent;

	if (seat) {
		recent->base = heap->base;
		recent->seat = seat;
		store(&recent->size, heap->size);
	}
	return seat;
}

/* Needs sharc__lock. */
#define for_each_seat(heap, seat)                                       \
	for (u32 slot_ = 1; slot_ <= ledger_of(heap)->threads; slot_++) \
		if (((seat) = (heap)->seats[slot_]))

/* NULL, with the failure reported, only if there are too many threads or no memory. */
hot_inline struct seat *seat_in(sharc_heap *heap)
{
	struct seat *seat = heap->seats[sharc__self.slot];

	return likely(seat) ? seat : sharc__make_seat(heap);
}

/* For calls that cannot fail. */
_Noreturn void sharc__no_seat(void);

hot_inline struct seat *must_seat_in(sharc_heap *heap)
{
	struct seat *seat = seat_in(heap);

	if (unlikely(!seat))
		sharc__no_seat();
	return seat;
}

/* fork.c */
int sharc__watch_forks(void);

/* forfeit.c */
#define FORFEIT_FORMAT "fork() could not give this process its references in heap \"%s\": %s"
/* Unmaps the heap, and has every later use of its addresses reported, until the second call. */
void sharc__forfeit(sharc_heap *heap, int error);
void sharc__end_forfeit(sharc_heap *heap);

/* event.c */
/* fork() holds this, so that a child finds the watches whole. */
extern pthread_mutex_t sharc__events_lock;
/* With @inherited, also drops the references that the parent's watches had. */
void sharc__free_events(sharc_heap *heap, bool inherited);

/* debt.c.  At a close, and in a forked child. */
void sharc__forget_debts(sharc_heap *heap);

/* trace.c */
extern pthread_mutex_t sharc__trace_lock;
void sharc__trace_start(sharc_heap *heap);
void sharc__trace_stop(sharc_heap *heap);
void sharc__trace(sharc_heap *heap, const void *object, enum trace_kind kind);
/* Writes where this process last released @object; false if that is not known. */
bool sharc__trace_last_release(sharc_heap *heap, const void *object, char *text, size_t size);

/* After the process has gained a reference, or before it gives one up.  Outside the gate. */
hot_inline void trace(sharc_heap *heap, const void *object, enum trace_kind kind)
{
	if (unlikely(heap->trace))
		sharc__trace(heap, object, kind);
}

/* class.c */
/* Makes this process's record of a class if need be; NULL if there is no memory. */
sharc_class *sharc__class_at_locked(sharc_heap *heap, u32 number);
const sharc_class *sharc__builtin(sharc_heap *heap, unsigned int slot,
				  const struct sharc_class_desc *desc);
/* The bin for objects of @cls with blocks of size @index, or BIN_NONE. */
u32 sharc__class_bin(const sharc_class *cls, u32 index);
/* After a change to the heap's id or to any hooks.  Needs sharc__lock. */
void sharc__refresh_classes(sharc_heap *heap);
void sharc__free_classes(sharc_heap *heap);
const struct sharc_hooks *sharc__class_hooks(const sharc_heap *heap, u32 number);

/* NULL unless @object is of a class with hooks.  @heap is the one that it is in, or NULL. */
hot_inline const struct sharc_hooks *hooks_of(const sharc_heap *heap, const void *object)
{
	u64 isa = heap && unlikely(load(&heap->hooked)) ? checked_isa(heap, object) : 0;

	return sharc_isa_valid(isa) ? sharc__class_hooks(heap, sharc_isa_class(isa)) : NULL;
}

/* page.c */
/* For the results of the commands that make pages and spans. */
static inline bool lacks_room(int error)
{
	return error == -ENOSPC || error == -ENOMEM;
}

/* Fills a bin that is empty, and waits if the gate is shut.  Gives 0 or -errno. */
int sharc__refill(struct seat *seat, u32 number, u32 key);
/* Frees a small block.  Inside the gate. */
void sharc__free_block(struct seat *seat, void *object, u64 isa);
void sharc__return_pages(struct seat *seat);
void sharc__free_bins(struct seat *seat);

/* count.c */
/* Reports the use of something that is not a live object, and says what it is. */
int sharc__dead(const char *operation, const void *object);

/* teardown.c */
/*
 * Runs the finalizers that the host has for this process.  Gives how many; -ECANCELED
 * if one of them closed the heap; or another -errno.
 */
int sharc__adopt(sharc_heap *heap);

/* field.c */
int sharc__encode(sharc_heap *heap, const void *value, uint64_t *bits);

hot_inline void *sharc__decode(const sharc_heap *heap, uint64_t bits)
{
	if (bits & SHARC_TAGGED)
		return sharc__tagged_from_plain(bits);
	return bits ? heap->base + sharc_target(bits) : NULL;
}

/* weak.c.  Passes the cell on, since nothing knows a variable's address. */
void sharc__weak_move_variable(sharc_weak *to, sharc_weak *from);

/* name.c */
/* As sharc__check_name(), and refuses the names that are the library's. */
int sharc__check_own_name(const char *name, const char *of);
/* As the public calls, but for any name. */
int sharc__publish(sharc_heap *heap, const char *name, void *value, unsigned int flags);
void *sharc__lookup(sharc_heap *heap, const char *name);
int sharc__associate_in(sharc_heap *heap, void *owner, uint64_t key, void *value,
			unsigned int flags);
void *sharc__associated(sharc_heap *heap, const void *owner, uint64_t key, unsigned int *flags);
int sharc__dissociate_all(sharc_heap *heap, void *owner);
/* Drops the associations of @owner.  Call settle() afterwards. */
int sharc__unbind_all(struct seat *seat, u64 owner, unsigned int flags);

#pragma GCC visibility pop

#endif
