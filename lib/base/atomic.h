/* SPDX-License-Identifier: MIT */
/* Words that other threads and processes share, and hints for the compiler. */
#ifndef SHARC_BASE_ATOMIC_H
#define SHARC_BASE_ATOMIC_H

#include <linux/types.h>
#include <stdbool.h>

#pragma GCC visibility push(hidden)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define hot_inline static inline __attribute__((always_inline))
#define out_of_line __attribute__((noinline))

#define load(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
/* A load that no earlier sequentially consistent store can pass. */
#define seen(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define store(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define cas(word, old, new) \
	__atomic_compare_exchange_n(word, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)
/* Stands for a full fence, because the other side of each pair calls membarrier(). */
#define light_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

typedef __u32 u32;
typedef __u64 u64;

/* For a loop that waits for another processor. */
static inline void relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

#pragma GCC visibility pop

#endif
