// SPDX-License-Identifier: MIT
/*
 * Autorelease pools.  Each thread has a stack of items, in linked pages.  An
 * item is a boundary, which starts a pool, or an object with a repeat count.
 * The references are the process's, so death and fork need nothing from here.
 *
 * A release can run a finalizer, which can use the pools.  So an item leaves
 * the stack before its release, and no pointer to a page is kept across one.
 *
 * Closing a heap drops the references that the pools had in it, but leaves their
 * items, and a later heap may get its address.  So each thread knows the birth
 * of the newest heap that it has items for, and a newer heap is not theirs.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "object/class.h"
#include "object/misuse.h"

#define PAGE_BYTES 4096
#define PAGE_ITEMS 505
#define PAGE_MAGIC "sharc pool page"

#define BOUNDARY UINT64_C(0)
#define DROPPED UINT64_C(1) /* an address in no heap */
#define SCRIBBLE UINT64_C(0xa3a3a3a3a3a3a3a3)
/* Linux maps nothing above 48 bits unless asked to.  The rest count further releases. */
#define REPEAT_SHIFT 48
#define REPEAT_ONE (UINT64_C(1) << REPEAT_SHIFT)
#define REPEAT_MAX 0xffff
#define COALESCE_DEPTH 4

struct page {
	char magic[sizeof(PAGE_MAGIC)];
	uint64_t *next; /* the first free item */
	pthread_t thread;
	struct page *parent, *child;
	uint32_t depth;
	uint32_t high_water; /* the most items that the stack had at a pop */
	uint64_t items[PAGE_ITEMS];
};

_Static_assert(sizeof(struct page) == PAGE_BYTES, "a pool page fills its allocation");

static __thread struct pools {
	struct page *hot; /* the top of the stack; later pages are empty */
	void *parked; /* a returned reference that the caller may yet claim */
	uint64_t newest; /* no item is for a heap with a later birth */
	size_t open; /* pools pushed and not popped */
	bool pageless; /* the first pool is open, and its token is this flag's address */
	bool watched; /* the thread's exit will drain the stack */
} pools;

/* Set once, from SHARC_POOL_DEBUG. */
static struct {
	bool missing, high_water, page_per_pool;
	unsigned long depth;
} debug;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool have_exit_key;

static void *object_of(uint64_t item)
{
	return (void *)(uintptr_t)(item & (REPEAT_ONE - 1));
}

static size_t used(const struct page *page)
{
	return page->next - page->items;
}

/* Positions order the items of a thread, and outlive their pages. */
static size_t position(const struct page *page, const uint64_t *item)
{
	return (size_t)page->depth * PAGE_ITEMS + (item - page->items);
}

static bool has_header(const struct page *page)
{
	return !memcmp(page->magic, PAGE_MAGIC, sizeof(page->magic)) &&
	       pthread_equal(page->thread, pthread_self()) && used(page) <= PAGE_ITEMS;
}

static bool is_sound(const struct page *page, const char *operation)
{
	if (has_header(page))
		return true;
	sharc__misuse(operation, NULL, "the header of a pool page is damaged");
	return false;
}

static void free_pages(struct page *page)
{
	if (page && page->parent)
		page->parent->child = NULL;
	while (page) {
		struct page *child = page->child;

		free(page);
		page = child;
	}
}

/* Whether the heap of an item's object, or of the parked one, is still open. */
static bool is_held(const void *object)
{
	const sharc_heap *heap = heap_of(object);

	return heap && heap->birth <= pools.newest;
}

static void release(void *object)
{
	if (is_held(object))
		sharc_release(object);
}

/* The lock keeps another thread from freeing a heap that is being looked at. */
static void drop_closed(void)
{
	lock(&sharc__lock);
	if (!is_held(pools.parked))
		pools.parked = NULL;
	for (struct page *page = pools.hot; page && has_header(page); page = page->parent)
		for (uint64_t *at = page->items; at < page->next; at++)
			if (*at != BOUNDARY && !is_held(object_of(*at)))
				*at = DROPPED;
	unlock(&sharc__lock);
}

/* Comes before @object is parked or gets an item. */
static void admit(const void *object)
{
	uint64_t birth = heap_of(object)->birth;

	if (birth <= pools.newest)
		return;
	if (pools.hot || pools.parked)
		drop_closed();
	pools.newest = birth;
}

/* Undoes everything from position @stop up, including what its releases add. */
static void drain(size_t stop)
{
	for (;;) {
		struct page *page = pools.hot;
		uint64_t item;

		if (pools.parked) {
			release(SHARC_STEAL(pools.parked));
			continue;
		}
		if (!page || position(page, page->next) <= stop)
			return;
		if (!used(page)) {
			pools.hot = page->parent;
			continue;
		}
		item = page->next[-1];
		if (item >= REPEAT_ONE)
			page->next[-1] -= REPEAT_ONE;
		else
			*--page->next = SCRIBBLE;
		if (item != BOUNDARY) {
			release(object_of(item));
		} else {
			pools.open--;
			pools.pageless = pools.pageless && pools.open;
		}
	}
}

static void thread_exit(void *unused)
{
	drain(0);
	free_pages(pools.hot);
	/* A later destructor that autoreleases starts afresh, and brings this one back. */
	pools = (struct pools){ 0 };
}

static void read_debug_options(void)
{
	static char *const names[] = { "missing", "high-water", "page-per-pool", "depth", NULL };
	char *copy = strdup(secure_getenv("SHARC_POOL_DEBUG") ?: "");

	for (char *rest = copy, *value; rest && *rest;) {
		int option = getsubopt(&rest, names, &value);

		if (option == 0)
			debug.missing = true;
		else if (option == 1)
			debug.high_water = true;
		else if (option == 2)
			debug.page_per_pool = true;
		else if (option != 3 || !value || !(debug.depth = strtoul(value, NULL, 10)))
			sharc__log("SHARC_POOL_DEBUG takes missing, high-water, page-per-pool "
				   "and depth=PAGES");
	}
	free(copy);
}

static void set_up(void)
{
	read_debug_options();
	have_exit_key = !pthread_key_create(&exit_key, thread_exit);
}

static void watch_thread(void)
{
	if (pools.watched)
		return;
	pools.watched = true;
	pthread_once(&once, set_up);
	if (!have_exit_key || pthread_setspecific(exit_key, &pools))
		sharc__log("out of thread keys: this thread's exit will not drain its pools");
}

/* Moves the top of the stack to the next page. */
static struct page *turn_page(void)
{
	struct page *parent = pools.hot;
	struct page *page = parent ? parent->child : NULL;

	if (!page) {
		page = aligned_alloc(PAGE_BYTES, sizeof(*page));
		if (!page)
			return NULL;
		memcpy(page->magic, PAGE_MAGIC, sizeof(page->magic));
		page->next = page->items;
		page->thread = pthread_self();
		page->parent = parent;
		page->child = NULL;
		page->depth = parent ? parent->depth + 1 : 0;
		page->high_water = parent ? parent->high_water : 0;
		if (parent)
			parent->child = page;
		else if (pools.pageless)
			*page->next++ = BOUNDARY;
		if (page->depth + 1 == debug.depth)
			sharc__log("this thread's pools have reached %lu pages", debug.depth);
	}
	pools.hot = page;
	return page;
}

static uint64_t *append(uint64_t item)
{
	struct page *page = pools.hot;

	if (!page || used(page) == PAGE_ITEMS ||
	    (debug.page_per_pool && item == BOUNDARY && used(page)))
		page = turn_page();
	if (!page)
		return NULL;
	*page->next = item;
	return page->next++;
}

/* Counts @object in a recent item of this pool, and moves that item to the top. */
static bool coalesce(struct page *page, const void *object)
{
	uint64_t *at = page->next;

	while (at > page->items && page->next - at < COALESCE_DEPTH && *--at != BOUNDARY) {
		uint64_t item = *at;

		if (object_of(item) != object || item >> REPEAT_SHIFT == REPEAT_MAX)
			continue;
		for (; at + 1 < page->next; at++)
			at[0] = at[1];
		*at = item + REPEAT_ONE;
		return true;
	}
	return false;
}

static void log_leak(const void *object, const char *cause)
{
	sharc__log("%p was autoreleased %s, and stays until its heap is closed", object, cause);
}

static void add(void *object)
{
	watch_thread();
	if (debug.missing && !pools.open)
		log_leak(object, "with no pool open");
	else if (pools.hot && (!is_sound(pools.hot, "autorelease") || coalesce(pools.hot, object)))
		return;
	else if (!append((uintptr_t)object))
		log_leak(object, "with no memory for the pool");
}

static void unpark(void)
{
	if (pools.parked)
		add(SHARC_STEAL(pools.parked));
}

/* Whether there is a reference to defer. */
static bool is_counted(const void *object)
{
	if (!object || sharc__is_tagged(object))
		return false;
	if (heap_of(object))
		return !sharc_isa_dying(load(isa_of(object)));
	sharc__misuse("autorelease", object, "it is in no open heap");
	return false;
}

static void *defer(void *object)
{
	admit(object);
	unpark();
	add(object);
	return object;
}

static void *park(void *object)
{
	watch_thread();
	admit(object);
	unpark();
	pools.parked = object;
	return object;
}

hot_inline void *hook_or(void *(*otherwise)(void *object), void *object)
{
	const struct sharc_hooks *hooks;

	if (!is_counted(object))
		return object;
	hooks = hooks_of(heap_of(object), object);
	return hooks && hooks->autorelease ? hooks->autorelease(object) : otherwise(object);
}

void *sharc_default_autorelease(void *object)
{
	return is_counted(object) ? defer(object) : object;
}

void *sharc_autorelease(void *object)
{
	return hook_or(defer, object);
}

void *sharc_autorelease_return(void *object)
{
	return hook_or(park, object);
}

void *sharc_claim_return(void *object)
{
	if (object == pools.parked && is_held(object))
		return SHARC_STEAL(pools.parked);
	return sharc_retain(object);
}

void *sharc_discard_return(void *object)
{
	if (object == pools.parked)
		release(SHARC_STEAL(pools.parked));
	return object;
}

void *sharc_pool_push(void)
{
	void *token;

	watch_thread();
	unpark();
	if (pools.hot && !is_sound(pools.hot, "pool push"))
		return NULL;
	if (!pools.hot && !pools.open) {
		pools.pageless = true;
		token = &pools.pageless;
	} else {
		token = append(BOUNDARY);
	}
	if (token)
		pools.open++;
	else
		sharc__fail(ENOMEM, "no memory for a pool page");
	return token;
}

/* Looks for @token among the pages, since a stale one may point at freed memory. */
static bool find_pool(const void *token, size_t *start)
{
	bool first = token == &pools.pageless && pools.pageless;

	*start = 0;
	for (const struct page *page = pools.hot; page; page = page->parent) {
		size_t offset = (uintptr_t)token - (uintptr_t)page->items;
		size_t index = offset / sizeof(uint64_t);

		if (!is_sound(page, "pool pop"))
			return false;
		if (index < used(page) && token == &page->items[index] &&
		    page->items[index] == BOUNDARY) {
			*start = position(page, token);
			return true;
		}
	}
	if (!first)
		sharc__misuse("pool pop", NULL,
			      "the token is not that of a pool open on this thread");
	return first;
}

static void note_high_water(void)
{
	size_t items = 0;

	for (struct page *page = pools.hot; page; page = page->parent)
		items += used(page);
	if (!pools.hot || items <= pools.hot->high_water)
		return;
	for (struct page *page = pools.hot; page; page = page->parent)
		page->high_water = items;
	sharc__log("this thread's pools have a new high-water mark of %zu entries", items);
}

/* A page that is half full is likely to overflow again, so it keeps one spare. */
static void trim(void)
{
	struct page *page = pools.hot;

	if (debug.page_per_pool && !used(page)) {
		pools.hot = page->parent;
		free_pages(page);
	} else if (page->child && used(page) >= PAGE_ITEMS / 2 && !debug.page_per_pool) {
		free_pages(page->child->child);
	} else {
		free_pages(page->child);
	}
}

void sharc_pool_pop(void *token)
{
	size_t start;

	if (!token || !find_pool(token, &start))
		return;
	if (debug.high_water)
		note_high_water();
	drain(start);
	if (pools.hot) {
		trim();
	} else if (token == &pools.pageless) {
		pools.pageless = false;
		pools.open = 0;
	}
}

static void dump_object(const void *object, uint64_t releases, FILE *out)
{
	const sharc_class *cls = is_held(object) ? sharc_class_of(object) : NULL;
	const char *name = cls ? sharc_class_name(cls) : "?";

	fprintf(out, "    %p ", object);
	sharc__print_escaped(name, strlen(name), out);
	if (releases > 1)
		fprintf(out, " x%" PRIu64, releases);
	fputc('\n', out);
}

static void dump_pages(FILE *out)
{
	const struct page *page = pools.hot;

	while (page && page->parent)
		page = page->parent;
	for (; page; page = page->child) {
		fprintf(out, "page %" PRIu32 ": %zu of %d entries%s\n", page->depth, used(page),
			PAGE_ITEMS, page == pools.hot ? ", hot" : "");
		for (const uint64_t *at = page->items; at < page->next; at++)
			if (*at == BOUNDARY)
				fprintf(out, "  pool %p\n", (const void *)at);
			else
				dump_object(object_of(*at), (*at >> REPEAT_SHIFT) + 1, out);
	}
}

int sharc_pool_dump(int fd)
{
	UNCANCELLED;
	int copy = sharc__lift(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	FILE *out = copy < 0 ? NULL : fdopen(copy, "w");
	int err = 0;

	if (!out) {
		err = sharc__fail(errno, "cannot write to descriptor %d", fd);
		if (copy >= 0)
			close(copy);
		return err;
	}
	fprintf(out, "open pools: %zu\n", pools.open);
	dump_pages(out);
	if (pools.parked) {
		fputs("parked:\n", out);
		dump_object(pools.parked, 1, out);
	}
	if (fflush(out) || ferror(out))
		err = sharc__fail(errno, "cannot write to descriptor %d", fd);
	fclose(out);
	return err;
}

void sharc_loop_enter(struct sharc_loop *loop)
{
	loop->pool = sharc_pool_push();
}

void sharc_loop_turn(struct sharc_loop *loop)
{
	sharc_loop_leave(loop);
	sharc_loop_enter(loop);
}

void sharc_loop_leave(struct sharc_loop *loop)
{
	sharc_pool_pop(SHARC_STEAL(loop->pool));
}
