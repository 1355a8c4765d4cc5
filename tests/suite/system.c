// SPDX-License-Identifier: MIT
/* Strings, files and shell commands for tests. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "suite.h"

/* Keeps every string reachable, so that LeakSanitizer reports only sharc's leaks. */
static char *keep(char *string)
{
	static struct kept {
		struct kept *next;
		char *string;
	} * all;
	struct kept *kept = must(malloc(sizeof(*kept)));

	kept->string = string;
	kept->next = __atomic_exchange_n(&all, kept, __ATOMIC_RELAXED);
	return string;
}

char *text(const char *format, ...)
{
	va_list arguments;
	char *string;

	va_start(arguments, format);
	assert_return_code(vasprintf(&string, format, arguments), errno);
	va_end(arguments);
	return keep(string);
}

char *built(const char *path)
{
	char *self = keep(must(realpath("/proc/self/exe", NULL)));

	return text("%s/%s", dirname(dirname(self)), path);
}

static char *read_stream(FILE *stream)
{
	char *string = NULL;
	size_t size = 0;

	if (getdelim(&string, &size, '\0', stream) > 0)
		return keep(string);
	free(string);
	return text("%s", "");
}

char *read_all(int fd)
{
	FILE *stream = must(fdopen(fd, "r"));
	char *string = read_stream(stream);

	fclose(stream);
	return string;
}

char *shell(int status, const char *command)
{
	FILE *stream = must(popen(text("exec 2>&1; %s", command), "re"));
	char *output = read_stream(stream);
	int got = pclose(stream);

	if (got != W_EXITCODE(status, 0)) {
		fputs(output, stderr);
		fail_msg("`%s` gave wait status %#x, not exit status %d", command, got, status);
	}
	return output;
}

char *dump_of(sharc_heap *heap)
{
	int fd = memfd_create("dump", MFD_CLOEXEC);

	assert_ok(sharc_dump(heap, fd));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return read_all(fd);
}

uint64_t status_number(pid_t pid, const char *key)
{
	char *status = read_all(open(text("/proc/%d/status", pid), O_RDONLY | O_CLOEXEC));
	char *label = text("\n%s:", key);

	assert_contains(status, label);
	return strtoull(strstr(status, label) + strlen(label), NULL, 10);
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t mapped_bytes(pid_t pid, const char *part)
{
	char *maps = read_all(open(text("/proc/%d/maps", pid), O_RDONLY | O_CLOEXEC)), *line, *rest;
	uint64_t total = 0;

	while ((line = strsep(&maps, "\n"))) {
		uint64_t start = strtoull(line, &rest, 16);

		if (strstr(line, part))
			total += strtoull(rest + 1, NULL, 16) - start;
	}
	return total;
}

bool fits_a_limit(void)
{
	return status_number(getpid(), "VmSize") * KiB < 256 * MiB;
}

void set_rlimit(int resource, uint64_t value)
{
	assert_return_code(setrlimit(resource, &(struct rlimit){ value, value }), errno);
}
