// SPDX-License-Identifier: MIT
/* Making objects. */
#include <string.h>

#include "object/count.h"
#include "object/mapping.h"
#include "object/page.h"
#include "object/ring.h"
#include "object/trace.h"

#define CHUNK 16

typedef char chunk __attribute__((vector_size(CHUNK), may_alias));

/* For 1 to FAST_SIZE bytes.  A block has room for whole chunks, and the stores may overlap. */
hot_inline void zero_chunks(char *object, size_t size)
{
	*(chunk *)object = (chunk){ 0 };
	*(chunk *)(object + ((size - 1) & -CHUNK)) = (chunk){ 0 };
	if (likely(size > 2 * CHUNK)) {
		*(chunk *)(object + CHUNK) = (chunk){ 0 };
		*(chunk *)(object + 2 * CHUNK) = (chunk){ 0 };
	}
}

/* The bytes come before the isa, since the host reads the fields of anything that has one. */
hot_inline void set_header(char *object, const sharc_class *cls, u64 size)
{
	store(&header_of(object)->aux, size);
	store(isa_of(object), load(&cls->isa));
}

/* Gives 0, -ENOMEM, or -EAGAIN if the bin has to be refilled. */
hot_inline int take_block(struct seat *seat, u32 number, const sharc_class *cls, u64 size,
			  bool zero, char **result)
{
	char *object = top_block(seat, number);
	int error = 0;

	if (unlikely(!object))
		return -EAGAIN;
	gate_pass(seat, object - seat->base);
	if (unlikely(load(isa_of(object)))) {
		error = -EAGAIN;
	} else if (unlikely(!sharc__ledger_has_room(seat))) {
		error = -ENOMEM;
	} else {
		seat->bins[number]->top--;
		if (zero)
			memset(object, 0, size);
		set_header(object, cls, size);
		table_enter(seat);
		if (unlikely(!table_insert(seat, (uintptr_t)object | load(&cls->entry))))
			sharc__record_slow(seat, object);
		table_leave(seat);
	}
	gate_leave(seat);
	*result = object;
	return error;
}

static void *out_of_room(sharc_heap *heap, int error, size_t size)
{
	const struct sharc_open *config = &heap->link.config;

	if (error == -ENOSPC)
		sharc__fail(ENOMEM, "heap \"%s\" has no room for %zu bytes; its max_bytes is %llu",
			    config->name, size, config->max_bytes);
	else if (error == -ENOMEM)
		sharc__fail(ENOMEM, "the system refuses heap \"%s\" the memory for %zu bytes: %s",
			    config->name, size,
			    heap->strict ?
				    "vm.overcommit_memory is 2, and the commit limit is near" :
				    "the cgroup, the machine or a quota is at its limit");
	else
		sharc__link_fail(&heap->link, error, "allocate");
	return NULL;
}

/* Inside the gate.  A span without memory was never the caller's, so it is not finalized. */
static int take_span(struct seat *seat, u64 at, size_t size)
{
	char *object = seat->base + at;
	u64 isa = load(isa_of(object)); /* also shows a race detector what the host has ordered */

	if (sharc__ledger_has_room(seat) && sharc__populate(seat->heap, object, size)) {
		record_reference(seat, object, isa);
		return 0;
	}
	store(isa_of(object),
	      (isa & ~(SHARC_ISA_RC_MASK | SHARC_ISA_HAS_SIDE)) | SHARC_ISA_FINALIZED);
	/* The command has emptied the ring. */
	ring_begin(seat, 0, at, 0);
	ring_commit(seat);
	sharc__flush(seat);
	return -ENOMEM;
}

static int ask_for_span(struct seat *seat, const sharc_class *cls, size_t size,
			struct sharc_cmd *cmd)
{
	int error;

	*cmd = (struct sharc_cmd){ .thread = seat->number, .key = cls->number, .value = size };
	gate_pass(seat, SHARC_BUSY_NOTHING);
	error = sharc__call(seat->heap, SHARC_OP_LARGE, cmd);
	/* The command takes the ring as well. */
	seat->posted_bytes = 0;
	if (!error)
		error = take_span(seat, cmd->object, size);
	gate_leave(seat);
	return error;
}

static void *make_large(struct seat *seat, const sharc_class *cls, size_t size, unsigned int flags)
{
	struct sharc_cmd cmd;
	int error = ask_for_span(seat, cls, size, &cmd);
	char *object;

	if (lacks_room(error)) {
		sharc__return_pages(seat);
		error = ask_for_span(seat, cls, size, &cmd);
	}
	if (error)
		return out_of_room(seat->heap, error, size);
	store(&seat->heap->has_grown, true);
	object = seat->base + cmd.object;
	if (cmd.result && !(flags & SHARC_UNINIT))
		memset(object, 0, size);
	trace(cls->heap, object, TRACE_NEW);
	return object;
}

static out_of_line void *make(const sharc_class *cls, size_t size, unsigned int flags)
{
	struct seat *seat = seat_in(cls->heap);
	char *object = NULL;
	u32 index, bin;
	int error;

	if (!seat)
		return NULL;
	if (size > SHARC_SMALL_MAX || flags & SHARC_PAGE_ALIGNED)
		return make_large(seat, cls, size, flags);
	index = sharc_size_index(size);
	bin = sharc__class_bin(cls, index);
	while ((error = take_block(seat, bin, cls, size, !(flags & SHARC_UNINIT), &object)) ==
	       -EAGAIN) {
		u32 key = SHARC_KEY(sharc_has_fields(cls->layout) ? cls->number : 0, index);

		error = bin == BIN_NONE ? -ENOMEM : sharc__refill(seat, bin, key);
		if (error)
			break;
	}
	if (unlikely(error))
		return out_of_room(cls->heap, error, size);
	trace(cls->heap, object, TRACE_NEW);
	return object;
}

static out_of_line void *repay(void *object, struct sharc_fast *fast)
{
	sharc_slow_repay(fast);
	return object;
}

static out_of_line void *leave_and_make(const sharc_class *cls, size_t size)
{
	sharc_fast_leave(own_front()->seat->fast);
	return make(cls, size, 0);
}

/*
 * For 1 to FAST_SIZE bytes, from bin @number.  It enters as the inline paths do, and goes on if
 * the thread has a block at hand whose home slot is empty.  The slot that a zero mask leads to
 * never is.  An isa that is set in such a block has been overwritten.
 */
hot_inline void *make_at_hand(const sharc_class *cls, u32 number, size_t size)
{
	const struct front *front = own_front();
	struct seat *seat = front->seat;
	struct sharc_fast *fast;
	sharc_fast_word *slot;
	struct bin *bin;
	char *object;
	void **top;

	if (unlikely(load(&front->heap) != cls->heap) || unlikely(number >= seat->n_bins))
		return make(cls, size, 0);
	bin = seat->bins[number];
	top = bin->top;
	object = *top;
	if (unlikely(!object))
		return make(cls, size, 0);
	fast = seat->fast;
	sharc_fast_mark(fast, object - seat->base);
	slot = sharc_fast_slot(fast, (uintptr_t)object);
	if (unlikely(SHARC_READ(*slot) | load(isa_of(object))) || unlikely(fast->room <= 0))
		return leave_and_make(cls, size);
	SHARC_WRITE(fast->room, fast->room - 1);
	bin->top = top - 1;
	zero_chunks(object, size);
	set_header(object, cls, size);
	store(slot, (uintptr_t)object | load(&cls->entry));
	store(&fast->mark, 0);
	light_fence();
	return unlikely(SHARC_READ(fast->lender) & SHARC_FAST_TID) ? repay(object, fast) : object;
}

void *sharc_new(const sharc_class *cls)
{
	return make_at_hand(cls, cls->bin, cls->size);
}

void *sharc_new_array(const sharc_class *cls, size_t length)
{
	const struct sharc_layout *layout = cls->layout;

	if (!layout->stride) {
		sharc__fail(EINVAL, "class \"%s\" has no tail", cls->name);
		return NULL;
	}
	if (length > SHARC_MAX_BYTES)
		return out_of_room(cls->heap, -ENOSPC, length);
	return make(cls, layout->size + length * layout->stride, 0);
}

static out_of_line void *make_bytes(sharc_heap *heap, size_t size, unsigned int flags)
{
	if (!(flags & ~(SHARC_UNINIT | SHARC_PAGE_ALIGNED)))
		return make(heap->bytes, size, flags);
	sharc__fail(EINVAL, "0x%x has flags that sharc_alloc() does not take", flags);
	return NULL;
}

void *sharc_alloc(sharc_heap *heap, size_t size, unsigned int flags)
{
	if (likely(size - 1 < FAST_SIZE && !(flags & ~SHARC_UNINIT)))
		return make_at_hand(heap->bytes, (size + CHUNK - 1) / CHUNK, size);
	return make_bytes(heap, size, flags);
}
