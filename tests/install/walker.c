// SPDX-License-Identifier: MIT
/* Uses each call that is in line, as a program or as a plugin, in the subset of C99 and C++. */
#undef NDEBUG
#include <assert.h>
#include <string.h>

#include <sharc.h>

struct node {
	sharc_strong next;
	sharc_weak back;
};

static const sharc_class *define_node(sharc_heap *heap)
{
	static const size_t strong = offsetof(struct node, next),
			    weak = offsetof(struct node, back);
	struct sharc_class_desc desc;
	const sharc_class *cls;

	memset(&desc, 0, sizeof(desc));
	desc.name = "node";
	desc.size = sizeof(struct node);
	desc.strong = &strong;
	desc.weak = &weak;
	desc.n_strong = desc.n_weak = 1;
	desc.flags = SHARC_CLASS_READ_MOSTLY;
	assert(!sharc_class_define(heap, &desc, &cls));
	return cls;
}

int main(void)
{
	void *(*volatile retain)(void *object) = sharc_retain;
	sharc_cursor cursor = { 0, 0 };
	struct node *first, *second;
	struct sharc_stats stats;
	sharc_heap *heap;

	assert(!sharc_open(NULL, 0, NULL, &heap));
	first = (struct node *)sharc_new(define_node(heap));
	second = (struct node *)sharc_new(define_node(heap));
	assert(!sharc_store(&first->next, second) && !sharc_weak_store(&second->back, first));
	for (int i = 0; i < 1000; i++)
		sharc_release(sharc_retain(first));
	assert(retain(first) == first && sharc_weak_load(&second->back) == first);
	assert(sharc_load(&first->next) == second && sharc_peek(&first->next) == second);
	assert(sharc_cursor_follow(&cursor, &first->next) == second);
	assert(sharc_retain_count(first) == 3 && sharc_retain_count(second) == 3);
	for (int i = 0; i < 3; i++)
		sharc_release(first);
	for (int i = 0; i < 2; i++)
		sharc_release(second);
	assert(!sharc_sync(heap) && !sharc_stats(heap, &stats) && stats.objects == 1);
	sharc_cursor_clear(&cursor);
	assert(!sharc_sync(heap) && !sharc_stats(heap, &stats) && !stats.objects);
	assert(!sharc_check(heap));
	sharc_close(heap);
	return 0;
}
