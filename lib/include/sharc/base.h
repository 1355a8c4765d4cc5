/* SPDX-License-Identifier: MIT */
/* Types and macros that every sharc header uses.  Include <sharc.h>. */
#ifndef SHARC_BASE_H
#define SHARC_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SHARC_VERSION "0.2.0"

/* A jump through the PLT would be a third of a retain. */
#if __has_attribute(noplt)
#define SHARC_LINKAGE __attribute__((visibility("default"), noplt))
#else
#define SHARC_LINKAGE __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define SHARC_EXTERN extern "C"
#else
#define SHARC_EXTERN extern
#endif

#define SHARC_API SHARC_EXTERN SHARC_LINKAGE

typedef struct sharc_heap sharc_heap;
typedef struct sharc_class sharc_class;
typedef struct sharc_queue sharc_queue;

/* Flags.  Each call says which it takes, and gives -EINVAL for any other. */
#define SHARC_CREATE 0x01u
#define SHARC_EXCL 0x02u
#define SHARC_PERSIST 0x04u
#define SHARC_WEAK 0x08u
#define SHARC_UNINIT 0x10u
#define SHARC_PAGE_ALIGNED 0x20u
#define SHARC_DROP_OLDEST 0x40u
#define SHARC_ACKNOWLEDGE 0x80u

/* The longest name of a heap, a class or a published object, in bytes. */
#define SHARC_NAME_MAX 255

#endif
