// SPDX-License-Identifier: MIT
/* Finds a test's keeper among the runner's orphans, so never anyone else's. */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "suite.h"

static bool is_our_keeper(const char *stat_path)
{
	int fd = open(stat_path, O_RDONLY | O_CLOEXEC);
	const char *label = " (sharc-keeper) ", *state;

	if (fd < 0)
		return false;
	state = strstr(read_all(fd), label);
	if (!state)
		return false;
	state += strlen(label);
	return *state != 'Z' && strtol(state + 1, NULL, 10) == suite.runner;
}

pid_t find_keeper(void)
{
	pid_t keeper = 0;
	glob_t found;

	assert_int_equal(glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (!is_our_keeper(found.gl_pathv[i]))
			continue;
		assert_int_equal(keeper, 0);
		keeper = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
	}
	globfree(&found);
	assert_int_not_equal(keeper, 0);
	return keeper;
}

char *find_keeper_address(void)
{
	char *sockets = read_all(open("/proc/net/unix", O_RDONLY | O_CLOEXEC)), *line = NULL;
	glob_t fds;

	assert_int_equal(glob(text("/proc/%d/fd/*", find_keeper()), 0, NULL, &fds), 0);
	for (size_t i = 0; i < fds.gl_pathc && !line; i++) {
		struct stat file;

		if (!stat(fds.gl_pathv[i], &file) && S_ISSOCK(file.st_mode))
			line = strstr(sockets, text(" %ju @", (uintmax_t)file.st_ino));
	}
	globfree(&fds);
	line = strchr(must(line), '@') + 1;
	return strsep(&line, "\n");
}

void end_keeper(pid_t keeper, int signal)
{
	struct pollfd end = { .fd = (int)syscall(SYS_pidfd_open, keeper, 0), .events = POLLIN };

	if (end.fd < 0 && errno == ESRCH && !signal)
		return;
	assert_return_code(end.fd, errno);
	if (signal)
		assert_return_code(kill(keeper, signal), errno);
	assert_int_equal(TEMP_FAILURE_RETRY(poll(&end, 1, -1)), 1);
	close(end.fd);
}
