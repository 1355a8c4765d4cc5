/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The module is written for the newest Linux.  This supplies what those back to 6.1 lack. */
#ifndef SHARC_COMPAT_H
#define SHARC_COMPAT_H

#include <linux/eventfd.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "sharc needs Linux 6.1 or later"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define vm_flags_set(vma, flags) ((vma)->vm_flags |= (flags))
#define vm_flags_clear(vma, flags) ((vma)->vm_flags &= ~(flags))
#endif

/* The first word of an SQE's cmd, which addr3 overlays. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 4, 0)
#define uring_argument(command) READ_ONCE(*(const u64 *)(command)->cmd)
#else
#define uring_argument(command) READ_ONCE((command)->sqe->addr3)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 8, 0)
#include <linux/io_uring.h>
#define eventfd_signal(context) eventfd_signal(context, 1)
#else
#include <linux/io_uring/cmd.h>
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 17, 0)
#define vfs_mmap call_mmap
#endif

/* The flags of shmem_file_setup(). */
#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 0, 0)
#define SHMEM_NORESERVE VM_NORESERVE
#else
#define SHMEM_NORESERVE mk_vma_flags(VMA_NORESERVE_BIT)
#endif

#endif
