/* SPDX-License-Identifier: MIT */
/* Events, for poll, epoll and io_uring.  Include <sharc.h>. */
#ifndef SHARC_EVENT_H
#define SHARC_EVENT_H

#include <sys/types.h>

#include <sharc/base.h>

enum sharc_event_type {
	/* From a watch on a queue, for as long as it is so and the watch lasts. */
	SHARC_EVENT_READABLE = 1, /* sharc_receive() would not wait */
	SHARC_EVENT_WRITABLE, /* sharc_send() would not wait */
	/* From a watch, once: the event ends the watch. */
	SHARC_EVENT_DEATH, /* the object has died */
	SHARC_EVENT_NAME, /* the name was published; look it up */
	/* Without any watch. */
	SHARC_EVENT_PEER_DIED, /* a process ended or called exec with the heap open */
	SHARC_EVENT_PEER_LEFT, /* a process closed the heap */
	SHARC_EVENT_FINALIZED, /* sharc_events() has run finalizers that were due */
};

/**
 * struct sharc_event - something that happened in a heap
 * @type: an enum sharc_event_type
 * @pid: for a process that died or left, its pid in its own namespace.  If more
 *	than 512 went between two calls of sharc_events(), an event with a pid of
 *	0 stands for those that were missed.
 * @context: for an event from a watch, the context that the watch was given
 */
struct sharc_event {
	unsigned int type;
	pid_t pid;
	void *context;
};

/**
 * sharc_event_fd() - get the descriptor that is readable when a heap has events
 * @heap: the heap
 *
 * Wait on it, and then call sharc_events(); never read or close it.  Processes
 * that die or leave are reported from the time that this one first asks for the
 * descriptor, a watch or events.  A forked child starts with no watches, and must
 * ask for a descriptor of its own.
 *
 * Return: the descriptor or -errno.
 */
SHARC_API int sharc_event_fd(sharc_heap *heap);

/**
 * sharc_watch() - ask for events about a queue or another object
 * @object: the object
 * @type: SHARC_EVENT_READABLE or SHARC_EVENT_WRITABLE, which keep the queue
 *	alive; or SHARC_EVENT_DEATH, which keeps nothing alive
 * @context: comes back in the events
 *
 * Return: a number for sharc_unwatch(); -EINVAL; -ENOSPC past a million watches.
 */
SHARC_API int sharc_watch(void *object, unsigned int type, void *context);

/**
 * sharc_watch_name() - ask for an event when a name is published
 * @heap: the heap
 * @name: the name
 * @context: comes back in the event
 *
 * If the name is already published, the event comes at once.
 *
 * Return: as sharc_watch(), or -EILSEQ or -ENAMETOOLONG.
 */
SHARC_API int sharc_watch_name(sharc_heap *heap, const char *name, void *context);

/**
 * sharc_unwatch() - end a watch
 * @heap: the heap
 * @watch: its number
 *
 * Return: 0, or -ENOENT if it has ended.
 */
SHARC_API int sharc_unwatch(sharc_heap *heap, int watch);

/**
 * sharc_events() - fetch events, and run the finalizers that are due
 * @heap: the heap
 * @events: receives them
 * @count: room in @events
 * @timeout_ms: how long to wait for one; 0 not at all, -1 for ever
 *
 * Return: how many there are, which may be 0; -EINTR; or another -errno.
 */
SHARC_API int sharc_events(sharc_heap *heap, struct sharc_event *events, size_t count,
			   int timeout_ms);

SHARC_API int sharc_events_sized(size_t size, sharc_heap *heap, struct sharc_event *events,
				 size_t count, int timeout_ms);
#define sharc_events(...) sharc_events_sized(sizeof(struct sharc_event), __VA_ARGS__)

#endif
