/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The little that the core needs of C, in the kernel and outside it. */
#ifndef SHARC_CORE_ENV_H
#define SHARC_CORE_ENV_H

#ifdef __KERNEL__

#include <linux/atomic.h>
#include <linux/bug.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/stdarg.h>
#include <linux/string.h>
#include <linux/types.h>

/* Both pair with the library's accesses to the same word. */
#define shared_load(word) smp_load_acquire(word)
/* See shared_load(). */
#define shared_store(word, value) smp_store_release(word, value)
#define shared_cas(word, old, new) try_cmpxchg(word, old, new)

#define assert(condition) WARN_ON_ONCE(!(condition))

#else

#include <assert.h>
#include <errno.h>
#include <linux/types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;

#define U64_MAX (~0ULL)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define DIV_ROUND_UP howmany
#define evaluate_once(choose, type, a, b)         \
	({                                        \
		type first_ = (a), second_ = (b); \
		choose(first_, second_);          \
	})
#define min_t(type, a, b) evaluate_once(MIN, type, a, b)
#define max_t(type, a, b) evaluate_once(MAX, type, a, b)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define __printf(text, arguments) __attribute((format(printf, text, arguments)))

#define shared_load(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define shared_store(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#define shared_cas(word, old, new) \
	__atomic_compare_exchange_n(word, old, new, false, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)

#endif

#ifdef SHARC_ASSERTS
#define CORE_ASSERTS true
#else
#define CORE_ASSERTS false
#endif

/* States something about the host's own data, and never about what a client can write. */
#define core_assert(condition)             \
	do {                               \
		if (CORE_ASSERTS)          \
			assert(condition); \
	} while (0)

#endif
