// SPDX-License-Identifier: MIT
/* Mapping a file piece by piece; see view.h. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/view.h"

static size_t piece_size(unsigned int piece)
{
	return piece < 8 ? VIEW_GRAIN : VIEW_GRAIN << (piece / 4 - 1);
}

/*
 * Stretches the last anchor to where the next begins, and keeps only the two ends.  To
 * copy a mapping with an old size of zero would be shorter, but Valgrind cannot.
 */
static bool add_anchor(struct view *view)
{
	size_t page = getpagesize(), size = piece_size(view->last_anchor);
	char *start = mremap(view->anchors[view->last_anchor], page, size + page, MREMAP_MAYMOVE);

	if (start == MAP_FAILED)
		return false;
	if (size > page)
		munmap(start + page, size - page);
	view->anchors[view->last_anchor] = start;
	view->anchors[++view->last_anchor] = start + size;
	return true;
}

bool sharc__view_map(struct view *view, uint64_t offset)
{
	unsigned int piece = view_piece(offset);
	char *start;

	if (view->pieces[piece])
		return true;
	while (view->last_anchor <= piece)
		if (!add_anchor(view))
			return false;
	start = mremap(view->anchors[piece], getpagesize(), piece_size(piece), MREMAP_MAYMOVE);
	if (start == MAP_FAILED)
		return false;
	view->anchors[piece] = NULL;
	__atomic_store_n(&view->pieces[piece], start, __ATOMIC_RELEASE);
	return true;
}

/* The piece if it is mapped, or else its anchor. */
static char *mapping_of(const struct view *view, unsigned int piece, size_t *size)
{
	*size = view->anchors[piece] ? (size_t)getpagesize() : piece_size(piece);
	return view->anchors[piece] ?: view->pieces[piece];
}

void sharc__view_advise(const struct view *view, int advice)
{
	for (unsigned int piece = 0; piece <= view->last_anchor; piece++) {
		size_t size;
		char *start = mapping_of(view, piece, &size);

		madvise(start, size, advice);
	}
}

void sharc__view_close(const struct view *view)
{
	for (unsigned int piece = 0; piece <= view->last_anchor; piece++) {
		size_t size;
		char *start = mapping_of(view, piece, &size);

		if (start)
			munmap(start, size);
	}
}
