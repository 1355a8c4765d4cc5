// SPDX-License-Identifier: MIT
/* Giving each thread a slot in the process and a seat in each heap, and taking them back. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "gate.h"

__thread struct thread sharc__self = { .tag = TAG_NONE };

static pthread_key_t exit_key;
static bool have_exit_key;

/* Under sharc__lock. */
static bool taken[SLOTS];
static u32 top_slot;

/* Another key's destructor may use the library later, and so bring this one back. */
static void thread_exit(void *unused)
{
	struct thread *self = &sharc__self;

	self->exited = true;
	if (self->slot) {
		pthread_mutex_lock(&sharc__lock);
		for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) {
			struct seat *seat = heap->seats[self->slot];

			if (!seat)
				continue;
			seat->draining = false;
			sharc__return_pages(seat);
			if (seat->posted_bytes)
				sharc__flush(seat);
		}
		sharc__bias_leave();
		taken[self->slot] = false;
		self->slot = 0;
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
	if (!have_exit_key || pthread_setspecific(exit_key, &sharc__self))
		sharc__self.exited = true;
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
	sharc__self.slot = slot;
	sharc__watch_thread();
	sharc__bias_join();
	return 0;
}

static size_t seat_size(const sharc_heap *heap)
{
	return sizeof(struct seat) + (heap->size >> SHARC_UNIT_SHIFT) * sizeof(uint16_t);
}

static struct seat *new_seat(sharc_heap *heap, u32 slot)
{
	struct sharc_ledger *ledger = (struct sharc_ledger *)heap->ledger;
	struct seat *seat = mmap(NULL, seat_size(heap), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (seat == MAP_FAILED) {
		sharc__fail(ENOMEM, "no memory for a thread's share of the allocator");
		return NULL;
	}
	madvise(seat, seat_size(heap), MADV_DONTFORK);
	madvise(seat, seat_size(heap), MADV_NOHUGEPAGE);
	seat->record = (struct sharc_record *)(heap->ledger + SHARC_RECORD_OF(slot));
	seat->ring = (struct sharc_post *)(heap->ledger + SHARC_RING_OF(slot));
	seat->pause = &ledger->pause;
	seat->base = heap->base;
	seat->size = heap->size;
	seat->entries = (__u64 *)(heap->ledger + SHARC_LEDGER_ENTRIES);
	seat->heap = heap;
	seat->slot = slot;
	seat->flush_at = sharc__batch_size(heap);
	seat->stamp = ((u64)heap->id * SLOTS + slot) * 0x9e3779b97f4a7c15;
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
	for (u32 slot = 1; slot <= top_slot; slot++)
		if (heap->seats[slot])
			munmap(heap->seats[slot], seat_size(heap));
}

void sharc__forget_threads(void)
{
	for (u32 slot = 1; slot <= top_slot; slot++)
		taken[slot] = slot == sharc__self.slot;
}
