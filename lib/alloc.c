// SPDX-License-Identifier: MIT
/* Making objects. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gate.h"

#define ZERO_INLINE 128

typedef char chunk __attribute__((vector_size(16), may_alias));

/* A block has room for at least one chunk, and for whole ones. */
hot_inline void zero_chunks(char *object, size_t size)
{
	size_t at = 0;

	do {
		*(volatile chunk *)(object + at) = (chunk){ 0 };
		at += sizeof(chunk);
	} while (at < size);
}

/* Inside the gate, with the bin's first object marked. */
hot_inline void *take_block(struct seat *seat, struct bin *bin, char *object, const sharc_class *cls,
			    u64 aux)
{
	struct sharc_header *header = header_of(object);

	bin->free = header->aux & AUX_LINK_MASK;
	store(&header->aux, aux);
	store(&header->isa, load(&cls->isa));
	store(entry_of(object), sharc__self.mint | load(&cls->entry));
	gate_leave(seat);
	return object;
}

/* NULL unless nothing is in the way.  An isa that is set means that the list was overwritten. */
hot_inline char *enter_bin(struct seat *seat, const struct bin *bin)
{
	char *object = bin->page + bin->free;

	if (unlikely(!bin->free))
		return NULL;
	return likely(gate_enter(seat, object - seat->base) && !load(isa_of(object))) ? object : NULL;
}

/* Where the kernel refuses to overcommit, a page that it has not promised raises SIGBUS. */
static bool must_populate(void)
{
	static char mode;
	char found = load(&mode);
	int fd;

	if (!found) {
		fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
		if (fd < 0 || read(fd, &found, 1) != 1)
			found = '0';
		if (fd >= 0)
			close(fd);
		store(&mode, found);
	}
	return found == '2';
}

static void *out_of_room(sharc_heap *heap, int error, size_t size)
{
	if (error == -ENOMEM)
		sharc__fail(ENOMEM, "heap \"%s\" has no room for %zu bytes; its max_bytes is %llu",
			    heap->link.config.name, size, heap->link.config.max_bytes);
	else
		sharc__link_fail(&heap->link, error, "allocate");
	return NULL;
}

static int ask_for_span(struct seat *seat, const sharc_class *cls, size_t size,
			struct sharc_cmd *cmd)
{
	int error;

	*cmd = (struct sharc_cmd){ .thread = seat->slot, .key = cls->number, .value = size };
	gate_pass(seat, SHARC_BUSY_NOTHING);
	error = sharc__call(seat->heap, SHARC_OP_LARGE, cmd);
	if (!error)
		store(entry_of(seat->base + cmd->object), sharc__self.mint | load(&cls->entry));
	gate_leave(seat);
	return error;
}

static void *make_large(struct seat *seat, const sharc_class *cls, size_t size, unsigned int flags)
{
	struct sharc_cmd cmd;
	int error = ask_for_span(seat, cls, size, &cmd);
	char *object;

	if (error == -ENOMEM) {
		sharc__return_pages(seat);
		error = ask_for_span(seat, cls, size, &cmd);
	}
	if (error)
		return out_of_room(seat->heap, error, size);
	object = seat->base + cmd.object;
	if (must_populate() && madvise(object, size, MADV_POPULATE_WRITE)) {
		/* It was never the caller's, so it is not finalized. */
		__atomic_or_fetch(isa_of(object), SHARC_ISA_FINALIZED, __ATOMIC_SEQ_CST);
		sharc_default_release(object);
		return out_of_room(cls->heap, -ENOMEM, size);
	}
	if (cmd.result && !(flags & SHARC_UNINIT))
		memset(object, 0, size);
	trace(cls->heap, object, TRACE_NEW);
	return object;
}

static out_of_line void *make(const sharc_class *cls, size_t size, unsigned int flags)
{
	struct seat *seat = seat_in(cls->heap);
	u32 index, number;
	struct bin *bin;
	char *object;

	if (!seat)
		return NULL;
	/* A fast path may have got as far as entering. */
	gate_leave(seat);
	if (size > SHARC_SMALL_MAX || flags & SHARC_PAGE_ALIGNED)
		return make_large(seat, cls, size, flags);
	index = sharc_size_index(size);
	number = sharc__class_bin(cls, index);
	if (number == BIN_NONE)
		return out_of_room(cls->heap, -ENOMEM, size);
	bin = &seat->bins[number];
	object = enter_bin(seat, bin);
	if (!object) {
		int error = sharc__refill(
			seat, bin, SHARC_KEY(sharc_has_fields(cls->layout) ? cls->number : 0, index));

		if (error)
			return out_of_room(cls->heap, error, size);
		object = bin->page + bin->free;
	}
	if (!(flags & SHARC_UNINIT))
		memset(object, 0, size);
	take_block(seat, bin, object, cls, size | (u64)number << AUX_BIN_SHIFT);
	trace(cls->heap, object, TRACE_NEW);
	return object;
}

void *sharc_new(const sharc_class *cls)
{
	struct seat *seat = cls->heap->seats[sharc__self.slot];
	size_t size = cls->aux & SHARC_OFFSET_MASK;
	struct bin *bin;
	char *object;

	if (unlikely(!seat || size > ZERO_INLINE))
		return make(cls, size, 0);
	bin = &seat->bins[cls->bin];
	object = enter_bin(seat, bin);
	if (unlikely(!object))
		return make(cls, size, 0);
	zero_chunks(object, size);
	return take_block(seat, bin, object, cls, cls->aux);
}

void *sharc_new_array(const sharc_class *cls, size_t length)
{
	const struct sharc_layout *layout = cls->layout;

	if (!layout->stride) {
		sharc__fail(EINVAL, "class \"%s\" has no tail", cls->name);
		return NULL;
	}
	if (length > SHARC_MAX_BYTES)
		return out_of_room(cls->heap, -ENOMEM, length);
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
	struct seat *seat = heap->seats[sharc__self.slot];
	struct bin *bin;
	char *object;
	u64 index;

	if (unlikely(!seat || size - 1 >= ZERO_INLINE || flags & ~SHARC_UNINIT))
		return make_bytes(heap, size, flags);
	index = (size - 1) / 16;
	bin = &seat->bins[index];
	object = enter_bin(seat, bin);
	if (unlikely(!object))
		return make_bytes(heap, size, flags);
	if (!flags)
		zero_chunks(object, size);
	return take_block(seat, bin, object, heap->bytes, size | index << AUX_BIN_SHIFT);
}
