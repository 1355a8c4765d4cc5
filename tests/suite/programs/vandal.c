// SPDX-License-Identifier: MIT
/*
 * A bad client: `suite-vandal HEAP ROUNDS SEED [starve]`.  Its threads scribble over
 * the heap and their ledger, punch holes in both, and send the host nonsense.  With
 * "starve", a kernel allocation or copy fails in most commands.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/block.h"
#include "object/parcel.h"
#include "object/table.h"

#define VANDALS 3
#define OBJECTS 64

static sharc_heap *heap;
static struct seat *seat; /* the main thread's */
static u64 objects[OBJECTS];
static unsigned long rounds;
static bool starve;

static u64 any_word(unsigned int *seed)
{
	u64 object = objects[rand_r(seed) % OBJECTS];

	switch (rand_r(seed) % 8) {
	case 0:
		return rand_r(seed) % 8;
	case 1:
		return (u64)rand_r(seed) << 33 ^ rand_r(seed);
	case 2:
		return -(u64)(rand_r(seed) % 8);
	case 3:
		return object + (rand_r(seed) % 8 - 2) * 8;
	case 4:
		return 1ULL << rand_r(seed) % 64;
	default:
		return object;
	}
}

static __u64 *any_place(unsigned int *seed)
{
	u64 object = objects[rand_r(seed) % OBJECTS], word = rand_r(seed) % 16 * 8;

	switch (rand_r(seed) % 6) {
	case 0:
		return home_slot(&seat->table, (uintptr_t)heap->base + object);
	case 1:
		return rand_r(seed) % 4 ?
			       (__u64 *)seat->record + rand_r(seed) % (sizeof(*seat->record) / 8) :
			       (__u64 *)(heap->ledger + word);
	case 2:
		return (__u64 *)seat->ring + word / 8;
	case 3:
		return (__u64 *)(heap->base + sharc_hint_of(object >> SHARC_UNIT_SHIFT));
	default:
		return (__u64 *)(heap->base + SHARC_AUX_OF(object) + word);
	}
}

static void scribble(unsigned int *seed)
{
	__u64 *place = any_place(seed);

	if (rand_r(seed) % 200 == 0)
		madvise((void *)((uintptr_t)place & -(uintptr_t)heap->page_size), heap->page_size,
			MADV_REMOVE);
	else
		store(place,
		      rand_r(seed) % 2 ? any_word(seed) : load(place) ^ 1ULL << rand_r(seed) % 64);
}

/* Any but those that would end the session or the heap's name before the fun is over. */
static void send_nonsense(unsigned int *seed, char *data, int fail_nth)
{
	static const u32 sizes[] = { 0, 0, 0, 1, 8, 32, 72, 192, 280, 312, 4096, SHARC_DATA_MAX };
	unsigned int op = rand_r(seed) % (SHARC_OPS + 2);
	struct descriptors fds = { 0 };
	struct sharc_cmd cmd = {
		.token = heap->link.token,
		.flags = rand_r(seed) % 4 ? 0 : 1 << rand_r(seed) % 8,
		.thread = rand_r(seed) % 8 ? seat->number : any_word(seed),
		.object = any_word(seed),
		.value = any_word(seed) % (rand_r(seed) % 2 ? 100000 : ~0ULL),
		.key = rand_r(seed) % 2 ? any_word(seed) : (u64)rand_r(seed) % 3,
		.data = (uintptr_t)data,
		.size = sizes[rand_r(seed) % (sizeof(sizes) / sizeof(*sizes))],
	};

	if (op == SHARC_OP_DETACH || op == SHARC_OP_UNLINK || op == SHARC_OP_OPEN ||
	    op == SHARC_OP_CLAIM)
		return;
	if (heap->link.host == &sharc__device && rand_r(seed) % 16 == 0)
		cmd.data = any_word(seed) << 16 | 1ULL << 63;
	((__u64 *)data)[rand_r(seed) % 40] = any_word(seed);
	if (starve)
		dprintf(fail_nth, "%d", 1 + rand_r(seed) % 8);
	heap->link.host->call(&heap->link, op, &cmd, &fds);
	if (starve)
		dprintf(fail_nth, "0");
	sharc__descriptors_close(&fds);
}

static void *vandalize(void *argument)
{
	int fail_nth = starve ? open("/proc/thread-self/fail-nth", O_WRONLY | O_CLOEXEC) : -1;
	char *data = calloc(1, SHARC_DATA_MAX);
	unsigned int seed = (uintptr_t)argument;

	if (!data || (starve && fail_nth < 0))
		exit(1);
	for (unsigned long i = 0; i < rounds; i++) {
		scribble(&seed);
		send_nonsense(&seed, data, fail_nth);
		if (starve) {
			struct link link = { 0 };

			dprintf(fail_nth, "%d", 1 + rand_r(&seed) % 40);
			if (!sharc__link_open(&link, &(struct address){ .name = "starved" },
					      SHARC_OPEN_CREATE, NULL)) {
				dprintf(fail_nth, "0");
				sharc__link_call(&link, SHARC_OP_DETACH, &(struct sharc_cmd){ 0 },
						 NULL);
				sharc__link_close(&link);
			}
			dprintf(fail_nth, "0");
		}
	}
	free(data);
	return NULL;
}

static int make_objects(void)
{
	const struct sharc_class_desc desc = {
		.name = "victim",
		.size = 16,
		.strong = (const size_t[]){ 0 },
		.n_strong = 1,
		.weak = (const size_t[]){ 8 },
		.n_weak = 1,
		.tail = SHARC_TAIL_STRONG,
	};
	sharc_strong *object, *last = NULL;
	const sharc_class *cls;

	if (sharc_class_define(heap, &desc, &cls))
		return 1;
	for (int i = 0; i < OBJECTS; i++, last = object) {
		object = sharc_new_array(cls, i % 8 ? 14 : 5000);
		if (!object || sharc_store(object, last) ||
		    sharc_weak_store((sharc_weak *)object + 1, last))
			return 1;
		objects[i] = offset_in(heap, object);
	}
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t threads[VANDALS];

	if (argc < 4 || sharc_open(argv[1], 0, NULL, &heap) || make_objects())
		return 2;
	seat = must_seat_in(heap);
	rounds = strtoul(argv[2], NULL, 0);
	starve = argc > 4;
	for (uintptr_t i = 0; i < VANDALS; i++)
		if (pthread_create(&threads[i], NULL, vandalize,
				   (void *)(strtoul(argv[3], NULL, 0) * VANDALS + i)))
			return 2;
	for (int i = 0; i < VANDALS; i++)
		pthread_join(threads[i], NULL);
	/* Whatever the dice did, this much is wrong: the first unit never has an object. */
	store(&seat->ledger->base, (uintptr_t)heap->base);
	store(&seat->ledger->first, seat->number);
	store(&seat->record->table, seat->table.parcel->offset | SHARC_TABLE_MIN_ORDER);
	store(&seat->table.slots[1], sharc_entry((uintptr_t)heap->base + 64, 1000, false, 0));
	_exit(0);
}
