/* SPDX-License-Identifier: MIT */
/* Parcels: the pieces of this process's ledger that it hands to its threads. */
#ifndef SHARC_OBJECT_PARCEL_H
#define SHARC_OBJECT_PARCEL_H

#include "object/heap.h"

#pragma GCC visibility push(hidden)

struct parcel {
	char *start;
	u64 offset; /* in the ledger */
	u32 shift; /* log2 of its size */
	bool outlasts; /* its first memory page stays mapped when the heap is closed */
	struct parcel *next;
	struct parcel *next_free;
};

/* How much of the ledger has to be mapped, when a heap is opened or in a forked child. */
size_t sharc__parcels_span(const sharc_heap *heap);
/* Takes over that mapping.  False if there is no memory. */
bool sharc__parcels_open(sharc_heap *heap, char *ledger);
void sharc__parcels_close(sharc_heap *heap);

/* These two need the gate or sharc__lock, either of which keeps a fork out. */
/* A parcel that reads as zero; NULL if the ledger cannot grow. */
struct parcel *sharc__parcel_take(sharc_heap *heap, u32 shift);
/* Only its first @used bytes were written. */
void sharc__parcel_give(sharc_heap *heap, struct parcel *parcel, size_t used);

#pragma GCC visibility pop

#endif
