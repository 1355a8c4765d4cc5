// SPDX-License-Identifier: MIT
/*
 * fork() gives the child a copy of each reference.  The other threads wait at
 * the gate while the host copies the ledger, and until the memory is copied too.
 * The copies belong to a new session, so if the fork fails, closing it drops them.
 *
 * The table of descriptors may be full.  The new session takes the place of the link's
 * reserve, and the child does the rest, one descriptor at a time, in that of the old link.
 */
#include <unistd.h>

#include "base/cancel.h"
#include "heap/forfeit.h"
#include "heap/fork.h"
#include "object/cursor.h"
#include "object/ledger.h"
#include "object/mapping.h"
#include "object/trace.h"
#include "queue/debt.h"
#include "queue/event.h"

static int atfork_error;

#define for_each_attached(heap)                                        \
	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) \
		if (is_attached(heap))

void sharc__set_id(sharc_heap *heap, u32 id)
{
	static u64 serials;

	heap->id = id;
	heap->serial = ++serials;
	lock_init(&heap->adopt_lock);
	lock_init(&heap->search_lock);
	sharc__refresh_classes(heap);
}

static void before_fork(void)
{
	struct seat *seat;
	int saved = errno;

	lock(&sharc__events_lock);
	lock(&sharc__trace_lock);
	lock(&sharc__lock);
	for_each_attached(heap) {
		__atomic_or_fetch(&ledger_of(heap)->pause, SHARC_PAUSE_FORK, __ATOMIC_SEQ_CST);
		sharc__bias_still(heap);
		for_each_seat(heap, seat)
			sharc__table_count(seat);
	}
	for_each_attached(heap) {
		struct descriptors fds = { 0 };
		struct sharc_cmd cmd = { 0 };
		/* The child would have no thread to finish the close. */
		bool doomed = heap->closing && !pthread_equal(heap->closer, pthread_self());
		int error =
			doomed ? -EBADF : sharc__link_call(&heap->link, SHARC_OP_FORK, &cmd, &fds);

		heap->unborn = error ?: fds.fd[0];
		heap->forking = true;
		/* Even after an error, so that nothing else takes the addresses in the child. */
		sharc__mappings_inherit(heap, true);
	}
	errno = saved;
}

static void unlock_all(void)
{
	unlock(&sharc__lock);
	unlock(&sharc__trace_lock);
	unlock(&sharc__events_lock);
}

static void in_parent(void)
{
	int saved = errno;

	for_each_attached(heap) {
		heap->forking = false;
		if (heap->unborn >= 0)
			sharc__link_reserve_at(&heap->link, heap->unborn);
		else
			sharc__link_reserve(&heap->link);
		sharc__mappings_inherit(heap, false);
		__atomic_and_fetch(&ledger_of(heap)->pause, ~(u64)SHARC_PAUSE_FORK,
				   __ATOMIC_SEQ_CST);
	}
	unlock_all();
	errno = saved;
}

static int claim(sharc_heap *heap)
{
	struct descriptors fds = { 0 };
	struct sharc_cmd cmd = { .object = getpid() };
	int error = sharc__link_adopt(&heap->link, heap->unborn) ?:
			    sharc__link_call(&heap->link, SHARC_OP_CLAIM, &cmd, &fds);

	if (!error) {
		error = sharc__map_ledger(heap, &fds);
		sharc__descriptors_close(&fds);
	}
	if (!error) {
		sharc__set_id(heap, cmd.result);
		error = sharc__seats_inherit(heap);
	}
	if (error) {
		sharc__link_call(&heap->link, SHARC_OP_DETACH, &(struct sharc_cmd){ 0 }, NULL);
		sharc__link_close(&heap->link);
		return error;
	}
	sharc__link_reserve(&heap->link);
	sharc__mappings_inherit(heap, false);
	sharc__debts_forget(heap);
	if (heap->trace) {
		sharc__trace_stop(heap);
		sharc__trace_start(heap);
	}
	return 0;
}

static void in_child(void)
{
	int saved = errno;
	UNCANCELLED;

	lock_again_in_child(&sharc__events_lock);
	lock_again_in_child(&sharc__trace_lock);
	lock_again_in_child(&sharc__lock);
	sharc__forget_threads();
	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) {
		int error;

		if (!heap->forking)
			continue;
		heap->forking = false;
		lock_again_in_child(&heap->blocks_lock);
		sharc__link_disown(&heap->link);
		heap->ledger = NULL;
		error = heap->unborn < 0 ? heap->unborn : claim(heap);
		if (error)
			sharc__forfeit(heap, error);
		if (error && error != -EBADF)
			sharc__log(FORFEIT_FORMAT, heap->link.config.name,
				   sharc__link_cause(error));
	}
	unlock_all();
	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) {
		sharc__free_events(heap, true);
		if (is_attached(heap))
			sharc__cursors_inherit(heap);
	}
	errno = saved;
}

/* Early, so that the handlers of a program or another library can still use their heaps. */
__attribute__((constructor(101))) static void register_handlers(void)
{
	atfork_error = pthread_atfork(before_fork, in_parent, in_child);
}

int sharc__watch_forks(void)
{
	return atfork_error ? sharc__fail(atfork_error, "cannot register handlers for fork()") : 0;
}
