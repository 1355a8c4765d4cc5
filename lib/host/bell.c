// SPDX-License-Identifier: MIT
/* The descriptors behind sharc_event_fd(). */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "host/bell.h"

#define OWN_SOUND (1ULL << 32) /* the module adds ones */

static bool poll_for(const struct bell *bell, int op, int fd)
{
	return !epoll_ctl(bell->epoll, op, fd, &(struct epoll_event){ .events = EPOLLIN });
}

/*
 * Those of its descriptors that the program has not closed.  All epolls and eventfds share
 * an inode, so the line vouches for the epoll that it is in, and that for the counter.
 */
static struct descriptors still_ours(const struct bell *bell)
{
	struct descriptors ours = { 0, { bell->line, bell->epoll, bell->counter } };

	ours.count += sharc__is_still(bell->line, &bell->line_id);
	ours.count += ours.count == 1 && poll_for(bell, EPOLL_CTL_MOD, bell->line);
	ours.count += ours.count == 2 && poll_for(bell, EPOLL_CTL_MOD, bell->counter);
	return ours;
}

/* The module needs no socket, and a filter may refuse one. */
static int make_line(struct bell *bell, bool on_keeper)
{
	int ends[2], error;

	error = sharc__lift_pair(on_keeper ?
					 socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) :
					 pipe2(ends, O_CLOEXEC),
				 ends);
	if (error)
		return error;
	bell->line = ends[0];
	bell->far_end = ends[1];
	return sharc__identify(ends[0], &bell->line_id) && sharc__identify(ends[1], &bell->far_id) ?
		       0 :
		       -errno;
}

static int make_parts(struct bell *bell, bool on_keeper)
{
	int error;

	bell->counter = sharc__lift(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (bell->counter < 0)
		return bell->counter;
	bell->epoll = sharc__lift(epoll_create1(EPOLL_CLOEXEC));
	error = bell->epoll < 0 ? bell->epoll : make_line(bell, on_keeper);
	if (!error && (!poll_for(bell, EPOLL_CTL_ADD, bell->counter) ||
		       !poll_for(bell, EPOLL_CTL_ADD, bell->line)))
		return -errno;
	return error;
}

int sharc__bell_open(struct bell *bell, struct link *link)
{
	bool on_keeper = link->host == &sharc__keeper;
	int error;

	*bell = (struct bell){ .epoll = -1, .counter = -1, .line = -1, .far_end = -1 };
	error = make_parts(bell, on_keeper);
	if (!error)
		error = sharc__link_call(
			link, SHARC_OP_NOTIFY, &(struct sharc_cmd){ 0 },
			&(struct descriptors){ 1, { on_keeper ? bell->far_end : bell->counter } });
	if (error || on_keeper) {
		sharc__close(bell->far_end);
		bell->far_end = -1;
	}
	if (error)
		sharc__descriptors_close(
			&(struct descriptors){ 3, { bell->line, bell->epoll, bell->counter } });
	return error;
}

bool sharc__bell_intact(const struct bell *bell)
{
	return still_ours(bell).count == 3 &&
	       (bell->far_end < 0 || sharc__is_still(bell->far_end, &bell->far_id));
}

void sharc__bell_close(const struct bell *bell)
{
	struct descriptors ours = still_ours(bell);

	sharc__descriptors_close(&ours);
	sharc__close_if_still(bell->far_end, &bell->far_id);
}

void sharc__bell_sound(const struct bell *bell)
{
	eventfd_write(bell->counter, OWN_SOUND);
}

bool sharc__bell_answer(const struct bell *bell)
{
	eventfd_t count = 0;
	char sounds[512];

	eventfd_read(bell->counter, &count);
	return (bell->far_end < 0 && recv(bell->line, sounds, sizeof(sounds), MSG_DONTWAIT) >= 0) ||
	       count % OWN_SOUND;
}
