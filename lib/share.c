// SPDX-License-Identifier: MIT
/* Letting other users and containers reach a heap. */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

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
 * Keeps a rival from removing the file that replaces a stale one.  The lock is an abstract
 * address, which leaves no file and ends with its holder.  Gives its descriptor, or -errno.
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
	fd = sharc__lift(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	if (fd < 0)
		return fd;
	if (!bind(fd, (struct sockaddr *)&address, length))
		return fd;
	error = errno == EADDRINUSE ? -EEXIST : -errno;
	close(fd);
	return error;
}

/* A socket that has been closed, or the secret of a heap that has ended. */
static bool is_stale(const char *path)
{
	struct link probe = { 0 };
	struct stat file;
	int error;

	if (lstat(path, &file) || S_ISLNK(file.st_mode))
		return false;
	if (S_ISSOCK(file.st_mode))
		return sharc__keeper_path_is_stale(path);
	error = sharc__link_open(&probe, &(struct address){ .path = path }, SHARC_OPEN_OBSERVE,
				 NULL);
	if (!error)
		sharc__link_close(&probe);
	return error == -ENOENT;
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
	if (!error && cmd.size && write(fd, &file, sizeof(file)) != sizeof(file))
		return -ENOSPC;
	return error;
}

static int make_file(sharc_heap *heap, const char *path, gid_t group)
{
	int fd, error;

	if (is_stale(path))
		unlink(path);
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

int sharc_expose(sharc_heap *heap, const char *path, gid_t group)
{
	int lock, error, cancel;

	if (!is_attached(heap))
		return sharc__link_fail(&heap->link, -EBADF, "expose");
	if (!path || strlen(path) >= PATH_SIZE)
		return sharc__fail(path ? ENAMETOOLONG : EINVAL,
				   "a heap's path has 1 to 107 bytes");
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	/* The child of a fork would keep the sockets bound. */
	pthread_mutex_lock(&sharc__lock);
	lock = lock_path(path);
	error = lock < 0 ? lock : make_file(heap, path, group);
	if (lock >= 0)
		close(lock);
	pthread_mutex_unlock(&sharc__lock);
	pthread_setcancelstate(cancel, NULL);
	if (error)
		sharc__fail(-error, "cannot expose the heap at %s: %s", path,
			    strerrordesc_np(-error));
	return error;
}
