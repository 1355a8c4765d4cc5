// SPDX-License-Identifier: MIT
/* Placing the library's descriptors, and knowing them again. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"

void sharc__close(int fd)
{
	int saved = errno;

	syscall(SYS_close, fd);
	errno = saved;
}

int sharc__lift(int fd)
{
	int lifted = fd;

	if (fd >= 0 && fd <= STDERR_FILENO) {
		lifted = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		/* The limit on descriptors is 3 or less. */
		if (lifted < 0 && errno == EINVAL)
			errno = EMFILE;
		sharc__close(fd);
	}
	return lifted < 0 ? -errno : lifted;
}

int sharc__lift_pair(int result, int ends[2])
{
	if (result)
		return -errno;
	ends[0] = sharc__lift(ends[0]);
	ends[1] = sharc__lift(ends[1]);
	if (ends[0] >= 0 && ends[1] >= 0)
		return 0;
	for (int i = 0; i < 2; i++)
		if (ends[i] >= 0)
			sharc__close(ends[i]);
	return ends[0] < 0 ? ends[0] : ends[1];
}

bool sharc__file_may_have(off_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || (rlim_t)size <= limit.rlim_cur)
		return true;
	errno = EFBIG;
	return false;
}

/*
 * The module's sessions share an inode with each other, or with every eventfd and epoll.
 * The mark is the open file's signal for O_ASYNC, which is never sent, as that is off.
 */
bool sharc__identify(int fd, struct file_id *id)
{
	static unsigned int marks;
	struct stat file;

	if (fstat(fd, &file))
		return false;
	*id = (struct file_id){ file.st_dev, file.st_ino, 0 };
	if (S_ISSOCK(file.st_mode))
		return true;
	id->mark = 1 + __atomic_fetch_add(&marks, 1, __ATOMIC_RELAXED) % SIGRTMAX;
	return !fcntl(fd, F_SETSIG, id->mark);
}

bool sharc__is_still(int fd, const struct file_id *id)
{
	struct stat file;

	return !fstat(fd, &file) && file.st_dev == id->device && file.st_ino == id->inode &&
	       (!id->mark || fcntl(fd, F_GETSIG) == id->mark);
}

void sharc__close_if_still(int fd, const struct file_id *id)
{
	if (sharc__is_still(fd, id))
		sharc__close(fd);
}
