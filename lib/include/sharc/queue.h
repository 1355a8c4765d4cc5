/* SPDX-License-Identifier: MIT */
/* Queues, which pass objects between processes and threads.  Include <sharc.h>. */
#ifndef SHARC_QUEUE_H
#define SHARC_QUEUE_H

#include <sharc/base.h>

#define SHARC_QUEUE_MAX ((size_t)1 << 30)

/**
 * sharc_queue_new() - make a queue
 * @heap: the heap
 * @capacity: how many items it holds, 1 to SHARC_QUEUE_MAX; each takes 16 bytes
 * @flags: with SHARC_DROP_OLDEST a send to a full queue replaces the oldest item.
 *	With SHARC_ACKNOWLEDGE it is a work queue: a process that receives an item
 *	owes it until sharc_acknowledge(), and the item takes up room until then.
 *	If that process dies first, the item is delivered again.  The two flags
 *	cannot be combined.
 *
 * A queue is an object: publish it, store it, send it, release it.  It has any
 * number of senders and receivers, and keeps each sender's items in order.
 *
 * Return: the queue; or NULL with errno EINVAL or ENOMEM.
 */
SHARC_API sharc_queue *sharc_queue_new(sharc_heap *heap, size_t capacity, unsigned int flags);

/**
 * sharc_is_queue() - test whether an object is a queue
 * @object: an object, a tagged value or NULL
 *
 * Return: true if sharc_queue_new() made it, in any process.
 */
SHARC_API bool sharc_is_queue(const void *object);

/**
 * sharc_send() - put an item in a queue
 * @queue: the queue
 * @item: an object of the same heap or a tagged value, but not NULL
 * @timeout_ms: how long to wait for room; 0 not at all, -1 for ever
 *
 * The queue takes a reference of its own, so the item outlives its sender.
 *
 * Return: 0; -ETIMEDOUT; -EINTR; -EPIPE after sharc_shutdown(); -EXDEV if @item
 * is not in the heap; -EINVAL if it is NULL or @queue is not a queue.
 */
SHARC_API int sharc_send(sharc_queue *queue, void *item, int timeout_ms);

/**
 * sharc_give() - sharc_send() that gives the caller's reference away
 * @queue: as for sharc_send()
 * @item: as for sharc_send(); after a failure the caller still has it
 * @timeout_ms: as for sharc_send()
 *
 * This is faster than a send and a release, because the count stays as it is.
 *
 * Return: as sharc_send().
 */
SHARC_API int sharc_give(sharc_queue *queue, void *item, int timeout_ms);

/**
 * sharc_receive() - take the oldest item from a queue
 * @queue: the queue
 * @item: receives the item, retained; NULL after a failure
 * @timeout_ms: how long to wait for one; 0 not at all, -1 for ever
 *
 * On a work queue that is shut down and empty, a process that owes no item goes
 * on waiting while any other process owes one, so that it can take over if that
 * process dies.
 *
 * Return: 0; -ETIMEDOUT; -EINTR; -EINVAL; -EPIPE once the queue is shut down and
 * empty; -ENOMEM if the process has no memory to keep track of one more owed item.
 */
SHARC_API int sharc_receive(sharc_queue *queue, void **item, int timeout_ms);

/**
 * sharc_acknowledge() - say that an item of a work queue is done
 * @queue: the queue
 * @item: as received; the caller still has its own reference to release
 *
 * Return: 0; -ENOENT if this process does not owe @item; -EINVAL.
 */
SHARC_API int sharc_acknowledge(sharc_queue *queue, const void *item);

/**
 * sharc_attempt() - count the deliveries of an item of a work queue
 * @queue: the queue
 * @item: as received, and not yet acknowledged
 *
 * Return: 1 for the first delivery, and so on up to 255; or as sharc_acknowledge().
 */
SHARC_API int sharc_attempt(const sharc_queue *queue, const void *item);

/**
 * sharc_shutdown() - end the sending to a queue
 * @queue: the queue
 *
 * Sends fail from now on, and receivers drain what is left.
 *
 * Return: 0 or -EINVAL.
 */
SHARC_API int sharc_shutdown(sharc_queue *queue);

/**
 * sharc_backlog() - count the items that wait in a queue
 * @queue: the queue
 *
 * Return: how many there were a moment ago.  For a work queue, this may include
 * items that were received and not yet acknowledged.
 */
SHARC_API size_t sharc_backlog(const sharc_queue *queue);

#endif
