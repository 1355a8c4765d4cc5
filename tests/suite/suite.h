/* SPDX-License-Identifier: MIT */
/*
 * The suite's harness.  To add a test, write in any file of this directory:
 *
 *	TEST(topic_what_holds, .once = true)
 *	{
 *		sharc_release(new_node(heap));
 *	}
 *
 * It runs in a process of its own, with a fresh named heap in `heap`.  When it
 * returns, the heap must pass sharc_check() and be empty, and every process
 * that it started must end.  A failed cmocka assertion aborts the process, so
 * assertions work in any thread or child.  Tests named thread* run under TSan.
 */
#ifndef SUITE_H
#define SUITE_H

#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include <cmocka.h>
#include <sharc.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define GiB ((size_t)1 << 30)

/* main.c */

struct test {
	const char *name;
	void (*run)(sharc_heap *heap);
	const char *host; /* "keeper" or "module": the test exists on that host only */
	bool (*needs)(void); /* if false, the test is skipped; but see is_promised() */
	bool once; /* independent of the inline bits: runs with the first width only */
	bool no_heap; /* `heap` is NULL, and suite.name is free */
	unsigned int timeout; /* seconds; default 120, and 20 times that if thorough */
	unsigned int immortals; /* objects that are meant to remain */
	struct sharc_options options; /* inline_rc_bits defaults to the current width */
	struct test *next;
};

#define TEST(id, ...)                                                                     \
	static void test_##id(sharc_heap *heap);                                          \
	__attribute__((constructor)) static void register_##id(void)                      \
	{                                                                                 \
		static struct test test = { .name = #id, .run = test_##id, __VA_ARGS__ }; \
		test_register(&test);                                                     \
	}                                                                                 \
	static void test_##id(sharc_heap *heap)

void test_register(struct test *test);

extern struct suite {
	const char *host; /* "keeper" or "module" */
	bool thorough;
	unsigned int seed; /* for rand_r() */
	pid_t runner; /* the parent of the test, and of its orphans */
	char directory[32]; /* empty, and removed when the test ends */
	char name[64]; /* of this test's heap */
	struct sharc_options options; /* of this test's heap */
} suite;

/* An iteration count.  @quick must suit an emulated guest. */
static inline size_t scaled(size_t quick, size_t thorough)
{
	return suite.thorough ? thorough : quick;
}

/* check.c: assertions that show sharc_error(), and views of a heap. */

#define assert_ok(call) check_result(call, 0, #call, __FILE__, __LINE__)
/* An int call gives -@error; a pointer call gives NULL and sets errno.  Both record a cause. */
#define assert_fails(call, error) \
	check_result((forget_cause(), call), -(error), #call, __FILE__, __LINE__)
#define assert_null_errno(call, error) assert_fails((call) ? 0 : -errno, error)
/* Gives the pointer, which must not be NULL. */
#define must(call) check_pointer((void *)(call), #call, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_count(object, count) assert_int_equal(sharc_retain_count(object), count)
#define assert_objects(heap, count) assert_int_equal(synced_stats(heap).objects, count)

/* @statement is reported once, with @operation and @class_name (NULL: any) in the report. */
#define assert_misuse(statement, operation, class_name)                  \
	do {                                                             \
		expect_misuse();                                         \
		statement;                                               \
		check_misuse(operation, class_name, __FILE__, __LINE__); \
	} while (0)

/* Clears errno, and leaves a text in sharc_error() that no other failure has. */
void forget_cause(void);
void check_result(int result, int expected, const char *call, const char *file, int line);
void *check_pointer(void *pointer, const char *call, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);
void expect_misuse(void);
void check_misuse(const char *operation, const char *class_name, const char *file, int line);

struct sharc_stats stats_of(sharc_heap *heap);
struct sharc_stats synced_stats(sharc_heap *heap);
/* sharc_open() with this test's options. */
sharc_heap *open_heap(const char *name, unsigned int flags);
/* In a forked child: drops all that it inherited, and attaches as a newcomer. */
sharc_heap *reopen_heap(sharc_heap *heap);
/* Checks that the heap is sound and holds @objects, then closes it. */
void finish_heap(sharc_heap *heap, uint64_t objects);

/* node.c: a class to test with. */

struct node {
	sharc_strong next;
	sharc_strong other;
	sharc_weak back;
	uint64_t id;
};

/* The layout of struct node, under any class name. */
struct sharc_class_desc node_desc(const char *name);
const sharc_class *define_class(sharc_heap *heap, struct sharc_class_desc desc);
/* The class "node", which has no finalizer. */
const sharc_class *node_class(sharc_heap *heap);
struct node *new_node(sharc_heap *heap);
/* 48 bytes whose entry is not in its home slot.  Whatever else it allocates stays held. */
void *new_away_from_home(sharc_heap *heap);
/* node_desc() with SHARC_CLASS_READ_MOSTLY. */
struct sharc_class_desc read_mostly_desc(const char *name);
/* A finalizer that zeroes the id. */
void poison(void *node);
/* Moves the caller's reference into a field. */
void give(sharc_strong *field, void *value);
/* Puts a list of new nodes into a field.  Their ids count from 1. */
void give_chain(sharc_strong *field, const sharc_class *cls, size_t length);
/* What a field holds now, for comparison only. */
const void *weak_target(const sharc_weak *weak);
void retain_times(void *object, size_t times);
void release_times(void *object, size_t times);
/* Nodes with buffers of at least @bytes in all.  The second call reads them, and gives that sum. */
struct node *new_buffers(sharc_heap *heap, size_t bytes);
size_t read_buffers(struct node *chain);

/* queue.c: the next item, which must be an integer. */
int64_t receive_int(sharc_queue *queue, int timeout_ms);

/* rider.c: spares of what another thread holds. */

/* This thread's next new entry becomes a rider, if it has an anchor. */
void hasten_rider(void);
/* Leaves this thread with an idle rider. */
void ride(void *object);

/* role.c: gives SHARC_OP_DIVERT for this test's heap, as an observer. */
void divert_heap(bool diverted);

/* child.c: other processes. */

/* A child as its parent sees it, and the parent as the child sees it. */
struct child {
	pid_t pid;
	int fd;
};

/* Forks; true in the child, which must end with _exit(). */
bool in_child(struct child *child);
/* Lockstep, in either direction: await() returns what the other side post()ed. */
void post(const struct child *child, uint64_t value);
uint64_t await(const struct child *child);
/* Lets the other side run, and waits for its next post() or step(). */
void step(const struct child *child);
/* In the child: post(), then wait to be killed. */
_Noreturn void post_and_pause(const struct child *child);
/* Waits for the end, and gives the wait status.  The reap may lag: sharc_sync(). */
int child_wait(struct child *child);
/* child_wait() for an exit with status 0. */
void child_join(struct child *child);
/* child_wait() for a death by @signal. */
void child_died(struct child *child, int signal);
void child_kill(struct child *child);
/* Sends SIGSTOP, and waits until it has taken effect. */
void child_stop(const struct child *child);
/* Waits until @pid sleeps on a futex. */
void await_sleep(pid_t pid);

/* system.c: files and commands.  Strings last until the test ends. */

__attribute__((format(printf, 1, 2))) char *text(const char *format, ...);
/* A path in the build directory, such as "bin/sharc"; programs/x.c is "tests/suite-x". */
char *built(const char *path);
/* Everything up to the end of the file; closes @fd. */
char *read_all(int fd);
/* Runs a shell command, which must exit with @status, and gives its output and errors. */
char *shell(int status, const char *command);
/* The text of sharc_dump(). */
char *dump_of(sharc_heap *heap);
/* The number after "@key:" in /proc/@pid/status. */
uint64_t status_number(pid_t pid, const char *key);
/* The size of the mappings of @pid that have @part in their lines of /proc/@pid/maps. */
uint64_t mapped_bytes(pid_t pid, const char *part);
/* For .needs: a sanitizer takes more address space than `ulimit -v` would leave. */
bool fits_a_limit(void);
/* Sets the soft and the hard limit. */
void set_rlimit(int resource, uint64_t value);

uint64_t now_ms(void);

/* rights.c: users and namespaces. */

/* For .needs. */
bool has_root(void);
bool has_namespaces(void);
bool has_root_and_namespaces(void);
bool has_io_uring(void);
/* unshare(), by way of a user namespace if this is not root. */
void enter_namespaces(int flags);
/* Hides the keepers of other tests and programs.  Needs has_namespaces(). */
void hide_other_keepers(void);
/* Makes a system call fail with @error from now on, here and in every new process. */
void refuse_call(int call, int error);
/* Needs has_root(). */
void become_another_user(void);

/* find_keeper.c: this test's keeper, of which there must be just one. */

pid_t find_keeper(void);
/* Its abstract address, without the leading null. */
char *find_keeper_address(void);
/* Sends @signal, unless it is 0, and waits for the keeper to end. */
void end_keeper(pid_t keeper, int signal);

#endif
