// SPDX-License-Identifier: MIT
/* Bounded sleeps on a futex; see sleep.h. */
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sleep.h"

#define ONE_WAKE 4U
#define MS 1000000LL
#define FIRST_BOUND (16 * MS)
#define MAX_BOUND (256 * MS)

int64_t sharc__now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

void sharc__nap(unsigned int microseconds)
{
	struct timespec time = { microseconds / 1000000, microseconds % 1000000 * 1000 };
	int saved = errno;

	syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL);
	errno = saved;
}

uint32_t sharc__sleep_prepare(uint32_t *word)
{
	return __atomic_or_fetch(word, SLEEPERS, __ATOMIC_SEQ_CST);
}

int64_t sharc__time_left(struct sleep *sleep, const char *what)
{
	int64_t now;

	if (sleep->timeout_ms < 0)
		return INT64_MAX;
	now = sharc__now();
	if (!sleep->deadline)
		sleep->deadline = now + sleep->timeout_ms * MS;
	if (now >= sleep->deadline)
		return sharc__fail(ETIMEDOUT, "timed out waiting %s", what);
	return sleep->deadline - now;
}

/* A cancellation point.  Whoever is cancelled may take a wake-up along, as one that is killed does. */
static long wait_on(uint32_t *word, uint32_t ticket, const struct timespec *length)
{
	long result;
	int type;

	/* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous) */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	result = syscall(SYS_futex, word, FUTEX_WAIT, ticket, length) ? -errno : 0;
	pthread_setcanceltype(type, NULL);
	return result;
}

int sharc__sleep(struct sleep *sleep, uint32_t *word, uint32_t ticket, const char *what)
{
	int64_t left = sharc__time_left(sleep, what);
	struct timespec length = { 0 };

	if (left < 0)
		return -ETIMEDOUT;
	sleep->bound = sleep->bound ? MIN(2 * sleep->bound, MAX_BOUND) : FIRST_BOUND;
	length.tv_nsec = MIN(sleep->bound, left);
	if (wait_on(word, ticket, &length) == -EINTR)
		return sharc__fail(EINTR, "a signal came while waiting %s", what);
	return 0;
}

static long wake(uint32_t *word, int count)
{
	__atomic_add_fetch(word, ONE_WAKE, __ATOMIC_SEQ_CST);
	return syscall(SYS_futex, word, FUTEX_WAKE, count);
}

void sharc__wake_all(uint32_t *word)
{
	__atomic_and_fetch(word, ~SLEEPERS, __ATOMIC_SEQ_CST);
	wake(word, INT_MAX);
}

/* No count of sleepers would survive a kill, so the flag stays until a wake-up finds nobody. */
void sharc__wake_one(uint32_t *word)
{
	if (!wake(word, 1))
		sharc__wake_all(word);
}
