// SPDX-License-Identifier: MIT
/* Finalizers that wait for a process which does not come for them. */
#include "suite.h"

static size_t finalized;
static uint64_t lowest_id = UINT64_MAX;

static void count(void *object)
{
	const struct node *node = object;

	finalized++;
	lowest_id = node->id < lowest_id ? node->id : lowest_id;
}

static const sharc_class *mortal_class(sharc_heap *heap, const char *name, void (*finalize)(void *))
{
	struct sharc_class_desc desc = node_desc(name);

	desc.finalize = finalize;
	return define_class(heap, desc);
}

/* A child that has the finalizer of "mortal", and syncs when it is told to. */
static void start_finalizer(struct child *child, sharc_heap *heap)
{
	if (in_child(child)) {
		mortal_class(heap, "mortal", count);
		step(child);
		assert_ok(sharc_sync(heap));
		post(child, finalized);
		post(child, lowest_id);
		_exit(0);
	}
	await(child);
}

static void drop_mortal(const sharc_class *cls, uint64_t id, void *owned)
{
	struct node *node = must(sharc_new(cls));

	node->id = id;
	assert_ok(sharc_store(&node->next, owned));
	sharc_release(owned);
	sharc_release(node);
}

static char *journal(void)
{
	return shell(0, text("'%s' log %s", built("bin/sharc"), suite.name));
}

TEST(due_finalizers_give_way_when_the_heap_is_full, .once = true, .options.max_bytes = 2 * MiB)
{
	const sharc_class *cls = mortal_class(heap, "mortal", NULL);
	const size_t rounds = 6000;
	struct child child;
	size_t ran;

	start_finalizer(&child, heap);
	child_stop(&child);
	for (size_t i = 0; i < rounds; i++)
		drop_mortal(cls, i, must(sharc_alloc(heap, 1000, 0)));
	assert_ok(sharc_check(heap));

	assert_return_code(kill(child.pid, SIGCONT), errno);
	post(&child, 0);
	ran = await(&child);
	/* Those that ran are the newest, and each of the others is on record. */
	assert_in_range(ran, 500, 2048);
	assert_int_equal(await(&child), rounds - ran);
	assert_contains(journal(), text("mortal: the finalizers of %zu objects", rounds - ran));
	child_join(&child);
}

TEST(due_finalizers_take_what_they_hold_with_them, .once = true, .options.max_bytes = 2 * MiB)
{
	const sharc_class *cls = mortal_class(heap, "mortal", NULL);
	struct node *head = NULL, *link;
	struct child child;
	size_t links = 0;

	start_finalizer(&child, heap);
	for (; (link = sharc_new(cls)); head = link, links++) {
		assert_ok(sharc_store(&link->next, head));
		sharc_release(head);
	}
	sharc_release(head);
	sharc_release(must(sharc_alloc(heap, MiB, 0)));
	assert_contains(journal(), text("mortal: the finalizers of %zu objects", links));
	child_kill(&child);
}

/* The buffers are never touched, so they count without taking memory. */
TEST(due_finalizers_do_not_grow_a_heap_without_end, .once = true, .options.max_bytes = 64 * GiB)
{
	const sharc_class *cls = mortal_class(heap, "mortal", NULL);
	const sharc_class *attended = mortal_class(heap, "attended", NULL);
	struct child child, busy;

	start_finalizer(&child, heap);
	if (in_child(&busy)) {
		mortal_class(heap, "attended", count);
		for (size_t i = 0; i < 100; i++) {
			step(&busy);
			assert_ok(sharc_sync(heap));
		}
		post(&busy, finalized);
		_exit(0);
	}
	for (size_t i = 0; i < 100; i++) {
		await(&busy);
		drop_mortal(cls, i, must(sharc_alloc(heap, 64 * MiB, SHARC_UNINIT)));
		drop_mortal(attended, i, NULL);
		assert_in_range(stats_of(heap).committed, 0, GiB + 256 * MiB);
		post(&busy, 0);
	}
	assert_int_equal(await(&busy), 100);
	child_join(&busy);
	child_kill(&child);
}

TEST(due_finalizers_all_run_if_there_is_room, .once = true)
{
	const sharc_class *cls = mortal_class(heap, "mortal", NULL);
	const size_t objects = scaled(50000, 5000000);
	struct child child, owner;

	start_finalizer(&child, heap);
	if (in_child(&owner)) {
		for (size_t i = 0; i < objects; i++)
			must(sharc_new(cls));
		_exit(0);
	}
	child_join(&owner);
	assert_objects(heap, objects);
	sharc_release(must(sharc_alloc(heap, 64 * MiB, SHARC_UNINIT)));
	post(&child, 0);
	assert_int_equal(await(&child), objects);
	await(&child);
	child_join(&child);
}
