/* SPDX-License-Identifier: MIT */
/* Only the calls that wait for a peer are cancellation points.  The others use this. */
#ifndef SHARC_CANCEL_H
#define SHARC_CANCEL_H

#include <pthread.h>

static inline int disable_cancel(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void restore_cancel(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/* A declaration: the thread is not cancelled until the block ends. */
#define UNCANCELLED \
	__attribute__((cleanup(restore_cancel), unused)) const int cancel_state_ = disable_cancel()

#endif
