/* SPDX-License-Identifier: MIT */
/* The locks among the threads of one process. */
#ifndef SHARC_BASE_LOCK_H
#define SHARC_BASE_LOCK_H

#include <pthread.h>

#include "base/atomic.h"
#include "base/invariant.h"

#pragma GCC visibility push(hidden)

struct lock {
	pthread_mutex_t mutex;
	pthread_t holder; /* kept only for the checks */
};

#define LOCK_INITIALIZER                           \
	{                                          \
		.mutex = PTHREAD_MUTEX_INITIALIZER \
	}

static inline void lock_init(struct lock *lock)
{
	*lock = (struct lock)LOCK_INITIALIZER;
}

static inline bool is_held_here(const struct lock *lock)
{
	return pthread_equal(load(&lock->holder), pthread_self());
}

static inline void set_holder(struct lock *lock, bool held)
{
#ifdef SHARC_ASSERTS
	store(&lock->holder, held ? pthread_self() : 0);
#endif
}

static inline void lock(struct lock *lock)
{
	invariant(!is_held_here(lock));
	pthread_mutex_lock(&lock->mutex);
	set_holder(lock, true);
}

static inline void unlock(struct lock *lock)
{
	invariant(is_held_here(lock));
	set_holder(lock, false);
	pthread_mutex_unlock(&lock->mutex);
}

#pragma GCC visibility pop

#endif
