/* SPDX-License-Identifier: MIT */
/* The library's descriptors, in a table that the program may change at any time. */
#ifndef SHARC_DESCRIPTOR_H
#define SHARC_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

/*
 * Every new descriptor goes through here, because a program that has closed 0, 1 or 2
 * may yet write to them or dup2() onto them.  @fd is what a system call gave: one that
 * is close-on-exec, or -1.  Gives a descriptor above 2, or else closes @fd and gives -errno.
 */
int sharc__lift(int fd);
/* The same for pipe2() and socketpair(), whose result is @result.  Gives 0 or -errno. */
int sharc__lift_pair(int result, int ends[2]);
/* Is not a cancellation point, and leaves errno alone. */
void sharc__close(int fd);

/* False, with errno EFBIG, if making a file of this size would raise SIGXFSZ. */
bool sharc__file_may_have(off_t size);

/* What a descriptor was, in case the program closes it and reuses the number. */
struct file_id {
	dev_t device;
	ino_t inode;
	int mark; /* or 0 */
};

bool sharc__identify(int fd, struct file_id *id);
bool sharc__is_still(int fd, const struct file_id *id);
void sharc__close_if_still(int fd, const struct file_id *id);

#pragma GCC visibility pop

#endif
