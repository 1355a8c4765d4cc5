// SPDX-License-Identifier: MIT
/* Opening and closing heaps. */
#include <inttypes.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/argument.h"
#include "base/cancel.h"
#include "base/switch.h"
#include "heap/forfeit.h"
#include "heap/fork.h"
#include "object/cursor.h"
#include "object/ledger.h"
#include "object/mapping.h"
#include "object/page.h"
#include "object/parcel.h"
#include "object/place.h"
#include "object/teardown.h"
#include "object/trace.h"
#include "queue/debt.h"
#include "queue/event.h"

static void detach(sharc_heap *heap)
{
	struct sharc_cmd cmd = { 0 };

	sharc__link_call(&heap->link, SHARC_OP_DETACH, &cmd, NULL);
	if (is_attached(heap))
		sharc__seats_retire(heap);
	sharc__mappings_close(heap);
	sharc__link_close(&heap->link);
}

static void free_heap(sharc_heap *heap)
{
	sharc__free_events(heap, false);
	sharc__trace_stop(heap);
	sharc__debts_close(heap);
	sharc__free_classes(heap);
	sharc__end_forfeit(heap);
	sharc__seats_free(heap);
	/* A child of _Fork() has none of the mappings. */
	heap->ledger = NULL;
	sharc__parcels_close(heap);
	free(heap);
}

static int set_up(sharc_heap *heap, const struct descriptors *fds)
{
	const struct sharc_open *config = &heap->link.config;
	int error = sharc__mappings_open(heap, fds);

	if (error)
		return sharc__fail(-error, "cannot map heap \"%s\", which spans %llu MiB: %s",
				   config->name, (config->arena_size + (1 << 20) - 1) >> 20,
				   sharc__mapping_cause(-error));
	heap->rc_shift = 64 - config->rc_bits;
	heap->rc_one = 1ULL << heap->rc_shift;
	if (is_switched_on("SHARC_TRACE"))
		sharc__trace_start(heap);
	heap->slow = config->flags & SHARC_OPEN_ALWAYS_CAS || heap->trace ? SHARC_ENTRY_SLOW : 0;
	heap->zombies = is_switched_on("SHARC_ZOMBIES");
	heap->bins = 1 + SHARC_SIZES;
	sharc__set_id(heap, config->client);
	heap->bytes = sharc__class_at_locked(heap, 0);
	return heap->bytes ? sharc__debts_open(heap) : -ENOMEM;
}

static int attach(const struct address *address, unsigned int flags,
		  const struct sharc_options *options, sharc_heap **result)
{
	static u64 births;
	struct descriptors fds = { 0 };
	sharc_heap *heap;
	int error;

	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) ||
	    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0))
		return sharc__fail(errno, "the kernel or a seccomp filter refuses membarrier()");
	heap = calloc(1, sizeof(*heap));
	if (!heap)
		return sharc__fail(ENOMEM, "no memory for a heap's handle");
	heap->birth = ++births;
	heap->link.config.max_bytes = options->max_bytes;
	if (flags & SHARC_OPEN_CREATE && !options->max_bytes)
		heap->link.config.arena_size = sharc__room_for_arena();
	heap->link.config.rc_bits = options->inline_rc_bits;
	heap->link.config.stripes = options->stripes;
	error = sharc__link_open(&heap->link, address, flags, &fds);
	if (!error) {
		error = set_up(heap, &fds);
		sharc__descriptors_close(&fds);
		if (!error && (error = sharc__link_reserve(&heap->link)))
			sharc__link_fail(&heap->link, error, "reserve a descriptor for fork()");
		if (error)
			detach(heap);
	}
	if (error) {
		free_heap(heap);
		errno = -error;
		return error;
	}
	heap->opens = 1;
	heap->next = sharc__heaps;
	sharc__heaps = heap;
	*result = heap;
	return 0;
}

/* A name may have passed to another heap, so only the host can say whether this one is open. */
static sharc_heap *find_open(const struct address *address)
{
	struct link probe = { 0 };

	for (sharc_heap *heap = sharc__heaps; heap; heap = heap->next) {
		const struct sharc_open *config = &heap->link.config;

		if (heap->closing || !is_attached(heap) ||
		    (address->name && strcmp(address->name, config->name)))
			continue;
		if (!probe.host) {
			if (sharc__link_open(&probe, address, SHARC_OPEN_OBSERVE, NULL))
				return NULL;
			sharc__link_close(&probe);
		}
		if (probe.config.identity == config->identity)
			return heap;
	}
	return NULL;
}

static int open_address(const struct address *address, unsigned int flags,
			const struct sharc_options *options, sharc_heap **result)
{
	sharc_heap *heap;
	int error = 0;
	UNCANCELLED;

	if (!result)
		return sharc__fail(EINVAL, "there is nowhere to put the heap's handle");
	error = sharc__watch_forks();
	if (error)
		return error;
	lock(&sharc__lock);
	heap = flags & SHARC_OPEN_EXCL ? NULL : find_open(address);
	if (heap) {
		heap->opens++;
		*result = heap;
	} else {
		error = attach(address, flags, options, result);
	}
	unlock(&sharc__lock);
	return error;
}

static int check_options(const struct sharc_options *options)
{
	if (options->max_bytes &&
	    (options->max_bytes < SHARC_MIN_BYTES || options->max_bytes > SHARC_MAX_BYTES))
		return sharc__fail(EINVAL, "max_bytes must be from 64 KiB to 4 TiB");
	if (options->inline_rc_bits == 1 || options->inline_rc_bits > 19)
		return sharc__fail(EINVAL, "inline_rc_bits must be from 2 to 19");
	if (options->stripes && options->stripes != 8 && options->stripes != 64)
		return sharc__fail(EINVAL, "stripes must be 8 or 64");
	return 0;
}

int sharc_open_sized(size_t size, const char *name, unsigned int flags,
		     const struct sharc_options *given, sharc_heap **heap)
{
	struct sharc_options options;
	char anonymous[32];
	uint64_t random;
	int error = sharc__copy_in(&options, sizeof(options), given, size, "struct sharc_options");
	UNCANCELLED;

	if (error || (error = check_options(&options)))
		return error;
	if (flags & ~(SHARC_CREATE | SHARC_EXCL | SHARC_PERSIST))
		return sharc__fail(EINVAL, "0x%x has flags that sharc_open() does not take", flags);
	if (name && flags & SHARC_EXCL && !(flags & SHARC_CREATE))
		return sharc__fail(EINVAL, "SHARC_EXCL needs SHARC_CREATE");
	if (!name) {
		if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
			return sharc__fail(errno, "cannot make up a name for the heap");
		sprintf(anonymous, "@%016" PRIx64, random);
		name = anonymous;
		flags |= SHARC_CREATE | SHARC_EXCL;
	}
	_Static_assert(SHARC_CREATE == SHARC_OPEN_CREATE && SHARC_EXCL == SHARC_OPEN_EXCL &&
			       SHARC_PERSIST == SHARC_OPEN_PERSIST,
		       "the flags go to the host as they are");
	return open_address(&(struct address){ .name = name },
			    flags | (options.always_cas ? SHARC_OPEN_ALWAYS_CAS : 0), &options,
			    heap);
}

int(sharc_open)(const char *name, unsigned int flags, const struct sharc_options *options,
		sharc_heap **heap)
{
	return sharc_open_sized(offsetof(struct sharc_options, stripes) + sizeof(options->stripes),
				name, flags, options, heap);
}

int sharc_open_path(const char *path, sharc_heap **heap)
{
	if (!path)
		return sharc__fail(EINVAL, "the path of a heap is NULL");
	return open_address(&(struct address){ .path = path }, 0, &(struct sharc_options){ 0 },
			    heap);
}

int sharc_open_invitation(int fd, sharc_heap **heap)
{
	return open_address(&(struct address){ .invitation = fd }, 0, &(struct sharc_options){ 0 },
			    heap);
}

/* If a finalizer is closing the heap, the host has also taken what was queued behind it. */
static void forget_all(struct seat *seat)
{
	sharc__table_seize(seat);
	sharc__table_empty(seat);
	sharc__table_yield(seat);
	sharc__bins_free(seat);
	sharc__cursors_forget(seat);
	seat->dying.first = seat->dying.end = 0;
	seat->draining = false;
}

/* What only this process holds dies here, so its finalizers run here. */
static void finalize_all(sharc_heap *heap)
{
	struct sharc_cmd cmd = { 0 };
	struct seat *seat;
	bool dropped;

	/* Under the lock, so that no thread exits, and returns its pages, in between. */
	lock(&sharc__lock);
	dropped = !sharc__call(heap, SHARC_OP_DROP, &cmd);
	for_each_seat(heap, seat)
		if (dropped)
			forget_all(seat);
	unlock(&sharc__lock);
	if (!dropped)
		return;
	while (!sharc__call(heap, SHARC_OP_SYNC, &cmd) && sharc__adopt(heap) > 0)
		;
}

void sharc_close(sharc_heap *heap)
{
	sharc_heap **link = &sharc__heaps;
	int saved = errno;
	UNCANCELLED;
	bool last;

	if (!heap)
		return;
	lock(&sharc__lock);
	last = !heap->closing && !--heap->opens;
	if (last) {
		heap->closer = pthread_self();
		store(&heap->closing, true);
	}
	unlock(&sharc__lock);
	if (!last)
		return;
	if (heap->finalizes && is_attached(heap))
		finalize_all(heap);

	lock(&sharc__lock);
	while (*link != heap)
		link = &(*link)->next;
	*link = heap->next;
	if (is_attached(heap))
		detach(heap);
	else
		sharc__link_disown(&heap->link);
	free_heap(heap);
	unlock(&sharc__lock);
	errno = saved;
}

int sharc_unlink(const char *name)
{
	UNCANCELLED;
	struct sharc_cmd cmd = { 0 };
	struct link link = { 0 };
	int error = sharc__link_open(&link, &(struct address){ .name = name ?: "" },
				     SHARC_OPEN_OBSERVE, NULL);

	if (error)
		return error;
	error = sharc__link_call(&link, SHARC_OP_UNLINK, &cmd, NULL);
	sharc__link_close(&link);
	return error ? sharc__link_fail(&link, error == -EOWNERDEAD ? -ENOENT : error, "unlink") :
		       0;
}

const char *sharc_heap_name(const sharc_heap *heap)
{
	return heap->link.config.name;
}

const char *sharc_heap_host(const sharc_heap *heap)
{
	return heap->link.host->name;
}
