// SPDX-License-Identifier: MIT
/* Choosing a host, and what links to both have in common. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <sharc.h>

#include "base/argument.h"
#include "base/sleep.h"
#include "host/link.h"

#define FIRST_RETRY_US 500
#define LONGEST_RETRY_US 200000

int sharc__link_adopt(struct link *link, int fd)
{
	if (!sharc__identify(fd, &link->id)) {
		sharc__close(fd);
		return -errno;
	}
	link->fd = fd;
	link->broken = 0;
	lock_init(&link->lock);
	return 0;
}

bool sharc__link_intact(const struct link *link)
{
	return sharc__is_still(link->fd, &link->id);
}

int sharc__link_reserve(struct link *link)
{
	int fd;

	if (link->reserve)
		return 0;
	fd = sharc__link_intact(link) ? sharc__lift(fcntl(link->fd, F_DUPFD_CLOEXEC, 0)) : -EBADF;
	link->reserve = MAX(fd, 0);
	return MIN(fd, 0);
}

void sharc__link_reserve_at(struct link *link, int fd)
{
	if (dup3(link->fd, fd, O_CLOEXEC) == fd)
		link->reserve = fd;
	else
		sharc__close(fd);
}

void sharc__link_spend_reserve(struct link *link)
{
	int fd = __atomic_exchange_n(&link->reserve, 0, __ATOMIC_RELAXED);

	if (fd)
		sharc__close_if_still(fd, &link->id);
}

void sharc__link_close(struct link *link)
{
	sharc__link_spend_reserve(link);
	sharc__uring_close(link, false);
	if (link->broken != EBADF)
		sharc__close_if_still(link->fd, &link->id);
	if (link->canary)
		munmap(link->canary, 1);
	link->canary = NULL;
	link->fd = -1;
	link->broken = EBADF;
}

void sharc__link_disown(struct link *link)
{
	sharc__uring_close(link, true);
	link->canary = NULL;
	sharc__link_close(link);
}

/* Closes them all if one cannot be lifted. */
static int lift_all(struct descriptors *fds)
{
	int error = 0;

	for (unsigned int i = 0; i < fds->count; i++) {
		fds->fd[i] = sharc__lift(fds->fd[i]);
		error = fds->fd[i] < 0 ? fds->fd[i] : error;
	}
	if (error)
		sharc__descriptors_close(fds);
	return error;
}

int sharc__link_call(struct link *link, unsigned int op, struct sharc_cmd *cmd,
		     struct descriptors *fds)
{
	struct descriptors none = { 0 };
	int saved = errno, error;

	cmd->token = link->token;
	do
		error = -__atomic_load_n(&link->broken, __ATOMIC_RELAXED) ?:
				link->host->call(link, op, cmd, fds ?: &none);
	while (error == -EINPROGRESS || error == -EINTR);
	if (error == -EOWNERDEAD || error == -EBADF)
		__atomic_store_n(&link->broken, -error, __ATOMIC_RELAXED);
	if (!error && fds)
		error = lift_all(fds);
	sharc__descriptors_close(&none);
	errno = saved;
	return error;
}

int sharc__link_begin(struct link *link, int fd, struct sharc_cmd *cmd, struct descriptors *fds)
{
	int error = fd < 0 ? fd : sharc__link_adopt(link, fd);

	if (error)
		return error;
	cmd->object = getpid();
	cmd->value = SHARC_ABI;
	cmd->data = (uintptr_t)&link->config;
	cmd->size = sizeof(link->config);
	error = sharc__link_call(link, SHARC_OP_OPEN, cmd, fds);
	if (error)
		sharc__link_close(link);
	else
		link->token = cmd->token;
	return error;
}

const char *sharc__link_cause(int error)
{
	switch (-error) {
	case EOWNERDEAD:
		return "the heap's keeper was killed";
	case EBADF:
		return "this process has closed the heap's descriptor, or did not inherit the heap";
	case EUCLEAN:
		return "the heap is damaged; `sharc check` says where";
	case EPROTO:
		return "the host is from another version of sharc";
	case EDQUOT:
		return "the host is at its limit on heaps, processes or descriptors";
	case ENOMEM:
		return "the heap or the machine is out of memory";
	case EFBIG:
		return "the limit on file size (ulimit -f) is too low";
	case EAFNOSUPPORT:
		return "a seccomp filter or a security module refuses AF_UNIX";
	default:
		return strerrordesc_np(-error);
	}
}

const char *sharc__mapping_cause(int number)
{
	if (number == EAGAIN)
		return "after mlockall(), the limit on locked memory (ulimit -l) is too low";
	return number == ENOMEM && sharc__address_space_is_limited() ? LOW_ADDRESS_SPACE :
								       strerrordesc_np(number);
}

int(sharc__link_fail)(const struct link *link, int error, const char *what)
{
	return sharc__fail(-error, "cannot %s (heap \"%s\"): %s", what, link->config.name,
			   sharc__link_cause(error));
}

/* Sets *@host to the one that SHARC_HOST names, or to NULL. */
static int chosen_host(const struct host **host)
{
	const char *name = secure_getenv("SHARC_HOST");

	*host = NULL;
	if (!name || !*name)
		return 0;
	*host = !strcmp(name, sharc__device.name) ? &sharc__device : &sharc__keeper;
	if (strcmp(name, (*host)->name))
		return sharc__fail(EINVAL, "SHARC_HOST is \"%s\", not module or keeper", name);
	return 0;
}

static int choose_transport(struct link *link)
{
	const char *name = secure_getenv("SHARC_TRANSPORT") ?: "";

	link->unbatched = !strcmp(name, "single");
	link->use_uring = !strcmp(name, "io_uring");
	if (*name && !link->unbatched && !link->use_uring && strcmp(name, "batch"))
		return sharc__fail(
			EINVAL, "SHARC_TRANSPORT is \"%s\", not batch, single or io_uring", name);
	return 0;
}

static int open_on(struct link *link, const struct host *host, unsigned int flags,
		   struct descriptors *fds)
{
	link->host = host;
	return host->open(link, &(struct sharc_cmd){ .flags = flags }, fds);
}

/*
 * Whichever host has a name holds the name's address, so the other cannot create it; see
 * kmod/address.c.  -EADDRINUSE says that it is held by something that did not answer.
 */
static int open_on_either(struct link *link, unsigned int flags, struct descriptors *fds)
{
	unsigned int creating = SHARC_OPEN_CREATE | SHARC_OPEN_EXCL;
	int error;

	if (access(SHARC_DEVICE, F_OK))
		return open_on(link, &sharc__keeper, flags, fds);

	/* SHARC_OPEN_EXCL alone fails either way, and says which. */
	error = open_on(link, &sharc__keeper,
			(flags & creating) == creating ? flags & ~SHARC_OPEN_CREATE :
							 flags & ~creating,
			fds);
	if (error == -ENOENT || error == -EAFNOSUPPORT)
		error = open_on(link, &sharc__device, flags | SHARC_OPEN_YIELD, fds);
	return error == -ENODEV ? open_on(link, &sharc__keeper, flags, fds) : error;
}

static int open_by_name(struct link *link, const char *name, unsigned int flags,
			struct descriptors *fds)
{
	time_t deadline = time(NULL) + PATIENCE_S;
	const struct host *host;
	int error = sharc__check_name(name, "a heap") ?: chosen_host(&host);

	if (error)
		return error;
	if (strchr(name, '/'))
		return sharc__fail(EILSEQ, "the name of a heap cannot contain '/': \"%s\"", name);
	strcpy(link->config.name, name);
	/* The holder of the address may be only starting, or ending. */
	for (unsigned int delay = FIRST_RETRY_US;; delay = MIN(2 * delay, LONGEST_RETRY_US)) {
		error = host ? open_on(link, host, flags, fds) : open_on_either(link, flags, fds);
		if (error != -EADDRINUSE)
			return error;
		if (time(NULL) >= deadline)
			return -(errno = EACCES);
		sharc__nap(delay);
	}
}

static int open_invited(struct link *link, const struct host *host, int fd, unsigned int flags,
			struct descriptors *fds)
{
	struct sharc_cmd cmd = { .flags = flags | SHARC_OPEN_INVITED };
	int error;

	link->host = host;
	error = sharc__link_begin(link, fd, &cmd, fds);
	return error == -EOWNERDEAD ? -ENOENT : error;
}

static int read_secret(const char *path, char *secret)
{
	int fd = sharc__lift(open(path, O_RDWR | O_CLOEXEC)), error = -EINVAL;
	struct heap_file file;

	if (fd < 0)
		return fd;
	if (read(fd, &file, sizeof(file)) == sizeof(file) &&
	    !memcmp(file.mark, HEAP_FILE_MARK, sizeof(file.mark))) {
		memcpy(secret, file.secret, sizeof(file.secret));
		error = 0;
	}
	close(fd);
	return error;
}

/* A keeper listens at its path.  The module's path is a file with the heap's secret in it. */
static int open_by_path(struct link *link, const char *path, unsigned int flags,
			struct descriptors *fds)
{
	struct stat file;
	int error = -EINVAL;

	if (stat(path, &file))
		error = -errno;
	else if (S_ISSOCK(file.st_mode))
		error = open_invited(link, &sharc__keeper, sharc__keeper_connect_path(path), flags,
				     fds);
	else if (S_ISREG(file.st_mode) && file.st_size == sizeof(struct heap_file) &&
		 !(error = read_secret(path, link->config.name)))
		return open_on(link, &sharc__device, flags | SHARC_OPEN_INVITED, fds);
	if (error == -EINVAL || error == -EPROTOTYPE)
		return sharc__fail(EINVAL, "%s is not the path of a heap", path);
	if (error)
		sharc__fail(-error, "cannot open the heap at %s: %s", path,
			    sharc__link_cause(error));
	return error;
}

static int open_by_invitation(struct link *link, int invitation, unsigned int flags,
			      struct descriptors *fds)
{
	const struct host *host;
	struct stat file;
	int error;

	if (fstat(invitation, &file))
		return sharc__fail(errno, "descriptor %d is not open", invitation);
	host = S_ISSOCK(file.st_mode) ? &sharc__keeper : &sharc__device;
	error = open_invited(link, host, host->join(invitation), flags, fds);
	if (error == -ENOENT)
		return sharc__fail(ENOENT, "the heap of descriptor %d has ended", invitation);
	if (error == -EINVAL)
		return sharc__fail(EINVAL, "descriptor %d is not from sharc_invite()", invitation);
	return error ? sharc__link_fail(link, error, "accept the invitation") : 0;
}

int sharc__link_open(struct link *link, const struct address *address, unsigned int flags,
		     struct descriptors *fds)
{
	struct descriptors unwanted = { 0 };
	int error = choose_transport(link);

	if (error)
		return error;
	fds = fds ?: &unwanted;
	if (address->name)
		error = open_by_name(link, address->name, flags, fds);
	else if (address->path)
		error = open_by_path(link, address->path, flags, fds);
	else
		error = open_by_invitation(link, address->invitation, flags, fds);
	sharc__descriptors_close(&unwanted);
	return error;
}

int sharc__link_list(int (*visit)(struct link *link, void *context), void *context)
{
	const struct host *host;
	int result = chosen_host(&host);

	if (!result && host != &sharc__device)
		result = sharc__keeper.list(visit, context);
	if (!result && host != &sharc__keeper)
		result = sharc__device.list(visit, context);
	return result;
}
