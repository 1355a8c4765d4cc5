// SPDX-License-Identifier: MIT
/* Letting newcomers in. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "keeper.h"

#define ACCEPT_PATIENCE_US 1000

static struct path {
	struct source listener;
	struct path *next;
} * paths;

/*
 * True if the keeper is out of descriptors.  It has then closed its standard input, so
 * that one newcomer can be told so; left waiting, that would make the loop spin.
 */
static bool make_room(void)
{
	int fd = dup(STDOUT_FILENO);

	close(fd < 0 ? STDIN_FILENO : fd);
	return fd < 0;
}

/* Follows make_room(), whose result is @full.  @fd may be -1. */
static void welcome(int fd, enum role role, bool full)
{
	const struct wire_header refusal = { .op = SHARC_OP_OPEN, .error = -EDQUOT };

	if (fd >= 0 && full)
		sharc__wire_send(fd, &refusal, NULL, 0, &(struct descriptors){ 0 }, MSG_DONTWAIT);
	if (fd >= 0 && (full || (role == ROLE_NEW && sharc__wire_check_peer(fd))))
		close(fd);
	else if (fd >= 0)
		session_add(fd, role);
	if (full)
		dup2(STDOUT_FILENO, STDIN_FILENO);
}

static void accept_by_name(struct source *listener)
{
	bool full = make_room();

	welcome(accept(listener->fd, NULL, NULL), ROLE_NEW, full);
}

static void interrupt(int signal)
{
}

/*
 * Whoever bound the socket may still have it, and can clear O_NONBLOCK and take the
 * connection first.  accept() has no MSG_DONTWAIT, so a timer ends the wait.
 */
static int accept_shared(int listener)
{
	int fd;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	ualarm(ACCEPT_PATIENCE_US, ACCEPT_PATIENCE_US);
	fd = accept(listener, NULL, NULL);
	ualarm(0, 0);
	return fd;
}

/* The permissions of the socket's file have let it in. */
static void accept_invited(struct source *listener)
{
	bool full;

	/* Whoever connects may be asking whether the path is still in use. */
	process_poll(false);
	if (keeper_is_over())
		return;
	full = make_room();
	welcome(accept_shared(listener->fd), ROLE_GUEST, full);
}

void serve_invitation(struct source *source)
{
	struct session *session = container_of(source, struct session, source);
	bool full = make_room();
	struct wire_header header;
	struct descriptors fds;
	ssize_t size = sharc__wire_receive(source->fd, &header, NULL, 0, &fds, NULL, MSG_DONTWAIT);
	const struct command *command = size ? NULL : command_find(header.op);
	int fd = -1;

	if (command && !command_check(command, &header.cmd) &&
	    !session_permit(session, command, &header.cmd) && fds.count == 1)
		fd = fds.fd[--fds.count];
	sharc__descriptors_close(&fds);
	welcome(fd, ROLE_GUEST, full);
	if (size == -EPIPE && session_has_ended(session))
		session_close(session);
}

static int start_listening(struct source *listener)
{
	pass_credentials(listener->fd, true);
	if (fcntl(listener->fd, F_SETFL, O_NONBLOCK) || listen(listener->fd, SOMAXCONN))
		return -errno;
	return source_add(listener);
}

int listen_at_name(const char *name)
{
	struct sockaddr_un address;
	socklen_t length = sharc__wire_address(&address, name);

	keeper.listener =
		(struct source){ socket(AF_UNIX, SOCK_SEQPACKET, 0), .ready = accept_by_name };
	if (keeper.listener.fd < 0 || bind(keeper.listener.fd, (struct sockaddr *)&address, length))
		return -errno;
	return start_listening(&keeper.listener);
}

int listen_at_path(int fd)
{
	struct path *path = malloc(sizeof(*path));
	int error;

	if (!path)
		return -ENOMEM;
	*path = (struct path){ { fd, .ready = accept_invited }, paths };
	error = start_listening(&path->listener);
	if (error)
		free(path);
	else
		paths = path;
	return error;
}

void stop_listening(void)
{
	source_close(&keeper.listener);
	for (struct path *path = paths; path; path = path->next)
		source_close(&path->listener);
}
