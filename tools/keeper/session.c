// SPDX-License-Identifier: MIT
/* Sockets, and the commands that are the host's own. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "keeper.h"

/* Not an errno: close the session without a reply, so that the client starts over. */
#define HANG_UP 1

/* A command, with the descriptors that came and those that go back. */
struct call {
	struct session *session;
	struct wire_header header;
	struct descriptors in;
	struct descriptors out;
	int given; /* among @out, and to be closed once it is sent; or -1 */
	pid_t sender;
};

static _Alignas(u64) char payload[SHARC_DATA_MAX];

static void serve(struct source *source);

static void pass_credentials(int fd, int on)
{
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
}

struct session *session_add(int fd, int role)
{
	struct session *session = malloc(sizeof(*session));

	if (session) {
		*session = (struct session){ { fd, .ready = serve },
					     role,
					     .by_name = role <= BY_NAME };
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
	struct ucred peer;

	if (fd < 0)
		return;
	if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	    peer.uid == geteuid())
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

static int create_heap(const struct sharc_open *open, u32 flags)
{
	struct sockaddr_un address;
	socklen_t length = sharc__wire_address(&address, open->name);
	u64 seed;
	int error;

	if (!(flags & SHARC_OPEN_CREATE))
		return -ENOENT;
	keeper.listener =
		(struct source){ socket(AF_UNIX, SOCK_SEQPACKET, 0), .ready = accept_by_name };
	if (keeper.listener.fd < 0 ||
	    bind(keeper.listener.fd, (struct sockaddr *)&address, length) ||
	    getrandom(&seed, sizeof(seed), GRND_INSECURE) < 0)
		return -errno;
	error = start_listening(&keeper.listener) ?: heap_create(&keeper.heap, open, flags, seed);
	keeper.created = !error;
	return error;
}

static int find_heap(const struct session *session, const struct sharc_open *open, u32 flags)
{
	if (session->role > INVITED || (session->role == INVITED) != !!(flags & SHARC_OPEN_INVITED))
		return -EINVAL;
	if (session->role == FIRST)
		return create_heap(open, flags);
	process_poll(false);
	if (keeper_is_over() || (session->by_name && keeper.listener.fd < 0))
		return HANG_UP;
	if (session->by_name && !(flags & SHARC_OPEN_NEXT) &&
	    strcmp(open->name, keeper.heap.config.name))
		return -ENOENT;
	return flags & SHARC_OPEN_EXCL ? -EEXIST : 0;
}

static int admit(struct call *call)
{
	struct process *process = call->session->process;
	int error = process_identify(process, &call->in, call->sender, call->header.cmd.object);

	if (error) {
		process_end(process);
		return error;
	}
	call->session->role = CLIENT;
	call->header.cmd.result = process->client.id;
	call->out = (struct descriptors){
		3, { keeper.heap.arena->fd, keeper.tables->fd, process->client.ledger->fd }
	};
	return 0;
}

static int op_open(struct call *call)
{
	struct sharc_open *open = (struct sharc_open *)payload;
	const struct sharc_cmd *cmd = &call->header.cmd;
	struct session *session = call->session;
	int error = heap_check_open(cmd, open) ?: find_heap(session, open, cmd->flags);

	if (error)
		return error;
	if (cmd->flags & SHARC_OPEN_OBSERVE)
		session->role = OBSERVER;
	else
		error = process_attach(session) ?: admit(call);
	if (error && session->role == FIRST)
		keeper.created = false;
	*open = keeper.heap.config;
	open->client = session->process ? session->process->client.id : 0;
	return error;
}

/* The other end goes back with the reply. */
static struct session *add_pair(struct call *call, int role)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
		return NULL;
	pass_credentials(ends[0], role == UNBORN);
	call->given = ends[1];
	call->out = (struct descriptors){ 1, { ends[1] } };
	return session_add(ends[0], role);
}

static int op_fork(struct call *call)
{
	struct session *child = add_pair(call, UNBORN);

	if (!child)
		return -ENOMEM;
	child->by_name = call->session->by_name;
	return process_fork(call->session->process, child);
}

static int op_expose(struct call *call)
{
	struct source *listener = call->in.count == 1 ? malloc(sizeof(*listener)) : NULL;
	int error;

	if (!listener)
		return call->in.count == 1 ? -ENOMEM : -EINVAL;
	*listener = (struct source){ call->in.fd[0], .ready = accept_invited };
	error = start_listening(listener);
	if (error)
		free(listener);
	else
		call->in.count = 0;
	call->header.cmd.size = 0;
	return error;
}

static int op_notify(struct call *call)
{
	struct process *process = call->session->process;

	if (call->in.count != 1 || process->eventfd >= 0 ||
	    fcntl(call->in.fd[0], F_SETFL, O_NONBLOCK))
		return -EINVAL;
	process->eventfd = call->in.fd[--call->in.count];
	client_listen(&process->client);
	return 0;
}

static int run_for_client(struct call *call)
{
	struct process *process = call->session->process;

	switch (call->header.op) {
	case SHARC_OP_FORK:
		return op_fork(call);
	case SHARC_OP_DETACH:
		process->client.left = true;
		process_end(process);
		process_poll(false);
		return 0;
	case SHARC_OP_INVITE:
		return add_pair(call, INVITATION) ? 0 : -ENOMEM;
	case SHARC_OP_EXPOSE:
		return op_expose(call);
	case SHARC_OP_NOTIFY:
		return op_notify(call);
	default:
		return -EINVAL;
	}
}

static int run(struct call *call, const struct command *command)
{
	struct session *session = call->session;
	u32 op = call->header.op;

	if (op == SHARC_OP_OPEN)
		return op_open(call);
	if (op == SHARC_OP_CLAIM && session->role == UNBORN && session->process)
		return admit(call);
	if (session->role < OBSERVER)
		return -EINVAL;
	/* After waitpid(), a caller expects the answer to show the death. */
	if (op == SHARC_OP_SYNC || op == SHARC_OP_STATS || op == SHARC_OP_CHECK)
		process_poll(true);
	if (session->role == CLIENT && !session->process)
		return -ESTALE;
	if (command->run)
		return command_run(
			command,
			&(struct request){
				.heap = &keeper.heap,
				.client = session->process ? &session->process->client : NULL,
				.cmd = &call->header.cmd,
				.data = payload,
			});
	if (op != SHARC_OP_UNLINK)
		return session->process ? run_for_client(call) : -EPERM;
	if (!session->by_name || keeper.listener.fd < 0)
		return session->by_name ? -ENOENT : -EPERM;
	source_close(&keeper.listener);
	return 0;
}

static int answer(struct call *call, size_t size)
{
	const struct command *command = command_find(call->header.op);
	struct wire_header *header = &call->header;
	int error = command ? command_check(command, &header->cmd) : -ENOTTY;
	bool silent = header->error == WIRE_NO_REPLY;

	if (!error && size != (command->traits & COMMAND_IN ? header->cmd.size : 0))
		error = -EINVAL;
	header->error = error ?: run(call, command);
	if (header->error == HANG_UP || silent)
		return header->error == HANG_UP;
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
	struct call call = { .session = session, .given = -1, .sender = -1 };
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
