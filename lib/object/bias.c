// SPDX-License-Identifier: MIT
/*
 * A table is biased to its thread, which then changes it with plain stores while its mark
 * is set.  Another thread needs it only to release what this one retained.  That thread
 * takes the lock, ends the bias, fences with membarrier(), and waits for the mark to clear.
 *
 *   biased  mask  the owner uses its table
 *   yes     set   in line and in the library, under its mark
 *   yes     0     in the library, which sets the mask again unless the gate is shut
 *   no      0     in the library, under the lock
 *
 * The owner goes without the bias twice as long each time, so that ending it costs a
 * vanishing share of the work.
 */
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sleep.h"
#include "object/bias.h"

#define FIRST_PATIENCE 1024
#define MAX_PATIENCE (1U << 20)
#define SPINS 100

/* It interrupts only the processors that run this process. */
static void heavy_fence(void)
{
	/* Opening a heap has registered the process, so only a later seccomp filter can refuse. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0)) {
		sharc__log("threads cannot share a heap without membarrier()");
		abort();
	}
}

static void hand_on(uint32_t *futex, uint32_t tid)
{
	if (!cas(futex, &tid, 0))
		syscall(SYS_futex, futex, FUTEX_UNLOCK_PI_PRIVATE);
}

void sharc__repay(uint32_t *lender)
{
	uint32_t tid = gettid();
	int saved = errno;

	if ((load(lender) & FUTEX_TID_MASK) == tid)
		hand_on(lender, tid);
	errno = saved;
}

void sharc_slow_repay(struct sharc_fast *fast)
{
	sharc__repay(&fast->lender);
}

/*
 * Waits until the seat's thread has cleared @word.  It may be preempted, so the caller makes
 * it the owner of the word's priority-inheriting @futex and sleeps on that.  The thread looks
 * at the futex whenever it has cleared the word, and so gives it up.
 *
 * A futex has one waiter at a time.  A second could lend it anew after the thread has given
 * it up, and the first would then sleep on a thread that owes it nothing.
 */
static void await_clear(struct seat *owner, const __u64 *word, uint32_t *futex)
{
	int saved = errno;

	for (unsigned int spins = 0; spins < SPINS && load(word); spins++)
		relax();
	while (load(word)) {
		cas(futex, &(uint32_t){ 0 }, owner->bias.tid);
		heavy_fence();
		if (!load(word))
			break;
		if (syscall(SYS_futex, futex, FUTEX_LOCK_PI_PRIVATE, 0, NULL))
			sharc__nap(50);
		else
			hand_on(futex, gettid());
	}
	errno = saved;
}

static void await_table(struct seat *owner)
{
	invariant(is_held_here(&owner->bias.lock));
	await_clear(owner, &owner->record->mark, &owner->fast->lender);
}

static void await_gate(struct seat *owner)
{
	invariant(is_held_here(&sharc__lock));
	await_clear(owner, &owner->record->busy[0], &owner->bias.gate_lender);
}

/* The store and the load of each word pair with those of whoever takes it away. */
void sharc__arm(struct seat *seat)
{
	const struct sharc_ledger *ledger = seat->ledger;
	struct sharc_fast *fast = seat->fast;

	if (load(&ledger->diverted) || seat->heap->trace)
		return;
	reach(seat->heap);
	if (!load(&fast->extent)) {
		__atomic_store_n(&fast->extent, load(&seat->heap->extent), __ATOMIC_SEQ_CST);
		if (seen(&ledger->pause) & SHARC_PAUSE_EXTENT || seen(&ledger->diverted) ||
		    seen(&seat->heap->extent) != load(&fast->extent))
			store(&fast->extent, 0);
	}
	if (!load(&fast->mask) && load(&seat->bias.biased) && !load(&ledger->pause)) {
		__atomic_store_n(&fast->mask, load(&seat->table.mask) * sizeof(u64),
				 __ATOMIC_SEQ_CST);
		if (!seen(&seat->bias.biased) || seen(&ledger->pause) || seen(&ledger->diverted))
			store(&fast->mask, 0);
	}
}

void sharc__table_lock(struct seat *seat)
{
	struct bias *bias = &seat->bias;

	sharc_fast_leave(seat->fast);
	lock_after_spinning(&bias->lock);
	bias->locked = true;
	if (!--bias->countdown)
		store(&bias->biased, true);
}

void sharc__table_seize(struct seat *owner)
{
	struct bias *bias = &owner->bias;

	lock_after_spinning(&bias->lock);
	if (load(&bias->biased)) {
		__atomic_store_n(&bias->biased, false, __ATOMIC_SEQ_CST);
		__atomic_store_n(&owner->fast->mask, 0, __ATOMIC_SEQ_CST);
		if (owner != sharc__own_seat(owner->heap)) {
			heavy_fence();
			await_table(owner);
		}
		if (bias->patience < MAX_PATIENCE)
			bias->patience *= 2;
	}
	bias->countdown = bias->patience;
}

void sharc__table_yield(struct seat *owner)
{
	unlock(&owner->bias.lock);
}

void sharc__bias_begin(struct seat *seat)
{
	lock(&seat->bias.lock);
	store(&seat->fast->lender, 0);
	store(&seat->bias.gate_lender, 0);
	seat->bias.tid = gettid();
	seat->bias.patience = FIRST_PATIENCE / 2;
	store(&seat->bias.biased, true);
	unlock(&seat->bias.lock);
}

/* A thread that has read the old mask must not add the new place of the table to it. */
void sharc__bias_end(struct seat *seat)
{
	sharc__table_seize(seat);
	store(&seat->fast->extent, 0);
	store(&seat->fast->table, 0);
	heavy_fence();
	await_table(seat);
	sharc__table_yield(seat);
}

void sharc__bias_still(const sharc_heap *heap)
{
	const struct seat *own = sharc__own_seat(heap);
	bool others = false;
	struct seat *seat;

	for_each_seat(heap, seat) {
		__atomic_store_n(&seat->fast->mask, 0, __ATOMIC_SEQ_CST);
		others |= seat != own && seat->bias.tid;
	}
	if (!others)
		return;
	heavy_fence();
	for_each_seat(heap, seat) {
		if (seat != own && seat->bias.tid) {
			await_gate(seat);
			lock(&seat->bias.lock);
			await_table(seat);
			unlock(&seat->bias.lock);
			/* A path that entered by its mark may have gone on under a busy word. */
			await_gate(seat);
		}
	}
}
