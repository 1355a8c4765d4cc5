// SPDX-License-Identifier: MIT
/* Teardown: when finalizers run, in which process, and what they see. */
#include <pthread.h>

#include "suite.h"

/* The ids of the objects finalized in this process, in order, as characters. */
static char finalized[16];

static void record(void *object)
{
	size_t n = strlen(finalized);

	assert_in_range(n, 0, sizeof(finalized) - 2);
	finalized[n] = (char)((struct node *)object)->id;
}

static const sharc_class *mortal_class(sharc_heap *heap, void (*finalize)(void *))
{
	struct sharc_class_desc desc = node_desc("mortal");

	desc.finalize = finalize;
	return define_class(heap, desc);
}

static struct node *new_mortal(const sharc_class *cls, uint64_t id)
{
	struct node *node = must(sharc_new(cls));

	node->id = id;
	return node;
}

static void adopt(struct node *parent, struct node *child)
{
	assert_ok(sharc_store(&parent->next, child));
	sharc_release(child);
}

TEST(finalizer_runs_once_however_the_last_reference_goes)
{
	const sharc_class *cls = mortal_class(heap, record);
	struct node *node = new_mortal(cls, 'a'), *holder = new_node(heap);

	retain_times(node, 300);
	release_times(node, 300);
	assert_string_equal(finalized, "");
	sharc_release(node);
	assert_string_equal(finalized, "a");

	adopt(holder, new_mortal(cls, 'b'));
	adopt(holder, new_mortal(cls, 'c'));
	assert_string_equal(finalized, "ab");
	sharc_release(holder);
	assert_string_equal(finalized, "abc");

	node = new_mortal(cls, 'd');
	assert_ok(sharc_publish(heap, "name", node, 0));
	sharc_release(node);
	assert_ok(sharc_publish(heap, "name", NULL, 0));
	assert_string_equal(finalized, "abcd");
	assert_objects(heap, 0);
	assert_string_equal(finalized, "abcd");
}

static void inspect_the_dying(void *object)
{
	struct node *node = object, *next = must(sharc_load(&node->next));

	assert_count(node, 0);
	assert_ptr_equal(sharc_retain(node), node);
	assert_count(node, 0);
	release_times(node, 3);
	assert_null(sharc_try_retain(node));
	assert_false(sharc_is_unique(node));

	assert_ptr_equal(weak_target(&node->back), next);
	assert_null(sharc_weak_load(&next->back));
	assert_null_errno(sharc_lookup(sharc_heap_of(node), "weak"), ENOENT);

	assert_ok(sharc_weak_store(&next->back, next));
	assert_misuse(assert_fails(sharc_weak_store(&next->back, node), ESTALE), NULL, "mortal");
	assert_ptr_equal(weak_target(&next->back), next);
	assert_ok(sharc_weak_store_or_null(&next->back, node));
	assert_null(sharc_weak_load(&next->back));
	assert_misuse(assert_fails(sharc_store(&next->other, node), ESTALE), NULL, "mortal");
	assert_null(sharc_peek(&next->other));

	assert_ok(sharc_check(sharc_heap_of(node)));
	sharc_release(next);
	record(node);
}

TEST(finalizer_sees_its_fields_but_cannot_resurrect)
{
	struct node *node = new_mortal(mortal_class(heap, inspect_the_dying), 'a');
	struct node *next = new_node(heap);

	assert_ok(sharc_weak_store(&node->back, next));
	assert_ok(sharc_weak_store(&next->back, node));
	assert_ok(sharc_publish(heap, "weak", node, SHARC_WEAK));
	adopt(node, next);
	sharc_release(node);
	assert_string_equal(finalized, "a");
}

static void make_and_drop_another(void *object)
{
	struct node *node = object, *plain = new_node(sharc_heap_of(node));

	if (node->id < 'c')
		adopt(plain, new_mortal(sharc_class_of(node), node->id + 1));
	sharc_release(plain);
	record(node);
}

TEST(finalizer_may_allocate_and_release, .once = true)
{
	sharc_release(new_mortal(mortal_class(heap, make_and_drop_another), 'a'));
	assert_int_equal(strlen(finalized), 3);
}

static void record_subclass(void *object)
{
	record(&(struct node){ .id = 'S' });
}

static void close_own_heap(void *object)
{
	sharc_close(sharc_heap_of(object));
}

TEST(finalizer_may_close_its_heap_amid_a_teardown, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		struct sharc_class_desc desc = node_desc("closing");
		struct node *root = new_node(heap), *waiting = new_node(heap), *closing;

		desc.finalize = close_own_heap;
		closing = must(sharc_new(define_class(heap, desc)));
		new_mortal(mortal_class(heap, record), 'h');
		adopt(waiting, new_node(heap));
		adopt(root, waiting);
		assert_ok(sharc_store(&root->other, closing));
		sharc_release(closing);
		sharc_release(root);
		assert_string_equal(finalized, "h");
		_exit(0);
	}
	child_join(&child);
}

TEST(finalizer_order_is_subclass_superclass_fields, .once = true)
{
	struct sharc_class_desc desc = { .name = "middle",
					 .size = sizeof(struct node),
					 .super = mortal_class(heap, record) };
	struct node *inner = new_mortal(desc.super, 'c'), *middle, *outer;

	desc.super = define_class(heap, desc);
	middle = new_mortal(desc.super, 'b');
	desc.name = "outer";
	desc.finalize = record_subclass;
	outer = new_mortal(define_class(heap, desc), 'a');

	adopt(middle, inner);
	adopt(outer, middle);
	sharc_release(outer);
	assert_string_equal(finalized, "Sabc");
}

TEST(finalizer_runs_where_the_last_reference_is_dropped, .once = true)
{
	struct node *node = new_mortal(mortal_class(heap, record), 'a');
	struct child child;

	if (in_child(&child)) {
		await(&child);
		sharc_release(node);
		assert_string_equal(finalized, "a");
		_exit(0);
	}
	sharc_release(node);
	post(&child, 0);
	child_join(&child);
	assert_objects(heap, 0);
	assert_string_equal(finalized, "");
}

TEST(finalizer_is_left_to_a_process_that_has_one, .once = true)
{
	struct child child;

	mortal_class(heap, record);
	if (in_child(&child)) {
		const sharc_class *cls = mortal_class(reopen_heap(heap), NULL);
		struct node *node = new_mortal(cls, 'a');

		adopt(node, new_mortal(cls, 'b'));
		sharc_release(node);
		assert_string_equal(finalized, "");
		post_and_pause(&child);
	}
	await(&child);
	assert_string_equal(finalized, "");
	assert_ok(sharc_check(heap));
	assert_objects(heap, 0);
	assert_string_equal(finalized, "ab");
	child_kill(&child);
}

TEST(finalizer_of_the_dead_runs_in_one_survivor, .once = true)
{
	const sharc_class *cls = mortal_class(heap, record);
	struct child victim, survivor;
	size_t elsewhere;

	if (in_child(&survivor)) {
		await(&survivor);
		assert_ok(sharc_sync(heap));
		post(&survivor, strlen(finalized));
		_exit(0);
	}
	if (in_child(&victim)) {
		new_mortal(cls, 'a');
		adopt(new_node(heap), new_mortal(cls, 'b'));
		post_and_pause(&victim);
	}
	await(&victim);
	child_kill(&victim);
	post(&survivor, 0);
	assert_ok(sharc_sync(heap));
	elsewhere = await(&survivor);
	child_join(&survivor);
	assert_objects(heap, 0);
	assert_int_equal(strlen(finalized) + elsewhere, 2);
}

TEST(finalizer_is_skipped_when_nobody_has_one, .once = true)
{
	struct child owner, bystander;

	if (in_child(&bystander)) {
		mortal_class(heap, record);
		post_and_pause(&bystander);
	}
	await(&bystander);
	if (in_child(&owner)) {
		adopt(new_mortal(mortal_class(heap, record), 'a'), new_node(heap));
		post_and_pause(&owner);
	}
	await(&owner);
	child_kill(&owner);
	/* The object waits for the bystander, until that is gone too. */
	assert_objects(heap, 2);
	child_kill(&bystander);
	assert_objects(heap, 0);
	assert_string_equal(finalized, "");
}

static void die(void *object)
{
	raise(SIGKILL);
}

TEST(finalizer_that_was_cut_short_is_not_repeated, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		struct node *node = new_mortal(mortal_class(heap, die), 'a');

		adopt(node, new_node(heap));
		await(&child);
		sharc_release(node);
		_exit(0);
	}
	mortal_class(heap, record);
	post(&child, 0);
	child_died(&child, SIGKILL);
	assert_objects(heap, 0);
	assert_string_equal(finalized, "");
}

static size_t links_finalized;

static void count_link(void *object)
{
	links_finalized++;
}

/* Whichever field a teardown takes first, half of the links hang on the other. */
static struct node *new_chain(const sharc_class *cls, size_t length)
{
	struct node *head = NULL;

	while (length--) {
		struct node *node = must(sharc_new(cls));

		assert_ok(sharc_store(length % 2 ? &node->next : &node->other, head));
		sharc_release(head);
		head = node;
	}
	return head;
}

static void *release_in_thread(void *object)
{
	sharc_release(object);
	return NULL;
}

static void release_on_a_small_stack(void *object)
{
	pthread_attr_t small;
	pthread_t thread;

	assert_int_equal(pthread_attr_init(&small), 0);
	assert_int_equal(pthread_attr_setstacksize(&small, 128 * KiB), 0);
	assert_int_equal(pthread_create(&thread, &small, release_in_thread, object), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	pthread_attr_destroy(&small);
}

TEST(teardown_of_a_long_chain_fits_a_small_stack, .once = true)
{
	const size_t length = scaled(100000, 10000000);
	const sharc_class *classes[] = { node_class(heap), mortal_class(heap, count_link) };

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		release_on_a_small_stack(new_chain(classes[i], length));
		assert_int_equal(stats_of(heap).objects, 0);
	}
	assert_int_equal(links_finalized, length);
}

TEST(teardown_of_a_chain_of_associations_fits_a_small_stack, .once = true)
{
	const sharc_class *cls = node_class(heap);
	void *head = NULL;

	for (size_t i = 0; i < scaled(2000, 500000); i++) {
		void *owner = must(sharc_new(cls));

		assert_ok(sharc_associate(heap, owner, 0, head, SHARC_RETAIN));
		sharc_release(head);
		head = owner;
	}
	release_on_a_small_stack(head);
	assert_int_equal(stats_of(heap).objects, 0);
}

TEST(teardown_of_a_long_chain_by_the_host, .once = true)
{
	struct child child;

	if (in_child(&child)) {
		new_chain(node_class(heap), scaled(50000, 10000000));
		post_and_pause(&child);
	}
	await(&child);
	assert_objects(heap, scaled(50000, 10000000));
	child_kill(&child);
}
