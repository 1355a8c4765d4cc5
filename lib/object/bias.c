// SPDX-License-Identifier: MIT
/*
 * Biased ledger entries.  The threads of a process share its ledger, but most
 * entries are only ever used by one.  An entry carries the tag of a seat, whose
 * thread changes it with plain stores while its busy record is set.
 *
 * Another thread first revokes the tag, and with it every entry that has it: it
 * takes the tag from its seat, fences with membarrier(), and waits until the owner
 * has cleared its record or has given the tag up.  An entry with a dead tag or none
 * is changed by CAS.  The owner then goes without a tag for a while, twice as long
 * each time, so revoking costs a vanishing share of the work.
 */
#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/sleep.h"
#include "object/ledger.h"

/* A tag is a number and that seat's epoch, which starts at 1. */
#define EPOCH_ONE ((u64)THREADS << ENTRY_TAG_SHIFT)
#define FIRST_PATIENCE 1024
#define MAX_PATIENCE (1U << 30)

static void heavy_fence(void)
{
	/* Opening a heap has registered the process, so only a later seccomp filter can refuse. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0)) {
		sharc__log("threads cannot share a heap without membarrier()");
		abort();
	}
}

static void stand_by(unsigned int round)
{
	round < 16 ? (void)sched_yield() : sharc__nap(50);
}

/* A tag is never used twice, so a seat that has had them all stays without. */
void sharc__bias_renew(struct seat *seat)
{
	struct bias *bias = &seat->bias;
	u64 tag = (bias->last + EPOCH_ONE) | (u64)seat->number << ENTRY_TAG_SHIFT;

	if (tag & ENTRY_PLACE_MASK)
		return;
	bias->last = tag;
	bias->mint = tag;
	/* In this order, so that whoever finds the tag alive can take it away. */
	store(&bias->tag, tag);
	store(&bias->alive, tag);
}

/* Two threads may be revoking each other's tags, so neither waits without calling this. */
static void give_up_if_revoked(struct bias *own)
{
	if (!own->mint || load(&own->tag) != TAG_NONE)
		return;
	own->mint = 0;
	store(&own->alive, 0);
	if (own->patience < MAX_PATIENCE)
		own->patience = own->patience ? 2 * own->patience : FIRST_PATIENCE;
	own->countdown = own->patience;
}

/* @own is NULL outside the gate. */
static out_of_line void revoke_tag(struct seat *seat, u64 tag, struct bias *own)
{
	cas(&seat->bias.tag, &(u64){ tag }, TAG_NONE);
	heavy_fence();
	for (unsigned int round = 0; load(&seat->bias.alive) == tag && load(&seat->record->busy[0]);
	     round++) {
		if (own)
			give_up_if_revoked(own);
		stand_by(round);
	}
	cas(&seat->bias.alive, &tag, 0);
}

bool sharc__entry_contend(struct seat *seat, __u64 *entry, u64 old, u64 value)
{
	u64 tag = old & ENTRY_TAG_MASK & ~ENTRY_PLACE_MASK;
	struct seat *owner = load(&seat->heap->seats[tag >> ENTRY_TAG_SHIFT & (THREADS - 1)]);
	struct bias *own = &seat->bias;

	give_up_if_revoked(own);
	if (owner && owner != seat && load(&owner->bias.alive) == tag)
		revoke_tag(owner, tag, own);
	if (own->countdown && !--own->countdown)
		sharc__bias_renew(seat);
	return cas(entry, &old, own->mint | value);
}

/* Gives whether any seat had a tag to take. */
static bool take_tags(const sharc_heap *heap)
{
	struct seat *seat;
	bool any = false;

	for_each_seat(heap, seat)
		any |= __atomic_exchange_n(&seat->bias.tag, TAG_NONE, __ATOMIC_SEQ_CST) != TAG_NONE;
	return any;
}

/* A thread that was inside the gate may have taken a new tag there, so this goes round. */
void sharc__bias_suspend(const sharc_heap *heap)
{
	struct seat *seat;

	take_tags(heap);
	do {
		bool fenced = false;

		for_each_seat(heap, seat) {
			if (seat->number == sharc__self.number)
				continue;
			if (!fenced)
				heavy_fence();
			fenced = true;
			for (unsigned int round = 0; load(&seat->record->busy[0]); round++)
				stand_by(round);
		}
	} while (take_tags(heap));
}

void sharc__bias_resume(const sharc_heap *heap)
{
	struct seat *seat;

	for_each_seat(heap, seat)
		store(&seat->bias.tag, load(&seat->bias.alive) ?: TAG_NONE);
}

void sharc__bias_revoke_all(const sharc_heap *heap)
{
	struct seat *seat;

	for_each_seat(heap, seat) {
		u64 tag = load(&seat->bias.alive);

		if (tag)
			revoke_tag(seat, tag, NULL);
	}
}
