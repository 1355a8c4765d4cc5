// SPDX-License-Identifier: MIT
/* Each thread's table of references: who else may use it, and what it costs. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "suite.h"

#define THREADS 3
#define MANY 20000 /* a table of so many entries shrinks again when they go */

static struct {
	sharc_heap *heap;
	struct node *node;
	void **objects;
	size_t count;
	_Atomic(void *) mailboxes[4];
	pthread_barrier_t barrier;
	atomic_bool stop;
	atomic_size_t laps;
} shared;

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, body, argument));
	return thread;
}

static void join(pthread_t thread)
{
	assert_ok(pthread_join(thread, NULL));
}

static void start_all(pthread_t *threads, void *(*body)(void *))
{
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start(body, (void *)i);
}

static void stop_all(const pthread_t *threads)
{
	shared.stop = true;
	for (size_t i = 0; i < THREADS; i++)
		join(threads[i]);
}

static void meet(void)
{
	pthread_barrier_wait(&shared.barrier);
}

static void await_laps(size_t laps)
{
	for (laps += shared.laps; shared.laps < laps;)
		usleep(100);
}

static void use_one_processor(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_return_code(sched_setaffinity(0, sizeof(one), &one), errno);
}

/* The pages that the ledger's file has, whether or not this process has touched them. */
static size_t ledger_bytes(void)
{
	char *maps = read_all(open("/proc/self/maps", O_RDONLY | O_CLOEXEC)), *line, *rest;
	size_t page = getpagesize(), bytes = 0;

	while ((line = strsep(&maps, "\n"))) {
		unsigned char *present;
		uintptr_t first;
		size_t pages;

		if (!strstr(line, "sharc-ledger"))
			continue;
		first = strtoul(line, &rest, 16);
		pages = (strtoul(rest + 1, NULL, 16) - first) / page;
		present = must(malloc(pages));
		assert_return_code(mincore((void *)first, pages * page, present), errno);
		while (pages--)
			bytes += (present[pages] & 1) * page;
		free(present);
	}
	return bytes;
}

static void prepare(sharc_heap *heap, size_t count)
{
	shared.heap = heap;
	shared.count = count;
	shared.objects = must(calloc(count, sizeof(*shared.objects)));
}

static void make_all(void)
{
	for (size_t i = 0; i < shared.count; i++)
		shared.objects[i] = must(sharc_alloc(shared.heap, 16, 0));
}

static void release_all(void)
{
	for (size_t i = 0; i < shared.count; i++)
		sharc_release(shared.objects[i]);
}

/* Object i gets 1 + i % 3 references, and every other one a spare too. */
static void *make_and_retain(void *stays)
{
	make_all();
	for (size_t i = 0; i < shared.count; i++) {
		retain_times(shared.objects[i], i % 3 + i % 2);
		release_times(shared.objects[i], i % 2);
	}
	if (stays) {
		meet();
		meet();
	}
	return NULL;
}

static void release_what_was_retained(sharc_heap *heap)
{
	for (size_t i = 0; i < shared.count; i++) {
		release_times(shared.objects[i], i % 3);
		assert_count(shared.objects[i], 1);
	}
	assert_objects(heap, shared.count);
	assert_ok(sharc_check(heap));
	release_all();
	assert_objects(heap, 0);
	assert_in_range(ledger_bytes(), 1, 512 * KiB);
}

TEST(thread_releases_from_the_table_of_one_that_sleeps)
{
	pthread_t retainer;

	prepare(heap, suite.options.inline_rc_bits > 2 ? MANY : 300);
	pthread_barrier_init(&shared.barrier, NULL, 2);
	retainer = start(make_and_retain, heap);
	meet();
	release_what_was_retained(heap);
	meet();
	join(retainer);
}

TEST(thread_releases_from_the_table_of_one_that_has_ended)
{
	prepare(heap, suite.options.inline_rc_bits > 2 ? MANY : 300);
	join(start(make_and_retain, NULL));
	release_what_was_retained(heap);
}

/* Passes references on to the other threads, with pauses in which its table is biased again. */
static void *trade(void *index)
{
	unsigned int seed = suite.seed + (uintptr_t)index;

	while (!shared.stop) {
		void *mine = rand_r(&seed) % 2 ? sharc_retain(shared.node) :
						 must(sharc_alloc(shared.heap, 16, 0));

		for (int i = rand_r(&seed) % 16 ? 1 : 3000; i--;)
			sharc_release(sharc_retain(mine));
		sharc_release(atomic_exchange(
			&shared.mailboxes[rand_r(&seed) % ARRAY_SIZE(shared.mailboxes)], mine));
		shared.laps++;
	}
	return NULL;
}

/* New threads each time, since a table that was taken often is seldom biased. */
static void trade_during(sharc_heap *heap, size_t rounds, void (*meanwhile)(sharc_heap *heap))
{
	pthread_t threads[THREADS];

	shared.heap = heap;
	shared.node = new_node(heap);
	while (rounds--) {
		shared.stop = false;
		start_all(threads, trade);
		meanwhile(heap);
		await_laps(100);
		stop_all(threads);
	}
	for (size_t i = 0; i < ARRAY_SIZE(shared.mailboxes); i++)
		sharc_release(shared.mailboxes[i]);
	assert_count(shared.node, 1);
	sharc_release(shared.node);
}

static void check(sharc_heap *heap)
{
	assert_ok(sharc_check(heap));
}

TEST(thread_releases_race_with_the_retainer_and_a_check)
{
	trade_during(heap, scaled(20, 500), check);
}

static void fork_and_check(sharc_heap *heap)
{
	struct child child;

	for (int i = 0; i < 3; i++) {
		if (in_child(&child)) {
			check(heap);
			_exit(0);
		}
		child_join(&child);
	}
}

/* A fork and a release may both be waiting for one thread. */
TEST(ledger_releases_race_with_the_retainer_and_a_fork, .once = true)
{
	trade_during(heap, scaled(6, 500), fork_and_check);
}

static void *make_node(void *unused)
{
	shared.node = new_node(shared.heap);
	return NULL;
}

static void stand_still(int signal)
{
	meet();
	meet();
}

static void *look_at_node(void *unused)
{
	for (; !shared.stop; shared.laps++)
		assert_true(sharc_is_unique(shared.node));
	return NULL;
}

/* Each such thread gets the table of the one before, which has shrunk again. */
static void *grow_table(void *looker)
{
	await_laps(2);
	assert_ok(pthread_kill(*(pthread_t *)looker, SIGUSR1));
	meet();
	make_all();
	meet();
	await_laps(2);
	release_all();
	return NULL;
}

TEST(ledger_is_read_right_while_a_table_moves, .once = true)
{
	pthread_t looker;

	prepare(heap, 200);
	pthread_barrier_init(&shared.barrier, NULL, 2);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = stand_still }, NULL);
	join(start(make_node, NULL));
	looker = start(look_at_node, NULL);
	for (size_t i = scaled(100, 5000); i--;)
		join(start(grow_table, &looker));
	shared.stop = true;
	join(looker);
	sharc_release(shared.node);
}

TEST(ledger_grows_with_what_is_held_and_shrinks_again, .once = true, .options.max_bytes = 256 * MiB,
     .timeout = 300)
{
	const size_t held = 1000000, total = 2 * held;
	struct sharc_class_desc desc = { .name = "list", .tail = SHARC_TAIL_STRONG };
	sharc_strong *list = must(sharc_new_array(define_class(heap, desc), total));
	const size_t stride = 1234567; /* no factor in common with @total */
	size_t idle;

	for (size_t i = 0; i < total; i++) {
		void *object = must(sharc_alloc(heap, 16, 0));

		assert_ok(sharc_store(&list[i], object));
		sharc_release(object);
	}
	idle = ledger_bytes();
	assert_in_range(idle, 1, 512 * KiB);
	for (size_t i = 1; i <= held; i++) {
		must(sharc_load(&list[i * stride % total]));
		if (i % 50000 == 0)
			assert_in_range(ledger_bytes(), 8 * i, idle + 64 * i);
	}
	for (size_t i = held; i; i--) {
		if (i % 50000 == 0)
			assert_in_range(ledger_bytes(), 8 * i, idle + 64 * i);
		sharc_release(sharc_peek(&list[i * stride % total]));
	}
	assert_in_range(ledger_bytes(), 1, 512 * KiB);
	sharc_release(list);
}

#define PAST_AN_ENTRY (3 * 4096 + 5)

static void *release_past_an_entry(void *node)
{
	for (size_t left = PAST_AN_ENTRY; left; left--) {
		if (left % 2048 < 3)
			assert_count(node, 1 + left);
		sharc_release(node);
	}
	return NULL;
}

TEST(ledger_counts_more_references_than_an_entry_holds)
{
	struct node *node = new_node(heap);
	struct child child;

	for (size_t count = 1; count <= PAST_AN_ENTRY; count++) {
		if ((count + 2) % 2048 < 5) {
			sharc_release(sharc_retain(node));
			assert_count(node, count);
			check(heap);
		}
		sharc_retain(node);
	}
	if (in_child(&child))
		post_and_pause(&child);
	await(&child);
	assert_count(node, 2 * (1 + PAST_AN_ENTRY));
	child_kill(&child);
	assert_ok(sharc_sync(heap));
	release_past_an_entry(node);

	retain_times(node, PAST_AN_ENTRY);
	join(start(release_past_an_entry, node));
	assert_true(sharc_is_unique(node));
	sharc_release(node);
}

/* Thread 0 holds nothing, so a child does not get its table. */
static void *hold_a_share(void *argument)
{
	size_t index = (uintptr_t)argument;

	sharc_release(sharc_retain(shared.node));
	for (size_t i = 0; i < shared.count; i++)
		retain_times(shared.objects[i], index);
	meet();
	meet();
	for (size_t i = 0; i < shared.count; i++)
		release_times(shared.objects[i], index);
	return NULL;
}

static void *release_one_of_each(void *unused)
{
	release_all();
	return NULL;
}

TEST(ledger_of_a_child_has_the_references_of_every_thread)
{
	const size_t each = 1 + THREADS * (THREADS - 1) / 2;
	pthread_t threads[THREADS];
	struct child child;

	prepare(heap, 1000);
	make_all();
	shared.node = new_node(heap);
	pthread_barrier_init(&shared.barrier, NULL, 1 + THREADS);
	start_all(threads, hold_a_share);
	meet();
	if (in_child(&child)) {
		step(&child);
		for (size_t i = 1; i < each; i++)
			join(start(release_one_of_each, NULL));
		post_and_pause(&child);
	}
	await(&child);
	assert_count(shared.objects[0], 2 * each);
	meet();
	stop_all(threads);
	release_all();
	assert_objects(heap, 1 + shared.count);
	check(heap);
	step(&child);
	for (size_t i = 0; i < shared.count; i++)
		assert_count(shared.objects[i], 1);
	check(heap);
	child_kill(&child);
	sharc_release(shared.node);
}

/* Some go on with another heap at once, and some first stay in the inline paths with none. */
static void *use_one_heap_then_another(void *index)
{
	while (meet(), !shared.stop) {
		size_t laps = shared.laps;

		sharc_retain(must(sharc_alloc(shared.heap, 16, 0)));
		meet();
		while (shared.laps == laps) {
			void *volatile value = index == (void *)1 ? sharc_int(1, NULL) : NULL;

			sharc_release(sharc_retain(index ? value : shared.node));
			sched_yield();
		}
		sharc_release(sharc_retain(shared.node));
	}
	return NULL;
}

TEST(thread_closes_a_heap_that_others_used_last, .once = true, .options.max_bytes = 4 * MiB)
{
	pthread_t threads[THREADS];

	shared.node = new_node(heap);
	pthread_barrier_init(&shared.barrier, NULL, 1 + THREADS);
	start_all(threads, use_one_heap_then_another);
	for (size_t i = scaled(8, 500); i--;) {
		shared.heap = open_heap(NULL, 0);
		meet();
		meet();
		sharc_close(shared.heap);
		shared.laps++;
	}
	shared.stop = true;
	meet();
	stop_all(threads);
	assert_in_range(mapped_bytes(getpid(), "sharc-ledger"), 1, MiB);
	assert_count(shared.node, 1);
	sharc_release(shared.node);
}

/* Whether a load needs no call, once the library has had a chance to see to that. */
static bool loads_in_line(struct node *holder)
{
	void *value;
	bool in_line;

	sharc_release(must(sharc_load(&holder->next)));
	in_line = sharc_fast_load(&holder->next.bits, &value);
	assert_ptr_equal(value, in_line ? sharc_peek(&holder->next) : NULL);
	sharc_release(value);
	assert_int_equal(!!sharc_fast_self()->mask, in_line);
	assert_int_equal(!!sharc_fast_self()->extent, in_line);
	return in_line;
}

static void *expect_a_diversion(void *holder)
{
	assert_false(loads_in_line(holder));
	return NULL;
}

TEST(ledger_diverts_the_inline_paths_and_lets_them_back, .once = true)
{
	struct node *holder = new_node(heap), *target = new_node(heap);
	struct child child;

	assert_ok(sharc_store(&holder->next, target));
	assert_true(loads_in_line(holder));
	divert_heap(true);
	assert_false(loads_in_line(holder));
	join(start(expect_a_diversion, holder));
	if (in_child(&child)) {
		assert_false(loads_in_line(holder));
		step(&child);
		assert_true(loads_in_line(holder));
		_exit(0);
	}
	await(&child);
	assert_count(target, 3);
	divert_heap(false);
	assert_true(loads_in_line(holder));
	post(&child, 0);
	child_join(&child);
	sharc_release(target);
	sharc_release(holder);
}

static void divert_and_back(sharc_heap *heap)
{
	divert_heap(true);
	await_laps(20);
	divert_heap(false);
}

TEST(thread_counts_stay_exact_across_diversions, .once = true)
{
	trade_during(heap, scaled(10, 300), divert_and_back);
}

static struct {
	void (*call)(void);
	sem_t wake_high, wake_middle;
	atomic_bool high_is_done, middle_has_run;
} ranks;

static void take_priority(int priority)
{
	assert_ok(pthread_setschedparam(pthread_self(), SCHED_FIFO,
					&(struct sched_param){ .sched_priority = priority }));
}

static void *high(void *unused)
{
	sharc_release(new_node(shared.heap));
	take_priority(50);
	meet();
	sem_wait(&ranks.wake_high);
	sem_post(&ranks.wake_middle);
	ranks.call();
	ranks.high_is_done = true;
	return NULL;
}

static void *middle(void *unused)
{
	take_priority(30);
	meet();
	sem_wait(&ranks.wake_middle);
	ranks.middle_has_run = true;
	return NULL;
}

/* This thread is preempted in an inline path.  Only a loan lets it go on before the middle one. */
static void assert_lends_priority(sharc_heap *heap, void (*call)(void))
{
	bool waited, lent;
	pthread_t threads[2];

	use_one_processor();
	shared.heap = heap;
	shared.node = sharc_retain(new_node(heap));
	ranks.call = call;
	sem_init(&ranks.wake_high, 0, 0);
	sem_init(&ranks.wake_middle, 0, 0);
	pthread_barrier_init(&shared.barrier, NULL, 3);
	threads[0] = start(high, NULL);
	threads[1] = start(middle, NULL);
	take_priority(10);
	meet();

	sharc_fast_mark(sharc_fast_self(), 1);
	sem_post(&ranks.wake_high);
	waited = !ranks.high_is_done;
	lent = !ranks.middle_has_run;
	sharc_fast_leave(sharc_fast_self());

	join(threads[0]);
	join(threads[1]);
	assert_true(waited);
	assert_true(lent);
	sharc_release(shared.node);
}

static void release_node(void)
{
	sharc_release(shared.node);
}

TEST(ledger_release_lends_its_priority, .once = true, .needs = has_root)
{
	assert_lends_priority(heap, release_node);
}

static void fork_and_release_node(void)
{
	fork_and_check(shared.heap);
	release_node();
}

TEST(ledger_fork_lends_its_priority, .once = true, .needs = has_root)
{
	assert_lends_priority(heap, fork_and_release_node);
}

static struct {
	struct sharc_fast *owner;
	int listener;
	atomic_int forker;
} waiters;

/* It stops just before it sleeps on the owner, until the listener lets it go on. */
static void *release_and_be_held_up(void *unused)
{
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));

	/* A fork waits for the newest thread first, so this one comes before the owner. */
	sharc_release(new_node(shared.heap));
	meet();
	meet();
	assert_ok(seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(futex), 2,
				   SCMP_A0(SCMP_CMP_EQ, (uintptr_t)&waiters.owner->lender),
				   SCMP_A1_32(SCMP_CMP_EQ, FUTEX_LOCK_PI_PRIVATE)));
	assert_ok(seccomp_load(filter));
	waiters.listener = seccomp_notify_fd(filter);
	seccomp_release(filter);
	meet();
	release_node();
	meet();
	return NULL;
}

static void *say_who_and_fork(void *unused)
{
	waiters.forker = gettid();
	fork_and_check(shared.heap);
	return NULL;
}

/* The release needs this thread out of its table, and the fork needs it out of the gate. */
TEST(ledger_release_does_not_wait_for_what_a_fork_waits_for, .once = true, .timeout = 30)
{
	struct seccomp_notif_resp *response;
	struct seccomp_notif *request;
	pthread_t releaser, forker;

	shared.heap = heap;
	assert_ok(seccomp_notify_alloc(&request, &response));
	pthread_barrier_init(&shared.barrier, NULL, 2);
	releaser = start(release_and_be_held_up, NULL);
	meet();
	shared.node = sharc_retain(new_node(heap));
	waiters.owner = sharc_fast_self();
	waiters.owner->busy[0] = 1;
	sharc_fast_mark(waiters.owner, 1);
	meet();
	meet();
	assert_ok(seccomp_notify_receive(waiters.listener, request));
	sharc_fast_leave(waiters.owner);

	forker = start(say_who_and_fork, NULL);
	while (!waiters.forker)
		sched_yield();
	await_sleep(waiters.forker);
	*response = (struct seccomp_notif_resp){ .id = request->id,
						 .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	assert_ok(seccomp_notify_respond(waiters.listener, response));
	meet();

	release_node();
	join(releaser);
	join(forker);
	seccomp_notify_free(request, response);
}

TEST(ledger_interrupts_no_other_process, .once = true)
{
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ALLOW));

	assert_ok(seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(membarrier), 1,
				   SCMP_A0_32(SCMP_CMP_MASKED_EQ,
					      ~(uint32_t)MEMBARRIER_CMD_GLOBAL &
						      ~(uint32_t)MEMBARRIER_CMD_GLOBAL_EXPEDITED,
					      0)));
	assert_ok(seccomp_load(filter));
	seccomp_release(filter);
	trade_during(heap, 3, fork_and_check);
}
