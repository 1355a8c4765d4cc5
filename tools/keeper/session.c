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
			.source = { fd,
				    .ready = role == ROLE_INVITATION ? serve_invitation : serve },
			.role = role,
			.by_name = role == ROLE_NEW,
			.canary = NO_CANARY,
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
	canary_free(&session->canary);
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
static int run(struct call *call, const struct command *command, ssize_t size)
{
	const struct sharc_cmd *cmd = &call->header.cmd;
	int error;

	if (call->header.op == WIRE_OP_CANARY)
		return call_give_canary(call);
	error = command ? command_check(command, cmd) : -ENOTTY;
	if (!error && size != (command->traits & COMMAND_IN ? cmd->size : 0))
		error = size == -EMFILE ? -EDQUOT : -EINVAL;
	return error ?: call_run(call, command);
}

static void answer(struct call *call, ssize_t size)
{
	const struct command *command = command_find(call->header.op);
	struct wire_header *header = &call->header;
	bool silent = header->error == WIRE_NO_REPLY;
	bool has_payload = command && command->traits & COMMAND_OUT;

	keeper.obstacle = WIRE_MEMORY;
	header->error = run(call, command, size);
	if (header->error)
		header->cmd.result = keeper.obstacle;
	if (!call->hang_up && !silent)
		reply(call, !header->error && has_payload ? header->cmd.size : 0);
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

	if (session->first && size != -EAGAIN)
		keeper.awaiting = false;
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
