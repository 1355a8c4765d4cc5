/* SPDX-License-Identifier: MIT */
/* An object's block: its header, and the bits that stand for it in a field. */
#ifndef SHARC_OBJECT_BLOCK_H
#define SHARC_OBJECT_BLOCK_H

#include "base/tagged.h"
#include "object/tables.h"

#pragma GCC visibility push(hidden)

/* A free block's aux word has the low bits of its last isa. */
#define AUX_ISA_SHIFT SHARC_OFFSET_BITS
#define AUX_HAD_ISA (SHARC_ISA_MAGIC << AUX_ISA_SHIFT)

#define ISA_STATE (SHARC_ISA_MAGIC_MASK | SHARC_ISA_NONPOINTER | SHARC_ISA_PINNED)
#define ISA_INLINE (SHARC_ISA_MAGIC | SHARC_ISA_NONPOINTER)

hot_inline struct sharc_header *header_of(const void *object)
{
	return (struct sharc_header *)object - 1;
}

hot_inline __u64 *isa_of(const void *object)
{
	return &header_of(object)->isa;
}

hot_inline u64 size_of(const void *object)
{
	return load(&header_of(object)->aux) & SHARC_OFFSET_MASK;
}

hot_inline u64 offset_in(const sharc_heap *heap, const void *address)
{
	return (const char *)address - heap->base;
}

/* Whether a block starts at @object, by the word of the tables.  It may be free. */
static inline bool is_block(const sharc_heap *heap, const void *object)
{
	u64 at = offset_in(heap, object), aux = SHARC_AUX_OF(at);

	return aux < load(&heap->extent) &&
	       sharc_container(&heap->units[aux >> SHARC_UNIT_SHIFT], aux, heap->page_size) == at;
}

/* The isa of any address, or 0 if no block of @heap starts there.  @heap may be NULL. */
static inline u64 checked_isa(const sharc_heap *heap, const void *object)
{
	return heap && is_block(heap, object) ? load(isa_of(object)) : 0;
}

/* The one store that frees a block, and what is kept to explain a later misuse.  Inside the gate. */
hot_inline void clear_header(void *object, u64 isa)
{
	store(&header_of(object)->aux, isa << AUX_ISA_SHIFT);
	store(isa_of(object), 0);
}

/* Gives -EXDEV, reported, for an object of another heap. */
int sharc__encode(sharc_heap *heap, const void *value, uint64_t *bits);

hot_inline void *sharc__decode(const sharc_heap *heap, uint64_t bits)
{
	if (bits & SHARC_TAGGED)
		return sharc__tagged_from_plain(bits);
	reach(heap);
	return bits ? heap->base + sharc_target(bits) : NULL;
}

#pragma GCC visibility pop

#endif
