/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pages of small blocks. */
#ifndef SHARC_CORE_PAGE_H
#define SHARC_CORE_PAGE_H

#include "core.h"

/* Call page_count_freed() before anything else looks at the page's hint. */
void page_free_block(struct heap *heap, u64 object);
void page_count_freed(struct heap *heap);
/* Makes a page's hint true again, and takes the page from @owner. */
void page_mend(struct heap *heap, u32 index, u32 owner);
u32 page_free_blocks(struct heap *heap, u32 index);
void page_advertise(struct heap *heap, u32 index, u64 hint);
/* Gives the first of @count new pages for @key, or -errno. */
s64 pages_make(struct heap *heap, u32 key, u32 count);
/* Advertises each page of @key that has a free block; false if there is none. */
bool pages_scrape(struct heap *heap, u32 key);
/* By the clients' word. */
s64 empty_pages(struct heap *heap);
/* Committed, and not merely kept for reuse. */
u32 units_in_use(struct heap *heap);

#endif
