// SPDX-License-Identifier: MIT
/* P1, P2 and P7 at random: workers mutate one graph while they are stopped and killed. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "suite.h"

#define WORKERS 6
#define SLOTS 16
#define HELD 8
#define THREADS 3
#define CLASSES 5
#define CURSORS 2
#define ERRAND 300 /* entries that outgrow the first table */
#define HOARD 13000 /* and one that is too large to keep */

struct graph {
	sharc_heap *heap;
	const sharc_class *classes[CLASSES]; /* the first is the plain one */
	struct node *slots[SLOTS];
	sharc_queue *queues[2];
	uint64_t *progress; /* for each worker */
};

struct hand {
	const struct graph *graph;
	uint64_t *progress;
	unsigned int seed;
	struct node *held[HELD];
	uint64_t ids[HELD];
	sharc_weak variable;
	struct walk {
		sharc_cursor cursor;
		struct node *node;
		uint64_t id;
	} walks[CURSORS];
};

/* Threads pass objects here without the library's knowing, so that they share private ones. */
static struct node *_Atomic between_threads;

static unsigned int pick(struct hand *hand, unsigned int choices)
{
	return rand_r(&hand->seed) % choices;
}

/* An object that was freed early shows as poison, as another id, or as misuse, which aborts. */
static void hold(struct hand *hand, struct node *node)
{
	unsigned int at = pick(hand, HELD);

	if (hand->held[at])
		assert_int_equal(hand->held[at]->id, hand->ids[at]);
	sharc_release(hand->held[at]);
	hand->held[at] = node;
	if (node) {
		hand->ids[at] = node->id;
		assert_int_not_equal(node->id, 0);
	}
}

/* A new node refers only to older ones, so there are no cycles. */
static struct node *grow(struct hand *hand)
{
	static const unsigned char kinds[32] = { 1, 2, 3, 3, 3, 3, 3, 3, 4, 4, 4 };
	struct node *node = must(sharc_new(hand->graph->classes[kinds[pick(hand, sizeof(kinds))]]));

	node->id = (uint64_t)rand_r(&hand->seed) + 1;
	if (pick(hand, 2))
		assert_ok(sharc_store(&node->next, hand->held[pick(hand, HELD)]));
	if (!pick(hand, 4))
		assert_ok(sharc_weak_store(&node->back, hand->held[pick(hand, HELD)]));
	return node;
}

/* A cursor stays where it is between turns, while others unlink what it is on. */
static void walk_on(struct hand *hand, struct node *start)
{
	struct walk *walk = &hand->walks[pick(hand, CURSORS)];

	if (walk->node)
		assert_int_equal(walk->node->id, walk->id);
	if (!pick(hand, 8))
		hold(hand, sharc_try_retain(walk->node));
	if (!pick(hand, 16)) {
		sharc_cursor_clear(&walk->cursor);
		walk->node = NULL;
		return;
	}
	walk->node = sharc_cursor_follow(&walk->cursor, &(walk->node ?: start)->next);
	if (walk->node) {
		walk->id = walk->node->id;
		assert_int_not_equal(walk->id, 0);
	}
}

struct hoard {
	struct hand *hand;
	size_t count;
	void *objects[HOARD];
};

static void *gather(void *argument)
{
	struct hoard *hoard = argument;

	for (size_t i = 0; i < hoard->count; i++)
		hoard->objects[i] =
			i % 8 ? must(sharc_alloc(hoard->hand->graph->heap, 8, 0)) :
				sharc_load(&hoard->hand->graph->slots[i / 8 % SLOTS]->next);
	return NULL;
}

/* The thread ends with its cursor on an object, and with entries that another has to take. */
static void *run_errand(void *argument)
{
	struct hoard *hoard = argument;

	sharc_cursor_follow(&(sharc_cursor){ 0 }, &hoard->hand->graph->slots[0]->next);
	return gather(hoard);
}

static void resize_a_table(struct hand *hand)
{
	struct hoard hoard = { hand, .count = pick(hand, 32) ? ERRAND : HOARD };
	pthread_t thread;

	if (pick(hand, 2)) {
		gather(&hoard);
	} else {
		assert_ok(pthread_create(&thread, NULL, run_errand, &hoard));
		assert_ok(pthread_join(thread, NULL));
	}
	while (hoard.count)
		sharc_release(hoard.objects[--hoard.count]);
}

static void use_queue(struct hand *hand, struct node *node)
{
	bool work = pick(hand, 2);
	sharc_queue *queue = hand->graph->queues[work];
	void *item;

	if (node && pick(hand, 2)) {
		if (sharc_give(queue, sharc_retain(node), 0))
			sharc_release(node);
	} else if (!sharc_receive(queue, &item, 0)) {
		if (work)
			assert_ok(sharc_acknowledge(queue, item));
		hold(hand, item);
	}
}

/* It may be the process's last reference, to an object that is still private. */
static void give_away(struct hand *hand)
{
	struct node **held = &hand->held[pick(hand, HELD)];

	if (*held)
		assert_ok(sharc_give(hand->graph->queues[0], SHARC_STEAL(*held), 0));
}

static void use_host(struct hand *hand, struct node *node)
{
	sharc_heap *heap = hand->graph->heap;

	switch (pick(hand, 6)) {
	case 0:
		sharc_publish(heap, "name", node, pick(hand, 2) ? SHARC_WEAK : 0);
		break;
	case 1:
		hold(hand, sharc_lookup(heap, "name"));
		break;
	case 2:
		assert_ok(sharc_associate(heap, hand->graph->slots[0], 1, node, SHARC_RETAIN));
		break;
	case 3:
		sharc_release(must(sharc_alloc(heap, 1000 + pick(hand, 100000), SHARC_UNINIT)));
		break;
	case 4:
		resize_a_table(hand);
		break;
	default:
		retain_times(node, 300);
		release_times(node, 300);
	}
}

static void mutate(struct hand *hand)
{
	struct node *slot = hand->graph->slots[pick(hand, SLOTS)],
		    *node = hand->held[pick(hand, HELD)];

	if (!pick(hand, 8))
		hasten_rider();
	switch (pick(hand, 14)) {
	case 0:
	case 1:
		return hold(hand, grow(hand));
	case 2:
		return assert_ok(sharc_store(&slot->next, node));
	case 3:
		return hold(hand, sharc_load(node && pick(hand, 2) ? &node->next : &slot->next));
	case 4:
		return assert_ok(
			sharc_weak_store(pick(hand, 4) ? &slot->back : &hand->variable, node));
	case 5:
		return hold(hand, sharc_weak_load(pick(hand, 4) ? &slot->back : &hand->variable));
	case 6:
		return hold(hand, sharc_retain(node));
	case 7:
		return use_queue(hand, node);
	case 8:
		return give(&slot->next, grow(hand));
	case 9:
		return hold(hand, atomic_exchange(&between_threads, sharc_retain(node)));
	case 10:
		return give_away(hand);
	case 11:
	case 12:
		return walk_on(hand, slot);
	default:
		if (!pick(hand, 64))
			use_host(hand, node);
	}
}

static void *work(void *argument)
{
	for (struct hand *hand = argument;; __atomic_add_fetch(hand->progress, 1, __ATOMIC_RELAXED))
		mutate(hand);
	return NULL;
}

static void start(const struct graph *graph, struct child *workers, unsigned int index)
{
	unsigned int seed = rand_r(&suite.seed), threads = seed % 4 ? 1 : THREADS;
	static struct hand hands[THREADS];

	if (!in_child(&workers[index]))
		return;
	/* The supervisor needs the processor more; but beside other checks, this would starve. */
	if (suite.thorough)
		assert_return_code(nice(19), errno);
	for (unsigned int i = threads; i--;) {
		hands[i] = (struct hand){ graph, &graph->progress[index], .seed = seed + i };
		if (i)
			assert_ok(pthread_create(&(pthread_t){ 0 }, NULL, work, &hands[i]));
	}
	work(hands);
}

/* A worker that hangs makes the test time out. */
static void await_progress(const struct graph *graph, const struct child *workers,
			   unsigned int index)
{
	uint64_t before = __atomic_load_n(&graph->progress[index], __ATOMIC_RELAXED);

	while (__atomic_load_n(&graph->progress[index], __ATOMIC_RELAXED) < before + 20) {
		int status = 0;

		if (waitpid(workers[index].pid, &status, WNOHANG))
			fail_msg("a worker has ended by itself, with wait status %#x", status);
		usleep(1);
	}
}

/* One, or several at once; the next comes while the host is still repairing after these. */
static size_t kill_some(const struct graph *graph, struct child *workers)
{
	unsigned int first = rand_r(&suite.seed), count = rand_r(&suite.seed) % 4 ? 1 : 3;

	for (unsigned int i = 0; i < count; i++)
		await_progress(graph, workers, (first + i) % WORKERS);
	for (unsigned int i = 0; i < count; i++)
		assert_return_code(kill(workers[(first + i) % WORKERS].pid, SIGKILL), errno);
	for (unsigned int i = 0; i < count; i++) {
		child_died(&workers[(first + i) % WORKERS], SIGKILL);
		start(graph, workers, (first + i) % WORKERS);
	}
	return count;
}

/* Whatever the stopped one is in the middle of, the others go on, past a death too. */
static void stop_one(const struct graph *graph, struct child *workers)
{
	unsigned int stopped = rand_r(&suite.seed) % WORKERS, killed = (stopped + 1) % WORKERS;

	child_stop(&workers[stopped]);
	child_kill(&workers[killed]);
	start(graph, workers, killed);
	for (unsigned int i = 0; i < WORKERS; i++)
		if (i != stopped)
			await_progress(graph, workers, i);
	if (sharc_check(graph->heap)) {
		char *fault = text("%s", sharc_error());

		fprintf(stderr, "%s\n", dump_of(graph->heap));
		fail_msg("%s; a second check gives %d", fault, sharc_check(graph->heap));
	}
	assert_return_code(kill(workers[stopped].pid, SIGCONT), errno);
}

static void set_up(struct graph *graph, sharc_heap *heap)
{
	struct sharc_class_desc raw = node_desc("raw"), mortal = node_desc("mortal");
	struct sharc_class_desc guarded_mortal = read_mostly_desc("read-mostly mortal");

	raw.flags = SHARC_CLASS_RAW_ISA;
	mortal.finalize = guarded_mortal.finalize = poison;
	*graph = (struct graph){
		.heap = heap,
		.classes = { node_class(heap), define_class(heap, raw), define_class(heap, mortal),
			     define_class(heap, read_mostly_desc("read-mostly")),
			     define_class(heap, guarded_mortal) },
		.queues = { must(sharc_queue_new(heap, 4, SHARC_DROP_OLDEST)),
			    must(sharc_queue_new(heap, 16, SHARC_ACKNOWLEDGE)) },
		.progress = mmap(NULL, WORKERS * sizeof(uint64_t), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	};
	for (size_t i = 0; i < SLOTS; i++)
		graph->slots[i] = new_node(heap);
}

TEST(soak_random_kills, .timeout = 300)
{
	size_t kills = 0, wanted = scaled(strcmp(suite.host, "keeper") ? 60 : 300, 100000);
	struct child workers[WORKERS];
	struct graph graph;

	set_up(&graph, heap);
	for (unsigned int i = 0; i < WORKERS; i++)
		start(&graph, workers, i);
	for (size_t round = 1; kills < wanted; round++) {
		kills += kill_some(&graph, workers);
		if (round % 32 == 0)
			stop_one(&graph, workers);
		if (round % 128 == 0 && sharc_sync(heap))
			assert_int_equal(errno, EAGAIN);
	}
	for (unsigned int i = 0; i < WORKERS; i++)
		child_kill(&workers[i]);
	if (suite.thorough)
		print_message("%zu kills, among about %ju operations\n", kills,
			      (uintmax_t)(graph.progress[0] * WORKERS));
	sharc_publish(heap, "name", NULL, 0);
	for (size_t i = 0; i < SLOTS; i++)
		sharc_release(graph.slots[i]);
	sharc_release(graph.queues[0]);
	sharc_release(graph.queues[1]);
}
