// SPDX-License-Identifier: MIT
/*
 * Objective-C that shares an object with a C process, and never retains or
 * releases by hand.  Run `arc_owner arc_peer`, with the paths of both programs.
 *
 *	clang arc_owner.m $(pkg-config --cflags --libs sharc-arc)
 */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include <sharc.h>

extern char **environ;

static id make_greeting(sharc_heap *heap)
{
	/* sharc gives an owned reference, and the cast hands it to ARC. */
	id text = (__bridge_transfer id)sharc_string("hello from ARC", heap);

	return (__bridge_transfer id)sharc_mutable_copy((__bridge void *)text, heap);
}

static void run_peer(char *program, sharc_heap *heap)
{
	char *arguments[] = { program, (char *)sharc_heap_name(heap), NULL };
	int status;
	pid_t pid;

	if (posix_spawnp(&pid, program, NULL, NULL, arguments, environ) ||
	    waitpid(pid, &status, 0) != pid || status)
		errx(1, "%s failed", program);
}

int main(int argc, char **argv)
{
	sharc_heap *heap;
	char text[64];

	if (argc != 2)
		errx(2, "usage: arc_owner PATH-OF-arc_peer");
	if (sharc_open(NULL, 0, NULL, &heap))
		errx(1, "%s", sharc_error());

	@autoreleasepool {
		__weak id watcher;

		@autoreleasepool {
			/* C sees this object after ARC's last use of it, so ask for the whole scope. */
			__attribute__((objc_precise_lifetime)) id greeting = make_greeting(heap);

			watcher = greeting;
			if (!greeting ||
			    sharc_publish(heap, "greeting", (__bridge void *)greeting, SHARC_WEAK))
				errx(1, "%s", sharc_error());
			run_peer(argv[1], heap);
			sharc_string_value((__bridge void *)greeting, text, sizeof(text));
			printf("ARC reads: %s\n", text);
		}
		printf("after its scope the object is %s\n", watcher ? "alive" : "gone");
	}
	sharc_close(heap);
	return 0;
}
