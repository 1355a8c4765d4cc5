// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading /dev/sharc: the dump of each of the opener's heaps, a buffer at a time. */
#include <linux/cred.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "module.h"

struct reader {
	u64 done; /* the serial of the last heap that is finished */
	u64 serial; /* of the heap that @cursor is in */
	struct scan_cursor cursor;
	size_t start;
	size_t end;
	char text[SZ_32K - 64];
};

/* Leaves the buffer empty at the end. */
static int refill(struct reader *reader, kuid_t uid)
{
	reader->start = 0;
	reader->end = 0;
	while (!reader->end) {
		struct kernel_heap *heap = registry_next(uid, reader->done);
		int error;

		if (!heap)
			break;
		if (heap->serial != reader->serial)
			reader->cursor = (struct scan_cursor){};
		reader->serial = heap->serial;
		error = heap_enter(heap, false);
		if (!error) {
			reader->end = heap_dump(&heap->core, &reader->cursor, reader->text,
						sizeof(reader->text));
			heap_leave(heap, false);
		}
		heap_put(heap);
		if (error == -EINTR)
			return error;
		if (!reader->end)
			reader->done = reader->serial;
	}
	return 0;
}

static ssize_t read_locked(struct session *session, kuid_t uid, char __user *buffer, size_t size)
{
	struct reader *reader = session->reader;
	int error;

	/* A session that is tied to one heap may be in other hands by now. */
	if (session->role != ROLE_NEW)
		return -EINVAL;
	if (!reader)
		reader = kvzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);
	if (!reader)
		return -ENOMEM;
	session->reader = reader;
	error = reader->start == reader->end ? refill(reader, uid) : 0;
	if (error)
		return error;
	size = min(size, reader->end - reader->start);
	if (copy_to_user(buffer, reader->text + reader->start, size))
		return -EFAULT;
	reader->start += size;
	return size;
}

ssize_t session_read(struct file *file, char __user *buffer, size_t size, loff_t *position)
{
	struct session *session = file->private_data;
	ssize_t result;

	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	result = read_locked(session, file->f_cred->euid, buffer, size);
	mutex_unlock(&session->lock);
	return result;
}
