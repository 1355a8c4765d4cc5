/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The core's parts, for each other.  Whatever comes from the arena or a ledger
 * is hostile: it is read once, and checked against the tables before use.
 */
#ifndef SHARC_CORE_INTERNAL_H
#define SHARC_CORE_INTERNAL_H

#include "core.h"

static inline bool bit_get(const u64 *bits, u64 index)
{
	return bits[index / 64] >> index % 64 & 1;
}

static inline void bit_set(u64 *bits, u64 index)
{
	bits[index / 64] |= 1ULL << index % 64;
}

static inline void bit_clear(u64 *bits, u64 index)
{
	bits[index / 64] &= ~(1ULL << index % 64);
}

/* For loops whose single steps are short. */
static inline void breathe(u64 step)
{
	if (unlikely(step % 4096 == 4095))
		host_yield();
}

/* heap.c */
void heap_damage(struct heap *heap, const char *cause);
/* Gives -EINPROGRESS until all that was dead or dying at some moment is dealt with. */
int heap_settle(struct heap *heap);
/* The same, with what the threads have posted. */
int heap_catch_up(struct heap *heap);
bool name_is_valid(const char name[SHARC_NAME_SIZE]);
int op_sync(struct request *request);
int op_wait(struct request *request);

/* vec.c */
int vec_push(struct heap *heap, struct vec *vec, u64 item);
void vec_free(struct heap *heap, struct vec *vec);

/* window.c: words of the arena and of the ledgers' records and rings. */
u64 *window_fill(struct heap *heap, struct window *window, struct host_file *file, u64 offset);
void windows_close(struct heap *heap);
/* Counts a failed CAS.  False once it has failed more often than fair contention explains. */
bool cas_may_retry(struct heap *heap, u32 *tries);
/* Atomically clears and then sets bits; gives the old word. */
u64 word_change(struct heap *heap, u64 *word, u64 clear, u64 set);
u64 word_add(struct heap *heap, u64 *word, u64 delta);

/* Valid until the next call.  A word in a hole reads as zero, and forgets what is written. */
static __always_inline u64 *word_at(struct heap *heap, struct host_file *file, u64 offset)
{
	u64 start = offset & ~(u64)(HOST_WINDOW - 1);
	u64 hash = (start + (unsigned long)file) * 0x9e3779b97f4a7c15ULL;
	struct window *window = &heap->windows[hash >> 58];

	if (unlikely(window->file != file || window->offset != start))
		return window_fill(heap, window, file, offset);
	return window->words + offset % HOST_WINDOW / 8;
}

static inline u64 *arena_at(struct heap *heap, u64 offset)
{
	return word_at(heap, heap->arena, offset);
}

static inline u64 arena_load(struct heap *heap, u64 offset)
{
	u64 *word = arena_at(heap, offset);

	return shared_load(word);
}

static inline void arena_store(struct heap *heap, u64 offset, u64 value)
{
	u64 *word = arena_at(heap, offset);

	shared_store(word, value);
}

static inline u64 ledger_load(struct client *client, u64 offset)
{
	u64 *word = word_at(client->heap, client->ledger, offset);

	return shared_load(word);
}

static inline void ledger_store(struct client *client, u64 offset, u64 value)
{
	u64 *word = word_at(client->heap, client->ledger, offset);

	shared_store(word, value);
}

#define RECORD_WORD(thread, member) \
	(SHARC_RECORD_OF(thread) + offsetof(struct sharc_record, member))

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
int op_class(struct request *request);
int op_finalizer(struct request *request);

/* Bytes, for a number that is not a class. */
static inline struct class_info *class_at(struct heap *heap, u64 number)
{
	return (struct class_info *)heap->classes.items[number < heap->classes.count ? number : 0];
}

/* space.c: runs of units. */
/* The first unit in use from @index on, or 0. */
u32 unit_next(struct heap *heap, u64 index);
/* Commits the entries of the first @described units, and gives the first unit or -errno. */
s64 space_take(struct heap *heap, u32 count, u32 described);
void space_give(struct heap *heap, u32 first, u32 count);

static inline u64 space_offset(u64 index)
{
	return SHARC_TABLES_UNITS + index * sizeof(struct sharc_unit);
}

/* The entry of a unit that space_take() has described. */
static inline struct sharc_unit *space_entry(struct heap *heap, u64 index)
{
	return host_table(heap, space_offset(index));
}

/* NULL for a unit that is neither a page, nor a span, nor a span's tail. */
static inline struct sharc_unit *unit_at(struct heap *heap, u64 index)
{
	struct sharc_unit *unit;

	if (index >= heap->used_end || !bit_get(heap->used, index))
		return NULL;
	unit = space_entry(heap, index);
	return unit && unit->kind != SHARC_UNIT_FREE ? unit : NULL;
}

static inline u64 unit_start(u64 index)
{
	return index << SHARC_UNIT_SHIFT;
}

static inline u64 unit_of(u64 object)
{
	return SHARC_AUX_OF(object) >> SHARC_UNIT_SHIFT;
}

/* The units that a page or span covers. */
static inline u32 unit_extent(const struct sharc_unit *unit)
{
	return unit && unit->kind == SHARC_UNIT_SPAN ? unit->size : 1;
}

/* Visits each page and span. */
#define for_each_unit(heap, index)                  \
	for ((index) = unit_next(heap, 0); (index); \
	     (index) = unit_next(heap, (u64)(index) + unit_extent(unit_at(heap, index))))

/* object.c */
struct object {
	u64 at;
	u64 isa;
	u64 room; /* the most that its block can hold */
	u64 last; /* the last block of its unit */
	const struct class_info *shape; /* where its fields are, by the word of the tables */
};

/* False unless a block starts at @at; it may be free.  The first form reads only the tables. */
bool object_locate(struct heap *heap, u64 at, struct object *object);
bool object_read(struct heap *heap, u64 at, struct object *object);
/* Steps to the next block whose isa is set.  Start from a zeroed @object. */
bool object_next(struct heap *heap, struct object *object, bool only_with_fields);
u64 object_size(struct heap *heap, const struct object *object);
bool field_is_weak(struct heap *heap, u64 field);
/* Sets isa bits of a live object, or gives -ESTALE. */
int object_mark(struct heap *heap, u64 at, u64 bits);

/* As object_next() from @at, which need not be a block any more. */
bool object_after(struct heap *heap, u64 at, struct object *object);

#define for_each_object(heap, object) for ((object)->at = 0; object_next(heap, object, false);)
#define for_each_container(heap, object) for ((object)->at = 0; object_next(heap, object, true);)

/* The first field from @index on that may be outside a hole; perhaps past the last. */
u64 field_skip_hole(struct heap *heap, const struct object *object, u64 index);

/* The field to read after @index, which is at @at.  Reading a hole could fill it. */
static inline u64 field_after(struct heap *heap, const struct object *object, u64 index, u64 at)
{
	return likely((at + 16) % HOST_WINDOW >= 16) ? index + 1 :
						       field_skip_hole(heap, object, index + 1);
}

struct field {
	u64 count;
	u64 index;
	u64 at;
	u64 bits;
	u32 kind;
};

static inline bool field_next(struct heap *heap, const struct object *object, struct field *field)
{
	const struct class_info *shape = object->shape;

	while (field->index < field->count) {
		u64 place = sharc_field_at(shape->layout, shape->fields, field->index);

		field->at = object->at + (place & ~(u64)SHARC_FIELD_KIND);
		field->kind = place & SHARC_FIELD_KIND;
		field->bits = arena_load(heap, field->at);
		field->index = field_after(heap, object, field->index, field->at);
		if (sharc_target(field->bits))
			return true;
	}
	return false;
}

/* Visits the fields that name an object. */
#define for_each_field(heap, object, field)                                                     \
	for ((field)->index = 0, (field)->count = sharc_field_count((object)->shape->layout,    \
								    object_size(heap, object)); \
	     field_next(heap, object, field);)

/* page.c and span.c */
/* Call page_count_freed() before anything else looks at the page's hint. */
void page_free_block(struct heap *heap, u64 object);
void page_count_freed(struct heap *heap);
/* Makes a page's hint true again, and takes the page from @owner. */
void page_mend(struct heap *heap, u32 index, u32 owner);
u32 page_free_blocks(struct heap *heap, u32 index);
void page_advertise(struct heap *heap, u32 index, u64 hint);
int op_pages(struct request *request);
void span_free(struct heap *heap, u32 index);
int op_large(struct request *request);

/* trim.c */
#define UNIT_WARM 0x1 /* a span that is free but kept */
#define UNIT_AGED 0x2
#define UNIT_RETIRING 0x4
#define UNIT_WITHDRAWN 0x8 /* a page that no client may claim */

void trim_init(struct heap *heap);
void trim_all(struct heap *heap);
void trim_tick(struct heap *heap);
/* Fresh memory was needed for @units. */
void trim_missed(struct heap *heap, struct cache *cache, u32 units);
/* Frees what can be freed because memory ran out; 0 or -EINPROGRESS. */
int trim_for_room(struct heap *heap);
int op_trim(struct request *request);

/* count.c */
u64 count_total(struct heap *heap, u64 object, u64 isa);
/* Adds to a live object's count and marks it shared.  -ESTALE or -ENOMEM change nothing. */
int count_raise(struct heap *heap, u64 object, u64 units);
/* At zero the host tears the object down. */
void count_lower(struct heap *heap, u64 object, u64 units);
/* For a block whose isa is at @word.  True if it is now dying, and the caller's to tear down. */
bool count_lower_any(struct heap *heap, u64 object, u64 *word, u64 units);
int op_spill(struct request *request);
int op_borrow(struct request *request);
int op_raw(struct request *request);
int op_count(struct request *request);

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
/* Registers or unregisters @field with both targets, according to what it names now. */
void weak_reconcile(struct heap *heap, u64 field, u64 old, u64 target);
void weak_unregister(struct heap *heap, u64 object, u64 field);
bool weak_is_registered(struct heap *heap, u64 object, u64 field);
void weak_clear(struct heap *heap, const struct object *object);
/* With heap->lost_weak: clears or registers every weak field in the arena. */
void weak_rebuild(struct heap *heap);
/* Steps through an entry's referrers; start *@index at 0.  Gives 0 at the end. */
u64 weak_next_referrer(struct heap *heap, const struct sharc_weak_entry *entry, u64 *index);

/* ledger.c */
#define UNIT_ENTRIES (SHARC_UNIT_SIZE / 32)

/* The next record after @thread that may be in use, or 0.  Start from 0. */
u32 ledger_next_thread(struct client *client, u32 thread);
/* Zero for a client that is being reaped. */
u64 ledger_entry(struct client *client, u64 object);
/* Reads into heap->scratch the first unit from *@unit on that may have entries. */
bool ledger_next_unit(struct client *client, u64 *unit);
/* The block that has the entry for arena offset @at, or 0. */
u64 ledger_block(struct heap *heap, u64 at);
/* Puts @object in the caller's busy record: it has a unit of the count to account for. */
void ledger_hand_over(struct request *request, u64 object);

struct entry {
	struct sharc_unit unit;
	u64 start; /* of the unit */
	u32 index;
	u64 bits;
	u64 object; /* the block that it stands for, or 0 if there is none */
};

static inline struct entry entry_before(struct heap *heap, u64 index)
{
	const struct sharc_unit *unit = unit_at(heap, index);

	return (struct entry){
		.unit = unit ? *unit : (struct sharc_unit){},
		.start = unit_start(index),
		.index = -1,
	};
}

static __always_inline bool entry_next(struct heap *heap, struct entry *entry)
{
	u64 at;

	do {
		if (++entry->index == UNIT_ENTRIES)
			return false;
		entry->bits = heap->scratch[entry->index];
	} while (!sharc_entry_paid(entry->bits) && !(entry->bits & SHARC_ENTRY_NOTE));
	at = entry->start + entry->index * 32ULL;
	entry->object = sharc_container(&entry->unit, at, heap->page_size);
	/* Nearly every entry is for a whole block of a page. */
	if (unlikely(entry->unit.kind != SHARC_UNIT_PAGE || entry->object / 32 != at / 32 ||
		     SHARC_AUX_OF(entry->object) + entry->unit.size >
			     entry->start + SHARC_UNIT_SIZE))
		entry->object = ledger_block(heap, at);
	return true;
}

/* Visits the entries in heap->scratch, which are those of @unit, that pay or note. */
#define for_each_entry(heap, unit, entry) \
	for (*(entry) = entry_before(heap, unit); entry_next(heap, entry);)

#define for_each_thread_record(client, thread) \
	for ((thread) = 0; ((thread) = ledger_next_thread(client, thread));)

struct busy {
	struct client *client;
	u32 thread;
	u32 word;
	u64 object;
};

/* Steps to the next object in a busy record of one client.  Start with only ->client set. */
bool busy_next(struct busy *busy);

#define for_each_client(heap, client) \
	for ((client) = (heap)->clients; (client); (client) = (client)->next)
#define for_each_busy(who, it) for (*(it) = (struct busy){ .client = (who) }; busy_next(it);)

/* ring.c */
void ring_drain_client(struct client *client);
void ring_drain_all(struct heap *heap);
int op_flush(struct request *request);

/* teardown.c */
/* @object is dying and the host owns it. */
void teardown_queue(struct heap *heap, u64 object);
/* The same, or frees it at once if it can.  Call page_count_freed() afterwards. */
void teardown_in_unit(struct heap *heap, u64 object, const struct sharc_unit *unit);
/* Takes over @object if it is dying in the hands of @client, or private to it. */
void teardown_take(struct client *client, u64 object, bool private_too);
/* Spends @budget; true once everything that was queued has been freed or is due. */
bool teardown_step(struct heap *heap, s64 *budget);
/* A client with finalizers has left. */
void teardown_requeue_due(struct heap *heap);
int op_adopt(struct request *request);

/* client.c and reap.c */
/* The client with the lowest number above @id, or NULL. */
struct client *client_after(struct heap *heap, u64 id);
/* Lets clients see that what it owed to their work queues is up for taking. */
void client_announce_end(struct client *client);
void client_remove(struct client *client);
/* Spends @budget; true once each dead client is refunded.  Without memory, one may remain. */
bool reap_step(struct heap *heap, s64 *budget);
int op_drop(struct request *request);

/* repair.c */
int repair_suspect(struct heap *heap, u64 object);
/* No client may be partly refunded. */
void repair_step(struct heap *heap);

/* binding.c: what the host remembers by name or by key. */
enum binding_kind {
	BINDING_CLASS,
	BINDING_NAME,
	BINDING_ASSOC,
	BINDING_ID,
	BINDING_WATCH
};

struct binding_key {
	u64 owner;
	u64 number;
	const char *name;
	u8 length;
	u8 kind;
};

struct binding {
	struct binding *next; /* in heap->by_key */
	struct binding *anchor_next; /* in heap->by_anchor */
	struct binding **anchor_link;
	u64 anchor; /* the object whose teardown removes this, or 0 */
	u64 value;
	u32 flags;
	u32 hash;
	struct binding_key key;
	char name[];
};

u32 binding_hash(struct heap *heap, const struct binding_key *key);
struct binding *binding_find(struct heap *heap, const struct binding_key *key);
/* Adds a binding with no value; NULL if there is no memory. */
struct binding *binding_add(struct heap *heap, const struct binding_key *key);
void binding_anchor(struct heap *heap, struct binding *binding, u64 anchor);
/* The first binding with @anchor that comes after @after, which may be NULL. */
struct binding *binding_anchored(struct heap *heap, u64 anchor, struct binding *after);
/* Leaves the value's count as it is. */
void binding_remove(struct heap *heap, struct binding *binding);
/* Removes all that are anchored to @object, and lowers what they own. */
void bindings_drop(struct heap *heap, u64 object);
void bindings_exit(struct heap *heap);
/* Steps through the bindings by a position that survives changes to them. */
struct binding *binding_at(struct heap *heap, struct dump_cursor *cursor);
/* Walks the buckets from *@bucket on. */
struct binding *binding_next(struct heap *heap, u64 *bucket, struct binding *after);

#define for_each_binding(heap, bucket, binding) \
	for ((bucket) = 0, (binding) = NULL; ((binding) = binding_next(heap, &(bucket), binding));)

/* The object in whose count @binding has a unit, or 0. */
static inline u64 binding_owned(const struct binding *binding)
{
	if (binding->flags & (SHARC_BIND_WEAK | SHARC_BIND_UNOWNED))
		return 0;
	return sharc_target(binding->value);
}

/* name.c */
int op_publish(struct request *request);
int op_lookup(struct request *request);
int op_associate(struct request *request);
int op_associated(struct request *request);
int op_dissociate(struct request *request);
int op_id(struct request *request);
int op_resolve(struct request *request);

/* watch.c */
/* Takes the binding of a watch, and gives its client the notice. */
void watch_fire(struct heap *heap, struct binding *binding);
void watch_name_published(struct heap *heap, const struct binding_key *name);
/* Tells those who listen that a peer has gone, or that finalizers are due. */
void watch_broadcast(struct heap *heap, bool due);
void watch_tick(struct heap *heap);
void watch_forget(struct client *client);
int op_watch(struct request *request);
int op_signal(struct request *request);
int op_notices(struct request *request);

/* log.c */
#define JOURNAL_ENTRIES 512

int log_init(struct heap *heap);
void log_exit(struct heap *heap);
void log_tick(struct heap *heap);
/* @client may be NULL.  The caller holds the heap lock, shared or not. */
void log_step(struct heap *heap, const struct client *client, u32 kind, u64 object, u64 isa,
	      u64 value);
void log_departure(struct client *client);
int op_report(struct request *request);
int op_log(struct request *request);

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
int op_stats(struct request *request);
int op_check(struct request *request);
int op_dump(struct request *request);
int op_scan(struct request *request);

#endif
