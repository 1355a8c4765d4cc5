// SPDX-License-Identifier: MIT
/* examples/tree agrees with find and wc. */
#include <fcntl.h>
#include <sys/stat.h>

#include "suite.h"

static void put(const char *name, const char *contents, size_t size)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	assert_int_equal(write(fd, contents, size), size);
	close(fd);
}

#define PUT(name, contents) put(name, contents, sizeof(contents) - 1)

static void descend(const char *name)
{
	assert_return_code(mkdir(name, 0755), errno);
	assert_return_code(chdir(name), errno);
}

/*
 * Root can read anything, so root's test goes on as another user, with its own
 * copy of the programs.  Leaves the test in an empty directory called "-tree".
 */
static void set_up(void)
{
	assert_return_code(chdir(suite.directory), errno);
	shell(0, text("mkdir examples lib lib/sharc && cp '%s' examples && cp '%s'* lib && "
		      "cp '%s' lib/sharc && chmod -R a+rwx .",
		      built("examples/tree"), built("lib/libsharc.so"),
		      built("lib/sharc/sharc-keeper")));
	if (has_root())
		become_another_user();
	descend("-tree");
}

static char *run_demo(int status, const char *arguments)
{
	assert_return_code(chdir(suite.directory), errno);
	return shell(status, text("examples/tree %s", arguments));
}

static unsigned long measure(const char *pipeline)
{
	return strtoul(shell(0, text("exec 2>&-; find ./-tree -type f %s", pipeline)), NULL, 10);
}

static char *assert_agrees_with_find_and_wc(void)
{
	char *output = run_demo(0, "--pause 'echo halfway' -- -tree");
	char *counts = text(": %lu files, %lu bytes, %lu lines\n",
			    measure("-print0 | tr -cd '\\0' | wc -c"),
			    measure("-exec cat {} + | wc -c"), measure("-exec cat {} + | wc -l"));

	assert_contains(output, "the root is alive\nhalfway\nkilled loader");
	assert_contains(output, "killed worker");
	assert_contains(output, counts);
	assert_contains(strstr(output, counts) + 1, counts);
	assert_contains(output, "\n0 objects remain, 0 with a side-table entry; the root is NULL");
	assert_contains(output, text("the %s served the heap", suite.host));
	return output;
}

TEST(demo_counts_an_awkward_tree, .once = true, .no_heap = true)
{
	static char large[300 * KiB];
	char *output;

	set_up();
	PUT("empty", "");
	PUT("no newline.txt", "one\ntwo");
	PUT("new\nline.\n", "\n\n\n");
	PUT("-\t*\\'\"$.\377\033", "binary\0\n\0\r\n");
	PUT("root", "named like the published root\n");
	PUT("dot.", "\n");
	PUT(text(".%0*d", NAME_MAX - 1, 0), "the longest extension\n");
	PUT("unreadable", "secret\n");
	put("large", memset(large, '\n', sizeof(large)), sizeof(large));
	for (int i = 0; i < 300; i++)
		PUT(text("%d.h", i), "#pragma once\n");
	shell(0, "ln large hard && ln -s large soft && ln -s . loop && ln -s missing dangling && "
		 "mkfifo fifo && mkdir hollow && mkdir -m 0 closed && chmod 0 unreadable");
	for (int depth = 0; depth < 200; depth++) {
		descend("d");
		PUT("file", "deep\n");
	}

	output = assert_agrees_with_find_and_wc();
	assert_contains(output, "-tree/unreadable: Permission denied");
	assert_contains(output, "-tree/closed: Permission denied");
	assert_contains(output, ": 510 files");
	assert_contains(output, " 1 with a side-table entry");
	assert_return_code(rmdir("-tree/closed"), errno);
}

TEST(demo_counts_an_empty_tree, .once = true, .no_heap = true)
{
	set_up();
	assert_contains(assert_agrees_with_find_and_wc(), ": 0 files");
}

TEST(demo_reports_bad_input, .once = true, .no_heap = true)
{
	set_up();
	assert_contains(run_demo(1, "missing"), "missing: No such file or directory");
	assert_contains(run_demo(1, "--pause false ./-tree"), "false failed");
	assert_contains(run_demo(2, ""), "usage");
	assert_contains(run_demo(2, "one two"), "usage");
}
