// SPDX-License-Identifier: MIT
/* Letting other users and containers reach a heap. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

int sharc_invite(sharc_heap *heap)
{
	struct descriptors fds = { 0 };
	struct sharc_cmd cmd = { 0 };
	int error = is_attached(heap) ? sharc__link_call(&heap->link, SHARC_OP_INVITE, &cmd, &fds) :
					-EBADF;

	return error ? sharc__link_fail(&heap->link, error, "make an invitation") : fds.fd[0];
}

/* Only a file that led to a heap, and no longer does, is ever removed. */
static void remove_if_stale(const char *path)
{
	struct link probe = { 0 };
	struct stat file;
	int error;

	if (lstat(path, &file) || S_ISLNK(file.st_mode))
		return;
	error = sharc__link_open(&probe, &(struct address){ .path = path }, SHARC_OPEN_OBSERVE,
				 NULL);
	if (!error)
		sharc__link_close(&probe);
	else if (error == -ENOENT)
		unlink(path);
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

int sharc_expose(sharc_heap *heap, const char *path, gid_t group)
{
	int fd, error;

	if (!is_attached(heap))
		return sharc__link_fail(&heap->link, -EBADF, "expose");
	if (!path || strlen(path) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
		return sharc__fail(path ? ENAMETOOLONG : EINVAL,
				   "a heap's path has 1 to 107 bytes");
	remove_if_stale(path);
	if (heap->link.host == &sharc__keeper)
		fd = sharc__keeper_bind_path(path);
	else if ((fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		fd = -errno;
	error = fd < 0 ? fd : fill(heap, fd, path, group);
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && error)
		unlink(path);
	if (error)
		sharc__fail(-error, "cannot expose the heap at %s: %s", path,
			    strerrordesc_np(-error));
	return error;
}
