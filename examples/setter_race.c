// SPDX-License-Identifier: MIT
/*
 * Two threads set one nonatomic property, which is a bug.  Short strings hide
 * it, because they are tagged and nothing releases them.  With long ones, both
 * setters would release the same old string; sharc reports the loser instead.
 */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include <sharc.h>

struct person {
	sharc_strong name;
};

struct race {
	const char *text;
	unsigned int policy;
	unsigned long rounds;
};

static struct person *person;
static atomic_bool reported;

static void report(const struct sharc_misuse *misuse)
{
	if (!atomic_exchange(&reported, true))
		printf("  %s: %s\n", misuse->operation, misuse->cause);
}

static void *set_names(void *argument)
{
	const struct race *race = argument;

	for (unsigned long i = 0; i < race->rounds && !reported; i++) {
		SHARC_AUTO void *name = sharc_string(race->text, sharc_heap_of(person));

		if (!name || (sharc_set(&person->name, name, race->policy) && !reported))
			errx(1, "%s", sharc_error());
	}
	return NULL;
}

static void run(const char *title, struct race race)
{
	pthread_t other;

	printf("%s:\n", title);
	reported = false;
	if (pthread_create(&other, NULL, set_names, &race))
		errx(1, "cannot start a thread");
	set_names(&race);
	pthread_join(other, NULL);
	if (!reported)
		printf("  no report\n");
}

int main(void)
{
	const struct sharc_class_desc desc = {
		.name = "person",
		.size = sizeof(struct person),
		.strong = (size_t[]){ offsetof(struct person, name) },
		.n_strong = 1,
	};
	const sharc_class *cls;
	sharc_heap *heap;

	if (sharc_open(NULL, 0, NULL, &heap) || sharc_class_define(heap, &desc, &cls))
		errx(1, "%s", sharc_error());
	person = sharc_new(cls);
	if (!person)
		errx(1, "%s", sharc_error());
	sharc_set_misuse_handler(report);

	run("nonatomic, tagged strings", (struct race){ "Ada", SHARC_COPY, 20000 });
	/* This one goes on until the threads collide. */
	run("nonatomic, heap strings", (struct race){ "Ada Lovelace", SHARC_COPY, -1ul });
	run("atomic, heap strings",
	    (struct race){ "Ada Lovelace", SHARC_COPY | SHARC_ATOMIC, 20000 });

	sharc_release(person);
	if (sharc_check(heap))
		errx(1, "%s", sharc_error());
	printf("every count is exact\n");
	sharc_close(heap);
	return 0;
}
