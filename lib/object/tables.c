// SPDX-License-Identifier: MIT
/* Mapping the part of the tables that grows. */
#include <stdlib.h>

#include "object/tables.h"

_Static_assert(VIEW_GRAIN % SHARC_TABLES_GRAIN == 0 && SHARC_TABLES_MAX_BLOCKS < VIEW_SIZE + 1,
	       "a view has room for the blocks, and cuts none of the small ones");

const void *sharc__table_map(const sharc_heap *heap, u64 offset)
{
	sharc_heap *mutable = (sharc_heap *)heap;
	int saved = errno;
	bool mapped;

	offset -= heap->fixed_tables;
	lock(&mutable->blocks_lock);
	mapped = sharc__view_map(&mutable->blocks, offset);
	unlock(&mutable->blocks_lock);
	if (mapped)
		errno = saved;
	else
		sharc__fail(ENOMEM, "cannot map more of the tables of heap \"%s\": %s",
			    heap->link.config.name, sharc__mapping_cause(errno));
	return view_at(&heap->blocks, offset);
}

void sharc__no_table(void)
{
	sharc__log("%s", sharc_error());
	abort();
}
