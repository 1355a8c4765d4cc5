/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The core's parts, for each other.  Whatever comes from the arena or a ledger
 * is hostile: it is read once, and checked against the tables before use.
 */
#ifndef SHARC_CORE_INTERNAL_H
#define SHARC_CORE_INTERNAL_H

#include "binding.h"
#include "ledger.h"

/* heap.c */
void heap_damage(struct heap *heap, const char *cause);
/* Gives -EINPROGRESS until all that was dead or dying at some moment is dealt with. */
int heap_settle(struct heap *heap);
/* The same, with what the threads have posted. */
int heap_catch_up(struct heap *heap);
/* Writes to the host's own log. */
void heap_warn(struct heap *heap, const char *what, const char *cause);
bool name_is_valid(const char name[SHARC_NAME_SIZE]);
int op_sync(struct core_request *request);
int op_wait(struct core_request *request);

/* vec.c */
int vec_push(struct heap *heap, struct vec *vec, u64 item);
void vec_free(struct heap *heap, struct vec *vec);

/* table.c: zeroed blocks of 2^@order bytes in the tables; 0 if there is no memory. */
u64 table_alloc(struct heap *heap, u32 order);
void table_free(struct heap *heap, u64 block, u32 order);
/* The order of a block for @size bytes and a NUL. */
u32 table_order(size_t size);
/* A new block of that order, with a copy of @data. */
u64 table_copy(struct heap *heap, const void *data, size_t size);

/* map.c.  A slot's address is valid until the map next changes. */
struct map_kind {
	u16 width;
	u16 first_order;
};

void *map_find(struct heap *heap, const struct sharc_map *map, u64 key);
/* Finds @key, or adds it in a zeroed slot; NULL if there is no memory. */
void *map_insert(struct heap *heap, struct sharc_map *map, struct map_kind kind, u64 key);
/* May move a later slot to the place of this one. */
void map_remove(struct heap *heap, struct sharc_map *map, u64 key);
void map_shrink(struct heap *heap, struct sharc_map *map);
void map_free(struct heap *heap, struct sharc_map *map);
/* The first slot in use from *@index on, or NULL. */
void *map_next(struct heap *heap, const struct sharc_map *map, u64 *index);

#define for_each_slot(heap, map, index, slot) \
	for ((index) = 0; ((slot) = map_next(heap, map, &(index))); (index)++)

static inline struct sharc_stripe *stripe_of(struct heap *heap, u64 object)
{
	return &heap->stripes[sharc_stripe_index(object, heap->config.stripes)];
}

/* class.c */
int class_init(struct heap *heap);
void class_exit(struct heap *heap);
bool class_finalized_by(struct heap *heap, u32 number, const struct client *client);
/* Adds @delta for each finalizer that @client has. */
void class_count_finalizers(struct heap *heap, const struct client *client, int delta);
int op_class(struct core_request *request);
int op_finalizer(struct core_request *request);

/* Bytes, for a number that is not a class. */
static inline struct class_info *class_at(struct heap *heap, u64 number)
{
	return (struct class_info *)heap->classes.items[number < heap->classes.count ? number : 0];
}

/* page.c and span.c */
/* Call page_count_freed() before anything else looks at the page's hint. */
void page_free_block(struct heap *heap, u64 object);
void page_count_freed(struct heap *heap);
/* Makes a page's hint true again, and takes the page from @owner. */
void page_mend(struct heap *heap, u32 index, u32 owner);
u32 page_free_blocks(struct heap *heap, u32 index);
void page_advertise(struct heap *heap, u32 index, u64 hint);
int op_pages(struct core_request *request);
void span_free(struct heap *heap, u32 index);
int op_large(struct core_request *request);

/* trim.c */
#define UNIT_WARM 0x1 /* a span that is free but kept */
#define UNIT_AGED 0x2
#define UNIT_RETIRING 0x4
#define UNIT_WITHDRAWN 0x8 /* a page that no client may claim */

void trim_init(struct heap *heap);
void trim_all(struct heap *heap);
/* Committed, and not merely kept for reuse. */
u32 trim_units_in_use(struct heap *heap);
void trim_tick(struct heap *heap);
/* Fresh memory was needed for @units. */
void trim_missed(struct heap *heap, struct cache *cache, u32 units);
/* Frees what can be freed because memory ran out; 0 or -EINPROGRESS. */
int trim_for_room(struct heap *heap);
int op_trim(struct core_request *request);

/* count.c */
u64 count_total(struct heap *heap, u64 object, u64 isa);
/* Adds to a live object's count and marks it shared.  -ESTALE or -ENOMEM change nothing. */
int count_raise(struct heap *heap, u64 object, u64 units);
/* At zero the host tears the object down. */
void count_lower(struct heap *heap, u64 object, u64 units);
/* For a block whose isa is at @word.  True if it is now dying, and the caller's to tear down. */
bool count_lower_any(struct heap *heap, u64 object, u64 *word, u64 units);
int op_spill(struct core_request *request);
int op_borrow(struct core_request *request);
int op_raw(struct core_request *request);
int op_count(struct core_request *request);

/* count_lower_any(), but most counts are all inline and take one CAS. */
static __always_inline bool count_lower_block(struct heap *heap, u64 object, u64 units)
{
	u64 state = SHARC_ISA_MAGIC_MASK | SHARC_ISA_HAS_SIDE | SHARC_ISA_PINNED;
	u64 *word = arena_at(heap, SHARC_ISA_OF(object)), isa = shared_load(word);
	u64 count = isa >> heap->rc_shift, new = isa - (units << heap->rc_shift);

	if (count == units)
		new = sharc_isa_with_owner(new, SHARC_OWNER_HOST);
	/* A private object too, since a survivor may try to retain it through a bare pointer. */
	if (likely((isa & state) == SHARC_ISA_MAGIC && units - 1 < count &&
		   shared_cas(word, &isa, new)))
		return count == units;
	return count_lower_any(heap, object, word, units);
}

/* weak.c */
/* 0 unless @field is a weak field. */
u64 weak_field_target(struct heap *heap, u64 field);
/* Registers or unregisters a field with both targets, by what it has named since the post. */
void weak_reconcile(struct heap *heap, const struct sharc_post *post, u64 now);
void weak_unregister(struct heap *heap, u64 object, u64 field);
bool weak_is_registered(struct heap *heap, u64 object, u64 field);
void weak_clear(struct heap *heap, const struct object *object);
/* With heap->lost_weak: clears or registers every weak field in the arena. */
void weak_rebuild(struct heap *heap);
/* Steps through an entry's referrers; start *@index at 0.  Gives 0 at the end. */
u64 weak_next_referrer(struct heap *heap, const struct sharc_weak_entry *entry, u64 *index);

/* ring.c */
void ring_drain_client(struct client *client);
void ring_drain_all(struct heap *heap);
int op_flush(struct core_request *request);

/* teardown.c */
#define TEARDOWN_SKIP 1ULL /* run no finalizer for it, nor for what dies with it */

/* @object is dying and the host owns it.  TEARDOWN_SKIP may be added. */
void teardown_queue(struct heap *heap, u64 object);
/* The same, or frees it at once if it can.  Call page_count_freed() afterwards. */
void teardown_in_unit(struct heap *heap, u64 object, const struct sharc_unit *unit);
/* Takes over @object if it is dying in the hands of @client, or private to it. */
void teardown_take(struct client *client, u64 object, bool private_too);
/* Spends @budget; true once everything that was queued has been freed or is due. */
bool teardown_step(struct heap *heap, s64 *budget);
/* Makes @client the owner of @object.  False unless that is dying in the host's hands. */
bool teardown_hand_over(struct client *client, u64 object);

/* due.c */
int due_add(struct heap *heap, const struct object *object);
/* The heap is full: queues the older half for teardown.  False if there are none. */
bool due_skip_oldest(struct heap *heap);
/* A client has left: queues those for which nobody has a finalizer any more. */
void due_drop_unclaimed(struct heap *heap);
void due_forget(struct heap *heap);
int op_adopt(struct core_request *request);

#define for_each_due_class(heap, info) for ((info) = (heap)->due; (info); (info) = (info)->due.next)

/* client.c and reap.c */
/* The client with the lowest number above @id, or NULL. */
struct client *client_after(struct heap *heap, u64 id);
/* Lets clients see that what it owed to their work queues is up for taking. */
void client_announce_end(struct client *client);
void client_remove(struct client *client);
/* Spends @budget; true once each dead client is refunded.  Without memory, one may remain. */
bool reap_step(struct heap *heap, s64 *budget);
int op_drop(struct core_request *request);

/* repair.c */
int repair_suspect(struct heap *heap, u64 object);
/* No client may be partly refunded. */
void repair_step(struct heap *heap);

/* name.c */
int op_publish(struct core_request *request);
int op_lookup(struct core_request *request);
int op_associate(struct core_request *request);
int op_associated(struct core_request *request);
int op_dissociate(struct core_request *request);
int op_id(struct core_request *request);
int op_resolve(struct core_request *request);

/* watch.c */
/* Takes the binding of a watch, and gives its client the notice. */
void watch_fire(struct heap *heap, struct binding *binding);
void watch_name_published(struct heap *heap, const struct binding_key *name);
/* Tells those who listen that a peer has gone, or that finalizers are due. */
void watch_broadcast(struct heap *heap, bool due);
/* Fires the watches on words of the objects whose sharc_debt_bucket() is in @buckets. */
void watch_debts_due(struct heap *heap, const u64 *buckets);
void watch_tick(struct heap *heap);
void watch_forget(struct client *client);
int op_watch(struct core_request *request);
int op_signal(struct core_request *request);
int op_notices(struct core_request *request);

/* log.c */
#define JOURNAL_ENTRIES 512

int log_init(struct heap *heap);
void log_exit(struct heap *heap);
void log_tick(struct heap *heap);
/* @client may be NULL.  The caller holds the heap lock, shared or not. */
void log_step(struct heap *heap, const struct client *client, u32 kind, u64 object, u64 isa,
	      u64 value);
void log_departure(struct client *client);
void log_skipped(struct heap *heap, const struct object *object);
int op_report(struct core_request *request);
int op_log(struct core_request *request);

/* text.c: appends to a buffer, and drops what does not fit. */
struct text {
	char *bytes;
	size_t length;
	size_t room;
};

__printf(2, 0) void text_vadd(struct text *text, const char *format, va_list arguments);
__printf(2, 3) void text_add(struct text *text, const char *format, ...);
/* A user's name, as one word of printable ASCII. */
void text_add_name(struct text *text, const char *name);

/* stats.c, check.c, dump.c and scan.c */
void stats_gather(struct heap *heap, struct sharc_counters *counters);
int op_stats(struct core_request *request);
int op_check(struct core_request *request);
int op_dump(struct core_request *request);
int op_scan(struct core_request *request);

#endif
