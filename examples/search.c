// SPDX-License-Identifier: MIT
/*
 * Readers look up prices in a search tree, while a writer replaces the tree with
 * one edition after another.  Nobody takes a lock, and the readers change no
 * count.  An old edition is freed once the last cursor has left it.
 */
#include <err.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sharc.h>

#define READERS 3
#define ITEMS 1000
#define EDITIONS 50

struct item {
	sharc_strong lower, higher;
	long number, price;
};

struct catalog {
	sharc_strong root;
	atomic_long searches[READERS];
};

static const sharc_class *item_class;

static void check(bool failed)
{
	if (failed)
		errx(1, "%s", sharc_error());
}

/* Puts a tree of the items from @first to @last into @field. */
static void build(sharc_strong *field, long first, long last, long edition)
{
	SHARC_AUTO struct item *item = sharc_new(item_class);

	if (!item)
		errx(1, "%s", sharc_error());
	item->number = (first + last) / 2;
	item->price = edition * ITEMS + item->number;
	if (first < item->number)
		build(&item->lower, first, item->number - 1, edition);
	if (item->number < last)
		build(&item->higher, item->number + 1, last, edition);
	check(sharc_store(field, item));
}

static long price_of(const struct catalog *catalog, long number)
{
	sharc_cursor cursor = { 0 };
	const struct item *item = sharc_cursor_follow(&cursor, &catalog->root);
	long price;

	while (item && item->number != number)
		item = sharc_cursor_follow(&cursor,
					   number < item->number ? &item->lower : &item->higher);
	price = item ? item->price : -1;
	sharc_cursor_clear(&cursor);
	return price;
}

static _Noreturn void search(struct catalog *catalog, int reader)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		long number = catalog->searches[reader]++ % ITEMS;

		if (price_of(catalog, number) % ITEMS != number)
			errx(1, "item %ld has the wrong price", number);
	}
}

static struct catalog *new_catalog(sharc_heap *heap)
{
	const struct sharc_class_desc item = {
		.name = "item",
		.size = sizeof(struct item),
		.strong = (size_t[]){ offsetof(struct item, lower), offsetof(struct item, higher) },
		.n_strong = 2,
		.flags = SHARC_CLASS_READ_MOSTLY,
	};
	const struct sharc_class_desc catalog = {
		.name = "catalog",
		.size = sizeof(struct catalog),
		.strong = (size_t[]){ offsetof(struct catalog, root) },
		.n_strong = 1,
	};
	const sharc_class *catalog_class;

	check(sharc_class_define(heap, &item, &item_class));
	check(sharc_class_define(heap, &catalog, &catalog_class));
	return sharc_new(catalog_class);
}

int main(void)
{
	struct catalog *catalog;
	struct sharc_stats stats;
	pid_t readers[READERS];
	sharc_heap *heap;
	int status;

	check(sharc_open(NULL, 0, NULL, &heap));
	catalog = new_catalog(heap);
	if (!catalog)
		errx(1, "%s", sharc_error());
	build(&catalog->root, 0, ITEMS - 1, 0);
	for (int i = 0; i < READERS; i++) {
		readers[i] = fork();
		if (readers[i] < 0)
			err(1, "fork");
		if (!readers[i])
			search(catalog, i);
		while (!catalog->searches[i])
			usleep(1000);
	}

	for (long edition = 1; edition <= EDITIONS; edition++)
		build(&catalog->root, 0, ITEMS - 1, edition);
	printf("after %d editions, item 7 costs %ld\n", EDITIONS, price_of(catalog, 7));

	/* Each dies in the middle of a search, and its cursor goes with it. */
	for (int i = 0; i < READERS; i++)
		if (kill(readers[i], SIGKILL) || waitpid(readers[i], &status, 0) < 0 ||
		    !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
			errx(1, "a reader has failed");
	check(sharc_sync(heap) || sharc_stats(heap, &stats));
	printf("%ju objects remain: the catalog and one edition\n", (uintmax_t)stats.objects);
	sharc_release(catalog);
	sharc_close(heap);
	return 0;
}
