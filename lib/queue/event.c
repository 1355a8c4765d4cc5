// SPDX-License-Identifier: MIT
/*
 * Events.  The host rings the bell when it has notices.  A watch on a queue is either
 * armed, in the host, or on a list of those to look at; the library rings the bell for as
 * long as that list is not empty.
 */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/argument.h"
#include "host/bell.h"
#include "object/misuse.h"
#include "object/teardown.h"
#include "queue/event.h"
#include "queue/queue.h"

/* A watch's number is its index, under a count of that index's uses. */
#define INDEX_BITS 20
#define INDEX_MASK ((1 << INDEX_BITS) - 1)
#define NOTICE_BATCH 256

struct watch {
	int number;
	unsigned int type; /* 0 if it has ended */
	void *context;
	sharc_queue *queue;
	int next; /* the index after it, in the list that it is on; 0 ends a list */
	bool listed;
	bool armed; /* the host has it, or its notice */
};

struct events {
	struct bell bell;
	struct watch *watches; /* index 0 is not used */
	int used;
	int room;
	int free;
	int resting; /* free, but their numbers have all been used: these come last */
	int first, last; /* the queues to look at */
	int listed;
	bool more_notices;
};

/* The caller's array, which has its own idea of the struct's size. */
struct harvest {
	char *events;
	size_t size;
	size_t room;
	size_t count;
	bool due;
};

DEFINE_LOCK(sharc__events_lock);

static int start(sharc_heap *heap)
{
	struct events *events = calloc(1, sizeof(*events));
	int error;

	if (!events)
		return sharc__fail(ENOMEM, "no memory for events");
	error = is_attached(heap) ? sharc__bell_open(&events->bell, &heap->link) : -EBADF;
	if (error) {
		free(events);
		return sharc__link_fail(&heap->link, error, "listen for events");
	}
	heap->events = events;
	return 0;
}

/* Gives the lock, and on success the heap's events.  No cancellation point may leave it held. */
static int lock_events(sharc_heap *heap, int *cancel)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, cancel);
	lock(&sharc__events_lock);
	return heap->events ? 0 : start(heap);
}

/* The same, for a caller that will use the descriptors. */
static int lock_descriptors(sharc_heap *heap, int *cancel)
{
	int error = lock_events(heap, cancel);

	if (!error && !sharc__bell_intact(&heap->events->bell))
		return sharc__link_fail(&heap->link, -EBADF, "listen for events");
	return error;
}

static void unlock_events(int cancel)
{
	unlock(&sharc__events_lock);
	pthread_setcancelstate(cancel, NULL);
}

void sharc__free_events(sharc_heap *heap, bool inherited)
{
	struct events *events = heap->events;

	if (!events)
		return;
	heap->events = NULL;
	for (int index = 1; inherited && is_attached(heap) && index <= events->used; index++)
		sharc_release(events->watches[index].queue);
	sharc__bell_close(&events->bell);
	free(events->watches);
	free(events);
}

int sharc_event_fd(sharc_heap *heap)
{
	int cancel, result = lock_descriptors(heap, &cancel) ?: heap->events->bell.epoll;

	unlock_events(cancel);
	return result;
}

static void list_watch(struct events *events, int index)
{
	events->watches[index].listed = true;
	events->watches[index].next = 0;
	*(events->first ? &events->watches[events->last].next : &events->first) = index;
	events->last = index;
	events->listed++;
}

/* Gives an index, or -errno. */
static int new_watch(struct events *events)
{
	int index;

	if (!events->free && events->used == INDEX_MASK) {
		events->free = events->resting;
		events->resting = 0;
	}
	index = events->free;
	if (index) {
		events->free = events->watches[index].next;
		return index;
	}
	if (events->used == INDEX_MASK)
		return sharc__fail(ENOSPC, "a process has at most %d watches on a heap",
				   INDEX_MASK);
	if (events->used + 1 >= events->room) {
		int room = MAX(16, 2 * events->room);
		struct watch *watches = reallocarray(events->watches, room, sizeof(*watches));

		if (!watches)
			return sharc__fail(ENOMEM, "no memory for a watch");
		events->watches = watches;
		events->room = room;
	}
	index = ++events->used;
	events->watches[index] = (struct watch){ .number = index };
	return index;
}

/* One that is listed is freed when it comes off the list. */
static void end_watch(struct events *events, struct watch *watch)
{
	int *list;

	watch->type = 0;
	watch->queue = NULL;
	if (watch->listed)
		return;
	watch->number = ((unsigned int)watch->number + (1 << INDEX_BITS)) & INT32_MAX;
	list = watch->number > INDEX_MASK ? &events->free : &events->resting;
	watch->next = *list;
	*list = watch - events->watches;
}

static struct watch *find_watch(const struct events *events, int number)
{
	int index = number & INDEX_MASK;

	if (!index || index > events->used || events->watches[index].number != number)
		return NULL;
	return events->watches[index].type ? &events->watches[index] : NULL;
}

/* With a queue, or else with a command for the host. */
static int add_watch(sharc_heap *heap, unsigned int type, void *context, sharc_queue *queue,
		     struct sharc_cmd *cmd)
{
	int cancel, result = lock_descriptors(heap, &cancel) ?: new_watch(heap->events);
	struct watch *watch;

	if (result > 0) {
		watch = &heap->events->watches[result];
		*watch = (struct watch){ watch->number, type, context, queue, .armed = cmd };
		if (!cmd) {
			list_watch(heap->events, result);
			sharc__bell_sound(&heap->events->bell);
			result = watch->number;
		} else {
			cmd->thread = watch->number;
			result =
				sharc__request(heap, SHARC_OP_WATCH, cmd, "watch") ?: watch->number;
		}
		if (result < 0)
			end_watch(heap->events, watch);
	}
	unlock_events(cancel);
	return result;
}

int sharc_watch(void *object, unsigned int type, void *context)
{
	struct sharc_cmd cmd = { .flags = SHARC_WATCH_DEATH };
	sharc_heap *heap = heap_of(object);
	int result;

	if (!heap || type < SHARC_EVENT_READABLE || type > SHARC_EVENT_DEATH)
		return sharc__fail(EINVAL,
				   "a watch is for an object's death, or a queue's being ready");
	if (type == SHARC_EVENT_DEATH) {
		cmd.object = offset_in(heap, object);
		result = add_watch(heap, type, context, NULL, &cmd);
		return result == -ESTALE ? sharc__dead("watch", object) : result;
	}
	if (!sharc__queue_heap(object))
		return -errno;
	result = add_watch(heap, type, context, sharc_retain(object), NULL);
	if (result < 0)
		sharc_release(object);
	return result;
}

int sharc_watch_name(sharc_heap *heap, const char *name, void *context)
{
	struct sharc_cmd cmd = { .flags = SHARC_WATCH_NAME, .data = (uintptr_t)name };

	if (sharc__check_own_name(name, "an object"))
		return -errno;
	cmd.size = strlen(name);
	return add_watch(heap, SHARC_EVENT_NAME, context, NULL, &cmd);
}

int sharc_unwatch(sharc_heap *heap, int number)
{
	struct sharc_cmd cmd = { .flags = SHARC_WATCH_CANCEL, .thread = number };
	int cancel, error = lock_events(heap, &cancel);
	struct watch *watch = error ? NULL : find_watch(heap->events, number);
	sharc_queue *queue = watch ? watch->queue : NULL;

	if (watch) {
		if (watch->armed)
			sharc__call(heap, SHARC_OP_WATCH, &cmd);
		end_watch(heap->events, watch);
	}
	unlock_events(cancel);
	sharc_release(queue);
	return watch ? 0 : error ?: sharc__fail(ENOENT, "there is no watch %d", number);
}

static void yield_event(struct harvest *harvest, unsigned int type, pid_t pid, void *context)
{
	const struct sharc_event event = { type, pid, context };
	char *out = harvest->events + harvest->count++ * harvest->size;

	memset(out, 0, harvest->size);
	memcpy(out, &event, MIN(harvest->size, sizeof(event)));
}

static void take_notice(struct events *events, struct sharc_notice notice, struct harvest *harvest)
{
	struct watch *watch;

	if (notice.kind == SHARC_NOTICE_DUE) {
		harvest->due = true;
		harvest->room--;
	} else if (notice.kind != SHARC_NOTICE_WATCH) {
		yield_event(harvest,
			    notice.kind == SHARC_NOTICE_LEFT ? SHARC_EVENT_PEER_LEFT :
							       SHARC_EVENT_PEER_DIED,
			    notice.number, NULL);
	} else if ((watch = find_watch(events, notice.number)) && !watch->queue) {
		yield_event(harvest, watch->type, 0, watch->context);
		end_watch(events, watch);
	} else if (watch) {
		watch->armed = false;
		if (!watch->listed)
			list_watch(events, watch - events->watches);
	}
}

static int take_notices(sharc_heap *heap, struct harvest *harvest)
{
	struct sharc_notice notices[NOTICE_BATCH];
	size_t wanted = MIN(harvest->room, NOTICE_BATCH) * sizeof(*notices);
	struct sharc_cmd cmd = { .data = (uintptr_t)notices, .size = wanted };
	int error = sharc__request(heap, SHARC_OP_NOTICES, &cmd, "fetch events");

	for (size_t i = 0; !error && i < cmd.size / sizeof(*notices); i++)
		take_notice(heap->events, notices[i], harvest);
	heap->events->more_notices = cmd.size == wanted;
	return error;
}

/*
 * Gives 1 if the queue is ready, and else leaves the watch with the host.  The flag
 * comes after the watch, so that whoever clears the flag fires the watch.
 */
static int ready_or_arm(sharc_heap *heap, struct watch *watch)
{
	bool receiving = watch->type == SHARC_EVENT_READABLE;
	struct sharc_cmd cmd = { .flags = SHARC_WATCH_WORD, .thread = watch->number };
	sharc_queue *queue = watch->queue;
	struct place place;
	int error;

	if (!sharc__queue_blocked(heap, queue, receiving, &place))
		return 1;
	/* This waits for an acknowledgement, which may change any cell. */
	if (queue->flags & SHARC_ACKNOWLEDGE && (!receiving || place.seen.state & STATE_SHUT))
		cmd.flags = SHARC_WATCH_SOON;
	cmd.object = offset_in(heap, queue);
	cmd.key = offset_in(heap, &place.cell->state);
	cmd.value = place.seen.state;
	watch->armed = true;
	error = sharc__request(heap, SHARC_OP_WATCH, &cmd, "watch a queue");
	__atomic_or_fetch(receiving ? &queue->readable : &queue->writable, WATCHERS,
			  __ATOMIC_SEQ_CST);
	return error ?: !sharc__queue_blocked(heap, queue, receiving, &place);
}

/* Those that are ready go to the back, so a small array starves none. */
static int look_at_queues(sharc_heap *heap, struct harvest *harvest)
{
	struct events *events = heap->events;
	int result = 0;

	for (int left = events->listed; left && result >= 0 && harvest->count < harvest->room;
	     left--) {
		int index = events->first;
		struct watch *watch = &events->watches[index];

		events->first = watch->next;
		events->listed--;
		watch->listed = false;
		result = watch->type ? ready_or_arm(heap, watch) : 0;
		if (!watch->type)
			end_watch(events, watch);
		if (result)
			list_watch(events, index);
		if (result > 0)
			yield_event(harvest, watch->type, 0, watch->context);
	}
	return MIN(result, 0);
}

/* Gives the descriptor, or -errno. */
static int gather(sharc_heap *heap, struct harvest *harvest)
{
	int cancel, error = lock_descriptors(heap, &cancel);
	struct events *events = heap->events;

	if (!error) {
		if (sharc__bell_answer(&events->bell) || events->more_notices)
			error = take_notices(heap, harvest);
		error = error ?: look_at_queues(heap, harvest);
		if (events->listed || events->more_notices)
			sharc__bell_sound(&events->bell);
	}
	unlock_events(cancel);
	return error ?: events->bell.epoll;
}

/* Gives whether any ran, or -errno. */
static int finalize_due(sharc_heap *heap)
{
	int result, any = 0;

	while ((result = sharc__adopt(heap)) > 0)
		any = 1;
	return result == -ECANCELED ? 1 : result ?: any;
}

int sharc_events_sized(size_t size, sharc_heap *heap, struct sharc_event *events, size_t count,
		       int timeout_ms)
{
	int64_t deadline = sharc__now() + timeout_ms * 1000000LL;

	if (!count || !events)
		return sharc__fail(EINVAL, "there is no room for events");
	for (;;) {
		struct harvest harvest = { (char *)events, size, .room = MIN(count, INT32_MAX) };
		struct pollfd ready = { .fd = gather(heap, &harvest), .events = POLLIN };
		int result = harvest.due ? finalize_due(heap) : 0, left = -1;

		if (result > 0)
			yield_event(&harvest, SHARC_EVENT_FINALIZED, 0, NULL);
		if (harvest.count || ready.fd < 0 || result < 0)
			return harvest.count ? (int)harvest.count : MIN(ready.fd, result);
		if (timeout_ms >= 0)
			left = MAX(0, howmany(deadline - sharc__now(), 1000000));
		result = timeout_ms ? poll(&ready, 1, left) : 0;
		if (result <= 0)
			return result ? sharc__link_fail(&heap->link, -errno, "wait for events") :
					0;
	}
}

int(sharc_events)(sharc_heap *heap, struct sharc_event *events, size_t count, int timeout_ms)
{
	return sharc_events_sized(offsetof(struct sharc_event, context) + sizeof(events->context),
				  heap, events, count, timeout_ms);
}
