// SPDX-License-Identifier: MIT
/*
 * Biased ledger entries.  The threads of a process share its ledger, but most
 * entries are only ever used by one.  An entry carries the tag of a thread, and
 * that thread changes it with plain stores.
 *
 * Another thread first revokes the tag, and with it every entry that has it: it
 * takes the tag from its owner, fences with membarrier(), and waits for the owner
 * to finish the store that it may be making.  An entry with a dead tag or none is
 * changed by CAS.  Both threads then go without claiming entries for a while,
 * twice as long each time, so revoking costs a vanishing share of their work.
 */
#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gate.h"

/* A tag is a slot and that slot's epoch, which starts at 1. */
#define EPOCH_ONE ((u64)SLOTS << ENTRY_TAG_SHIFT)
#define FIRST_PATIENCE 1024
#define MAX_PATIENCE (1U << 30)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static u32 top;

static struct bias {
	u64 tag; /* the one that is alive, or 0.  It outlives its thread, for the next to use. */
	u64 last;
	struct thread *thread;
} biases[SLOTS];

void sharc__heavy_fence(void)
{
	/* Opening a heap has registered the process, so only a later seccomp filter can refuse. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0)) {
		sharc__log("threads cannot share a heap without membarrier()");
		abort();
	}
}

static void wait_idle(const struct thread *thread)
{
	for (unsigned int spins = 0; load(&thread->active); spins++)
		spins < 16 ? (void)sched_yield() : sharc__nap(50);
}

static void back_off(struct thread *self)
{
	if (self->patience < MAX_PATIENCE)
		self->patience = self->patience ? 2 * self->patience : FIRST_PATIENCE;
	self->countdown = self->patience;
}

static out_of_line void revoke_tag(struct bias *bias, u64 tag)
{
	pthread_mutex_lock(&lock);
	if (bias->tag == tag) {
		if (bias->thread) {
			store(&bias->thread->tag, TAG_NONE);
			sharc__heavy_fence();
			wait_idle(bias->thread);
			back_off(&sharc__self);
		}
		store(&bias->tag, 0);
	}
	pthread_mutex_unlock(&lock);
}

/* A thread that has begun to exit stays unbiased, since nothing will say when it is gone. */
void sharc__bias_join(void)
{
	struct thread *self = &sharc__self;
	struct bias *bias = &biases[self->slot];

	self->countdown = UINT32_MAX;
	if (self->exited)
		return;
	pthread_mutex_lock(&lock);
	if (!bias->tag && !((bias->last + EPOCH_ONE) & SHARC_ENTRY_NOTE)) {
		bias->last = (bias->last + EPOCH_ONE) | (u64)self->slot << ENTRY_TAG_SHIFT;
		store(&bias->tag, bias->last);
	}
	if (bias->tag) {
		bias->thread = self;
		store(&self->tag, bias->tag);
		self->mint = bias->tag;
		self->biased = true;
		self->countdown = 0;
		top = top > self->slot ? top : self->slot;
	}
	pthread_mutex_unlock(&lock);
}

void sharc__bias_leave(void)
{
	struct thread *self = &sharc__self;

	pthread_mutex_lock(&lock);
	biases[self->slot].thread = NULL;
	store(&self->tag, TAG_NONE);
	self->mint = 0;
	self->biased = false;
	pthread_mutex_unlock(&lock);
}

/* The tag to leave in an entry that this thread changes by CAS. */
static u64 claim(struct thread *self)
{
	u64 tag = load(&self->tag);

	if (tag == TAG_NONE && self->biased) {
		self->biased = false;
		back_off(self);
	}
	if (self->countdown) {
		self->countdown--;
		return 0;
	}
	if (tag == TAG_NONE)
		sharc__bias_join();
	return self->biased ? self->mint : 0;
}

bool sharc__entry_contend(__u64 *entry, u64 old, u64 value)
{
	u64 tag = old & ENTRY_TAG_MASK;
	u32 slot = tag >> ENTRY_TAG_SHIFT & (SLOTS - 1);

	if (tag && slot != sharc__self.slot && load(&biases[slot].tag) == tag)
		revoke_tag(&biases[slot], tag);
	return cas(entry, &old, claim(&sharc__self) | value);
}

void sharc__bias_suspend(void)
{
	bool others = false;

	pthread_mutex_lock(&lock);
	for (u32 slot = 1; slot <= top; slot++) {
		if (biases[slot].thread) {
			store(&biases[slot].thread->tag, TAG_NONE);
			others |= biases[slot].thread != &sharc__self;
		}
	}
	if (others)
		sharc__heavy_fence();
	for (u32 slot = 1; slot <= top; slot++)
		if (biases[slot].thread && biases[slot].thread != &sharc__self)
			wait_idle(biases[slot].thread);
}

void sharc__bias_resume(bool in_child)
{
	for (u32 slot = 1; slot <= top; slot++) {
		struct bias *bias = &biases[slot];

		if (in_child && bias->thread != &sharc__self)
			bias->thread = NULL;
		if (bias->thread && bias->tag)
			store(&bias->thread->tag, bias->tag);
	}
	pthread_mutex_unlock(&lock);
}

void sharc__bias_revoke_all(void)
{
	sharc__bias_suspend();
	for (u32 slot = 1; slot <= top; slot++)
		store(&biases[slot].tag, 0);
	sharc__bias_resume(false);
}
