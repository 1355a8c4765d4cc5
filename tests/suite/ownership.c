// SPDX-License-Identifier: MIT
/* Accessors, scoped variables, and the life of weak variables. */
#include <pthread.h>

#include "suite.h"

static const unsigned int atomicities[] = { 0, SHARC_ATOMIC };

TEST(ownership_setter_retains_and_getter_lends)
{
	SHARC_AUTO struct node *node = new_node(heap);
	SHARC_AUTO struct node *value = new_node(heap);

	for (size_t i = 0; i < ARRAY_SIZE(atomicities); i++) {
		unsigned int policy = SHARC_RETAIN | atomicities[i];
		void *pool = sharc_pool_push();

		assert_ok(sharc_set(&node->next, value, policy));
		assert_ok(sharc_set(&node->next, value, policy));
		assert_count(value, 2);
		assert_ptr_equal(sharc_get(&node->next, policy), value);
		assert_ok(sharc_set(&node->next, NULL, policy));
		assert_null(sharc_get(&node->next, policy));
		assert_count(value, atomicities[i] ? 2 : 1);
		sharc_pool_pop(pool);
		assert_count(value, 1);
	}
}

TEST(ownership_copy_setter_hides_later_changes)
{
	SHARC_AUTO struct node *node = new_node(heap);
	SHARC_AUTO void *first = sharc_string("the first text", heap);

	for (size_t i = 0; i < ARRAY_SIZE(atomicities); i++) {
		SHARC_AUTO void *string = must(sharc_mutable_copy(first, heap));

		assert_ok(sharc_set(&node->next, string, SHARC_COPY | atomicities[i]));
		assert_ok(sharc_set(&node->other, string, SHARC_MUTABLE_COPY | atomicities[i]));
		assert_ok(sharc_string_append(string, "!", 1));
		assert_true(sharc_equal(sharc_peek(&node->next), first));
		assert_true(sharc_equal(sharc_peek(&node->other), first));
		assert_int_equal(sharc_kind_of(sharc_peek(&node->next)), SHARC_KIND_STRING);
		assert_int_equal(sharc_kind_of(sharc_peek(&node->other)),
				 SHARC_KIND_MUTABLE_STRING);
	}
	assert_ok(sharc_set(&node->next, NULL, SHARC_COPY));
	assert_ok(sharc_set(&node->other, NULL, SHARC_MUTABLE_COPY));
	assert_count(first, 1);
}

TEST(ownership_failed_setter_changes_nothing, .once = true)
{
	SHARC_AUTO struct node *node = new_node(heap);
	sharc_strong local = { 0 };
	void *one = sharc_int(1, NULL);

	assert_ok(sharc_set(&node->next, one, SHARC_COPY));
	assert_fails(sharc_set(&node->next, NULL, SHARC_ASSIGN), EINVAL);
	assert_fails(sharc_set(&node->next, NULL, SHARC_RETAIN | SHARC_SYSTEM), EINVAL);
	assert_fails(sharc_set(&node->next, node, SHARC_COPY), EOPNOTSUPP);
	assert_fails(sharc_set(&node->next, one, SHARC_MUTABLE_COPY), EINVAL);
	assert_fails(sharc_set(&local, node, SHARC_RETAIN), EFAULT);
	assert_fails(sharc_set((sharc_strong *)&node->id, node, SHARC_RETAIN), EFAULT);
	assert_ptr_equal(sharc_peek(&node->next), one);
}

static unsigned int lost_races;

static void count_lost_race(const struct sharc_misuse *misuse)
{
	assert_string_equal(misuse->operation, "nonatomic set");
	__atomic_add_fetch(&lost_races, 1, __ATOMIC_RELAXED);
}

/* Races until the processes have lost three times between them; node->id counts. */
static void *race_setters(void *argument)
{
	struct node *node = argument;

	while (__atomic_load_n(&node->id, __ATOMIC_RELAXED) < 3) {
		SHARC_AUTO void *value = must(sharc_alloc(sharc_heap_of(node), 8, 0));
		int err = sharc_set(&node->next, value, SHARC_RETAIN);

		if (!err)
			continue;
		assert_int_equal(err, -ESTALE);
		assert_true(__atomic_load_n(&lost_races, __ATOMIC_RELAXED));
		assert_count(value, 1);
		__atomic_add_fetch(&node->id, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

TEST(ownership_nonatomic_race_between_processes_releases_nothing_twice)
{
	SHARC_AUTO struct node *node = new_node(heap);
	struct child child;

	sharc_set_misuse_handler(count_lost_race);
	if (in_child(&child)) {
		race_setters(node);
		_exit(0);
	}
	race_setters(node);
	child_join(&child);
	assert_objects(heap, 2);
	assert_count(sharc_peek(&node->next), 1);
}

static void *set_and_get(void *argument)
{
	struct node *node = argument;

	for (size_t i = 0; i < scaled(2000, 1000000); i++) {
		SHARC_AUTO_POOL void *pool = sharc_pool_push();
		SHARC_AUTO void *value = sharc_string("helloworld", sharc_heap_of(node));

		assert_ok(sharc_set(&node->next, value, SHARC_COPY | SHARC_ATOMIC));
		assert_true(sharc_equal(sharc_get(&node->next, SHARC_ATOMIC), value));
	}
	return NULL;
}

TEST(thread_atomic_accessors_may_race)
{
	SHARC_AUTO struct node *node = new_node(heap);
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, set_and_get, node));
	set_and_get(node);
	assert_ok(pthread_join(thread, NULL));
}

TEST(ownership_unretained_field_neither_counts_nor_clears, .once = true)
{
	sharc_unretained *field = must(sharc_alloc(heap, sizeof(*field), 0)), local = { 0 };
	sharc_heap *other = open_heap(NULL, 0);
	struct node *node = new_node(heap);
	struct child child;

	assert_null(sharc_unretained_get(field));
	assert_ok(sharc_unretained_set(field, sharc_int(3, NULL)));
	assert_ptr_equal(sharc_unretained_get(field), sharc_int(3, NULL));
	node->id = 42;
	assert_ok(sharc_unretained_set(field, node));
	assert_count(node, 1);
	assert_fails(sharc_unretained_set(field, new_node(other)), EXDEV);
	assert_fails(sharc_unretained_set(&local, node), EFAULT);
	assert_null_errno(sharc_unretained_get(&local), EFAULT);
	sharc_close(other);

	assert_ok(sharc_publish(heap, "field", field, SHARC_WEAK));
	if (in_child(&child)) {
		field = must(sharc_lookup(reopen_heap(heap), "field"));
		assert_int_equal(((struct node *)sharc_unretained_get(field))->id, 42);
		_exit(0);
	}
	child_join(&child);
	sharc_release(node);
	assert_objects(heap, 1);
	assert_ptr_equal(sharc_unretained_get(field), node);
	sharc_release(field);
}

TEST(ownership_assign_retains_the_new_value_before_it_releases_the_old)
{
	struct node *outer = new_node(heap), *inner = new_node(heap);
	void *variable = outer;

	assert_ok(sharc_store(&outer->next, inner));
	sharc_release(inner);
	sharc_assign(&variable, variable);
	assert_count(outer, 1);
	sharc_assign(&variable, inner);
	assert_objects(heap, 1);
	assert_count(inner, 1);
	sharc_assign(&variable, NULL);
}

static struct node *scoped_node(sharc_heap *heap, bool keep)
{
	SHARC_AUTO_POOL void *pool = sharc_pool_push();
	SHARC_AUTO struct node *node = new_node(heap);
	SHARC_AUTO_WEAK sharc_weak weak = { 0 };

	assert_ok(sharc_weak_store(&weak, node));
	assert_ptr_equal(sharc_weak_get(&weak), node);
	assert_count(node, 2);
	return keep ? SHARC_STEAL(node) : NULL;
}

TEST(ownership_scoped_variables_end_with_their_scope)
{
	SHARC_AUTO const struct node *node = scoped_node(heap, true);

	assert_count(node, 1);
	assert_null(scoped_node(heap, false));
	assert_objects(heap, 1);
	assert_int_equal(stats_of(heap).weak_entries, 0);
}

TEST(ownership_weak_init_refuses_null_as_a_store_does, .once = true, .no_heap = true)
{
	sharc_weak empty = { 0 };

	assert_fails(sharc_weak_init(NULL, NULL), EFAULT);
	assert_fails(sharc_weak_copy(NULL, &empty), EFAULT);
	assert_fails(sharc_weak_move(NULL, &empty), EFAULT);
}

TEST(ownership_weak_init_copy_and_move_between_variables_and_fields)
{
	/* Bit 0: the source is a field.  Bit 1: the destination is.  Bit 2: move. */
	for (int how = 0; how < 8; how++) {
		SHARC_AUTO struct node *source = new_node(heap);
		SHARC_AUTO struct node *destination = new_node(heap);
		sharc_weak garbage[2] = { { 0xa5a5a5a5a5a5a5a5 }, { 0x5a5a5a5a5a5a } };
		sharc_weak *from = how & 1 ? &source->back : &garbage[0];
		sharc_weak *to = how & 2 ? &destination->back : &garbage[1];
		struct node *target = new_node(heap);

		assert_ok(sharc_weak_init(from, target));
		assert_ok(sharc_weak_move(from, from));
		assert_ok(sharc_weak_copy(from, from));
		assert_ok(how & 4 ? sharc_weak_move(to, from) : sharc_weak_copy(to, from));
		assert_ptr_equal(weak_target(from), how & 4 ? NULL : target);
		sharc_weak_destroy(from);
		assert_ptr_equal(weak_target(to), target);
		assert_count(target, 1);
		sharc_release(target);
		assert_null(weak_target(to));
		sharc_weak_destroy(to);
	}
}

static sharc_weak watcher, copied, moved;

static void copy_and_move_watcher(void *object)
{
	assert_ok(sharc_weak_copy(&copied, &watcher));
	assert_ok(sharc_weak_move(&moved, &watcher));
}

TEST(ownership_weak_copy_and_move_accept_a_dying_target)
{
	struct sharc_class_desc desc = node_desc("watched");
	void *target;

	desc.finalize = copy_and_move_watcher;
	target = must(sharc_new(define_class(heap, desc)));
	assert_ok(sharc_weak_init(&watcher, target));
	sharc_release(target);
	assert_int_equal(watcher.bits, 0);
	assert_null(weak_target(&copied));
	assert_null(weak_target(&moved));
	sharc_weak_destroy(&copied);
	sharc_weak_destroy(&moved);
}
