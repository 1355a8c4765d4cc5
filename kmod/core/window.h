/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Words of the arena, and of the ledgers' records and rings. */
#ifndef SHARC_CORE_WINDOW_H
#define SHARC_CORE_WINDOW_H

#include "core.h"

u64 *window_fill(struct heap *heap, struct window *window, struct host_file *file, u64 offset);
void windows_close(struct heap *heap);
/* Counts a failed CAS.  False once it has failed more often than fair contention explains. */
bool cas_may_retry(struct heap *heap, u32 *tries);
/* Atomically clears and then sets bits; gives the old word. */
u64 word_change(struct heap *heap, u64 *word, u64 clear, u64 set);
u64 word_add(struct heap *heap, u64 *word, u64 delta);

/* Valid until the next call.  A word in a hole reads as zero, and forgets what is written. */
static __always_inline u64 *word_at(struct heap *heap, struct host_file *file, u64 offset)
{
	u64 start = offset & ~(u64)(HOST_WINDOW - 1);
	u64 hash = (start + (unsigned long)file) * 0x9e3779b97f4a7c15ULL;
	struct window *window = &heap->windows[hash >> 58];

	assert_held(heap, HOST_LOCK_HEAP);
	if (unlikely(window->file != file || window->offset != start))
		return window_fill(heap, window, file, offset);
	return window->words + offset % HOST_WINDOW / 8;
}

static inline u64 *arena_at(struct heap *heap, u64 offset)
{
	return word_at(heap, heap->arena, offset);
}

static inline u64 arena_load(struct heap *heap, u64 offset)
{
	u64 *word = arena_at(heap, offset);

	return shared_load(word);
}

static inline void arena_store(struct heap *heap, u64 offset, u64 value)
{
	u64 *word = arena_at(heap, offset);

	shared_store(word, value);
}

static inline u64 ledger_load(struct client *client, u64 offset)
{
	u64 *word = word_at(client->heap, client->ledger, offset);

	return shared_load(word);
}

static inline void ledger_store(struct client *client, u64 offset, u64 value)
{
	u64 *word = word_at(client->heap, client->ledger, offset);

	shared_store(word, value);
}

#define RECORD_WORD(thread, member) \
	(SHARC_RECORD_OF(thread) + offsetof(struct sharc_record, member))

#endif
