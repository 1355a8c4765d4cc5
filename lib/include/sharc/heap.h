/* SPDX-License-Identifier: MIT */
/* Heaps.  Include <sharc.h>. */
#ifndef SHARC_HEAP_H
#define SHARC_HEAP_H

#include <sharc/base.h>

/**
 * struct sharc_options - how a new heap is set up
 * @max_bytes: cap on object memory, 64 KiB to 4 TiB; default: the machine's RAM
 * @inline_rc_bits: width of the count in the isa word, 2 to 19; default 8
 * @always_cas: make every retain and release one CAS on the isa word.  By
 *	default a process keeps one spare unit of an object's count, so a
 *	retain and release of an object that it holds touch no shared memory.
 * @stripes: number of side tables, 8 or 64; default 64
 */
struct sharc_options {
	size_t max_bytes;
	unsigned int inline_rc_bits;
	unsigned int always_cas;
	size_t stripes;
};

/**
 * struct sharc_stats - the state of a whole heap
 * @objects: objects that users made and that are not yet freed
 * @bytes: the sum of their sizes
 * @processes: attached processes
 * @side_entries: objects with part of their count in a side table
 * @weak_entries: objects with at least one weak reference
 * @spills: moves from an isa word to a side table, so far
 * @borrows: moves from a side table to an isa word, so far
 * @host_calls: commands that reached the host so far, not counting those that
 *	only inspect the heap
 * @committed: bytes of object memory in use or cached; max_bytes caps this
 */
struct sharc_stats {
	uint64_t objects;
	uint64_t bytes;
	uint64_t processes;
	uint64_t side_entries;
	uint64_t weak_entries;
	uint64_t spills;
	uint64_t borrows;
	uint64_t host_calls;
	uint64_t committed;
};

/**
 * sharc_open() - attach to a heap, or create one
 * @name: 1 to 255 bytes with no '/'.  NULL creates an anonymous heap, which
 *	fork shares; it gets a random name that starts with '@'.
 * @flags: SHARC_CREATE creates the heap if need be, atomically.  With
 *	SHARC_EXCL it must not exist yet.  With SHARC_PERSIST a new heap
 *	outlives its last process, until sharc_unlink() or the end of its host.
 * @options: used only if this call creates the heap; may be NULL
 * @heap: receives the handle
 *
 * A heap is private to its user.  Opening one twice gives the same handle,
 * counted.  The module serves the heap if it is loaded, and otherwise a keeper
 * process that this call starts; SHARC_HOST=module or keeper picks one.
 *
 * Return: 0; -ENOENT or -EEXIST as for open(2); -EILSEQ or -ENAMETOOLONG for a
 * bad name; -EINVAL for bad flags or options; -EPROTO if the host is from
 * another version of sharc; -ENODEV if the chosen host is not there; -EACCES
 * if the device or the keeper's address belongs to someone else; -EDQUOT at
 * a limit on heaps or processes.
 */
SHARC_API int sharc_open(const char *name, unsigned int flags, const struct sharc_options *options,
			 sharc_heap **heap);

/**
 * sharc_close() - undo one sharc_open()
 * @heap: the heap, or NULL
 *
 * The last close drops every reference that the process holds in the heap and
 * unmaps it.  Its objects, classes and weak variables must not be used again.
 */
SHARC_API void sharc_close(sharc_heap *heap);

/**
 * sharc_unlink() - remove the name of a heap
 * @name: the name
 *
 * Attached processes go on, and the heap ends with the last of them.
 *
 * Return: 0, -ENOENT, or another error of sharc_open().
 */
SHARC_API int sharc_unlink(const char *name);

/**
 * sharc_sync() - wait until the dead are reaped and deferred work is done
 * @heap: the heap
 *
 * Also runs the finalizers that are due in this process, and gives cached
 * memory back to the system.
 *
 * Return: 0; -EAGAIN if the only work left is on an object that a stopped
 * process is in the middle of changing; -EOWNERDEAD if the keeper was killed;
 * -EUCLEAN if the heap is damaged.
 */
SHARC_API int sharc_sync(sharc_heap *heap);

/**
 * sharc_stats() - count what is in a heap
 * @heap: the heap
 * @stats: receives the figures
 *
 * Takes time in proportion to the number of objects.
 *
 * Return: 0 or -errno.
 */
SHARC_API int sharc_stats(sharc_heap *heap, struct sharc_stats *stats);

/**
 * sharc_heap_name() - the name that a heap was opened under
 * @heap: the heap
 *
 * Return: a string that lasts until the heap is closed.
 */
SHARC_API const char *sharc_heap_name(const sharc_heap *heap);

/**
 * sharc_heap_host() - say who serves a heap's cold path
 * @heap: the heap
 *
 * Return: "module" or "keeper".
 */
SHARC_API const char *sharc_heap_host(const sharc_heap *heap);

/**
 * sharc_heap_of() - find the heap that holds an address
 * @address: any pointer or tagged value
 *
 * Return: a borrowed handle, or NULL if the address is in no open heap.
 */
SHARC_API sharc_heap *sharc_heap_of(const void *address);

/*
 * The macros pass each struct's size along, so that structs can grow.  The
 * plain symbols serve bindings, and know the structs of version 0.1.
 */
SHARC_API int sharc_open_sized(size_t size, const char *name, unsigned int flags,
			       const struct sharc_options *options, sharc_heap **heap);
SHARC_API int sharc_stats_sized(size_t size, sharc_heap *heap, struct sharc_stats *stats);
#define sharc_open(...) sharc_open_sized(sizeof(struct sharc_options), __VA_ARGS__)
#define sharc_stats(...) sharc_stats_sized(sizeof(struct sharc_stats), __VA_ARGS__)

#endif
