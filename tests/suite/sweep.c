// SPDX-License-Identifier: MIT
/*
 * P2 and P7 at each instruction.  A child is single-stepped into an operation and
 * left stopped there, while this process works on the same objects and checks the
 * heap.  Then the child is killed, or let go, and nothing may be left over.
 *
 * A first run records the path, so that later ones can get there by a
 * breakpoint.  A quick run stops at a sample of the points.
 */
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "sweep.h"

#define QUICK_POINTS 16
#define QUICK_STEPS 2500
#define LOOP_ROUNDS 32
#define MAX_STEPS 200000

/* The address of each instruction of the operation. */
static uintptr_t path[MAX_STEPS];

static struct node *make_node(const struct stage *stage, uint64_t id)
{
	struct node *node = must(sharc_new(stage->cls));

	node->id = id;
	return node;
}

static void set_up(struct stage *stage, sharc_heap *heap, const struct scene *scene)
{
	struct sharc_class_desc desc = read_mostly_desc("read-mostly");

	desc.finalize = poison;
	*stage = (struct stage){
		.heap = heap,
		.cls = scene->read_mostly ? define_class(heap, desc) : node_class(heap),
	};
	stage->holder = make_node(stage, 1);
	stage->shared = make_node(stage, 2);
	give(&stage->holder->next, make_node(stage, 3));
	assert_ok(sharc_store(&stage->holder->other, stage->shared));
	assert_ok(sharc_weak_store(&stage->holder->back, sharc_peek(&stage->holder->next)));
	assert_ok(sharc_publish(heap, "name", stage->shared, 0));
	stage->queue = must(sharc_queue_new(heap, 2, SHARC_DROP_OLDEST));
	stage->work = must(sharc_queue_new(heap, 4, SHARC_ACKNOWLEDGE));
}

static void drain(sharc_queue *queue, bool acknowledge)
{
	void *item;

	while (!sharc_receive(queue, &item, 0)) {
		if (acknowledge)
			assert_ok(sharc_acknowledge(queue, item));
		assert_true(sharc_retain_count(item));
		sharc_release(item);
	}
	assert_int_equal(errno == EPIPE ? ETIMEDOUT : errno, ETIMEDOUT);
}

static void visit(struct node *node)
{
	if (node && !sharc_is_tagged(node))
		assert_in_range(sharc_retain_count(node), 1, 1000);
	sharc_release(node);
}

/* Everything that the child may be in the middle of.  Each call must simply return. */
static void work_beside(struct stage *stage, const struct scene *scene, bool replace)
{
	struct node *holder = stage->holder;

	retain_times(stage->shared, 6);
	visit(sharc_load(&holder->next));
	visit(sharc_load(&holder->other));
	visit(sharc_weak_load(&holder->back));
	visit(sharc_lookup(stage->heap, "name"));
	release_times(stage->shared, 6);
	if (replace) {
		give(&holder->next, make_node(stage, 4));
		assert_ok(sharc_weak_store(&holder->back, stage->shared));
		assert_ok(sharc_publish(stage->heap, "name", holder, 0));
		if (sharc_send(stage->queue, stage->shared, 0))
			assert_int_equal(errno, EPIPE);
		drain(stage->queue, false);
	}
	if (scene->read_mostly)
		assert_ok(sharc_sync(stage->heap));
	visit(make_node(stage, 5));
	sharc_release(must(sharc_alloc(stage->heap, MiB, 0)));
	assert_ok(sharc_check(stage->heap));
}

static void strike_set(struct stage *stage)
{
	assert_ok(sharc_sync(stage->heap));
	assert_ok(sharc_check(stage->heap));
	assert_int_equal(stage->shared->id, 2);
	/* What the child owed has come back by now. */
	drain(stage->work, true);
	assert_int_equal(sharc_backlog(stage->work), 0);
	sharc_publish(stage->heap, "name", NULL, 0);
	sharc_release(stage->work);
	sharc_release(stage->queue);
	sharc_release(stage->holder);
	assert_objects(stage->heap, 1);
	assert_count(stage->shared, 1);
	sharc_release(stage->shared);
	assert_objects(stage->heap, 0);
	assert_int_equal(stats_of(stage->heap).processes, 1);
}

enum progress {
	RUNNING,
	DONE,
	SUCCEEDED
};

static _Noreturn void perform(const struct scene *scene, struct stage *stage, volatile char *done)
{
	char *error;

	/* So that the steps are spent on the operation, and not on a first use of the heap. */
	visit(make_node(stage, 6));
	if (scene->prepare)
		scene->prepare(stage);
	assert_fails(sharc_publish(stage->heap, "", NULL, 0), EILSEQ);
	error = text("%s", sharc_error());
	assert_return_code(ptrace(PTRACE_TRACEME, 0, NULL, NULL), errno);
	tgkill(getpid(), gettid(), SIGSTOP);
	scene->operate(stage);
	*done = DONE;
	if (!strcmp(sharc_error(), error))
		*done = SUCCEEDED;
	tgkill(getpid(), gettid(), SIGSTOP);
	_exit(0);
}

static void wait_for_stop(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFSTOPPED(status));
	assert_true(WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP ||
		    WSTOPSIG(status) == SIGCHLD);
}

static void resume(pid_t pid, enum __ptrace_request how)
{
	assert_return_code(ptrace(how, pid, NULL, NULL), errno);
	wait_for_stop(pid);
}

#ifdef __x86_64__
static uintptr_t position_of(pid_t pid)
{
	return ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user, regs.rip), NULL);
}

/* A debug register, because a forked process would inherit a breakpoint in the code. */
static size_t skip_ahead(pid_t pid, size_t steps, const volatile char *done)
{
	const size_t address = offsetof(struct user, u_debugreg[0]);
	const size_t control = offsetof(struct user, u_debugreg[7]);

	assert_return_code(ptrace(PTRACE_POKEUSER, pid, address, path[steps]), errno);
	assert_return_code(ptrace(PTRACE_POKEUSER, pid, control, 1), errno);
	for (size_t step = 0; step <= steps && !*done; step++)
		if (path[step] == path[steps])
			resume(pid, PTRACE_CONT);
	assert_return_code(ptrace(PTRACE_POKEUSER, pid, control, 0), errno);
	return steps;
}
#else
#define position_of(pid) 0
#define skip_ahead(pid, steps, done) 0
#endif

enum {
	REPLACE = 1,
	LET_GO = 2,
	VARIANTS = 4,
	RECORD = 4
};

/* Gives how many steps it took: @steps, or fewer if the operation ended first. */
static size_t stop_after(sharc_heap *heap, const struct scene *scene, size_t steps,
			 unsigned int variant)
{
	volatile char *done =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct stage stage;
	struct child child;
	size_t taken;
	int end;

	set_up(&stage, heap, scene);
	if (in_child(&child))
		perform(scene, &stage, done);
	wait_for_stop(child.pid);
	for (taken = variant & RECORD ? 0 : skip_ahead(child.pid, steps, done);
	     taken < steps && !*done; taken++) {
		if (variant & RECORD)
			path[taken] = position_of(child.pid);
		resume(child.pid, PTRACE_SINGLESTEP);
	}
	/* Left to itself, no call of the operation fails. */
	if (variant & RECORD && *done) {
		resume(child.pid, PTRACE_CONT);
		assert_int_equal(*done, SUCCEEDED);
	}
	work_beside(&stage, scene, variant & REPLACE);
	end = dup(child.fd);
	while (variant & LET_GO && !*done)
		resume(child.pid, PTRACE_CONT);
	child_kill(&child);
	/* A process that the child has forked has the other end too. */
	assert_int_equal(read(end, &(char){ 0 }, 1), 0);
	close(end);
	strike_set(&stage);
	munmap((void *)done, 1);
	return taken;
}

/* The scan of a page goes round a thousand times, and each round is like the last. */
static bool is_deep_in_a_loop(size_t step)
{
	size_t rounds = 0;

	for (size_t before = 0; before < step; before++)
		rounds += path[before] == path[step];
	return path[step] && rounds >= LOOP_ROUNDS;
}

#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(SHARC_SANITIZED) && \
	!defined(SHARC_NO_INLINE)
#define MOST_CALLS 0
#else
#define MOST_CALLS MAX_STEPS
#endif

static size_t calls_out_of_the_program(size_t length)
{
	extern const char etext[];
	size_t calls = 0;

	for (size_t step = 1; step < length; step++)
		calls += path[step - 1] < (uintptr_t)etext && path[step] >= (uintptr_t)etext;
	return calls;
}

void sweep(sharc_heap *heap, const struct scene *scene)
{
	size_t length = stop_after(heap, scene, scaled(QUICK_STEPS, MAX_STEPS), RECORD);
	size_t stride = scaled(1 + length / QUICK_POINTS, 1), points = 0;
	unsigned int variant;

	assert_in_range(length, 10, MAX_STEPS - 1);
	if (scene->in_line)
		assert_in_range(calls_out_of_the_program(length), 0, MOST_CALLS);
	for (size_t at = rand_r(&suite.seed) % stride; at < length; at += stride) {
		if (is_deep_in_a_loop(at))
			continue;
		points++;
		variant = rand_r(&suite.seed) % VARIANTS;
		stop_after(heap, scene, at, variant);
		/* Every point has a kill, unless the run is quick. */
		if (suite.thorough && variant & LET_GO)
			stop_after(heap, scene, at, variant & ~LET_GO);
	}
	if (suite.thorough)
		print_message("stopped at %zu points of %zu\n", points, length);
}
