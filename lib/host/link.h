/* SPDX-License-Identifier: MIT */
/* A link: one session with a host, be it the module or a keeper. */
#ifndef SHARC_LINK_H
#define SHARC_LINK_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <uapi/sharc.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"
#include "host/wire.h"

#pragma GCC visibility push(hidden)

/* How long an open waits for a keeper. */
#define PATIENCE_S 5

struct link;

struct host {
	const char *name;
	/* Connects, and calls sharc__link_begin().  Reports its own failures. */
	int (*open)(struct link *link, struct sharc_cmd *cmd, struct descriptors *fds);
	/* @fds go with the command, and are replaced by those that come back. */
	int (*call)(struct link *link, unsigned int op, struct sharc_cmd *cmd,
		    struct descriptors *fds);
	/* The descriptor of a new session, from that of an invitation. */
	int (*join)(int invitation);
	/* Visits an observer of each of this user's heaps, up to the first result other than 0. */
	int (*list)(int (*visit)(struct link *link, void *context), void *context);
};

extern const struct host sharc__device, sharc__keeper;

struct link {
	const struct host *host;
	int fd;
	int reserve; /* a copy of @fd, whose place the session of a fork takes; or 0 */
	int broken; /* the errno of every later call, once the host or @fd is gone */
	uint64_t token;
	struct file_id id; /* of @fd and @reserve */
	struct lock lock; /* one request at a time, on a socket or an io_uring */
	bool unbatched; /* by SHARC_TRANSPORT, as @use_uring is */
	bool use_uring;
	struct io_uring *uring; /* module: under @lock */
	unsigned int misses; /* keeper: under @lock */
	void *canary; /* keeper: see keeper.c */
	enum wire_obstacle obstacle; /* keeper: to the open */
	struct sharc_open config;
};

/* Where a heap is to be found: by name, by path, or else by an invitation. */
struct address {
	const char *name;
	const char *path;
	int invitation;
};

/*
 * @link is zero, except for the options in its config.  On success @fds, unless
 * it is NULL, has whatever the host gave for mapping the heap.
 */
int sharc__link_open(struct link *link, const struct address *address, unsigned int flags,
		     struct descriptors *fds);
/* Takes over @fd, from sharc__lift(), as the link's descriptor, on failure too. */
int sharc__link_adopt(struct link *link, int fd);
/*
 * Adopts @fd, unless it is a -errno, and sends SHARC_OP_OPEN with the flags and key
 * of @cmd.  A failure leaves the link closed.
 */
int sharc__link_begin(struct link *link, int fd, struct sharc_cmd *cmd, struct descriptors *fds);
bool sharc__link_intact(const struct link *link);
/* Keeps a place in the table of descriptors.  The second form closes @fd, and keeps its place. */
int sharc__link_reserve(struct link *link);
void sharc__link_reserve_at(struct link *link, int fd);
/* Frees that place.  The host calls it at the last moment, since another thread may take it. */
void sharc__link_spend_reserve(struct link *link);
void sharc__link_close(struct link *link);
/* The same, in a child that has a copy of its parent's link. */
void sharc__link_disown(struct link *link);
/* Repeats a command until it is done.  Leaves errno and sharc_error() alone. */
int sharc__link_call(struct link *link, unsigned int op, struct sharc_cmd *cmd,
		     struct descriptors *fds);
const char *sharc__link_cause(int error);
/* Why mmap() or mremap() set errno to @number. */
const char *sharc__mapping_cause(int number);
#define LOW_ADDRESS_SPACE "the limit on address space (ulimit -v) is too low"
/* Reports that "cannot @what", with the cause that @error stands for. */
int sharc__link_fail(const struct link *link, int error, const char *what);
#define sharc__link_fail(...) surely_negative((sharc__link_fail)(__VA_ARGS__))
/* Visits the hosts that SHARC_HOST allows, as their list() does. */
int sharc__link_list(int (*visit)(struct link *link, void *context), void *context);

/* device.c */
void sharc__uring_close(struct link *link, bool inherited);

/* keeper.c */
const char *sharc__keeper_program(void);
/* Sends a command that has no payload, and does not wait for it. */
int sharc__keeper_tell(struct link *link, unsigned int op, const struct sharc_cmd *cmd);
/* Gives -EAFNOSUPPORT if this process may have none. */
int sharc__unix_socket(int type);
/* A socket that is connected or bound to @path, or -errno. */
int sharc__keeper_connect_path(const char *path);
int sharc__keeper_bind_path(const char *path);
/* Whether the socket that made the file at @path has been closed. */
bool sharc__keeper_path_is_stale(const char *path);

/* What the file at the path of one of the module's heaps has in it. */
struct heap_file {
	char mark[16];
	char secret[SHARC_SECRET_SIZE];
};

#define HEAP_FILE_MARK "sharc heap key\n"
#define SHARC_DEVICE "/dev/sharc"

#pragma GCC visibility pop

#endif
