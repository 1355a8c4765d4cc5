// SPDX-License-Identifier: MIT
/* Becoming a daemon, and the loop. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "keeper.h"

struct keeper keeper = { .listener.fd = -1, .work_at = U64_MAX, .probe_at = U64_MAX };

static int epoll_fd;
/* Otherwise only the kernel would know of them, and a leak checker could not. */
static LIST_HEAD(, source) sources;

int source_add(struct source *source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };

	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, source->fd, &event))
		return -ENOMEM;
	LIST_INSERT_HEAD(&sources, source, link);
	return 0;
}

void source_close(struct source *source)
{
	if (source->fd < 0)
		return;
	/* A client may still have this very file open. */
	if (!epoll_ctl(epoll_fd, EPOLL_CTL_DEL, source->fd, NULL))
		LIST_REMOVE(source, link);
	close(source->fd);
	source->fd = -1;
}

bool keeper_is_over(void)
{
	if (keeper.living || keeper.awaiting ||
	    (keeper.heap.config.flags & SHARC_OPEN_PERSIST && keeper.created &&
	     keeper.listener.fd >= 0))
		return false;
	stop_listening();
	return true;
}

void host_schedule(struct heap *heap, u32 delay)
{
	keeper.work_at = MIN(keeper.work_at, host_now() + delay);
}

static void raise_limit(int resource)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

/* Keeps nothing of the starter's: no descriptor, directory, terminal or blocked signal. */
static void become_daemon(void)
{
	sigset_t none;
	pid_t pid;

	close_range(0, KEEPER_FIRST_CLIENT - 1, 0);
	closefrom(KEEPER_FIRST_CLIENT + 1);
	for (int fd = 0; fd < KEEPER_FIRST_CLIENT; fd++)
		open("/dev/null", O_RDWR);
	setsid();
	pid = chdir("/") ? -1 : fork();
	if (pid)
		_exit(pid < 0);
	prctl(PR_SET_NAME, "sharc-keeper");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	raise_limit(RLIMIT_NOFILE);
	raise_limit(RLIMIT_FSIZE);
}

/* One event at a time, because handling it may free the source of another. */
static void turn(void)
{
	u64 next = MIN(keeper.work_at, keeper.probe_at), now = next == U64_MAX ? 0 : host_now();
	static unsigned int misses;
	struct epoll_event event;

	if (next > now)
		sharc__wire_linger(epoll_fd, &misses);
	if (epoll_wait(epoll_fd, &event, 1, next == U64_MAX ? -1 : (int)(next - MIN(next, now))) ==
	    1)
		((struct source *)event.data.ptr)->ready(event.data.ptr);
	if (now >= keeper.probe_at)
		process_probe();
	if (now >= keeper.work_at && !keeper_is_over()) {
		keeper.work_at = U64_MAX;
		heap_work(&keeper.heap);
	}
}

int main(void)
{
	struct session *first;
	int type = 0;

	getsockopt(KEEPER_FIRST_CLIENT, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	if (type != SOCK_SEQPACKET) {
		fputs("sharc-keeper: libsharc starts this program when it needs one\n", stderr);
		return 2;
	}
	become_daemon();
	epoll_fd = epoll_create1(0);
	first = session_add(KEEPER_FIRST_CLIENT, ROLE_NEW);
	if (!first)
		return 1;
	first->first = true;
	do
		turn();
	while (!keeper_is_over());
	return 0;
}
