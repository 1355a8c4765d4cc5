// SPDX-License-Identifier: MIT
/* Packets and addresses of keepers, for both ends. */
#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <core/address.h>

#include "host/wire.h"

#define LINGER_NS 30000
#define RAREST 256
#define DEFAULT_OVERFLOW_UID 65534

union control {
	struct cmsghdr aligned;
	char bytes[CMSG_SPACE(WIRE_DESCRIPTORS * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

int sharc__wire_send(int socket, const struct wire_header *header, const void *data, size_t size,
		     const struct descriptors *fds, int flags)
{
	struct iovec parts[] = { { (void *)header, sizeof(*header) }, { (void *)data, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	union control control = { .bytes = { 0 } };

	if (fds->count) {
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fds->count * sizeof(int));
		control.aligned.cmsg_len = CMSG_LEN(fds->count * sizeof(int));
		control.aligned.cmsg_level = SOL_SOCKET;
		control.aligned.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.aligned), fds->fd, fds->count * sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL | flags)) < 0 ? -errno : 0;
}

static void take_descriptors(const struct cmsghdr *part, struct descriptors *fds)
{
	for (size_t at = 0; at < part->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
		int fd;

		memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
		if (fds->count < WIRE_DESCRIPTORS)
			fds->fd[fds->count++] = fd;
		else
			close(fd);
	}
}

ssize_t sharc__wire_receive(int socket, struct wire_header *header, void *data, size_t room,
			    struct descriptors *fds, pid_t *sender, int flags)
{
	struct iovec parts[] = { { header, sizeof(*header) }, { data, room } };
	union control control;
	struct msghdr message = {
		.msg_iov = parts,
		.msg_iovlen = 2,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t length;

	/* A reset is reported once, ahead of whatever the other end sent before it closed. */
	do
		length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | flags);
	while (length < 0 && (errno == EINTR || errno == ECONNRESET));
	fds->count = 0;
	if (length < 0)
		return -errno;
	for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part;
	     part = CMSG_NXTHDR(&message, part)) {
		if (part->cmsg_type == SCM_RIGHTS)
			take_descriptors(part, fds);
		else if (part->cmsg_type == SCM_CREDENTIALS && sender)
			memcpy(sender, CMSG_DATA(part) + offsetof(struct ucred, pid),
			       sizeof(*sender));
	}
	if (length >= (ssize_t)sizeof(*header) && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return length - sizeof(*header);
	sharc__descriptors_close(fds);
	if (length >= (ssize_t)sizeof(*header) && !(message.msg_flags & MSG_TRUNC))
		return -EMFILE;
	return length ? -EPROTO : -EPIPE;
}

void sharc__wire_linger(int fd, unsigned int *misses)
{
	struct pollfd ready = { .fd = fd, .events = POLLIN };
	struct timespec start, now;

	/* It tries again at each power of two, and then once in RAREST. */
	*misses = *misses < 2 * RAREST ? *misses + 1 : RAREST + 1;
	if (*misses & (*misses - 1))
		return;
	clock_gettime(CLOCK_MONOTONIC, &start);
	while (poll(&ready, 1, 0) == 0) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		if ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec >
		    LINGER_NS)
			return;
	}
	*misses = 0;
}

socklen_t sharc__wire_address(struct sockaddr_un *address, const char *name)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) +
	       name_address(address->sun_path, geteuid(), name);
}

bool sharc__address_space_is_limited(void)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

/* The sum of the last numbers of the lines of a file, or -errno. */
static long long sum_last_column(const char *path)
{
	FILE *file = fopen(path, "re");
	long long sum = 0;
	char line[64];

	if (!file)
		return -errno;
	while (fgets(line, sizeof(line), file))
		sum += strtoll(strrchr(line, ' ') ?: line, NULL, 10);
	fclose(file);
	return sum;
}

bool sharc__wire_uid_is_ambiguous(void)
{
	long long overflow = sum_last_column("/proc/sys/kernel/overflowuid"), mapped;

	if (geteuid() != (overflow < 0 ? DEFAULT_OVERFLOW_UID : overflow))
		return false;
	mapped = sum_last_column("/proc/self/uid_map");
	/* A kernel without user namespaces has no map. */
	if (mapped == -ENOENT && !access("/proc/self", F_OK))
		return false;
	return mapped != UINT32_MAX;
}

int sharc__wire_check_peer(int socket)
{
	struct ucred peer;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    peer.uid != geteuid())
		return -EACCES;
	return sharc__wire_uid_is_ambiguous() ? -ENOTUNIQ : 0;
}

void sharc__descriptors_close(struct descriptors *fds)
{
	while (fds->count)
		syscall(SYS_close, fds->fd[--fds->count]); /* not a cancellation point */
}
