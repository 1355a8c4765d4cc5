/* SPDX-License-Identifier: MIT */
/*
 * A view of a file that grows.  It is mapped in pieces, each when it is first needed, and
 * a piece never moves.  The view needs no descriptor: mremap() makes each piece out of a
 * mapping of its first page, the anchor, whose protection and advice it keeps.
 */
#ifndef SHARC_BASE_VIEW_H
#define SHARC_BASE_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* The first eight pieces have this size.  From then on the size doubles after every four. */
#define VIEW_GRAIN_SHIFT 16
#define VIEW_GRAIN (1ULL << VIEW_GRAIN_SHIFT)
#define VIEW_PIECES 68
#define VIEW_SIZE (1ULL << 34)

struct view {
	char *pieces[VIEW_PIECES];
	char *anchors[VIEW_PIECES + 1]; /* each is NULL again once it has become its piece */
	unsigned int last_anchor;
};

static inline unsigned int view_shift(uint64_t offset)
{
	return 61 - __builtin_clzll(offset | 4 * VIEW_GRAIN);
}

static inline unsigned int view_piece(uint64_t offset)
{
	return (offset >> view_shift(offset)) + 4 * (view_shift(offset) - VIEW_GRAIN_SHIFT);
}

/* Good up to the next multiple of VIEW_GRAIN; NULL if that is not mapped yet.  Needs no lock. */
static inline void *view_at(const struct view *view, uint64_t offset)
{
	char *piece = __atomic_load_n(&view->pieces[view_piece(offset)], __ATOMIC_ACQUIRE);

	return piece ? piece + offset % (1ULL << view_shift(offset)) : NULL;
}

/* A zeroed view starts at @anchor, a shared mapping of one page, which it takes over. */
static inline void view_open(struct view *view, void *anchor)
{
	view->anchors[0] = anchor;
}

/* Only one thread at a time may be in these.  The first sets errno if it fails. */
bool sharc__view_map(struct view *view, uint64_t offset);
void sharc__view_advise(const struct view *view, int advice);
void sharc__view_close(const struct view *view);

#pragma GCC visibility pop

#endif
