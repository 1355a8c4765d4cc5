// SPDX-License-Identifier: MIT
/* Giving each thread a number in the process and a seat in each heap, and taking them back. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "object/count.h"
#include "object/mapping.h"
#include "object/page.h"
#include "object/ring.h"

__thread struct thread sharc__self = { .recent = sharc__regions.recents };

static pthread_key_t exit_key;
static bool have_exit_key;

/* Under sharc__lock. */
static bool taken[THREADS];
static u32 top_number;

static void set_number(u32 number)
{
	sharc__self.number = number;
	sharc__self.recent = &sharc__regions.recents[number];
}

/* Another key's destructor may use the library later, and so bring this one back. */
static void thread_exit(void *unused)
{
	lock(&sharc__lock);
	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) {
		struct seat *seat = heap->seats[sharc__self.number];

		if (!seat)
			continue;
		seat->bias.patience = 0;
		sharc__return_pages(seat);
		if (seat->posted_bytes)
			sharc__flush(seat);
	}
	taken[sharc__self.number] = false;
	set_number(0);
	unlock(&sharc__lock);
}

__attribute__((constructor(101))) static void make_exit_key(void)
{
	have_exit_key = !pthread_key_create(&exit_key, thread_exit);
}

static int take_number(void)
{
	const bool *vacant = memchr(taken + 1, false, THREADS - 1);
	u32 number;

	if (!vacant)
		return sharc__fail(EDQUOT, "more than %d threads use sharc at once", THREADS - 1);
	number = vacant - taken;
	taken[number] = true;
	top_number = top_number > number ? top_number : number;
	set_number(number);
	if (have_exit_key)
		pthread_setspecific(exit_key, &sharc__self);
	return 0;
}

static size_t seat_size(const sharc_heap *heap)
{
	return sizeof(struct seat) + (heap->size >> SHARC_UNIT_SHIFT) * sizeof(uint16_t);
}

static struct seat *new_seat(sharc_heap *heap, u32 number)
{
	struct sharc_ledger *ledger = ledger_of(heap);
	struct seat *seat = NULL;

	invariant(is_held_here(&sharc__lock));
	if (sharc__populate(heap, heap->ledger + SHARC_RECORD_OF(number),
			    sizeof(struct sharc_record)) &&
	    sharc__populate(heap, heap->ledger + SHARC_RING_OF(number),
			    SHARC_RING_POSTS * sizeof(struct sharc_post)))
		seat = sharc__map_private(seat_size(heap));
	if (!seat) {
		sharc__fail(ENOMEM, "no memory for a thread's share of the allocator");
		return NULL;
	}
	seat->record = (struct sharc_record *)(heap->ledger + SHARC_RECORD_OF(number));
	seat->ring = (struct sharc_post *)(heap->ledger + SHARC_RING_OF(number));
	seat->base = heap->base;
	seat->entries = (__u64 *)(heap->ledger + SHARC_LEDGER_ENTRIES);
	seat->layouts = heap->layouts;
	seat->plain_isa =
		heap->zombies ? ~0ULL : sharc_isa_with_owner(ISA_INLINE | heap->rc_one, heap->id);
	seat->rc_one = heap->rc_one;
	seat->fast_policy = heap->attentive ? 0 : heap->policy;
	seat->heap = heap;
	seat->number = number;
	seat->flush_at = sharc__batch_size(heap);
	sharc__bias_renew(seat);
	if (ledger->threads < number)
		store(&ledger->threads, number);
	store(&heap->seats[number], seat);
	return seat;
}

struct seat *sharc__make_seat(sharc_heap *heap)
{
	struct seat *seat = NULL;
	int saved = errno;

	if (!is_attached(heap)) {
		sharc__link_fail(&heap->link, -EBADF, "use the heap");
		return NULL;
	}
	lock(&sharc__lock);
	if (sharc__self.number || !take_number())
		seat = heap->seats[sharc__self.number] ?: new_seat(heap, sharc__self.number);
	unlock(&sharc__lock);
	if (seat)
		errno = saved;
	return seat;
}

void sharc__no_seat(void)
{
	sharc__log("%s", sharc_error());
	abort();
}

void sharc__free_seats(sharc_heap *heap)
{
	for (u32 number = 1; number <= top_number; number++) {
		if (!heap->seats[number])
			continue;
		store(&sharc__regions.recents[number].size, 0);
		sharc__free_bins(heap->seats[number]);
		munmap(heap->seats[number], seat_size(heap));
	}
}

void sharc__forget_threads(void)
{
	for (u32 number = 1; number <= top_number; number++)
		taken[number] = number == sharc__self.number;
}
