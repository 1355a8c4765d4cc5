// SPDX-License-Identifier: MIT
/*
 * Fails each allocation of the core in turn, through one story.  A command that
 * fails must leave every count, field and name as it was, and work when repeated;
 * deferred work must get there all the same.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <core/class.h>
#include <core/space.h>
#include <core/window.h>

#include "rig.h"

#define NODES 80 /* past the first size of each table */
#define NEXT 0
#define BACK 8

static u64 run_raw(struct client *client, u32 op, struct sharc_cmd *cmd)
{
	int error;

	for (unsigned int rounds = 0; (error = rig_run(client, op, cmd)) == -EINPROGRESS; rounds++)
		assert_in_range(rounds, 0, 10);
	return error;
}

/* Of counts, fields, ledgers and bindings, in any order. */
static u64 digest(void)
{
	u64 fail_in = rig.fail_in, sum = 0;
	struct sharc_cmd cmd = { 0 };

	rig.fail_in = 0;
	while (!cmd.result) {
		cmd.size = SHARC_DATA_MAX;
		assert_int_equal(rig_run(NULL, SHARC_OP_SCAN, &cmd), 0);
		for (char *at = rig.data; at < rig.data + cmd.size;) {
			struct sharc_item *item = (struct sharc_item *)at;
			u64 hash = item->kind;

			/* A flag such as has_assoc may stay set. */
			if (item->kind == SHARC_ITEM_OBJECT)
				item->words[1] = 0;
			for (u32 i = 0; i < item->length; i++)
				hash = (hash ^ item->words[i]) * 0x9e3779b97f4a7c15;
			sum += item->kind >= SHARC_ITEM_PROCESS ? hash ^ hash >> 32 : 0;
			at = (char *)&item->words[item->length];
		}
	}
	rig.fail_in = fail_in;
	return sum;
}

static struct sharc_cmd run(struct client *client, u32 op, struct sharc_cmd cmd, const void *data)
{
	u64 before = rig.fail_in && rig.fail_in < 8 ? digest() : 0, had = rig.fail_in;

	cmd.thread = 1;
	for (;;) {
		struct sharc_cmd copy = cmd;
		int error;

		if (data)
			memcpy(rig.data, data, cmd.size);
		error = (int)run_raw(client, op, &copy);
		if (!error) {
			*rig_word(client->ledger, RECORD_WORD(1, busy)) = 0;
			return copy;
		}
		assert_int_equal(error, -ENOMEM);
		assert_true(had && !rig.fail_in);
		if (before)
			assert_int_equal(digest(), before);
		had = 0;
	}
}

static struct client *attach(unsigned int index, struct client *parent)
{
	u64 before = digest();

	if (rig_attach(index, parent)) {
		assert_int_equal(digest(), before);
		assert_int_equal(rig_attach(index, parent), 0);
	}
	*rig_word(rig.clients[index]->ledger, offsetof(struct sharc_ledger, threads)) = 1;
	return rig.clients[index];
}

static u64 *isa_at(u64 object)
{
	return rig_word(rig.heap.arena, SHARC_ISA_OF(object));
}

static void raise_count(struct client *client, u64 object)
{
	if (*isa_at(object) >> 62 == 3)
		run(client, SHARC_OP_SPILL, (struct sharc_cmd){ .object = object }, NULL);
	*isa_at(object) = (*isa_at(object) + (1ULL << 62)) | SHARC_ISA_SHARED;
}

static u64 new_node(struct client *client, u64 class)
{
	u64 object =
		run(client, SHARC_OP_LARGE, (struct sharc_cmd){ .key = class, .value = 16 }, NULL)
			.object;

	*rig_word(client->ledger, SHARC_ENTRY_OF(object)) = SHARC_ENTRY_PAID_ONE;
	return object;
}

static void store_weak(struct client *client, u64 field, u64 object)
{
	u64 *tail = rig_word(client->ledger, RECORD_WORD(1, tail));
	struct sharc_post *ring = (struct sharc_post *)rig_word(client->ledger, SHARC_RING_OF(1));

	*isa_at(object) |= SHARC_ISA_SHARED | SHARC_ISA_WEAKLY_REFERENCED;
	ring[*tail / 2] = (struct sharc_post){ .field = field, .new = object };
	*rig_word(rig.heap.arena, field) = object;
	*tail += 2;
	run(client, SHARC_OP_FLUSH, (struct sharc_cmd){ 0 }, NULL);
}

static u64 define_node(struct client *client)
{
	union {
		struct sharc_class_def def;
		char room[sizeof(struct sharc_class_def) + 8];
	} node = { .def = { .size = 16, .n_fields = 2, .name = "node" } };

	memcpy(node.room + sizeof(node.def),
	       (u32[]){ NEXT + SHARC_FIELD_STRONG, BACK + SHARC_FIELD_WEAK }, 8);
	return run(client, SHARC_OP_CLASS, (struct sharc_cmd){ .size = sizeof(node) }, &node)
		.result;
}

static void assert_sound_with(struct client *client, u64 objects)
{
	while (run(client, SHARC_OP_SYNC, (struct sharc_cmd){ 0 }, NULL).result)
		rig.now += 100;
	if (run(client, SHARC_OP_CHECK, (struct sharc_cmd){ .size = 256 }, NULL).size)
		fail_msg("%s", rig.data);
	run(client, SHARC_OP_STATS, (struct sharc_cmd){ .size = sizeof(struct sharc_counters) },
	    NULL);
	assert_int_equal(((struct sharc_counters *)rig.data)->objects, objects);
}

static void build_graph(struct client *client, u64 class, u64 target)
{
	for (char i = 1; i <= NODES; i++) {
		u64 node = new_node(client, class);

		raise_count(client, target);
		*rig_word(rig.heap.arena, node + NEXT) = target;
		store_weak(client, node + BACK, i % 2 ? target : node);
		run(client, SHARC_OP_PUBLISH,
		    (struct sharc_cmd){ .flags = SHARC_BIND_WEAK, .value = node, .size = 1 }, &i);
		if (i % 16)
			continue;
		run(client, SHARC_OP_ASSOCIATE,
		    (struct sharc_cmd){ .object = node, .value = target }, NULL);
		run(client, SHARC_OP_ID, (struct sharc_cmd){ .object = node }, NULL);
		run(client, SHARC_OP_WATCH,
		    (struct sharc_cmd){ .flags = SHARC_WATCH_DEATH, .object = node }, NULL);
		raise_count(client, node);
		*rig_word(client->ledger, SHARC_ENTRY_OF(node)) += SHARC_ENTRY_PAID_ONE;
	}
}

static void tell_story(void)
{
	struct client *survivor = attach(0, NULL), *maker = attach(1, NULL), *child;
	u64 class = define_node(maker), watcher = new_node(survivor, class);
	u64 target = new_node(maker, class);

	run(maker, SHARC_OP_PAGES, (struct sharc_cmd){ .value = 2 }, NULL);
	store_weak(survivor, watcher + BACK, target);
	build_graph(maker, class, target);
	child = attach(2, maker);
	/* It dies between raising a count and recording the reference. */
	raise_count(maker, target);
	*rig_word(maker->ledger, RECORD_WORD(1, busy)) = target;
	client_died(maker);
	assert_sound_with(survivor, NODES + 2);
	assert_int_equal(*rig_word(rig.heap.arena, watcher + BACK), target);
	client_died(child);
	assert_sound_with(survivor, 1);
	assert_int_equal(*rig_word(rig.heap.arena, watcher + BACK), 0);
}

static void each_allocation_can_fail(void **state)
{
	u64 failing = 0;

	do {
		rig.fail_in = ++failing;
		if (!rig_start(2, 1 << 24))
			tell_story();
		rig_end();
	} while (!rig.fail_in);
	assert_in_range(failing, 2 * NODES, UINT32_MAX);
	print_message("failed each of %llu allocations\n", failing - 1);
}

static void die_in_the_gate(struct client *client, u64 object)
{
	*rig_word(client->ledger, RECORD_WORD(1, busy)) = object;
	client_died(client);
	heap_work(&rig.heap);
}

/* While one recount waits, its object is freed, and the block's next object needs one too. */
static void a_reused_block_is_recounted_again(void **state)
{
	struct client *survivor, *first, *second;
	u64 object, fresh;

	rig.fail_in = 0;
	assert_int_equal(rig_start(2, 1 << 24), 0);
	survivor = attach(0, NULL);
	first = attach(1, NULL);
	second = attach(2, NULL);
	object = new_node(survivor, 0);
	fresh = *isa_at(object) |= SHARC_ISA_SHARED;
	*rig_word(survivor->ledger, RECORD_WORD(1, busy)) = object;
	die_in_the_gate(first, object);
	assert_true(*isa_at(object) & SHARC_ISA_FROZEN);

	*isa_at(object) = fresh;
	*rig_word(survivor->ledger, RECORD_WORD(1, busy)) = 0;
	raise_count(second, object);
	die_in_the_gate(second, object);
	assert_sound_with(survivor, 1);
	rig_end();
}

static void a_lasting_shortage_holds_nobody_up(void **state)
{
	struct client *survivor, *first, *second;
	u64 object;

	assert_int_equal(rig_start(2, 1 << 24), 0);
	survivor = attach(0, NULL);
	second = attach(2, NULL);
	first = attach(1, NULL);
	object = new_node(survivor, 0);
	raise_count(first, object);
	rig.starved = true;
	die_in_the_gate(first, object);
	client_died(second);
	assert_int_equal((int)run_raw(survivor, SHARC_OP_SYNC, &(struct sharc_cmd){ 0 }), -ENOMEM);
	assert_null(rig.clients[2]);
	rig.starved = false;
	assert_sound_with(survivor, 1);
	assert_int_equal(*isa_at(object) >> 62, 1);
	rig_end();
}

/* Its owner may claim and fill one part while the host counts the other. */
static void a_live_owners_page_is_not_counted(void **state)
{
	struct client *owner, *passer;
	u64 unit, *hint;

	assert_int_equal(rig_start(2, 1 << 24), 0);
	owner = attach(0, NULL);
	passer = attach(1, NULL);
	unit = run(owner, SHARC_OP_PAGES, (struct sharc_cmd){ .value = 1 }, NULL).object;
	hint = rig_word(rig.heap.arena, sharc_hint_of(unit));
	*hint = *hint % SHARC_HINT_FREE_ONE | (u64)owner->id << SHARC_HINT_OWNER_SHIFT;
	*isa_at(unit_start(unit) + SHARC_HEADER_SIZE) =
		sharc_isa_new(class_at(&rig.heap, 0)->layout, 0, owner->id, 2);
	die_in_the_gate(passer, unit_start(unit) + 48);
	assert_int_equal(sharc_hint_owner(*hint), owner->id);
	assert_int_equal(sharc_hint_free(*hint), sharc_hint_capacity(*hint));
	rig_end();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_block_is_recounted_again),
		cmocka_unit_test(a_lasting_shortage_holds_nobody_up),
		cmocka_unit_test(a_live_owners_page_is_not_counted),
		cmocka_unit_test(each_allocation_can_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
