// SPDX-License-Identifier: MIT
/* Child processes that move in lockstep with a test. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "suite.h"

bool in_child(struct child *child)
{
	int ends[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), errno);
	fflush(NULL);
	child->pid = fork();
	assert_return_code(child->pid, errno);
	child->fd = ends[!child->pid];
	close(ends[!!child->pid]);
	return !child->pid;
}

void post(const struct child *child, uint64_t value)
{
	assert_int_equal(send(child->fd, &value, sizeof(value), MSG_NOSIGNAL), sizeof(value));
}

uint64_t await(const struct child *child)
{
	uint64_t value = 0;

	if (TEMP_FAILURE_RETRY(read(child->fd, &value, sizeof(value))) != sizeof(value))
		fail_msg("the %s ended early", child->pid ? "child" : "parent");
	return value;
}

void step(const struct child *child)
{
	post(child, 0);
	await(child);
}

void post_and_pause(const struct child *child)
{
	post(child, 0);
	for (;;)
		pause();
}

int child_wait(struct child *child)
{
	int status;

	assert_int_equal(TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0)), child->pid);
	close(child->fd);
	return status;
}

void child_join(struct child *child)
{
	assert_int_equal(child_wait(child), 0);
}

void child_died(struct child *child, int signal)
{
	assert_int_equal(child_wait(child) & ~WCOREFLAG, signal);
}

void child_kill(struct child *child)
{
	assert_return_code(kill(child->pid, SIGKILL), errno);
	child_died(child, SIGKILL);
}

void child_stop(const struct child *child)
{
	int status;

	assert_return_code(kill(child->pid, SIGSTOP), errno);
	assert_int_equal(waitpid(child->pid, &status, WUNTRACED), child->pid);
	assert_true(WIFSTOPPED(status));
}

void await_sleep(pid_t pid)
{
	char path[32], call[16] = "";

	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	while (strtol(call, NULL, 10) != SYS_futex) {
		int fd = open(path, O_RDONLY | O_CLOEXEC);

		assert_return_code(read(fd, call, sizeof(call) - 1), errno);
		close(fd);
		usleep(1000);
	}
}
