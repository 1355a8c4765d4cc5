// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reading /dev/sharc: the dump of each of the opener's heaps.  A seq_file record is a run of lines. */
#include <linux/cred.h>
#include <linux/sizes.h>

#include "module.h"

/* Each run takes the heap's lock, so it should be worth that. */
#define MIN_RUN SZ_16K

static void *dump_start(struct seq_file *seq, loff_t *position)
{
	struct session *session = seq->private;

	return registry_next(seq->file->f_cred->euid, session->reader.done);
}

static void dump_stop(struct seq_file *seq, void *heap)
{
	if (heap)
		heap_put(heap);
}

static void *dump_next(struct seq_file *seq, void *heap, loff_t *position)
{
	heap_put(heap);
	++*position;
	return dump_start(seq, position);
}

static int dump_show(struct seq_file *seq, void *item)
{
	struct session *session = seq->private;
	struct reader *reader = &session->reader;
	struct kernel_heap *heap = item;
	size_t room, length = 0;
	char *text;
	int error;

	/* The cursor cannot go back, so ask for a larger buffer before it moves. */
	room = seq_get_buf(seq, &text);
	if (room < MIN_RUN) {
		seq_commit(seq, -1);
		return 0;
	}
	if (heap->serial != reader->serial)
		reader->cursor = (struct scan_cursor){};
	reader->serial = heap->serial;
	error = heap_enter(heap, false);
	if (error == -EINTR)
		return error;
	if (!error) {
		length = heap_dump(&heap->core, &reader->cursor, text, room);
		heap_leave(heap, false);
	}
	if (!length)
		reader->done = heap->serial;
	seq_commit(seq, length);
	return 0;
}

const struct seq_operations dump_ops = {
	.start = dump_start,
	.stop = dump_stop,
	.next = dump_next,
	.show = dump_show,
};

ssize_t session_read(struct file *file, char __user *buffer, size_t size, loff_t *position)
{
	struct session *session = session_of(file);
	ssize_t result;

	if (mutex_lock_killable(&session->lock))
		return -EINTR;
	/* A session that is tied to one heap may be in other hands by now. */
	result = session->role == ROLE_NEW ? seq_read(file, buffer, size, position) : -EINVAL;
	mutex_unlock(&session->lock);
	return result;
}
