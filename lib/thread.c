// SPDX-License-Identifier: MIT
/* Giving each thread a slot in the process and a seat in each heap, and taking them back. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "gate.h"

__thread struct thread sharc__self = { .recent = sharc__regions.recents };

static pthread_key_t exit_key;
static bool have_exit_key;

/* Under sharc__lock. */
static bool taken[SLOTS];
static u32 top_slot;

static void set_slot(u32 slot)
{
	sharc__self.slot = slot;
	sharc__self.recent = &sharc__regions.recents[slot];
}

/* Another key's destructor may use the library later, and so bring this one back. */
static void thread_exit(void *unused)
{
	struct thread *self = &sharc__self;

	if (self->slot) {
		pthread_mutex_lock(&sharc__lock);
		for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) {
			struct seat *seat = heap->seats[self->slot];

			if (!seat)
				continue;
			seat->bias.patience = 0;
			sharc__return_pages(seat);
			if (seat->posted_bytes)
				sharc__flush(seat);
		}
		taken[self->slot] = false;
		set_slot(0);
		pthread_mutex_unlock(&sharc__lock);
	}
	free(self->error);
	self->error = NULL;
}

__attribute__((constructor(101))) static void make_exit_key(void)
{
	have_exit_key = !pthread_key_create(&exit_key, thread_exit);
}

void sharc__watch_thread(void)
{
	if (have_exit_key)
		pthread_setspecific(exit_key, &sharc__self);
}

static int take_slot(void)
{
	const bool *vacant = memchr(taken + 1, false, SLOTS - 1);
	u32 slot;

	if (!vacant)
		return sharc__fail(EDQUOT, "more than %d threads use sharc at once", SLOTS - 1);
	slot = vacant - taken;
	taken[slot] = true;
	top_slot = top_slot > slot ? top_slot : slot;
	set_slot(slot);
	sharc__watch_thread();
	return 0;
}

static size_t seat_size(const sharc_heap *heap)
{
	return sizeof(struct seat) + (heap->size >> SHARC_UNIT_SHIFT) * sizeof(uint16_t);
}

static struct seat *new_seat(sharc_heap *heap, u32 slot)
{
	struct sharc_ledger *ledger = ledger_of(heap);
	struct seat *seat = NULL;

	if (sharc__populate(heap, heap->ledger + SHARC_RECORD_OF(slot),
			    sizeof(struct sharc_record)) &&
	    sharc__populate(heap, heap->ledger + SHARC_RING_OF(slot),
			    SHARC_RING_POSTS * sizeof(struct sharc_post)))
		seat = sharc__map_private(seat_size(heap));
	if (!seat) {
		sharc__fail(ENOMEM, "no memory for a thread's share of the allocator");
		return NULL;
	}
	seat->record = (struct sharc_record *)(heap->ledger + SHARC_RECORD_OF(slot));
	seat->ring = (struct sharc_post *)(heap->ledger + SHARC_RING_OF(slot));
	seat->base = heap->base;
	seat->entries = (__u64 *)(heap->ledger + SHARC_LEDGER_ENTRIES);
	seat->layouts = heap->layouts;
	seat->plain_isa =
		heap->zombies ? ~0ULL : sharc_isa_with_owner(ISA_INLINE | heap->rc_one, heap->id);
	seat->rc_one = heap->rc_one;
	seat->fast_policy = heap->attentive ? 0 : heap->policy;
	seat->heap = heap;
	seat->slot = slot;
	seat->flush_at = sharc__batch_size(heap);
	sharc__bias_renew(seat);
	if (ledger->threads < slot)
		store(&ledger->threads, slot);
	store(&heap->seats[slot], seat);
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
	pthread_mutex_lock(&sharc__lock);
	if (sharc__self.slot || !take_slot())
		seat = heap->seats[sharc__self.slot] ?: new_seat(heap, sharc__self.slot);
	pthread_mutex_unlock(&sharc__lock);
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
	for (u32 slot = 1; slot <= top_slot; slot++) {
		if (!heap->seats[slot])
			continue;
		store(&sharc__regions.recents[slot].size, 0);
		sharc__free_bins(heap->seats[slot]);
		munmap(heap->seats[slot], seat_size(heap));
	}
}

void sharc__forget_threads(void)
{
	for (u32 slot = 1; slot <= top_slot; slot++)
		taken[slot] = slot == sharc__self.slot;
}
