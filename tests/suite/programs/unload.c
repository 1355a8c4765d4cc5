// SPDX-License-Identifier: MIT
/*
 * usage: suite-unload LIBRARY HEAP
 *
 * Uses a heap through dlopen(), and after dlclose() does what would call into an
 * unmapped library: ends a thread that used it, forks, and exits.
 */
#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sharc.h>

#define CALL(function, ...) (((typeof(function) *)dlsym(library, #function))(__VA_ARGS__))

static void *library;

static void *use_and_unload(void *name)
{
	sharc_heap *heap;
	void *node;

	if (CALL(sharc_open, name, 0, NULL, &heap) || !CALL(sharc_alloc, heap, 16, 0))
		errx(1, "cannot use the heap");
	node = CALL(sharc_lookup, heap, "node");
	CALL(sharc_retain, node);
	printf("%" PRIu64 " references\n", CALL(sharc_retain_count, node));
	if (dlclose(library))
		errx(1, "%s", dlerror());
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int status;
	pid_t pid;

	if (argc != 3)
		errx(2, "usage: suite-unload LIBRARY HEAP");
	library = dlopen(argv[1], RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	if (pthread_create(&thread, NULL, use_and_unload, argv[2]) || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
	pid = fork();
	if (!pid)
		_exit(0);
	return waitpid(pid, &status, 0) != pid || status;
}
