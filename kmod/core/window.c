// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Access to memory that clients can write.  A window lasts no longer than one call
 * into the core, because a client can punch the window's page out of its file.
 */
#include "damage.h"
#include "util.h"
#include "window.h"

#define CAS_TRIES (1U << 20)
#define CAS_TRIES_DAMAGED 16

/*
 * A hole is left as it is, or a client could make the host allocate without end.  It
 * is not remembered either, because a thread may fill it at any moment.
 */
u64 *window_fill(struct heap *heap, struct window *window, struct host_file *file, u64 offset)
{
	u64 start = offset - offset % HOST_WINDOW, *words;
	int error = host_window_get(file, start, &words);

	if (unlikely(error)) {
		if (error != -ENXIO)
			heap_damage(heap, "the host cannot reach part of it");
		heap->blank = 0;
		return &heap->blank;
	}
	if (window->file)
		host_window_put(window->words);
	*window = (struct window){ .file = file, .offset = start, .words = words };
	bit_set(&heap->windows_used, window - heap->windows);
	return words + offset % HOST_WINDOW / 8;
}

void windows_close(struct heap *heap)
{
	assert_held(heap, HOST_LOCK_HEAP);
	for (; heap->windows_used; heap->windows_used &= heap->windows_used - 1) {
		struct window *window = &heap->windows[__builtin_ctzll(heap->windows_used)];

		host_window_put(window->words);
		window->file = NULL;
	}
}

bool cas_may_retry(struct heap *heap, u32 *tries)
{
	breathe(*tries);
	if (++*tries < (shared_load(&heap->damage) ? CAS_TRIES_DAMAGED : CAS_TRIES))
		return true;
	heap_damage(heap, "a word never stops changing");
	return false;
}

u64 word_change(struct heap *heap, u64 *word, u64 clear, u64 set)
{
	u64 old = shared_load(word);
	u32 tries = 0;

	while (!shared_cas(word, &old, (old & ~clear) | set) && cas_may_retry(heap, &tries))
		;
	return old;
}

u64 word_add(struct heap *heap, u64 *word, u64 delta)
{
	u64 old = shared_load(word);
	u32 tries = 0;

	while (!shared_cas(word, &old, old + delta) && cas_may_retry(heap, &tries))
		;
	return old;
}
