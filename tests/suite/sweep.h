/* SPDX-License-Identifier: MIT */
/* The kill sweep.  To add an operation to it, write a SWEEP() in a sweep_*.c. */
#ifndef SWEEP_H
#define SWEEP_H

#include "suite.h"

/* Both processes hold all of these. */
struct stage {
	sharc_heap *heap;
	const sharc_class *cls;
	struct node *holder; /* its next and its back name a node that nobody else holds */
	struct node *shared; /* also the holder's other, and published as "name" */
	sharc_queue *queue; /* drops its oldest, of 2 */
	sharc_queue *work;
	void *own; /* for the scene */
	sharc_weak variable;
};

struct scene {
	void (*operate)(struct stage *stage);
	void (*prepare)(struct stage *stage); /* in the child, before the first step */
	bool read_mostly; /* the stage's class is, and its finalizer zeroes the id */
	bool in_line; /* the operation is meant to stay in <sharc/inline.h> */
};

void sweep(sharc_heap *heap, const struct scene *scene);

#define SWEEP(id, ...)                                                                           \
	static void operate_##id(struct stage *stage);                                           \
	TEST(sweep_##id, .once = true, .timeout = 300, .options.inline_rc_bits = 2)              \
	{                                                                                        \
		sweep(heap, &(struct scene){ .operate = operate_##id, .prepare = __VA_ARGS__ }); \
	}                                                                                        \
	static void operate_##id(struct stage *stage)

#endif
