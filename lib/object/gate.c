// SPDX-License-Identifier: MIT
/* Waiting at a gate that is shut. */
#include "base/sleep.h"
#include "object/gate.h"

#define POLL_US 100

void sharc__gate_wait(struct seat *seat)
{
	sharc_heap *heap = seat->heap;
	struct sharc_cmd cmd = { 0 };
	u64 pause = load(&seat->ledger->pause);
	int error;

	gate_leave_both(seat);
	if (pause & SHARC_PAUSE_EXTENT)
		return sharc__extend(heap);
	if (pause & SHARC_PAUSE_FORK) {
		lock(&sharc__lock);
		unlock(&sharc__lock);
		return;
	}
	error = sharc__call(heap, SHARC_OP_WAIT, &cmd);
	if (error == -EOWNERDEAD) {
		store(&heap->hostless, true);
		__atomic_and_fetch(&ledger_of(heap)->pause, ~(u64)SHARC_PAUSE_HOST,
				   __ATOMIC_SEQ_CST);
	} else if (error || cmd.result) {
		sharc__nap(POLL_US);
	}
}
