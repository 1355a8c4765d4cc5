// SPDX-License-Identifier: MIT
/* Running a command, and the commands that are the host's own. */
#include <sys/random.h>
#include <unistd.h>

#include "keeper.h"

static int create_heap(const struct sharc_open *open, u32 flags)
{
	u64 seed;
	int error;

	if (!(flags & SHARC_OPEN_CREATE))
		return -ENOENT;
	if (getrandom(&seed, sizeof(seed), GRND_INSECURE) < 0)
		return -errno;
	error = listen_at_name(open->name) ?: heap_create(&keeper.heap, open, flags, seed);
	keeper.created = !error;
	return error;
}

static int find_heap(struct call *call, const struct sharc_open *open, u32 flags)
{
	bool by_name = call->session->by_name;

	/* Guests come by a path, so no secret names this heap. */
	if (by_name && flags & SHARC_OPEN_INVITED)
		return -ENOENT;
	if (call->session->first)
		return create_heap(open, flags);
	process_poll(false);
	call->hang_up = keeper_is_over() || (by_name && keeper.listener.fd < 0);
	if (call->hang_up)
		return -ENOENT;
	if (by_name && !(flags & SHARC_OPEN_NEXT) && strcmp(open->name, keeper.heap.config.name))
		return -ENOENT;
	return flags & SHARC_OPEN_EXCL ? -EEXIST : 0;
}

int call_give_canary(struct call *call)
{
	struct session *session = call->session;
	int fd;

	if (session->role & ROLES_OPEN || session->canary.fd >= 0)
		return -EINVAL;
	fd = canary_make(&session->canary);
	if (fd < 0)
		return fd;
	session->pid = MAX(call->sender, 0);
	keeper.awaiting |= session->first;
	call->given = fd;
	call->out = (struct descriptors){ 1, { fd } };
	return 0;
}

/* A fork's child has the tables and the arena already, and may have room for one descriptor. */
static int admit(struct call *call)
{
	struct session *session = call->session;
	struct process *process = session->process;

	process_identify(process, call->header.cmd.object);
	call->header.cmd.result = process->client.id;
	call->out = (struct descriptors){
		session->role == ROLE_UNBORN ? 1 : 3,
		{ process->client.ledger->fd, keeper.tables->fd, keeper.heap.arena->fd },
	};
	session->role = ROLE_CLIENT;
	return 0;
}

static int op_open(struct call *call)
{
	struct sharc_open *open = call->payload;
	const struct sharc_cmd *cmd = &call->header.cmd;
	struct session *session = call->session;
	int error;

	if (!(cmd->flags & SHARC_OPEN_OBSERVE) && session->canary.fd < 0)
		return -EINVAL;
	error = heap_check_open(cmd, open) ?: find_heap(call, open, cmd->flags);
	if (error)
		return error;
	if (cmd->flags & SHARC_OPEN_OBSERVE)
		session->role = ROLE_OBSERVER;
	else
		error = process_attach(session) ?: admit(call);
	if (session->first)
		keeper.created = !error;
	if (!error)
		session->first = false;
	*open = keeper.heap.config;
	open->client = session->process ? session->process->client.id : 0;
	return error;
}

/* The other end goes back with the reply. */
static struct session *add_pair(struct call *call, enum role role)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
		return NULL;
	pass_credentials(ends[0], role == ROLE_UNBORN);
	call->given = ends[1];
	call->out = (struct descriptors){ 1, { ends[1] } };
	return session_add(ends[0], role);
}

static int op_fork(struct call *call)
{
	struct session *child = add_pair(call, ROLE_UNBORN);

	if (!child)
		return errno == EMFILE ? -EDQUOT : -ENOMEM;
	child->by_name = call->session->by_name;
	return process_fork(call->session->process, child);
}

static int op_invite(struct call *call)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1;
	unsigned long long random;

	if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0 ||
	    !add_pair(call, ROLE_INVITATION))
		return -ENOMEM;
	length += sprintf(address.sun_path + 1, WIRE_INVITATION "%016llx", random);
	return bind(call->given, (struct sockaddr *)&address, length) ? -errno : 0;
}

static int op_expose(struct call *call)
{
	int error = call->in.count == 1 ? listen_at_path(call->in.fd[0]) : -EINVAL;

	if (!error)
		call->in.count = 0;
	call->header.cmd.size = 0;
	return error;
}

static int op_notify(struct call *call)
{
	struct process *process = call->session->process;

	if (call->in.count != 1 || process->bell >= 0)
		return -EINVAL;
	process->bell = call->in.fd[--call->in.count];
	client_listen(&process->client);
	return 0;
}

static int op_unlink(void)
{
	if (keeper.listener.fd < 0)
		return -ENOENT;
	source_close(&keeper.listener);
	return 0;
}

static int run_in_keeper(struct call *call)
{
	struct process *process = call->session->process;

	switch (call->header.op) {
	case SHARC_OP_OPEN:
		return op_open(call);
	case SHARC_OP_CLAIM:
		return call->session->canary.fd < 0 ? -EINVAL : admit(call);
	case SHARC_OP_UNLINK:
		return op_unlink();
	case SHARC_OP_FORK:
		return op_fork(call);
	case SHARC_OP_DETACH:
		process->client.left = true;
		process_end(process);
		process_poll(false);
		return 0;
	case SHARC_OP_INVITE:
		return op_invite(call);
	case SHARC_OP_EXPOSE:
		return op_expose(call);
	case SHARC_OP_NOTIFY:
		return op_notify(call);
	default:
		return -EINVAL;
	}
}

int session_permit(const struct session *session, const struct command *command,
		   const struct sharc_cmd *cmd)
{
	return command_permit(
		command, cmd,
		(struct standing){
			.role = session->role,
			.by_name = session->by_name,
			.ended = session->role & (ROLE_UNBORN | ROLE_CLIENT) && !session->process,
		});
}

int call_run(struct call *call, const struct command *command)
{
	struct session *session = call->session;
	struct core_request request = { &keeper.heap, .cmd = &call->header.cmd,
					.data = call->payload };
	u32 op = call->header.op;
	int error;

	/* After waitpid(), a caller expects the answer to show the death. */
	if (session->role & ROLES_OPEN &&
	    (op == SHARC_OP_SYNC || op == SHARC_OP_STATS || op == SHARC_OP_CHECK))
		process_poll(true);
	error = session_permit(session, command, request.cmd);
	if (error)
		return error;
	request.client = session->process ? &session->process->client : NULL;
	return command->run ? command_run(command, &request) : run_in_keeper(call);
}
