/* SPDX-License-Identifier: MIT */
/* The keeper: the core in a process of its own, with one thread and one heap. */
#ifndef KEEPER_H
#define KEEPER_H

#include <sys/queue.h>

#include <core/core.h>

#include "host/wire.h"

/* Something that the loop waits on. */
struct source {
	int fd;
	void (*ready)(struct source *source);
	LIST_ENTRY(source) link;
};

struct canary {
	int fd;
	int watch; /* of inotify, or -1 */
};

#define NO_CANARY ((struct canary){ -1, -1 })

struct session {
	struct source source;
	enum role role;
	bool by_name; /* see struct standing */
	bool first; /* it started the keeper, and has yet to create the heap */
	struct process *process;
	/* Of whoever asked for the canary, until it is admitted. */
	struct canary canary;
	pid_t pid;
};

/* A command, with the descriptors that came and those that go back. */
struct call {
	struct session *session;
	struct wire_header header;
	void *payload;
	struct descriptors in;
	struct descriptors out;
	int given; /* among @out, and to be closed once it is sent; or -1 */
	pid_t sender;
	bool hang_up; /* close the session without a reply, so that the newcomer starts over */
};

/* The process behind one client. */
struct process {
	struct client client;
	struct session *session; /* NULL once its socket is closed */
	struct source pidfd;
	struct canary canary;
	int bell; /* a socket that gets a byte when there are notices; or -1 */
	pid_t pid;
	char comm[HOST_COMM_SIZE];
	u64 comm_at; /* when to read it again */
	u32 probe_delay;
};

LIST_HEAD(frame_list, frame);

struct host_file {
	int fd;
	u64 size;
	char *mapping; /* of all the arena, or of the fixed part of the tables */
	u64 mapping_size;
	struct frame_list frames; /* a ledger's */
};

extern struct keeper {
	struct heap heap;
	struct host_file *tables;
	bool created;
	bool awaiting; /* its first client has a canary, and has yet to open */
	enum wire_obstacle obstacle; /* during the current command */
	unsigned int living;
	struct source listener; /* for the name; fd is -1 once that is unlinked */
	u64 work_at;
	u64 probe_at;
} keeper;

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* main.c */
int source_add(struct source *source);
void source_close(struct source *source);
/* Whether the heap has no reason left to exist.  If so, its name and paths are free from now on. */
bool keeper_is_over(void);

/* session.c */
/* Takes over @fd, on failure too. */
struct session *session_add(int fd, enum role role);
/* Whether the other end will send no more. */
bool session_has_ended(const struct session *session);
void session_close(struct session *session);
void pass_credentials(int fd, int on);

/* listener.c */
int listen_at_name(const char *name);
/* Takes over @fd, a socket that is bound, unless it fails. */
int listen_at_path(int fd);
/* Frees the name and the paths. */
void stop_listening(void);
void serve_invitation(struct source *source);

/* command.c */
int call_give_canary(struct call *call);
int session_permit(const struct session *session, const struct command *command,
		   const struct sharc_cmd *cmd);
int call_run(struct call *call, const struct command *command);

/* host.c */
/* As memfd_create(), and notes a refusal in keeper.obstacle. */
int make_memfd(const char *name);

/* frame.c */
bool frames_init(void);
/* The address of @offset in a ledger, good to the end of its page until it is put; or NULL. */
void *frame_get(struct host_file *file, u64 offset);
/* Passes over an address that is in no frame. */
void frame_put(const void *address);
void frames_forget(struct host_file *file);

/* canary.c */
/* Gives the descriptor for the process to map, or -errno. */
int canary_make(struct canary *canary);
/* Must not be asked before the process has mapped it. */
bool canary_is_dead(const struct canary *canary);
void canary_free(struct canary *canary);

/* process.c */
int process_attach(struct session *session);
int process_fork(struct process *parent, struct session *child);
/* Takes the canary out of the process's session. */
void process_identify(struct process *process, u32 own_pid);
void process_end(struct process *process);
void process_hung_up(struct process *process);
void process_canary_closed(int watch);
/* Finds deaths that the loop has not seen yet; with @all, even past a process that lives. */
void process_poll(bool all);
/* Looks again at those whose end nothing else might report. */
void process_probe(void);

#endif
