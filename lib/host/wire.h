/* SPDX-License-Identifier: MIT */
/*
 * Commands on a keeper's socket.  Each packet is a struct wire_header and then
 * the payload, and each request but SHARC_OP_JOIN may have a reply.  What the
 * module passes as a descriptor's number or an mmap offset goes as SCM_RIGHTS.
 * SHARC_OP_NOTIFY takes a socket, because a write to an eventfd can be made to block.
 * The reply to OPEN has the ledger, the tables and the arena, and that to CLAIM the ledger.
 */
#ifndef SHARC_WIRE_H
#define SHARC_WIRE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <uapi/sharc.h>

#pragma GCC visibility push(hidden)

struct wire_header {
	uint32_t op;
	int32_t error; /* in a request: 0 or WIRE_NO_REPLY */
	struct sharc_cmd cmd;
};

/*
 * Comes before a client's OPEN or CLAIM.  The reply has a file, which the client maps shared
 * and keeps from its children.  The keeper takes the end of that mapping for the client's.
 */
#define WIRE_OP_CANARY 0x100

/* In cmd.result of a reply with -ENOMEM: why the keeper could not make a file. */
enum wire_obstacle {
	WIRE_MEMORY,
	WIRE_ADDRESS_SPACE,
	WIRE_FILE_SIZE,
	WIRE_MEMFD_REFUSED,
};

#define WIRE_NO_REPLY 1
#define WIRE_DESCRIPTORS 3

struct descriptors {
	unsigned int count;
	int fd[WIRE_DESCRIPTORS];
};

/* The abstract address of an invitation starts so.  It serves only to mark the socket. */
#define WIRE_INVITATION "sharc-invitation/"

/* The descriptor on which a new keeper finds its first client. */
#define KEEPER_FIRST_CLIENT 3

/*
 * @flags is 0 or MSG_DONTWAIT.  A keeper cannot rely on O_NONBLOCK, which a client that
 * has the same open file can clear.
 */
int sharc__wire_send(int socket, const struct wire_header *header, const void *data, size_t size,
		     const struct descriptors *fds, int flags);
/*
 * Gives the size of the payload; -EPIPE at the end, or for an empty packet; -EMFILE if
 * the packet is whole but for its descriptors; or another -errno.  @sender may be NULL.
 */
ssize_t sharc__wire_receive(int socket, struct wire_header *header, void *data, size_t room,
			    struct descriptors *fds, pid_t *sender, int flags);
/*
 * Polls @fd for as long as going to sleep and being woken would take, since the other
 * end mostly answers sooner.  Where it does not, *@misses makes this ever rarer.
 */
void sharc__wire_linger(int fd, unsigned int *misses);
/* The abstract address of this user's keeper for the heap @name. */
socklen_t sharc__wire_address(struct sockaddr_un *address, const char *name);
bool sharc__address_space_is_limited(void);
/* Whether this process's uid is the one that its user namespace shows for every unmapped user. */
bool sharc__wire_uid_is_ambiguous(void);
/* 0 if the other end is this user's; -EACCES if it is not; -ENOTUNIQ if there is no telling. */
int sharc__wire_check_peer(int socket);
void sharc__descriptors_close(struct descriptors *fds);

#pragma GCC visibility pop

#endif
