// SPDX-License-Identifier: MIT
/*
 * Attached processes, and learning of their end.  Only the canary or a pidfd proves it: a
 * socket may be closed by a process that lives on, or be kept open by a child of _Fork().
 */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "keeper.h"

#define MAX_PROBE_DELAY_MS 1000

static struct process *process_of(const struct client *client)
{
	return container_of(client, struct process, client);
}

#define for_each_living(process)                                                 \
	for (struct client *each = keeper.heap.clients; each; each = each->next) \
		if (((process) = process_of(each)), !each->dead)

static int add(struct session *session, struct process *parent)
{
	struct process *process = calloc(1, sizeof(*process));
	int error;

	if (!process)
		return -ENOMEM;
	error = parent ? client_fork(&parent->client, &process->client) :
			 client_attach(&keeper.heap, &process->client);
	if (error) {
		free(process);
		return error;
	}
	process->pidfd.fd = process->bell = -1;
	process->canary = NO_CANARY;
	process->session = session;
	session->process = process;
	keeper.living++;
	return 0;
}

int process_attach(struct session *session)
{
	return add(session, NULL);
}

int process_fork(struct process *parent, struct session *child)
{
	return add(child, parent);
}

void process_end(struct process *process)
{
	if (process->client.dead)
		return;
	if (process->session)
		process->session->process = NULL;
	process->session = NULL;
	source_close(&process->pidfd);
	core_assert(keeper.living);
	keeper.living--;
	client_died(&process->client);
	host_schedule(&keeper.heap, 0);
}

static void exited(struct source *pidfd)
{
	process_end(container_of(pidfd, struct process, pidfd));
}

static void read_comm(struct process *process)
{
	char path[32], comm[HOST_COMM_SIZE];
	ssize_t length;
	int fd;

	sprintf(path, "/proc/%d/comm", process->pid);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return;
	length = read(fd, comm, sizeof(comm));
	close(fd);
	if (length > 0) {
		comm[length - 1] = 0;
		memcpy(process->comm, comm, length);
	}
}

/*
 * Another process can hold on to the memory of one that has exited, by reading /proc say, so
 * the pidfd is sometimes the earlier sign.  It is done without if the pid cannot be seen from
 * here, or a filter refuses it.  A pid that has been reused belonged to one that has ended.
 */
void process_identify(struct process *process, u32 own_pid)
{
	struct session *session = process->session;

	process->canary = session->canary;
	session->canary = NO_CANARY;
	process->pid = session->pid;
	process->client.pid = own_pid;
	read_comm(process);
	process->pidfd =
		(struct source){ syscall(SYS_pidfd_open, process->pid, 0), .ready = exited };
	if (process->pidfd.fd >= 0 && source_add(&process->pidfd))
		source_close(&process->pidfd);
	if (process->canary.watch < 0)
		keeper.probe_at = host_now();
}

static bool is_readable(int fd, short events)
{
	return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, 0) == 1;
}

static bool is_over(const struct process *process)
{
	if (process->canary.fd < 0)
		return !process->session || is_readable(process->session->source.fd, 0);
	return canary_is_dead(&process->canary) || is_readable(process->pidfd.fd, POLLIN);
}

static void probe(struct process *process)
{
	if (is_over(process))
		return process_end(process);
	process->probe_delay = MIN(2 * process->probe_delay + 1, MAX_PROBE_DELAY_MS);
	keeper.probe_at = MIN(keeper.probe_at, host_now() + process->probe_delay);
}

void process_hung_up(struct process *process)
{
	process->session = NULL;
	probe(process);
}

void process_canary_closed(int watch)
{
	struct process *process;

	for_each_living(process) {
		if (process->canary.watch == watch) {
			process->canary.watch = -1;
			return probe(process);
		}
	}
}

void process_probe(void)
{
	struct process *process;

	keeper.probe_at = U64_MAX;
	for_each_living(process)
		if (!process->session || (process->canary.fd >= 0 && process->canary.watch < 0))
			probe(process);
}

void process_poll(bool all)
{
	struct process *process;

	for_each_living(process) {
		if (is_over(process))
			process_end(process);
		else if (!all)
			return;
	}
}

u32 host_identify(const struct client *client, char comm[HOST_COMM_SIZE])
{
	struct process *process = process_of(client);

	/* A dump asks once for each object that the process holds. */
	if (!client->dead && host_now() >= process->comm_at) {
		read_comm(process);
		process->comm_at = host_now() + 100;
	}
	memcpy(comm, process->comm, HOST_COMM_SIZE);
	return process->pid;
}

void host_notify(struct client *client)
{
	if (process_of(client)->bell >= 0)
		send(process_of(client)->bell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void host_client_gone(struct client *client)
{
	struct process *process = process_of(client);

	canary_free(&process->canary);
	if (process->bell >= 0)
		close(process->bell);
	free(process);
}
