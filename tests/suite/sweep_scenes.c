// SPDX-License-Identifier: MIT
/* The operations of the kill sweep.  They run in the child, one instruction at a time. */
#include <sys/wait.h>

#include "sweep.h"

static void own_a_node(struct stage *stage)
{
	stage->own = new_node(stage->heap);
}

static void close_heap(struct stage *stage)
{
	sharc_close(stage->heap);
}

SWEEP(open, close_heap)
{
	sharc_open(suite.name, 0, NULL, &stage->heap);
}

SWEEP(create, NULL)
{
	sharc_open(NULL, 0, NULL, &stage->heap);
}

SWEEP(close, own_a_node)
{
	sharc_close(stage->heap);
}

SWEEP(fork, own_a_node)
{
	if (!fork())
		_exit(0);
}

static void count_down(void *object)
{
	((struct node *)object)->id--;
}

SWEEP(define_class, NULL)
{
	struct sharc_class_desc desc = node_desc("other");

	desc.finalize = count_down;
	sharc_class_define(stage->heap, &desc, &stage->cls);
}

SWEEP(allocate_and_free, NULL)
{
	sharc_release(sharc_new(stage->cls));
}

static void use_small_bytes(struct stage *stage)
{
	sharc_release(sharc_alloc(stage->heap, 48, 0));
}

SWEEP(allocate_and_free_bytes, use_small_bytes)
{
	use_small_bytes(stage);
}

SWEEP(allocate_from_new_pages, NULL)
{
	void *first = sharc_alloc(stage->heap, 20000, SHARC_UNINIT);

	for (int i = 0; i < 3; i++)
		sharc_alloc(stage->heap, 20000, SHARC_UNINIT);
	sharc_release(first);
}

SWEEP(allocate_and_free_large, NULL)
{
	sharc_release(sharc_alloc(stage->heap, MiB, SHARC_UNINIT));
}

SWEEP(retain_and_release, NULL)
{
	for (int i = 0; i < 2; i++)
		sharc_release(sharc_retain(stage->holder));
	sharc_release(stage->holder);
}

SWEEP(spill_and_borrow, NULL)
{
	retain_times(stage->shared, 3);
	release_times(stage->shared, 4);
}

SWEEP(store, own_a_node)
{
	sharc_store(&stage->holder->next, stage->own);
	sharc_release(stage->own);
}

SWEEP(compare_and_store, NULL)
{
	sharc_compare_and_store(&stage->holder->next, sharc_peek(&stage->holder->next),
				stage->shared);
}

SWEEP(load, NULL)
{
	sharc_release(sharc_load(&stage->holder->next));
}

SWEEP(weak_store, own_a_node)
{
	sharc_weak_store(&stage->holder->back, stage->own);
	sharc_release(stage->own);
}

SWEEP(weak_load, NULL)
{
	sharc_release(sharc_weak_load(&stage->holder->back));
}

static void set_variable(struct stage *stage)
{
	assert_ok(sharc_weak_store(&stage->variable, stage->holder));
}

SWEEP(weak_variable, set_variable)
{
	sharc_weak_store(&stage->variable, stage->shared);
	sharc_release(sharc_weak_load(&stage->variable));
}

SWEEP(publish, own_a_node)
{
	sharc_publish(stage->heap, "name", stage->own, 0);
}

SWEEP(lookup, NULL)
{
	sharc_lookup(stage->heap, "name");
}

/* With a finalizer, a weak referrer, a weak field, an association and a shared child. */
static void own_a_tree(struct stage *stage)
{
	struct sharc_class_desc desc = node_desc("mortal");
	struct node *root, *middle = new_node(stage->heap);

	desc.finalize = count_down;
	stage->own = root = must(sharc_new(define_class(stage->heap, desc)));
	assert_ok(sharc_store(&middle->other, stage->shared));
	assert_ok(sharc_weak_store(&middle->back, root));
	assert_ok(sharc_associate(stage->heap, middle, 1, stage->shared, SHARC_RETAIN));
	give(&middle->next, new_node(stage->heap));
	give(&root->next, middle);
}

SWEEP(nested_teardown, own_a_tree)
{
	sharc_release(stage->own);
}

SWEEP(close_with_finalizers, own_a_tree)
{
	sharc_close(stage->heap);
}

static void own_a_raw_node(struct stage *stage)
{
	struct sharc_class_desc desc = node_desc("raw");

	desc.flags = SHARC_CLASS_RAW_ISA;
	stage->own = must(sharc_new(define_class(stage->heap, desc)));
}

SWEEP(raw_isa, own_a_raw_node)
{
	sharc_store(&stage->holder->next, stage->own);
	sharc_release(stage->own);
}

SWEEP(associate, own_a_node)
{
	sharc_associate(stage->heap, stage->holder, 1, stage->own, SHARC_RETAIN);
	sharc_get_associated(stage->heap, stage->holder, 1);
	sharc_dissociate_all(stage->heap, stage->holder);
}

static void fill_a_pool(struct stage *stage)
{
	sharc_pool_push();
	stage->own = sharc_pool_push();
	sharc_autorelease(new_node(stage->heap));
}

SWEEP(pool, fill_a_pool)
{
	sharc_autorelease(sharc_load(&stage->holder->next));
	sharc_pool_pop(stage->own);
}

static void own_a_string(struct stage *stage)
{
	stage->own = must(sharc_mutable_copy(must(sharc_string("longer than any tag", stage->heap)),
					     stage->heap));
}

SWEEP(string, own_a_string)
{
	sharc_string_append(stage->own, "more", 4);
	sharc_set(&stage->holder->next, stage->own, SHARC_COPY | SHARC_ATOMIC);
}

static void fill_the_queue(struct stage *stage)
{
	own_a_node(stage);
	for (int i = 0; i < 2; i++)
		assert_ok(sharc_give(stage->queue, new_node(stage->heap), 0));
}

SWEEP(send, own_a_node)
{
	sharc_send(stage->queue, stage->own, 0);
}

SWEEP(give_and_drop, fill_the_queue)
{
	sharc_give(stage->queue, stage->own, 0);
}

SWEEP(receive_and_shut_down, fill_the_queue)
{
	sharc_receive(stage->queue, &stage->own, 0);
	sharc_shutdown(stage->queue);
}

static void queue_work(struct stage *stage)
{
	assert_ok(sharc_give(stage->work, new_node(stage->heap), 0));
}

SWEEP(work, queue_work)
{
	sharc_receive(stage->work, &stage->own, 0);
	sharc_acknowledge(stage->work, stage->own);
}

SWEEP(id, own_a_node)
{
	sharc_from_id(stage->heap, sharc_id(stage->own));
}

static void listen_for_events(struct stage *stage)
{
	own_a_node(stage);
	assert_in_range(sharc_watch(stage->queue, SHARC_EVENT_READABLE, NULL), 0, INT_MAX);
}

SWEEP(events, listen_for_events)
{
	struct sharc_event event;

	sharc_watch(stage->own, SHARC_EVENT_DEATH, NULL);
	sharc_events(stage->heap, &event, 1, 0);
}
