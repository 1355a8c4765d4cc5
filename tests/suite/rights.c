// SPDX-License-Identifier: MIT
/* Users and namespaces, for the tests that need more than one. */
#include <fcntl.h>
#include <grp.h>
#include <liburing.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "suite.h"

#define NOBODY 65534

bool has_root(void)
{
	return geteuid() == 0;
}

static bool try_namespaces(int flags)
{
	uid_t uid = geteuid();
	bool mapped;
	int fd;

	if (!uid)
		return !unshare(flags);
	if (unshare(flags | CLONE_NEWUSER))
		return false;
	fd = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	mapped = dprintf(fd, "%u %u 1", uid, uid) > 0;
	close(fd);
	return mapped;
}

bool has_namespaces(void)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(!try_namespaces(CLONE_NEWPID));
	return waitpid(pid, &status, 0) == pid && !status;
}

bool has_root_and_namespaces(void)
{
	return has_root() && has_namespaces();
}

bool has_io_uring(void)
{
	struct io_uring ring;

	if (io_uring_queue_init(1, &ring, 0))
		return false;
	io_uring_queue_exit(&ring);
	return true;
}

void enter_namespaces(int flags)
{
	if (!try_namespaces(flags))
		fail_msg("cannot enter new namespaces: %s", strerror(errno));
}

void hide_other_keepers(void)
{
	if (!strcmp(suite.host, "keeper"))
		enter_namespaces(CLONE_NEWNET);
}

void refuse_call(int call, int error)
{
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));

	assert_ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 0));
	assert_ok(seccomp_load(filter));
	seccomp_release(filter);
}

void become_another_user(void)
{
	assert_return_code(setgroups(0, NULL), errno);
	assert_return_code(setgid(NOBODY), errno);
	assert_return_code(setuid(NOBODY), errno);
	/* As after a login: otherwise /proc/self would still belong to root. */
	assert_return_code(prctl(PR_SET_DUMPABLE, 1), errno);
}
