// SPDX-License-Identifier: MIT
/* Letting other users and containers reach a heap. */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "object/heap.h"

#define PATH_SIZE sizeof((struct sockaddr_un){ 0 }.sun_path)

int sharc_invite(sharc_heap *heap)
{
	struct descriptors fds = { 0 };
	struct sharc_cmd cmd = { 0 };
	int error = is_attached(heap) ? sharc__link_call(&heap->link, SHARC_OP_INVITE, &cmd, &fds) :
					-EBADF;

	return error ? sharc__link_fail(&heap->link, error, "make an invitation") : fds.fd[0];
}

/*
 * Keeps a rival from removing the file that replaces a stale socket, or a socket that is half
 * bound.  The lock is an abstract address, which leaves no file and ends with its holder.
 * Gives its descriptor, or -errno.
 */
static int lock_path(const char *path)
{
	char copy[PATH_SIZE], name[PATH_SIZE + 64];
	struct sockaddr_un address;
	struct stat directory;
	socklen_t length;
	int fd, error;

	if (stat(dirname(strcpy(copy, path)), &directory))
		return -errno;
	/* No heap has a name with a slash. */
	snprintf(name, sizeof(name), "%ju/%ju/%s", (uintmax_t)directory.st_dev,
		 (uintmax_t)directory.st_ino, basename(strcpy(copy, path)));
	length = sharc__wire_address(&address, name);
	fd = sharc__unix_socket(SOCK_DGRAM);
	if (fd < 0)
		return fd;
	if (!bind(fd, (struct sockaddr *)&address, length))
		return fd;
	error = errno == EADDRINUSE ? -EEXIST : -errno;
	close(fd);
	return error;
}

static bool is_socket(const char *path)
{
	struct stat file;

	return !lstat(path, &file) && S_ISSOCK(file.st_mode);
}

/* Removes the secret of a heap that has ended.  The file is its own lock against rivals. */
static void remove_stale_secret(const char *path)
{
	struct link probe = { 0 };
	struct stat file, now;
	int fd;

	if (lstat(path, &file) || !S_ISREG(file.st_mode) ||
	    file.st_size != sizeof(struct heap_file))
		return;
	fd = sharc__lift(open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
	if (fd < 0)
		return;
	if (!flock(fd, LOCK_EX | LOCK_NB) && !fstat(fd, &file) && !lstat(path, &now) &&
	    file.st_dev == now.st_dev && file.st_ino == now.st_ino) {
		int error = sharc__link_open(&probe, &(struct address){ .path = path },
					     SHARC_OPEN_OBSERVE, NULL);

		if (!error)
			sharc__link_close(&probe);
		else if (error == -ENOENT)
			unlink(path);
	}
	close(fd);
}

/* The file is of no use until it has its permissions: it is empty, or nobody listens. */
static int fill(sharc_heap *heap, int fd, const char *path, gid_t group)
{
	struct descriptors listener = { .count = heap->link.host == &sharc__keeper, .fd = { fd } };
	struct heap_file file = { .mark = HEAP_FILE_MARK };
	struct sharc_cmd cmd = { .data = (uintptr_t)file.secret, .size = sizeof(file.secret) };
	int error;

	if (lchown(path, -1, group) || chmod(path, group == SHARC_NO_GROUP ? 0600 : 0660))
		return -errno;
	error = sharc__link_call(&heap->link, SHARC_OP_EXPOSE, &cmd, &listener);
	if (error || !cmd.size)
		return error;
	if (!sharc__file_may_have(sizeof(file)))
		return -EFBIG;
	return write(fd, &file, sizeof(file)) == sizeof(file) ? 0 : -ENOSPC;
}

static int make_file(sharc_heap *heap, const char *path, gid_t group)
{
	int fd, error;

	remove_stale_secret(path);
	if (heap->link.host == &sharc__keeper)
		fd = sharc__keeper_bind_path(path);
	else
		fd = sharc__lift(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	if (fd < 0)
		return fd;
	error = fill(heap, fd, path, group);
	if (error)
		unlink(path);
	close(fd);
	return error;
}

static int make_file_among_sockets(sharc_heap *heap, const char *path, gid_t group)
{
	int guard = lock_path(path), error;

	if (guard < 0)
		return guard;
	if (is_socket(path) && sharc__keeper_path_is_stale(path))
		unlink(path);
	error = make_file(heap, path, group);
	close(guard);
	return error;
}

int sharc_expose(sharc_heap *heap, const char *path, gid_t group)
{
	int error;
	UNCANCELLED;

	if (!is_attached(heap))
		return sharc__link_fail(&heap->link, -EBADF, "expose");
	if (!path || strlen(path) >= PATH_SIZE)
		return sharc__fail(path ? ENAMETOOLONG : EINVAL,
				   "a heap's path has 1 to 107 bytes");
	/* The child of a fork would keep the locks, and the sockets bound. */
	lock(&sharc__lock);
	if (heap->link.host == &sharc__keeper || is_socket(path))
		error = make_file_among_sockets(heap, path, group);
	else
		error = make_file(heap, path, group);
	unlock(&sharc__lock);
	if (error)
		sharc__fail(-error, "cannot expose the heap at %s: %s", path,
			    sharc__link_cause(error));
	return error;
}
