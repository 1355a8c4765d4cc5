// SPDX-License-Identifier: MIT
/* The steps of a test on the rig; see steps.h. */
#include "steps.h"

u64 run_raw(struct client *client, u32 op, struct sharc_cmd *cmd)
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

struct sharc_cmd run(struct client *client, u32 op, struct sharc_cmd cmd, const void *data)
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

struct client *attach(unsigned int index, struct client *parent)
{
	u64 before = digest();

	if (rig_attach(index, parent)) {
		assert_int_equal(digest(), before);
		assert_int_equal(rig_attach(index, parent), 0);
	}
	actor_record(rig.clients[index], 1);
	return rig.clients[index];
}

void raise_count(struct client *client, u64 object)
{
	if (*isa_at(object) >> 62 == 3)
		run(client, SHARC_OP_SPILL, (struct sharc_cmd){ .object = object }, NULL);
	*isa_at(object) = (*isa_at(object) + (1ULL << 62)) | SHARC_ISA_SHARED;
}

u64 new_node(struct client *client, u64 class)
{
	u64 object =
		run(client, SHARC_OP_LARGE, (struct sharc_cmd){ .key = class, .value = 16 }, NULL)
			.object;

	actor_hold(client, 1, object);
	return object;
}

void store_weak(struct client *client, u64 field, u64 object)
{
	*isa_at(object) |= SHARC_ISA_SHARED | SHARC_ISA_WEAKLY_REFERENCED;
	*arena_word(field) = object;
	actor_post(client, 1, (struct sharc_post){ .field = field, .new = object });
	run(client, SHARC_OP_FLUSH, (struct sharc_cmd){ 0 }, NULL);
}

u64 define_node(struct client *client, u32 flags)
{
	const u32 fields[] = { NEXT + SHARC_FIELD_STRONG, BACK + SHARC_FIELD_WEAK };
	char name[16];
	int number;

	sprintf(name, "node%x", flags);
	number = actor_define(client, name, flags, fields);
	if (number == -ENOMEM)
		number = actor_define(client, name, flags, fields);
	assert_in_range(number, 1, SHARC_MAX_CLASSES);
	return number;
}

void stand_on(struct client *client, u32 thread, u64 object)
{
	actor_record(client, thread)->cursors[0] = (struct sharc_cursor_pair){ object, object };
}

void assert_sound_with(struct client *client, u64 objects)
{
	while (run(client, SHARC_OP_SYNC, (struct sharc_cmd){ 0 }, NULL).result)
		rig.now += 100;
	if (run(client, SHARC_OP_CHECK, (struct sharc_cmd){ .size = 256 }, NULL).size)
		fail_msg("%s", rig.data);
	run(client, SHARC_OP_STATS, (struct sharc_cmd){ .size = sizeof(struct sharc_counters) },
	    NULL);
	assert_int_equal(((struct sharc_counters *)rig.data)->objects, objects);
}
