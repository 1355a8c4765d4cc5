// SPDX-License-Identifier: MIT
/* Letting newcomers in. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "keeper.h"

/* Out of descriptors, a connection is refused; left waiting, it would make the loop spin. */
static int accept_from(const struct source *listener)
{
	int fd = accept(listener->fd, NULL, NULL);

	if (fd < 0 && errno == EMFILE) {
		close(STDIN_FILENO);
		close(accept(listener->fd, NULL, NULL));
		dup2(STDOUT_FILENO, STDIN_FILENO);
	}
	return fd;
}

static void accept_by_name(struct source *listener)
{
	int fd = accept_from(listener);

	if (fd < 0)
		return;
	if (!sharc__wire_check_peer(fd))
		session_add(fd, BY_NAME);
	else
		close(fd);
}

/* The permissions of the socket's file have let it in. */
static void accept_invited(struct source *listener)
{
	int fd = accept_from(listener);

	if (fd >= 0)
		session_add(fd, INVITED);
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
	struct source *listener = malloc(sizeof(*listener));
	int error;

	if (!listener)
		return -ENOMEM;
	*listener = (struct source){ fd, .ready = accept_invited };
	error = start_listening(listener);
	if (error)
		free(listener);
	return error;
}
