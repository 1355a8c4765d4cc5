// SPDX-License-Identifier: MIT
/* Reporting misuse: to the program, and to the journal, which outlasts it. */
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "object/block.h"
#include "object/misuse.h"
#include "object/trace.h"

#define JOURNAL_TEXT_SIZE sizeof((struct sharc_log_event){ 0 }.text)

static sharc_misuse_handler misuse_handler;

/* A block that this library freed remembers the class that it had. */
static const char *class_name(const void *object)
{
	sharc_heap *heap = heap_of(object);
	u64 isa;

	if (!heap || !is_block(heap, object))
		return "?";
	isa = load(isa_of(object)) ?: load(&header_of(object)->aux) >> AUX_ISA_SHIFT;
	if (!(isa & SHARC_ISA_MAGIC) || sharc_isa_class(isa) >= load(&tables_of(heap)->classes))
		return "?";
	return table_at(heap, heap->layouts[sharc_isa_class(isa)].name) ?: "?";
}

/* For `sharc log`, which outlasts the abort. */
static void tell_host(sharc_heap *heap, const void *object, const char *line)
{
	struct sharc_cmd cmd = {
		.object = offset_in(heap, object),
		.data = (uintptr_t)line,
		.size = strnlen(line, JOURNAL_TEXT_SIZE - 1),
	};

	sharc__call(heap, SHARC_OP_REPORT, &cmd);
}

int sharc__misuse(const char *operation, const void *object, const char *cause)
{
	sharc_misuse_handler handler = load(&misuse_handler);
	char line[LINE_SIZE], earlier[LINE_SIZE / 4];
	const struct sharc_misuse misuse = { operation, object, class_name(object), cause, line };
	sharc_heap *heap = heap_of(object);
	UNCANCELLED;

	if (object)
		sharc__print_line(line, "%s of %p (class %s): %s", operation, object,
				  misuse.class_name, cause);
	else
		sharc__print_line(line, "%s: %s", operation, cause);
	if (heap)
		tell_host(heap, object, line);
	if (heap && sharc__trace_last_release(heap, object, earlier, JOURNAL_TEXT_SIZE))
		tell_host(heap, object, earlier);
	if (heap && sharc__trace_last_release(heap, object, earlier, sizeof(earlier)))
		sharc__print_line(line, "%s; %s", line, earlier);
	if (!handler) {
		fprintf(stderr, "sharc: %s\n", line);
		abort();
	}
	handler(&misuse);
	return sharc__fail(ESTALE, "%s", line);
}

sharc_misuse_handler sharc_set_misuse_handler(sharc_misuse_handler handler)
{
	return __atomic_exchange_n(&misuse_handler, handler, __ATOMIC_ACQ_REL);
}

int sharc__dead(const char *operation, const void *object)
{
	const sharc_heap *heap = heap_of(object);
	u64 isa;

	if (!heap)
		return sharc__misuse(operation, object, "it is in no open heap");
	if (!is_block(heap, object))
		return sharc__misuse(operation, object, "no object starts there; it may be freed");
	isa = load(isa_of(object));
	if (isa & SHARC_ISA_ZOMBIE)
		return sharc__misuse(operation, object, "it is a zombie: its count reached zero");
	if (sharc_isa_dying(isa))
		return sharc__misuse(operation, object, "it is dying: its count has reached zero");
	if (!sharc_isa_valid(isa))
		return sharc__misuse(operation, object,
				     isa ? "its isa is overwritten" : "it is freed");
	return sharc__misuse(operation, object, "this process holds no reference to it");
}
