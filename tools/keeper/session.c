// SPDX-License-Identifier: MIT
/* Sessions: receiving commands, and replying. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "keeper.h"

static _Alignas(u64) char payload[SHARC_DATA_MAX];

static void serve(struct source *source);

void pass_credentials(int fd, int on)
{
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
}

struct session *session_add(int fd, enum role role)
{
	struct session *session = malloc(sizeof(*session));

	if (session) {
		*session = (struct session){ { fd, .ready = serve },
					     role,
					     .may_unlink = role == FIRST || role == BY_NAME };
		if (!fcntl(fd, F_SETFL, O_NONBLOCK) && !source_add(&session->source))
			return session;
	}
	close(fd);
	free(session);
	return NULL;
}

static void session_close(struct session *session)
{
	source_close(&session->source);
	if (session->process)
		process_hung_up(session->process);
	free(session);
}

static int answer(struct call *call, size_t size)
{
	const struct command *command = command_find(call->header.op);
	struct wire_header *header = &call->header;
	int error = command ? command_check(command, &header->cmd) : -ENOTTY;
	bool silent = header->error == WIRE_NO_REPLY;

	if (!error && size != (command->traits & COMMAND_IN ? header->cmd.size : 0))
		error = -EINVAL;
	header->error = error ?: call_run(call, command);
	if (call->hang_up || silent)
		return call->hang_up;
	/* With it on, a reply would give this socket an address of its own. */
	if (call->sender >= 0)
		pass_credentials(call->session->source.fd, false);
	/* The name is free by the time that the last process hears back. */
	keeper_is_over();
	if (header->error)
		call->out.count = 0;
	size = !header->error && command->traits & COMMAND_OUT ? header->cmd.size : 0;
	return sharc__wire_send(call->session->source.fd, header, payload, size, &call->out);
}

static void serve(struct source *source)
{
	struct session *session = container_of(source, struct session, source);
	struct call call = { .session = session, .payload = payload, .given = -1, .sender = -1 };
	ssize_t size = sharc__wire_receive(source->fd, &call.header, payload, sizeof(payload),
					   &call.in, &call.sender);

	if (size == -EAGAIN)
		return;
	if (session->role == INVITATION && size != -EPIPE) {
		if (size >= 0 && call.header.op == SHARC_OP_JOIN && call.in.count == 1)
			session_add(call.in.fd[--call.in.count], INVITED);
	} else if (size < 0 || answer(&call, size)) {
		session_close(session);
	}
	sharc__descriptors_close(&call.in);
	if (call.given >= 0)
		close(call.given);
}
