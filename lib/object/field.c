// SPDX-License-Identifier: MIT
/* Checking fields of both kinds, and loading from them. */
#include "object/field.h"
#include "object/marked.h"
#include "object/misuse.h"
#include "object/trace.h"

/* A strong field can seem to name a dying object by chance, but not this often in a row. */
#define MAX_REFUSALS 4096

int sharc__encode(sharc_heap *heap, const void *value, uint64_t *bits)
{
	if (!value || sharc__is_tagged(value))
		*bits = value ? sharc__tagged_to_plain(value) : 0;
	else if (likely((uintptr_t)value - (uintptr_t)heap->base < heap->size))
		*bits = offset_in(heap, value);
	else
		return sharc__fail(EXDEV, "%p is not in heap \"%s\"", value,
				   heap->link.config.name);
	return 0;
}

sharc_heap *sharc__field_heap(const void *field, u32 kind)
{
	sharc_heap *heap = heap_of(field);
	const struct sharc_layout *layout;
	const char *object;
	u64 isa;

	if (unlikely(!heap || offset_in(heap, field) >= load(&heap->extent) ||
		     !find_holder(heap, offset_in(heap, field), &object, &layout)))
		goto undeclared;
	isa = load(isa_of(object));
	if (!has_its_fields(isa)) {
		/* A block that was never an object is what lies past the end of another. */
		if (!isa && !(load(&header_of(object)->aux) & AUX_HAD_ISA))
			goto undeclared;
		sharc__dead("store into a field", object);
		return NULL;
	}
	if (likely(sharc_is_field(layout, fields_of(heap, layout), size_of(object),
				  (const char *)field - object, kind)))
		return heap;
undeclared:
	sharc__fail(EFAULT, "%p is not a declared %s field of an object", field,
		    kind == SHARC_FIELD_STRONG ? "strong" : "weak");
	return NULL;
}

void *sharc_slow_peek(const sharc_strong *field)
{
	sharc_heap *heap = heap_of(field);
	int saved = errno;

	if (unlikely(!heap)) {
		sharc__misuse("load", NULL, "the field is in no open heap");
		return NULL;
	}
	/* Only so that the next is in line. */
	if (!seat_in(heap))
		errno = saved;
	return sharc__decode(heap, load(&field->bits));
}

void *sharc_peek(const sharc_strong *field)
{
	return sharc_fast_peek(field);
}

static bool still(const uint64_t *field, u64 bits, const uint64_t *guard, u64 guarded)
{
	return (field == guard || load_proxy(field) == bits) && load(guard) == guarded;
}

/*
 * The object may be freed, and its block reused, at any time until its count is
 * raised.  So the field is read before the mark, to be marked; after it, so that
 * the host keeps the block's page; and after the raise, to know what was raised.
 */
static enum load_result load_in_gate(struct seat *seat, const uint64_t *field, u64 bits,
				     const uint64_t *guard, u64 guarded)
{
	char *object = seat->base + sharc_target(bits);
	enum load_result result = LOAD_CHANGED;
	u64 isa;
	int raised;

	if (!gate_enter(seat, sharc_target(bits)))
		goto wait;
	if (unlikely(!still(field, bits, guard, guarded)))
		goto leave;
	if (unlikely(SHARC_AUX_OF(sharc_target(bits)) >= load(&seat->heap->extent))) {
		result = LOAD_REFUSED;
		goto leave;
	}
	isa = load(isa_of(object));
	if (is_frozen(seat, isa))
		goto wait;
	/* Only this thread adds to its table, so it has held the object since before the read. */
	if (take_spare(seat, object)) {
		result = LOAD_DONE;
		goto leave;
	}
	raised = raise_count(seat, object, isa, 0, SHARC_ISA_SHARED);
	if (likely(still(field, bits, guard, guarded))) {
		if (likely(raised == RAISED))
			record_borrowed(seat, object, isa);
		result = raised < 0 ? LOAD_REFUSED : LOAD_DONE;
	} else if (raised == RAISED) {
		lower_count(seat, object, load(isa_of(object)), 1);
	}
leave:
	gate_leave(seat);
	return result;
wait:
	sharc__gate_wait(seat);
	return LOAD_CHANGED;
}

enum load_result sharc__load_once(sharc_heap *heap, const uint64_t *field, u64 bits,
				  const uint64_t *guard, u64 guarded)
{
	struct seat *seat = must_seat_in(heap);
	enum load_result result = load_in_gate(seat, field, bits, guard, guarded);

	if (result == LOAD_DONE)
		trace(heap, heap->base + sharc_target(bits), TRACE_RETAIN);
	settle(seat);
	return result;
}

static out_of_line void *load_in_full(const sharc_strong *strong, void *stray)
{
	const uint64_t *field = &strong->bits;
	sharc_heap *heap = heap_of(field);

	if (unlikely(stray))
		sharc_default_release(stray);
	if (!heap)
		return sharc_slow_peek(strong);
	for (unsigned int refusals = 0; refusals < MAX_REFUSALS;) {
		u64 bits = load(field);
		enum load_result result = LOAD_DONE;

		if (sharc_target(bits))
			result = sharc__load_once(heap, field, bits, field, bits);
		if (likely(result == LOAD_DONE))
			return sharc__decode(heap, bits);
		refusals += result == LOAD_REFUSED;
	}
	sharc__misuse("load", NULL, "the field names no live object; its own may be freed");
	return NULL;
}

void *sharc_slow_load(const sharc_strong *field, void *stray)
{
	return !stray && load_marked(&field->bits, &stray) ? stray : load_in_full(field, stray);
}

void *sharc_load(const sharc_strong *field)
{
	return sharc_fast_strong_load(field);
}
