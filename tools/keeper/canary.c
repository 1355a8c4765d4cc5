// SPDX-License-Identifier: MIT
/*
 * A canary is an empty file that one process maps, and that no child inherits.  It cannot be
 * sealed against writing for as long as that process has its memory.  The mapping is also all
 * that holds the process's own open of the file, so inotify reports when it goes.
 */
#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "keeper.h"

static void read_closings(struct source *source)
{
	struct inotify_event events[64];
	ssize_t length = read(source->fd, events, sizeof(events));

	/* None has a name, so all have one size. */
	for (ssize_t i = 0; i < length / (ssize_t)sizeof(*events); i++)
		if (events[i].mask & IN_Q_OVERFLOW)
			process_poll(true);
		else if (events[i].mask & IN_CLOSE_WRITE)
			process_canary_closed(events[i].wd);
}

static struct source watcher = { -1, .ready = read_closings };

static void watch(struct canary *canary, const char *path)
{
	if (watcher.fd < 0) {
		watcher.fd = inotify_init1(IN_NONBLOCK);
		if (watcher.fd < 0 || source_add(&watcher))
			return source_close(&watcher);
	}
	canary->watch = inotify_add_watch(watcher.fd, path, IN_CLOSE_WRITE | IN_ONESHOT);
}

int canary_make(struct canary *canary)
{
	char path[32];
	int theirs;

	*canary = NO_CANARY;
	canary->fd = make_memfd("sharc-canary");
	if (canary->fd < 0)
		return errno == EMFILE ? -EDQUOT : -ENOMEM;
	sprintf(path, "/proc/self/fd/%d", canary->fd);
	theirs = open(path, O_RDWR);
	if (theirs >= 0)
		watch(canary, path);
	else
		theirs = dup(canary->fd);
	if (theirs >= 0)
		return theirs;
	canary_free(canary);
	return -EDQUOT;
}

bool canary_is_dead(const struct canary *canary)
{
	return !fcntl(canary->fd, F_ADD_SEALS, F_SEAL_WRITE);
}

void canary_free(struct canary *canary)
{
	if (canary->watch >= 0)
		inotify_rm_watch(watcher.fd, canary->watch);
	if (canary->fd >= 0)
		close(canary->fd);
	*canary = NO_CANARY;
}
