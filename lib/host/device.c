// SPDX-License-Identifier: MIT
/* The link to the module. */
#include <fcntl.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "host/link.h"

void sharc__uring_close(struct link *link, bool inherited)
{
	if (!link->uring)
		return;
	/* If the program has closed the device, the ring's descriptor may be another's too. */
	if (!sharc__link_intact(link))
		link->uring->ring_fd = -1;
	if (inherited)
		close(link->uring->ring_fd);
	else
		io_uring_queue_exit(link->uring);
	free(link->uring);
	link->uring = NULL;
}

static int uring_open(struct link *link)
{
	struct io_uring *uring = malloc(sizeof(*uring));
	int error = uring ? io_uring_queue_init(1, uring, 0) : -ENOMEM;

	if (error) {
		free(uring);
		return error;
	}
	uring->ring_fd = uring->enter_ring_fd = sharc__lift(uring->ring_fd);
	link->uring = uring;
	return uring->ring_fd < 0 ? uring->ring_fd : io_uring_ring_dontfork(uring);
}

/* False, from then on, if io_uring or its passthrough is forbidden here. */
static bool uring_call(struct link *link, unsigned int op, struct sharc_cmd *cmd, int *result)
{
	const uint64_t argument = (uintptr_t)cmd;
	struct io_uring_sqe *request;
	struct io_uring_cqe *reply;
	bool done = false;

	lock(&link->lock);
	if (link->use_uring && (link->uring || !uring_open(link))) {
		request = io_uring_get_sqe(link->uring);
		io_uring_prep_rw(IORING_OP_URING_CMD, request, link->fd, NULL, 0, 0);
		request->cmd_op = SHARC_IOCTL(op);
		request->addr3 = argument; /* the first word of the command's own area */
		/* The module completes a command where it is issued. */
		if (io_uring_submit(link->uring) == 1 && !io_uring_peek_cqe(link->uring, &reply)) {
			*result = reply->res;
			done = *result != -EOPNOTSUPP && *result != -EACCES && *result != -EPERM;
			io_uring_cqe_seen(link->uring, reply);
		}
	}
	__atomic_store_n(&link->use_uring, done, __ATOMIC_RELAXED);
	unlock(&link->lock);
	return done;
}

static int device_call(struct link *link, unsigned int op, struct sharc_cmd *cmd,
		       struct descriptors *fds)
{
	int result;

	if (op == SHARC_OP_FLUSH && __atomic_load_n(&link->use_uring, __ATOMIC_RELAXED) &&
	    uring_call(link, op, cmd, &result))
		return result;
	if (fds->count)
		cmd->key = fds->fd[--fds->count];
	if (op == SHARC_OP_FORK)
		sharc__link_spend_reserve(link);
	if (ioctl(link->fd, SHARC_IOCTL(op), cmd))
		return errno == ENOTTY ? -EBADF : -errno;
	if (op == SHARC_OP_FORK || op == SHARC_OP_INVITE)
		fds->fd[fds->count++] = cmd->result;
	return 0;
}

static int connect_and_open(struct link *link, struct sharc_cmd *cmd)
{
	int fd = sharc__lift(open(SHARC_DEVICE, O_RDWR | O_CLOEXEC)), error;

	if (fd < 0)
		return fd == -ENOENT || fd == -ENXIO ? -ENODEV : fd;
	error = sharc__link_begin(link, fd, cmd, NULL);
	/* The size of a command is in its number, so another version's is unknown. */
	return error == -EBADF ? -EPROTO : error;
}

static int device_open(struct link *link, struct sharc_cmd *cmd, struct descriptors *fds)
{
	int error = connect_and_open(link, cmd);

	if (error == -ENODEV)
		return sharc__fail(ENODEV, "there is no " SHARC_DEVICE "; `sharc load` makes it");
	if (error == -EACCES || error == -EPERM)
		return sharc__fail(EACCES, "this user may not open " SHARC_DEVICE);
	if (error == -EADDRINUSE)
		return sharc__fail(EADDRINUSE,
				   "heap \"%s\" is on a keeper, which this process cannot reach "
				   "without AF_UNIX; or another user has that keeper's address",
				   link->config.name);
	if (error && cmd->flags & SHARC_OPEN_INVITED)
		strcpy(link->config.name, "by path");
	return error ? sharc__link_fail(link, error, "open on the module") : 0;
}

static int device_join(int invitation)
{
	struct sharc_cmd cmd = { 0 };

	if (ioctl(invitation, SHARC_IOCTL(SHARC_OP_JOIN), &cmd))
		return errno == ENOTTY || errno == EBADF ? -EINVAL : -errno;
	return sharc__lift(cmd.result);
}

static int device_list(int (*visit)(struct link *link, void *context), void *context)
{
	uint64_t position = 0;
	int result = 0;

	while (!result) {
		struct link link = { .host = &sharc__device };
		struct sharc_cmd cmd = { .flags = SHARC_OPEN_OBSERVE | SHARC_OPEN_NEXT,
					 .key = position };

		result = connect_and_open(&link, &cmd);
		if (result == -ENOENT || result == -ENODEV)
			return 0;
		if (result)
			return sharc__fail(-result, "cannot list the heaps of " SHARC_DEVICE ": %s",
					   strerrordesc_np(-result));
		position = cmd.key;
		result = visit(&link, context);
		sharc__link_close(&link);
	}
	return result;
}

const struct host sharc__device = { "module", device_open, device_call, device_join, device_list };
