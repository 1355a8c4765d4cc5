// SPDX-License-Identifier: MIT
/*
 * Sessions: receiving commands, and replying.
 *
 * A process takes a closed socket for the keeper's death, and from then on ignores
 * freezes.  So the session of an attached process is closed only after its other end.
 */
#include <poll.h>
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
		*session = (struct session){
			.source = { fd, .ready = role == INVITATION ? serve_invitation : serve },
			.role = role,
			.may_unlink = role == FIRST || role == BY_NAME,
		};
		if (!source_add(&session->source))
			return session;
	}
	close(fd);
	free(session);
	return NULL;
}

void session_close(struct session *session)
{
	source_close(&session->source);
	if (session->process)
		process_hung_up(session->process);
	free(session);
}

/* If not even the error can be sent, the client has gone or is not reading its replies. */
static void reply(struct call *call, size_t size)
{
	int fd = call->session->source.fd, error;

	/* With it on, a reply would give this socket an address of its own. */
	if (call->sender >= 0)
		pass_credentials(fd, false);
	/* The name is free by the time that the last process hears back. */
	keeper_is_over();
	if (!call->header.error) {
		error = sharc__wire_send(fd, &call->header, payload, size, &call->out,
					 MSG_DONTWAIT);
		if (!error)
			return;
		call->header.error = error == -ETOOMANYREFS ? -EDQUOT : -ENOMEM;
	}
	sharc__wire_send(fd, &call->header, NULL, 0, &(struct descriptors){ 0 }, MSG_DONTWAIT);
}

/* @size is that of the payload, or -EMFILE. */
static void answer(struct call *call, ssize_t size)
{
	const struct command *command = command_find(call->header.op);
	struct wire_header *header = &call->header;
	int error = command ? command_check(command, &header->cmd) : -ENOTTY;
	bool silent = header->error == WIRE_NO_REPLY;

	if (!error && size != (command->traits & COMMAND_IN ? header->cmd.size : 0))
		error = size == -EMFILE ? -EDQUOT : -EINVAL;
	header->error = error ?: call_run(call, command);
	if (!call->hang_up && !silent)
		reply(call, !header->error && command->traits & COMMAND_OUT ? header->cmd.size : 0);
}

bool session_has_ended(const struct session *session)
{
	return poll(&(struct pollfd){ .fd = session->source.fd, .events = POLLRDHUP }, 1, 0) == 1;
}

static void serve(struct source *source)
{
	struct session *session = container_of(source, struct session, source);
	struct call call = { .session = session, .payload = payload, .given = -1, .sender = -1 };
	ssize_t size = sharc__wire_receive(source->fd, &call.header, payload, sizeof(payload),
					   &call.in, &call.sender, MSG_DONTWAIT);

	if (size >= 0 || size == -EMFILE)
		answer(&call, size);
	else if (size != -EAGAIN)
		call.hang_up = !session->process || session_has_ended(session);
	if (call.hang_up)
		session_close(session);
	sharc__descriptors_close(&call.in);
	if (call.given >= 0)
		close(call.given);
}
