// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Warnings in the host's own log, and the mark of a heap that a client has scribbled on. */
#include "damage.h"
#include "text.h"

void heap_warn(struct heap *heap, const char *what, const char *cause)
{
	char line[256];
	struct text text = { .bytes = line, .room = sizeof(line) };

	text_add(&text, "%s, because %s: heap ", what, cause);
	text_add_name(&text, heap->config.name);
	host_log(heap, line);
}

/* The heap goes on as best it can, but sync and check say so from now on. */
void heap_damage(struct heap *heap, const char *cause)
{
	const char *none = NULL;

	if (!shared_load(&heap->damage) && shared_cas(&heap->damage, &none, cause))
		heap_warn(heap, "damaged", cause);
}
