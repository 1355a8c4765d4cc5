// SPDX-License-Identifier: MIT
/* The link to a keeper, and starting one. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cancel.h"
#include "host/link.h"

#define KNOCK_MS 1000

static char program[PATH_MAX] = KEEPER_PATH;

#ifndef KEEPER_AT_FIXED_PATH
/* Now, because the library's own path may be relative to the current directory. */
__attribute__((constructor)) static void find_program(void)
{
	char library[PATH_MAX];
	Dl_info info;

	if (dladdr(program, &info) && realpath(info.dli_fname, library))
		snprintf(program, sizeof(program), "%.*s/sharc/sharc-keeper",
			 (int)(strrchr(library, '/') - library), library);
}
#endif

const char *sharc__keeper_program(void)
{
	const char *chosen = secure_getenv("SHARC_KEEPER");

	return chosen && *chosen ? chosen : program;
}

static bool sends_payload(unsigned int op)
{
	return op == SHARC_OP_OPEN || op == SHARC_OP_CLASS || op == SHARC_OP_PUBLISH ||
	       op == SHARC_OP_LOOKUP || op == SHARC_OP_WATCH || op == SHARC_OP_REPORT;
}

static int exchange(struct link *link, unsigned int op, struct sharc_cmd *cmd,
		    const struct descriptors *out, struct descriptors *in)
{
	struct wire_header header = { .op = op, .cmd = *cmd };
	bool greeting = op == SHARC_OP_OPEN || op == WIRE_OP_CANARY;
	void *data = (void *)(uintptr_t)cmd->data;
	ssize_t result;

	if (!sharc__link_intact(link))
		return -EBADF;
	result = sharc__wire_send(link->fd, &header, data, sends_payload(op) ? cmd->size : 0, out,
				  0);
	/* A keeper that turns a newcomer away says why, and does not wait to be asked. */
	if (!result || (greeting && (result == -EPIPE || result == -ECONNRESET))) {
		sharc__wire_linger(link->fd, &link->misses);
		if (op == SHARC_OP_FORK) {
			TEMP_FAILURE_RETRY(
				poll(&(struct pollfd){ .fd = link->fd, .events = POLLIN }, 1, -1));
			sharc__link_spend_reserve(link);
		}
		result = sharc__wire_receive(link->fd, &header, data, cmd->size, in, NULL, 0);
	}
	if (result < 0)
		return result == -EPIPE || result == -ECONNRESET ? -EOWNERDEAD : result;
	if (!header.error)
		*cmd = header.cmd;
	else if (greeting)
		link->obstacle = header.cmd.result;
	return header.error;
}

/* The keeper makes it, since a filter may forbid this process to; see tools/keeper/canary.c. */
static int map_canary(struct link *link)
{
	struct descriptors fds = { 0 };
	int error = exchange(link, WIRE_OP_CANARY, &(struct sharc_cmd){ 0 },
			     &(struct descriptors){ 0 }, &fds);
	void *canary;

	if (error || !fds.count)
		return !error || error == -ENOTTY ? -EPROTO : error;
	canary = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fds.fd[0], 0);
	if (canary != MAP_FAILED)
		link->canary = canary;
	if (canary == MAP_FAILED || madvise(canary, 1, MADV_DONTFORK))
		error = -errno;
	sharc__descriptors_close(&fds);
	return error;
}

static int keeper_call(struct link *link, unsigned int op, struct sharc_cmd *cmd,
		       struct descriptors *fds)
{
	struct descriptors out = *fds;
	int error = 0;
	UNCANCELLED;

	lock(&link->lock);
	fds->count = 0;
	if (op == SHARC_OP_CLAIM || (op == SHARC_OP_OPEN && !(cmd->flags & SHARC_OPEN_OBSERVE)))
		error = map_canary(link);
	error = error ?: exchange(link, op, cmd, &out, fds);
	unlock(&link->lock);
	return error;
}

int sharc__keeper_tell(struct link *link, unsigned int op, const struct sharc_cmd *cmd)
{
	const struct wire_header header = { .op = op, .error = WIRE_NO_REPLY, .cmd = *cmd };
	int saved = errno, error = -EBADF;
	UNCANCELLED;

	if (sharc__link_intact(link))
		error = sharc__wire_send(link->fd, &header, NULL, 0, &(struct descriptors){ 0 }, 0);
	errno = saved;
	return error;
}

int sharc__unix_socket(int type)
{
	int fd = sharc__lift(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));

	/* A filter may give any errno. */
	if (fd >= 0 || fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -ENOBUFS)
		return fd;
	return -EAFNOSUPPORT;
}

/* The limit on time is for a listener that never accepts. */
static int connect_to(const struct sockaddr_un *address, socklen_t length)
{
	struct timeval patience = { .tv_sec = PATIENCE_S }, none = { 0 };
	int fd = sharc__unix_socket(SOCK_SEQPACKET), error;

	if (fd < 0)
		return fd;
	if (!setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) &&
	    !TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)address, length)) &&
	    !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &none, sizeof(none)))
		return fd;
	error = errno;
	close(fd);
	return error == ECONNREFUSED ? -ENOENT : error == EAGAIN ? -ETIMEDOUT : -error;
}

/* Any user can bind an abstract address. */
static int connect_to_own(const struct sockaddr_un *address, socklen_t length)
{
	int fd = connect_to(address, length), error = fd < 0 ? 0 : sharc__wire_check_peer(fd);

	if (error)
		close(fd);
	return error ?: fd;
}

static int path_address(struct sockaddr_un *address, const char *path)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return memccpy(address->sun_path, path, 0, sizeof(address->sun_path)) ? 0 : -ENAMETOOLONG;
}

int sharc__keeper_connect_path(const char *path)
{
	struct sockaddr_un address;

	return path_address(&address, path) ?: connect_to(&address, sizeof(address));
}

/* A socket of another type, listening or not, gives EPROTOTYPE and is not disturbed. */
static bool is_unbound(const struct sockaddr_un *address)
{
	int fd = sharc__unix_socket(SOCK_DGRAM);
	bool unbound;

	if (fd < 0)
		return false;
	unbound = connect(fd, (const struct sockaddr *)address, sizeof(*address)) &&
		  errno == ECONNREFUSED;
	close(fd);
	return unbound;
}

/* A keeper that has yet to notice the death of its last process does so, and unbinds. */
static void knock(const struct sockaddr_un *address)
{
	int fd = sharc__unix_socket(SOCK_SEQPACKET | SOCK_NONBLOCK);

	if (fd < 0)
		return;
	if (!connect(fd, (const struct sockaddr *)address, sizeof(*address)) &&
	    !shutdown(fd, SHUT_WR))
		TEMP_FAILURE_RETRY(
			poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, KNOCK_MS));
	close(fd);
}

bool sharc__keeper_path_is_stale(const char *path)
{
	struct sockaddr_un address;

	if (path_address(&address, path))
		return false;
	knock(&address);
	return is_unbound(&address);
}

int sharc__keeper_bind_path(const char *path)
{
	struct sockaddr_un address;
	int error = path_address(&address, path), fd;

	if (error)
		return error;
	fd = sharc__unix_socket(SOCK_SEQPACKET);
	if (fd < 0)
		return fd;
	if (!bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	error = errno == EADDRINUSE ? -EEXIST : -errno;
	close(fd);
	return error;
}

/* Both ends carry the sender's pid from the first packet on. */
static int make_pair(int ends[2])
{
	const int yes = 1;
	int error =
		sharc__lift_pair(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), ends);

	if (!error)
		setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes));
	return error;
}

/* The program forks the keeper proper and exits, so the keeper is nobody's zombie. */
static int start_keeper(void)
{
	char *arguments[] = { "sharc-keeper", NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], error = make_pair(ends);
	pid_t pid;

	if (error)
		return error;
	error = posix_spawn_file_actions_init(&actions);
	if (!error) {
		error = posix_spawn_file_actions_adddup2(&actions, ends[1], KEEPER_FIRST_CLIENT) ?:
				posix_spawn(&pid, sharc__keeper_program(), &actions, NULL,
					    arguments, environ);
		posix_spawn_file_actions_destroy(&actions);
	}
	close(ends[1]);
	if (error) {
		close(ends[0]);
		return error == ENOMEM || error == EAGAIN ? -ENOMEM : -ENODEV;
	}
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return ends[0];
}

/* -EADDRINUSE: a keeper is ending, or another got there first, or the module has the name. */
static int try_open(struct link *link, struct sharc_cmd *cmd, struct descriptors *fds)
{
	struct sockaddr_un address;
	socklen_t length = sharc__wire_address(&address, link->config.name);
	int fd = connect_to_own(&address, length), error;

	if (fd == -ENOENT && cmd->flags & SHARC_OPEN_CREATE) {
		/* Nobody could ever unlink it. */
		if (cmd->flags & SHARC_OPEN_PERSIST && sharc__wire_uid_is_ambiguous())
			return -ENOTUNIQ;
		error = sharc__link_begin(link, start_keeper(), cmd, fds);
		return error == -EOWNERDEAD ? -ENODEV : error;
	}
	error = sharc__link_begin(link, fd, cmd, fds);
	return error == -EOWNERDEAD ? -EADDRINUSE : error;
}

static int report_obstacle(const struct link *link)
{
	const char *cause = "a seccomp filter refuses memfd_create()";

	if (link->obstacle == WIRE_ADDRESS_SPACE)
		cause = LOW_ADDRESS_SPACE;
	else if (link->obstacle == WIRE_FILE_SIZE)
		cause = sharc__link_cause(-EFBIG);
	return sharc__fail(
		link->obstacle == WIRE_MEMFD_REFUSED ? EPERM : ENOMEM,
		"the keeper of heap \"%s\" inherited the restrictions of its starter: %s",
		link->config.name, cause);
}

static int keeper_open(struct link *link, struct sharc_cmd *cmd, struct descriptors *fds)
{
	int error = try_open(link, cmd, fds);

	if (error == -ENOMEM && link->obstacle)
		return report_obstacle(link);
	if (error == -EADDRINUSE)
		return sharc__fail(
			EADDRINUSE,
			"heap \"%s\" is on the module, and this process has no " SHARC_DEVICE
			" or has SHARC_HOST=keeper; or another user has its keeper's address",
			link->config.name);
	if (error == -ENODEV)
		return sharc__fail(ENODEV, "cannot start the keeper %s", sharc__keeper_program());
	if (error == -ENOTUNIQ)
		return sharc__fail(EACCES,
				   "cannot reach heap \"%s\" by name: uid %u stands for every user "
				   "that this user namespace does not map",
				   link->config.name, geteuid());
	if (error == -EACCES || error == -EPROTOTYPE)
		return sharc__fail(EACCES,
				   "another user has the address of the keeper of heap \"%s\"",
				   link->config.name);
	return error ? sharc__link_fail(link, error, "open on a keeper") : 0;
}

static bool is_invitation(int fd)
{
	struct sockaddr_un address = { 0 };

	return !getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) &&
	       address.sun_family == AF_UNIX && !address.sun_path[0] &&
	       !memcmp(address.sun_path + 1, WIRE_INVITATION, strlen(WIRE_INVITATION));
}

/* Many processes may hold an invitation, so the reply comes on a socket of the caller's own. */
static int keeper_join(int invitation)
{
	struct wire_header header = { .op = SHARC_OP_JOIN };
	int ends[2], error = is_invitation(invitation) ? make_pair(ends) : -EINVAL;

	if (error)
		return error;
	error = sharc__wire_send(invitation, &header, NULL, 0,
				 &(struct descriptors){ .count = 1, .fd = { ends[1] } }, 0);
	close(ends[1]);
	if (!error)
		return ends[0];
	close(ends[0]);
	return error == -EPIPE || error == -ECONNRESET ? -ENOENT : error;
}

static int visit_address(const char *name, int (*visit)(struct link *link, void *context),
			 void *context)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct link link = { .host = &sharc__keeper };
	struct sharc_cmd cmd = { .flags = SHARC_OPEN_OBSERVE | SHARC_OPEN_NEXT };
	size_t length = strnlen(name, sizeof(address.sun_path) - 1);
	int result;

	memcpy(address.sun_path + 1, name, length);
	length += offsetof(struct sockaddr_un, sun_path) + 1;
	/* One that has ended since, or that a stranger runs, is no heap of this user's. */
	if (sharc__link_begin(&link, connect_to_own(&address, length), &cmd, NULL))
		return 0;
	result = visit(&link, context);
	sharc__link_close(&link);
	return result;
}

static int keeper_list(int (*visit)(struct link *link, void *context), void *context)
{
	FILE *sockets = fopen("/proc/net/unix", "re");
	char *text = NULL, *rest, *line, prefix[32];
	size_t room = 0;
	int result = 0;

	/* All at once, since each visit changes the list. */
	if (!sockets || getdelim(&text, &room, 0, sockets) < 0)
		result = sharc__fail(errno, "cannot read /proc/net/unix, which lists the keepers");
	if (sockets)
		fclose(sockets);
	snprintf(prefix, sizeof(prefix), " @sharc/%u/", geteuid());
	for (rest = text; !result && (line = strsep(&rest, "\n"));)
		if (strstr(line, prefix) && strstr(line, " 00010000 0005 01 "))
			result = visit_address(strstr(line, prefix) + 2, visit, context);
	free(text);
	return result;
}

const struct host sharc__keeper = { "keeper", keeper_open, keeper_call, keeper_join, keeper_list };
