/* SPDX-License-Identifier: MIT */
/* Heaps.  Include <sharc.h>. */
#ifndef SHARC_HEAP_H
#define SHARC_HEAP_H

#include <sys/types.h>

#include <sharc/base.h>

/**
 * struct sharc_options - how a new heap is set up
 * @max_bytes: cap on object memory, 64 KiB to 4 TiB.  Each process reserves twice
 *	as much address space.  The default is the machine's RAM, or less if that
 *	would take over half of what `ulimit -v` leaves the creator, or would not
 *	fit `ulimit -f` on a keeper.
 * @inline_rc_bits: width of the count in the isa, the word before each object;
 *	2 to 19, default 8.  What does not fit goes to the host's side tables.
 * @always_cas: if not zero, every retain and release is one compare-and-swap on
 *	the isa.  By default a thread that holds an object keeps a spare in its
 *	count, so that a retain and a release write nothing that others use.
 * @stripes: number of side tables, 8 or 64; default 64
 *
 * A member that is zero gets its default.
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
 *	SHARC_EXCL too, it must not exist yet.  With SHARC_PERSIST a new heap
 *	outlives its last process, until sharc_unlink() or the end of its host.
 * @options: used only if this call creates the heap; may be NULL
 * @heap: receives the handle
 *
 * Only the user who created a heap can open it by name.  Opening a heap again
 * gives the same handle, and each open needs its own sharc_close().
 *
 * If a keeper process already serves a heap of this name, the call attaches to
 * that heap.  Otherwise it uses the kernel module if that is loaded, and else
 * starts a keeper.  Set SHARC_HOST to module or keeper to allow only that one.
 *
 * Return: 0; -ENOENT or -EEXIST as for open(2); -EILSEQ or -ENAMETOOLONG for a
 * bad name; -EINVAL for bad flags or options; -EPROTO if the host is from
 * another version of sharc; -ENODEV if the chosen host is not there; -EACCES
 * if the device or the keeper's address belongs to someone else, or might, as
 * in a user namespace that does not map the caller, or if the name is on a host
 * that this process cannot reach; -EDQUOT at a limit on heaps or processes;
 * -ENOMEM, also under a low limit on address space or file size; -E2BIG if
 * @options sets a member that this version of the library does not have.
 */
SHARC_API int sharc_open(const char *name, unsigned int flags, const struct sharc_options *options,
			 sharc_heap **heap);

/**
 * sharc_invite() - make a descriptor through which any process can attach
 * @heap: the heap
 *
 * Pass it over a Unix socket, or leave it open across exec after clearing
 * FD_CLOEXEC.  It works for any user and from any namespace, any number of
 * times, and does not keep the heap alive.
 *
 * Return: the descriptor, for the caller to close; or -errno.
 */
SHARC_API int sharc_invite(sharc_heap *heap);

/**
 * sharc_open_invitation() - attach to a heap through a descriptor
 * @fd: from sharc_invite(); it stays open
 * @heap: receives the handle
 *
 * Return: 0; -ENOENT if the heap has ended; -EINVAL if @fd is something else;
 * or an error of sharc_open().
 */
SHARC_API int sharc_open_invitation(int fd, sharc_heap **heap);

#define SHARC_NO_GROUP ((gid_t)-1)

/**
 * sharc_expose() - give a heap a path, and open it to a group
 * @heap: the heap
 * @path: where to make a file, at most 107 bytes long
 * @group: whose members may attach too, or SHARC_NO_GROUP for this user alone
 *
 * Whoever may read and write the file may call sharc_open_path(), from any
 * namespace.  If the module serves the heap, they need /dev/sharc as well.
 *
 * The file stays when the heap ends, as that of a Unix socket does.  A later call
 * replaces such a file, and likewise the file of any socket that has been closed.
 *
 * Return: 0; -EEXIST if @path is a live heap or some other file; -EPERM if the
 * caller is not in @group; or another -errno.
 */
SHARC_API int sharc_expose(sharc_heap *heap, const char *path, gid_t group);

/**
 * sharc_open_path() - attach to a heap through its path
 * @path: as given to sharc_expose(), or another way to that file
 * @heap: receives the handle
 *
 * Return: 0; -ENOENT if there is no such file or its heap has ended; -EACCES;
 * -EINVAL if it is some other file; or an error of sharc_open().
 */
SHARC_API int sharc_open_path(const char *path, sharc_heap **heap);

/**
 * sharc_close() - undo one sharc_open()
 * @heap: the heap, or NULL
 *
 * The last close drops every reference that the process holds in the heap, runs
 * the finalizers that are then due, and unmaps the heap.  Its objects, classes
 * and weak variables must not be used again.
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
 * sharc_sync() - wait until the host has finished its deferred work
 * @heap: the heap
 *
 * Waits until the references of dead processes have been dropped, and the objects
 * that only the host can free have been freed.  It also runs the finalizers that
 * other processes have left for this one, and gives cached memory back to the
 * system.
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
 * sharc_heap_name() - the name that a heap was created with
 * @heap: the heap
 *
 * Return: a string that lasts until the heap is closed.
 */
SHARC_API const char *sharc_heap_name(const sharc_heap *heap);

/**
 * sharc_heap_host() - say whether the module or a keeper serves a heap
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
 * plain symbols serve other languages, and know the structs of version 0.1.
 */
SHARC_API int sharc_open_sized(size_t size, const char *name, unsigned int flags,
			       const struct sharc_options *options, sharc_heap **heap);
SHARC_API int sharc_stats_sized(size_t size, sharc_heap *heap, struct sharc_stats *stats);
#define sharc_open(...) sharc_open_sized(sizeof(struct sharc_options), __VA_ARGS__)
#define sharc_stats(...) sharc_stats_sized(sizeof(struct sharc_stats), __VA_ARGS__)

#endif
