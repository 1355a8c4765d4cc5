// SPDX-License-Identifier: MIT
/* What the fragments in the docs take for granted.  tests/docs/run fills in the two marks. */
#include <errno.h>
#include <string.h>

#include <sharc.h>

struct node {
	sharc_strong value;
};

#define fill(node) 0
#define use(value) (void)(value)
#define paint(value) (void)(value)

/* FUNCTION */

int main(void)
{
	const struct sharc_class_desc desc = { "node", 8, (const size_t[]){ 0 }, .n_strong = 1 };
	const char *line = "a line of some length";
	const sharc_class *cls;
	struct node *node;
	void *owner, *text;
	sharc_heap *heap;

	if (sharc_open(NULL, 0, NULL, &heap) || sharc_class_define(heap, &desc, &cls))
		return 1;
	owner = node = sharc_new(cls);
	text = sharc_string(line, heap);
	{
		/* STATEMENTS */
	}
	return !owner || !node || !text || sharc_check(heap);
}
