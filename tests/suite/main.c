// SPDX-License-Identifier: MIT
/*
 * Hands the registered tests to cmocka, each wrapped in a process of its own.
 * The runner is a subreaper, so a keeper that fails or lingers fails its test.
 */
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <glob.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "suite.h"

#define DEFAULT_TIMEOUT 120
#define THOROUGH_FACTOR 20
#define LINGER_TIMEOUT 20
#define MAX_WIDTHS 18

struct run {
	const struct test *test;
	unsigned int bits;
	char label[128];
};

struct suite suite = { .seed = 1 };

static struct test *tests, **last_test = &tests;
static size_t n_tests;

/* cmocka catches these.  A test gets back the default, or its sanitizer's handler. */
static const int faults[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS };
static struct sigaction fault_actions[ARRAY_SIZE(faults)];
static sigset_t awaited;

void test_register(struct test *test)
{
	*last_test = test;
	last_test = &test->next;
	n_tests++;
}

static _Noreturn void become_test(const struct run *run)
{
	const struct test *test = run->test;
	sharc_heap *heap = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigaction(faults[i], &fault_actions[i], NULL);
	sigprocmask(SIG_UNBLOCK, &awaited, NULL);
	setenv("CMOCKA_TEST_ABORT", "1", 1);

	snprintf(suite.name, sizeof(suite.name), "suite-%d-%lx", getpid(), (long)time(NULL));
	suite.options = test->options;
	if (!suite.options.inline_rc_bits)
		suite.options.inline_rc_bits = run->bits;
	if (!test->no_heap) {
		assert_ok(sharc_open(suite.name, SHARC_CREATE | SHARC_EXCL, &suite.options, &heap));
		assert_string_equal(sharc_heap_host(heap), suite.host);
	}
	test->run(heap);
	if (heap)
		finish_heap(heap, test->immortals);
	exit(0);
}

static void kill_children(void)
{
	glob_t found;

	if (glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &found))
		err(1, "cannot list /proc");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		pid_t pid = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);

		/* 0 means a running child of ours, whose pid cannot be reused yet. */
		if (waitpid(pid, NULL, WNOHANG) == 0)
			kill(pid, SIGKILL);
	}
	globfree(&found);
}

/* Each death hands us that process's own children. */
static void kill_descendants(void)
{
	do
		kill_children();
	while (wait(NULL) > 0);
}

/* Waits for the test and all that it started.  Returns what went wrong, or NULL. */
static const char *supervise(pid_t test, time_t seconds)
{
	const char *problem = NULL, *late = "it timed out";
	int status;

	for (;;) {
		pid_t pid = waitpid(-1, &status, WNOHANG);

		if (pid < 0)
			return problem;
		if (pid == test) {
			if (status)
				return WIFEXITED(status) ? "it exited with an error" :
							   strsignal(WTERMSIG(status));
			seconds = LINGER_TIMEOUT;
			late = "it left a process behind";
		} else if (pid) {
			if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) {
				print_error("orphan %d ended with wait status %#x\n", pid, status);
				problem = "a keeper or another orphan failed";
			}
		} else {
			int got = sigtimedwait(&awaited, NULL, &(struct timespec){ seconds, 0 });

			if (got < 0 && errno == EAGAIN)
				return late;
			if (got == SIGINT || got == SIGTERM) {
				kill_descendants();
				errx(1, "interrupted");
			}
		}
	}
}

static void remove_directory(void)
{
	char command[sizeof(suite.directory) + 16];

	snprintf(command, sizeof(command), "rm -rf %s", suite.directory);
	if (rmdir(suite.directory) && system(command))
		warnx("cannot remove %s", suite.directory);
}

static void run_isolated(void **state)
{
	const struct run *run = *state;
	time_t seconds = run->test->timeout ?: DEFAULT_TIMEOUT;
	const char *problem;
	pid_t pid;

	snprintf(suite.directory, sizeof(suite.directory), "/tmp/sharc-suite-XXXXXX");
	assert_non_null(mkdtemp(suite.directory));
	fflush(NULL);
	pid = fork();
	assert_return_code(pid, errno);
	if (!pid)
		become_test(run);
	problem = supervise(pid, seconds * (time_t)scaled(1, THOROUGH_FACTOR));
	if (problem)
		kill_descendants();
	remove_directory();
	if (problem)
		fail_msg("%s: %s", run->label, problem);
}

/* The module runs in a guest, which is built to have these. */
static bool is_promised(bool (*need)(void))
{
	return !strcmp(suite.host, "module") &&
	       (need == has_root || need == has_namespaces || need == has_root_and_namespaces ||
		need == has_io_uring);
}

static void run_lacking(void **state)
{
	const struct run *run = *state;

	if (is_promised(run->test->needs))
		fail_msg("%s: the guest lacks what it needs", run->label);
	skip();
}

static size_t parse_widths(char *list, unsigned int *widths)
{
	size_t n = 0;

	for (char *word, *end; (word = strsep(&list, ","));) {
		unsigned long bits = strtoul(word, &end, 10);

		if (*end || bits < 2 || bits > 19 || n == MAX_WIDTHS)
			errx(2, "--bits takes a list of widths from 2 to 19");
		widths[n++] = (unsigned int)bits;
	}
	return n;
}

static void prepare_runner(void)
{
	struct rlimit core;

	suite.host = getenv("SHARC_HOST") ?: "keeper";
	if (strcmp(suite.host, "keeper") != 0 && strcmp(suite.host, "module") != 0)
		errx(2, "SHARC_HOST must be keeper or module");
	if (setenv("SHARC_HOST", suite.host, 1) || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
	    getrlimit(RLIMIT_CORE, &core) ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, core.rlim_max }))
		err(1, "cannot set up");
	setlinebuf(stdout);
	suite.runner = getpid();

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigaction(faults[i], NULL, &fault_actions[i]);
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	sigaddset(&awaited, SIGINT);
	sigaddset(&awaited, SIGTERM);
	sigprocmask(SIG_BLOCK, &awaited, NULL);
}

static int run_suite(const char *filter, const unsigned int *widths, size_t n_widths)
{
	struct CMUnitTest *units = calloc(n_tests * n_widths, sizeof(*units));
	struct run *runs = calloc(n_tests * n_widths, sizeof(*runs));
	int n = 0, skipped = 0, failed;

	if (!units || !runs)
		err(1, "cannot list the tests");
	for (size_t i = 0; i < n_widths; i++) {
		for (const struct test *test = tests; test; test = test->next) {
			struct run *run = &runs[n];
			bool lacking;

			if (fnmatch(filter, test->name, 0) || (test->once && i) ||
			    (test->host && strcmp(test->host, suite.host) != 0))
				continue;
			lacking = test->needs && !test->needs();
			skipped += lacking && !is_promised(test->needs);
			run->test = test;
			run->bits = widths[i];
			snprintf(run->label, sizeof(run->label), "%s/%u", test->name, run->bits);
			units[n++] = (struct CMUnitTest){ .name = run->label,
							  .test_func = lacking ? run_lacking :
										 run_isolated,
							  .initial_state = run };
		}
	}
	if (!n)
		errx(2, "no test matches %s", filter);
	failed = _cmocka_run_group_tests(suite.host, units, n, NULL, NULL);
	if (skipped)
		printf("%d skipped, as this machine does not allow them\n", skipped);
	printf("%d passed, %d failed\n", n - skipped - failed, failed);
	free(units);
	free(runs);
	return failed != 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "bits", required_argument, NULL, 'b' },
		{ "filter", required_argument, NULL, 'f' },
		{ "seed", required_argument, NULL, 's' },
		{ "thorough", no_argument, NULL, 't' },
		{ 0 },
	};
	unsigned int widths[MAX_WIDTHS] = { 2, 8, 19 };
	const char *filter = "*";
	size_t n_widths = 3;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
		if (option == 'b')
			n_widths = parse_widths(optarg, widths);
		else if (option == 'f')
			filter = optarg;
		else if (option == 's')
			suite.seed = (unsigned int)strtoul(optarg, NULL, 0);
		else
			suite.thorough = true;
	}
	if (option == '?' || optind < argc)
		errx(2, "usage: suite [--bits 2,8,19] [--filter GLOB] [--seed N] [--thorough]");
	prepare_runner();
	return run_suite(filter, widths, n_widths);
}
