/* SPDX-License-Identifier: MIT */
/* The locks among the threads of one process.  Whoever waits for one lends its priority. */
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

static inline void lock_init(struct lock *lock)
{
	pthread_mutexattr_t inheriting;

	pthread_mutexattr_init(&inheriting);
	pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
	*lock = (struct lock){ PTHREAD_MUTEX_INITIALIZER, 0 };
	pthread_mutex_init(&lock->mutex, &inheriting);
}

#define DEFINE_LOCK(name)                                               \
	__attribute__((constructor(101))) static void init_##name(void) \
	{                                                               \
		lock_init(&(name));                                     \
	}                                                               \
	struct lock name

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

/* For a lock that is held briefly: a waiter that sleeps is handed it, and all wait for that. */
static inline void lock_after_spinning(struct lock *brief)
{
	for (unsigned int spins = 0; spins < 1000; spins++, relax())
		if (!pthread_mutex_trylock(&brief->mutex))
			return set_holder(brief, true);
	lock(brief);
}

/*
 * For a lock that was held across a fork.  It has its holder's id, and the child's is another.
 * So the unlock fails, but ThreadSanitizer has to see one; and it takes no order from a try.
 */
static inline void lock_again_in_child(struct lock *held)
{
	pthread_mutex_unlock(&held->mutex);
	lock_init(held);
	set_holder(held, !pthread_mutex_trylock(&held->mutex));
}

static inline void unlock(struct lock *lock)
{
	invariant(is_held_here(lock));
	set_holder(lock, false);
	pthread_mutex_unlock(&lock->mutex);
}

#pragma GCC visibility pop

#endif
