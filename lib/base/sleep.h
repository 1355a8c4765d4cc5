/* SPDX-License-Identifier: MIT */
/*
 * Sleeping until something in the heap changes.  A futex word counts wake-ups and
 * says whether anybody may sleep, so that a stream needs no system call.
 *
 * The one who should wake a sleeper may be killed or stopped first, and a module
 * cannot wake a futex.  So each sleep is bounded, and the sleeper looks again.
 */
#ifndef SHARC_SLEEP_H
#define SHARC_SLEEP_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

#define SLEEPERS 1U
#define WATCHERS 2U /* some process waits through its event descriptor */

/* One call's sleeps.  Set @timeout_ms and leave the rest zero. */
struct sleep {
	int timeout_ms;
	int64_t deadline;
	int64_t bound;
};

/* Nanoseconds, counted from the first call; or reports -ETIMEDOUT while waiting @what. */
int64_t sharc__time_left(struct sleep *sleep, const char *what);
/* Look for what is awaited once more between these two. */
uint32_t sharc__sleep_prepare(uint32_t *word);
/* Gives 0 to look again, or reports -ETIMEDOUT or -EINTR while waiting @what. */
int sharc__sleep(struct sleep *sleep, uint32_t *word, uint32_t ticket, const char *what);
void sharc__wake_one(uint32_t *word);
void sharc__wake_all(uint32_t *word);
/* Sleeps, and is not a cancellation point. */
void sharc__nap(unsigned int microseconds);
/* Nanoseconds of CLOCK_MONOTONIC. */
int64_t sharc__now(void);

#pragma GCC visibility pop

#endif
