// SPDX-License-Identifier: MIT
/* An ordinary program with a default heap, which is still open when it ends; for Valgrind. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sharc.h>

#define CLASSES 40
#define FIELDS 512 /* so that the classes take several pieces of the tables */

static sharc_heap *heap;

static void check(bool done)
{
	if (!done)
		errx(1, "%s", sharc_error());
}

/* Publishes a chain of objects, each of a new class, with 4 MiB of buffers. */
static void build(const char *name)
{
	size_t strong[FIELDS];
	sharc_strong *chain = NULL;
	char title[32];

	for (int i = 0; i < FIELDS; i++)
		strong[i] = i * sizeof(sharc_strong);
	for (int i = 0; i < CLASSES; i++) {
		struct sharc_class_desc desc = {
			.name = title, .size = sizeof(strong), .strong = strong, .n_strong = FIELDS
		};
		void *buffer = sharc_alloc(heap, (4 << 20) / CLASSES, 0);
		const sharc_class *cls;
		sharc_strong *link;

		snprintf(title, sizeof(title), "%s %d", name, i);
		check(buffer && !sharc_class_define(heap, &desc, &cls));
		link = sharc_new(cls);
		check(link && !sharc_store(&link[0], chain) &&
		      !sharc_store(&link[FIELDS - 1], buffer));
		check(!strcmp(sharc_class_name(sharc_class_of(link)), title));
		sharc_release(buffer);
		sharc_release(chain);
		chain = link;
	}
	check(!sharc_publish(heap, name, chain, 0));
	sharc_release(chain);
}

int main(void)
{
	int status;
	pid_t child;

	check(!sharc_open(NULL, 0, NULL, &heap));
	build("parent");
	child = fork();
	if (!child) {
		build("child");
		return 0;
	}
	if (waitpid(child, &status, 0) != child || status)
		errx(1, "the child failed");
	check(!sharc_publish(heap, "child", NULL, 0) && !sharc_sync(heap) && !sharc_check(heap));
	puts(sharc_heap_host(heap));
	return 0;
}
