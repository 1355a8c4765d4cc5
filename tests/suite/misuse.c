// SPDX-License-Identifier: MIT
/* P4: over-releases and the use of dead objects are reported, and harm nobody. */
#include <sys/mman.h>

#include "suite.h"

TEST(misuse_cannot_take_the_reference_of_a_field)
{
	struct node *holder = new_node(heap), *node = new_node(heap);

	assert_ok(sharc_store(&holder->next, node));
	sharc_release(sharc_retain(node));
	sharc_release(node);
	assert_misuse(sharc_release(node), "release", "node");
	assert_misuse(sharc_default_release(node), "release", "node");
	assert_count(node, 1);
	sharc_release(holder);
}

TEST(misuse_cannot_take_the_reference_of_another_process)
{
	struct node *node = new_node(heap);
	struct child child;

	retain_times(node, 299);
	if (in_child(&child)) {
		release_times(node, 300);
		assert_misuse(sharc_release(node), "release", "node");
		post_and_pause(&child);
	}
	await(&child);
	assert_count(node, 300);
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	assert_count(node, 300);
	release_times(node, 300);
}

TEST(misuse_of_a_freed_object_is_caught, .once = true)
{
	struct node *holder = new_node(heap), *freed = new_node(heap);
	void *large = must(sharc_alloc(heap, MiB, 0));

	sharc_release(freed);
	sharc_release(large);
	assert_misuse(sharc_release(freed), "release", NULL);
	assert_misuse(sharc_release(large), "release", NULL);
	assert_misuse(sharc_retain(freed), "retain", NULL);
	assert_misuse(assert_fails(sharc_store(&holder->next, freed), ESTALE), NULL, NULL);
	assert_misuse(assert_fails(sharc_weak_store(&holder->back, freed), ESTALE), NULL, NULL);
	assert_misuse(assert_fails(sharc_publish(heap, "name", freed, 0), ESTALE), NULL, NULL);
	assert_memory_equal(holder, &(struct node){ 0 }, sizeof(*holder));
	sharc_release(holder);
}

/* The object's words are copies of headers, so only the address can give a pointer away. */
static void misuse_inside(sharc_heap *heap, size_t size, size_t references)
{
	sharc_queue *queue = must(sharc_queue_new(heap, 4, 0));
	uint64_t *words = must(sharc_alloc(heap, size, 0));
	void *item;

	assert_ok(sharc_send(queue, words, 0));
	assert_ok(sharc_receive(queue, &item, 0));
	retain_times(words, references);
	sharc_release(item);
	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = words[-1];
	for (size_t offset = 8; offset < size; offset += 8) {
		char *inside = (char *)words + offset;

		assert_misuse(assert_fails(sharc_give(queue, inside, 0), ESTALE), "send", NULL);
		assert_misuse(assert_fails(sharc_send(queue, inside, 0), ESTALE), "send", NULL);
		assert_misuse(sharc_retain(inside), "retain", NULL);
		assert_misuse(sharc_try_retain(inside), "retain", NULL);
		assert_misuse(sharc_release(inside), "release", NULL);
		assert_false(sharc_is_unique(inside));
		assert_int_equal(sharc_size(inside), 0);
		assert_int_equal(sharc_length(inside), 0);
		assert_int_equal(words[offset / 8 - 1], words[size / 8 - 1]);
	}
	assert_count(words, references + 1);
	assert_int_equal(sharc_backlog(queue), 0);

	words[0] = ((uint64_t *)queue)[-1];
	assert_fails(sharc_send((sharc_queue *)(words + 1), words, 0), EINVAL);
	release_times(words, references + 1);
	sharc_release(queue);
}

TEST(misuse_of_a_pointer_into_an_object_is_caught)
{
	for (size_t size = 32; size <= 96; size += 16)
		for (size_t references = 0; references < 3; references++)
			misuse_inside(heap, size, references);
}

static void ignore(const struct sharc_misuse *misuse)
{
}

TEST(misuse_aborts_with_a_message_by_default, .once = true)
{
	struct node *node = must(sharc_new(define_class(heap, node_desc("evil\033[2J\nclass"))));
	int errors = memfd_create("errors", MFD_CLOEXEC);
	struct child child;
	char *message;

	if (in_child(&child)) {
		assert_null(sharc_set_misuse_handler(ignore));
		assert_ptr_equal(sharc_set_misuse_handler(NULL), ignore);
		dup2(errors, STDERR_FILENO);
		release_times(node, 2);
		_exit(0);
	}
	child_died(&child, SIGABRT);
	assert_int_equal(lseek(errors, 0, SEEK_SET), 0);
	message = read_all(errors);
	assert_contains(message, "release");
	assert_contains(message, "evil");
	assert_contains(message, text("%p", node));
	assert_string_equal(must(strpbrk(message, "\033\n")), "\n");

	assert_ok(sharc_sync(heap));
	assert_count(node, 1);
	sharc_release(node);
}

/* In zombie mode an object is torn down but never freed, so it remembers its class. */
TEST(misuse_of_a_zombie_names_its_class, .once = true, .no_heap = true)
{
	struct node *holder, *zombie, *owned;

	setenv("SHARC_ZOMBIES", "1", 1);
	heap = open_heap(suite.name, SHARC_CREATE);
	holder = new_node(heap);
	zombie = must(sharc_new(define_class(heap, node_desc("undead"))));
	owned = new_node(heap);
	assert_ok(sharc_store(&zombie->next, owned));
	assert_ok(sharc_weak_store(&holder->back, zombie));
	sharc_release(zombie);
	assert_count(owned, 1);
	assert_null(sharc_weak_load(&holder->back));

	for (int i = 0; i < 1000; i++) {
		void *later = must(sharc_new(define_class(heap, node_desc("undead"))));

		assert_ptr_not_equal(later, zombie);
		sharc_release(later);
	}
	assert_misuse(sharc_retain(zombie), "retain", "undead");
	assert_misuse(sharc_release(zombie), "release", "undead");
	assert_misuse(assert_fails(sharc_store(&holder->next, zombie), ESTALE), NULL, "undead");
	assert_misuse(assert_fails(sharc_store(&zombie->next, owned), ESTALE), NULL, "undead");
	assert_misuse(assert_fails(sharc_weak_store(&holder->back, zombie), ESTALE), NULL,
		      "undead");
	sharc_release(owned);
	sharc_release(holder);
	finish_heap(heap, 0);
}
