/* SPDX-License-Identifier: MIT */
/* Errors, misuse and inspection.  Include <sharc.h>. */
#ifndef SHARC_DEBUG_H
#define SHARC_DEBUG_H

#include <sharc/base.h>

/**
 * sharc_error() - explain the last failure on this thread
 *
 * Return: one printable line that names the cause, valid until the next failure.
 */
SHARC_API const char *sharc_error(void);

/**
 * struct sharc_misuse - a call that broke the rules
 * @operation: what was attempted, such as "release"
 * @object: what it was attempted on
 * @class_name: the object's class, or "?"
 * @cause: why that is wrong
 * @message: all of the above as one printable line
 */
struct sharc_misuse {
	const char *operation;
	const void *object;
	const char *class_name;
	const char *cause;
	const char *message;
};

typedef void (*sharc_misuse_handler)(const struct sharc_misuse *misuse);
typedef void (*sharc_log_handler)(const char *message);

/**
 * sharc_set_misuse_handler() - choose what happens on misuse
 * @handler: the handler; NULL prints the message and aborts, as by default
 *
 * Misuse is an over-release, the use of a dead object, a bad pool token and
 * the like.  If the handler returns, so does the faulty call, having changed
 * nothing; an int result is then -ESTALE.
 *
 * Return: the previous handler.
 */
SHARC_API sharc_misuse_handler sharc_set_misuse_handler(sharc_misuse_handler handler);

/**
 * sharc_set_log_handler() - choose where warnings go
 * @handler: the handler, which must not call sharc; NULL prints to stderr
 *
 * Return: the previous handler.
 */
SHARC_API sharc_log_handler sharc_set_log_handler(sharc_log_handler handler);

/**
 * sharc_check() - verify a heap
 * @heap: the heap
 *
 * Counts the references to every object, from processes, fields, names and
 * associations, and compares them with its count.  It also verifies the host's
 * tables and the allocator.  Other processes may be using the heap.  Their calls
 * wait for as long as the check takes, and objects that they are in the middle of
 * changing are skipped.
 *
 * Return: 0; -EUCLEAN if the heap is damaged, with the first fault in
 * sharc_error(); or another -errno.
 */
SHARC_API int sharc_check(sharc_heap *heap);

/**
 * sharc_dump() - write what reading /dev/sharc shows for one heap, on either host
 * @heap: the heap
 * @fd: where to write the text
 *
 * Return: 0 or -errno.
 */
SHARC_API int sharc_dump(sharc_heap *heap, int fd);

/**
 * struct sharc_heap_info - one heap in a listing
 * @name: its name
 * @host: "module" or "keeper"
 * @flags: SHARC_PERSIST or 0
 * @max_bytes: its cap on object memory
 * @stats: its state
 */
struct sharc_heap_info {
	const char *name;
	const char *host;
	unsigned int flags;
	size_t max_bytes;
	struct sharc_stats stats;
};

/**
 * sharc_list() - visit this user's heaps without attaching to them
 * @visit: called for each heap; a result other than 0 ends the walk
 * @context: passed to @visit
 *
 * Return: 0, the result of @visit, or -errno.
 */
SHARC_API int sharc_list(int (*visit)(const struct sharc_heap_info *info, void *context),
			 void *context);

#endif
