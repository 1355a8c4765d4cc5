// SPDX-License-Identifier: MIT
/* Giving each thread a number in the process and a seat in each heap, and taking them back. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "object/count.h"
#include "object/cursor.h"
#include "object/mapping.h"
#include "object/page.h"
#include "object/parcel.h"
#include "object/ring.h"

#define SAME_PLACE(member) \
	(offsetof(struct sharc_fast, member) == offsetof(struct sharc_record, member))
_Static_assert(SAME_PLACE(mask) && SAME_PLACE(extent) && SAME_PLACE(mark) && SAME_PLACE(busy) &&
		       SAME_PLACE(cursors) &&
		       sizeof(struct sharc_fast) == offsetof(struct sharc_record, following),
	       "a record starts with what the inline paths use");
_Static_assert(SHARC_FAST_STATE == (ISA_STATE | SHARC_ISA_FROZEN | SHARC_ISA_SHARED) &&
		       SHARC_FAST_GUARDED == (SHARC_ISA_GUARDED | SHARC_ISA_SHARED),
	       "the inline paths know the isa word");

#define RING_BYTES (SHARC_RING_POSTS * sizeof(struct sharc_post))

/* That of every thread without a number.  It matches no object. */
static struct front no_front;

__thread char *sharc_fast_v1 = (char *)&no_front.none;
static __thread u32 own_number;

static pthread_key_t exit_key;
static bool have_exit_key;

/* Under sharc__lock.  By number; NULL for one that is free. */
static struct front *fronts[THREADS];
static u32 top_number;

struct seat *sharc__own_seat(const sharc_heap *heap)
{
	struct seat *seat = own_number && is_attached(heap) ? heap->seats[own_number] : NULL;

	return seat && seat->bias.tid ? seat : NULL;
}

static void drop_orphan(struct front *front, void *next)
{
	void *orphan = __atomic_exchange_n(&front->orphan, next, __ATOMIC_ACQ_REL);

	if (orphan)
		munmap(orphan, 1);
}

static void free_number(u32 number)
{
	drop_orphan(fronts[number], NULL);
	munmap(fronts[number], sizeof(struct front));
	fronts[number] = NULL;
}

/* All but the page that it shares with the record, if the host has taken every post. */
static void give_ring_back(struct seat *seat)
{
	size_t page = seat->heap->page_size, end = SHARC_RING_OF(0) + RING_BYTES;
	u64 tail = load(&seat->record->tail);

	if (tail && !seat->heap->strict && tail == 2 * load(&seat->record->head) && page < end)
		madvise(seat->parcel->start + page, end - page, MADV_REMOVE);
}

static void vacate(struct seat *seat)
{
	if (seat->record) {
		sharc__return_pages(seat);
		if (load(&seat->record->tail) != 2 * load(&seat->record->head))
			sharc__flush(seat);
		give_ring_back(seat);
		sharc__table_seize(seat);
		sharc__table_shrink(seat);
		seat->bias.tid = 0;
		sharc__table_yield(seat);
	}
	seat->bias.tid = 0;
}

/* Another key's destructor may use the library later, and so bring this one back. */
static void thread_exit(void *unused)
{
	if (!own_number)
		return;
	sharc__cursors_end();
	lock(&sharc__lock);
	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next)
		if (sharc__own_seat(heap))
			vacate(heap->seats[own_number]);
	sharc_fast_v1 = (char *)&no_front.none;
	free_number(own_number);
	own_number = 0;
	unlock(&sharc__lock);
}

__attribute__((constructor(101))) static void make_exit_key(void)
{
	have_exit_key = !pthread_key_create(&exit_key, thread_exit);
}

static int take_number(void)
{
	struct front *front;
	u32 number = 1;

	while (number < THREADS && fronts[number])
		number++;
	if (number == THREADS)
		return sharc__fail(EDQUOT, "more than %d threads use sharc at once", THREADS - 1);
	front = mmap(NULL, sizeof(*front), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (front == MAP_FAILED)
		return sharc__fail(ENOMEM, "no memory for a thread's state");
	madvise(front, sizeof(*front), MADV_WIPEONFORK);
	fronts[number] = front;
	top_number = top_number > number ? top_number : number;
	own_number = number;
	sharc_fast_v1 = (char *)&front->none;
	if (have_exit_key)
		pthread_setspecific(exit_key, front);
	return 0;
}

/* Sets all that depends on where the ledger is mapped, or on the process's number in the heap. */
static void place(struct seat *seat)
{
	const sharc_heap *heap = seat->heap;
	struct sharc_fast *fast = (struct sharc_fast *)seat->parcel->start;

	seat->fast = fast;
	seat->ledger = ledger_of(heap);
	seat->number = seat->parcel->offset >> SHARC_PARCEL_SHIFT;
	seat->ring = (struct sharc_post *)(seat->parcel->start + SHARC_RING_OF(0));
	seat->flush_at = sharc__batch_size(heap);
	seat->plain_isa =
		heap->zombies ? ~0ULL : sharc_isa_with_owner(ISA_INLINE | heap->rc_one, heap->id);
	fast->base = (uintptr_t)heap->base;
	fast->one = heap->rc_one;
	fast->isa = inline_isa(heap);
	fast->key = seat->cursors.key;
	fast->credit = FIRST_CREDIT;
	fast->riders = heap->riders;
}

/* The host walks the list at any moment, and wants its numbers to rise. */
static void link_record(struct seat *seat)
{
	__u64 *link = &seat->ledger->first;
	struct seat *other;
	u32 before = 0;

	for_each_seat(seat->heap, other) {
		if (other->number < seat->number && other->number > before) {
			before = other->number;
			link = &other->record->following;
		}
	}
	store(&seat->record->following, load(link));
	store(link, seat->number);
}

static bool furnish(struct seat *seat)
{
	sharc_heap *heap = seat->heap;

	seat->parcel = sharc__parcel_take(heap, SHARC_PARCEL_SHIFT);
	if (!seat->parcel)
		return false;
	if (sharc__populate(heap, seat->parcel->start, SHARC_RING_OF(0) + RING_BYTES)) {
		place(seat);
		if (sharc__table_open(seat)) {
			link_record(seat);
			return true;
		}
	}
	sharc__parcel_give(heap, seat->parcel, 1 << SHARC_PARCEL_SHIFT);
	seat->record = NULL;
	return false;
}

static struct seat *new_seat(sharc_heap *heap)
{
	struct seat *seat = calloc(1, sizeof(*seat));

	if (!seat)
		return NULL;
	seat->base = heap->base;
	seat->heap = heap;
	seat->layouts = heap->layouts;
	seat->thread = own_number;
	seat->older = heap->newest_seat;
	lock_init(&seat->bias.lock);
	heap->seats[own_number] = seat;
	store(&heap->newest_seat, seat);
	return seat;
}

static struct seat *take_seat(sharc_heap *heap)
{
	struct seat *seat;

	invariant(is_held_here(&sharc__lock));
	if (!own_number && take_number())
		return NULL;
	seat = heap->seats[own_number] ?: new_seat(heap);
	if (!seat || (!seat->record && !furnish(seat))) {
		sharc__fail(ENOMEM, "no memory for a thread's part of the ledger");
		return NULL;
	}
	if (!seat->bias.tid)
		sharc__cursors_begin(seat);
	sharc__bias_begin(seat);
	return seat;
}

struct seat *sharc__turn_to(sharc_heap *heap)
{
	struct seat *seat = sharc__own_seat(heap);
	struct front *front;
	int saved = errno;

	if (!is_attached(heap)) {
		sharc__link_fail(&heap->link, -EBADF, "use the heap");
		return NULL;
	}
	if (!seat || !seat->record) {
		lock(&sharc__lock);
		seat = take_seat(heap);
		unlock(&sharc__lock);
		if (!seat)
			return NULL;
	}
	front = own_front();
	front->seat = seat;
	front->distance = (uintptr_t)seat->fast - (uintptr_t)&front->none;
	store(&front->heap, heap);
	if (unlikely(load(&front->orphan)))
		drop_orphan(front, NULL);
	sharc__arm(seat);
	errno = saved;
	return seat;
}

void sharc__no_seat(void)
{
	sharc__log("%s", sharc_error());
	abort();
}

void sharc__forget_threads(void)
{
	for (u32 number = 1; number <= top_number; number++)
		if (fronts[number] && number != own_number)
			free_number(number);
}

/* A parcel that the host did not copy is a hole in the child's ledger. */
static bool inherit(struct seat *seat)
{
	sharc_heap *heap = seat->heap;
	pid_t tid = seat->bias.tid && seat->thread == own_number ? gettid() : 0;

	seat->bias = (struct bias){ .tid = tid, .biased = tid, .patience = seat->bias.patience };
	lock_init(&seat->bias.lock);
	sharc__bins_free(seat);
	seat->dying.first = seat->dying.end = 0;
	seat->draining = seat->finalizing = seat->must_flush = false;
	seat->posted_bytes = 0;
	seat->reminded_until = 0;
	seat->last_giver = NULL;
	if (!seat->record)
		return true;
	if (!seat->copied) {
		sharc__table_abandon(seat);
		sharc__parcel_give(heap, seat->parcel, 0);
		seat->record = NULL;
		return true;
	}
	place(seat);
	return sharc__populate(heap, seat->parcel->start, SHARC_RING_OF(0) + RING_BYTES) &&
	       sharc__table_inherit(seat);
}

int sharc__seats_inherit(sharc_heap *heap)
{
	struct seat *seat;
	bool done = true;

	sharc__riders_forget(heap);
	/* The child has its ledger in one piece, until it takes a parcel. */
	for (u64 number = ledger_of(heap)->first; number;
	     number = ((struct sharc_record *)(heap->ledger + SHARC_RECORD_OF(number)))->following)
		for_each_seat(heap, seat)
			if (seat->number == number)
				seat->copied = true;
	for (seat = heap->newest_seat; seat; seat = seat->older) {
		done &= inherit(seat);
		seat->copied = false;
	}
	return done ? 0 : -ENOMEM;
}

/*
 * Another thread whose last heap this is may be in an inline path, with an object of another
 * heap or none.  So its record becomes a page of zeroes, until that thread has turned away.
 */
void sharc__seats_retire(sharc_heap *heap)
{
	struct seat *seat;

	for_each_seat(heap, seat) {
		struct front *front = seat->bias.tid ? fronts[seat->thread] : NULL;

		if (!front || !cas(&front->heap, &(sharc_heap *){ heap }, NULL))
			continue;
		if (seat->thread == own_number) {
			front->distance = 0;
			continue;
		}
		sharc__bias_end(seat);
		/* Not mmap(), which ThreadSanitizer takes for a write that races with the thread. */
		syscall(SYS_mmap, seat->fast, (size_t)heap->page_size, PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
		madvise(seat->fast, heap->page_size, MADV_DONTFORK);
		seat->parcel->outlasts = true;
		drop_orphan(front, seat->fast);
	}
}

void sharc__seats_free(sharc_heap *heap)
{
	while (heap->newest_seat) {
		struct seat *seat = heap->newest_seat;

		heap->newest_seat = seat->older;
		sharc__bins_free(seat);
		free(seat->dying.items);
		free(seat->cursors.held);
		free(seat);
	}
}
