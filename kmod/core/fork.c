// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Giving a child a copy of each reference.  It has the arena at its parent's address,
 * so each table is copied slot for slot, to the same place in its own ledger.  Spares and
 * notes stay behind, and so do the records of threads that hold nothing.
 */
#include "class.h"
#include "client.h"
#include "count.h"
#include "ledger.h"
#include "window.h"

/* Takes back what the first @count entries in heap->scratch paid for. */
static void unpay(struct heap *heap, const struct batch *batch, u32 count)
{
	struct entry entry;

	for_each_entry(heap, batch, &entry)
		if (entry.index < count && entry.is_block)
			count_lower(heap, entry.at, sharc_entry_paid(entry.bits));
}

/* A write that fails leaves none of them. */
static int write_entries(struct client *child, const struct batch *batch, u32 first, u32 end)
{
	int error = host_write(child->ledger, batch->offset + first * sizeof(u64),
			       child->heap->scratch + first, (end - first) * sizeof(u64));

	if (error) {
		windows_close(child->heap);
		host_punch(child->ledger, batch->offset, batch->count * sizeof(u64));
	}
	return error;
}

/* Turns the parent's entries in heap->scratch into the child's.  All or nothing. */
static int copy_batch(struct client *child, const struct batch *batch)
{
	struct heap *heap = child->heap;
	u32 first = batch->count, end = 0;
	struct entry entry;
	int error = 0;

	for_each_entry(heap, batch, &entry) {
		u64 digit = sharc_entry_digit(entry.bits) - sharc_entry_has_spare(entry.bits);
		u64 copy = sharc_entry(entry.bits & SHARC_ENTRY_KEY, digit, false,
				       entry.bits & SHARC_ENTRY_SLOW);

		heap->scratch[entry.index] = 0;
		if (!digit)
			continue;
		error = count_raise(heap, entry.at, sharc_entry_paid(copy));
		if (error)
			break;
		heap->scratch[entry.index] = copy;
		first = min_t(u32, first, entry.index);
		end = entry.index + 1;
	}
	if (!error && end)
		error = write_entries(child, batch, first, end);
	if (error)
		unpay(heap, batch, end);
	return error;
}

static void copy_word(struct client *parent, struct client *child, u64 word)
{
	ledger_store(child, word, ledger_load(parent, word));
}

/* Adds a record after *@last, unless it is that one. */
static int copy_record(struct client *parent, struct client *child, u32 thread, u32 *last)
{
	u32 i;

	if (thread == *last)
		return 0;
	if (host_commit(child->ledger, SHARC_RECORD_OF(thread), HOST_WINDOW))
		return -ENOMEM;
	for (i = 0; i < 2 * SHARC_CURSORS; i++)
		copy_word(parent, child, RECORD_WORD(thread, cursors) + i * sizeof(u64));
	copy_word(parent, child, RECORD_WORD(thread, table));
	copy_word(parent, child, RECORD_WORD(thread, probes));
	ledger_store(child, *last ? RECORD_WORD(*last, following) : LEDGER_WORD(first), thread);
	*last = thread;
	return 0;
}

static bool is_needed(struct client *parent, const struct batch *batch)
{
	u32 i;

	for (i = 0; i < batch->count; i++)
		if (sharc_entry_digit(parent->heap->scratch[i]))
			return true;
	for (i = 0; i < 2 * SHARC_CURSORS; i++)
		if (ledger_load(parent, RECORD_WORD(batch->thread, cursors) + i * sizeof(u64)))
			return true;
	return false;
}

static int copy_ledger(struct client *parent, struct client *child)
{
	struct batch batch = {}, undo = {};
	int error = 0;
	u32 last = 0;

	copy_word(parent, child, LEDGER_WORD(base));
	while (!error && ledger_next_batch(parent, &batch))
		if (is_needed(parent, &batch))
			error = copy_record(parent, child, batch.thread, &last) ?:
					copy_batch(child, &batch);
	while (error && ledger_next_batch(child, &undo))
		unpay(child->heap, &undo, undo.count);
	return error;
}

/* The parent holds its threads outside the gate, so its ledger stands still. */
int client_fork(struct client *parent, struct client *child)
{
	struct heap *heap = parent->heap;
	int error;

	if (shared_load(&parent->dead))
		return -ESTALE;
	error = client_attach(heap, child);
	if (error)
		return error;
	error = copy_ledger(parent, child);
	if (error) {
		client_unlink(child);
		return error;
	}
	memcpy(child->finalizers, parent->finalizers, sizeof(child->finalizers));
	child->finalizes = parent->finalizes;
	class_count_finalizers(heap, child, 1);
	windows_close(heap);
	return 0;
}
