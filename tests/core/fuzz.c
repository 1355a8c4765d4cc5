// SPDX-License-Identifier: MIT
/*
 * A libFuzzer target: commands from any role, scribbles, deaths and failing allocations.
 * In half of the inputs the clients keep the rules, and then the heap has to stay exact.
 */
#include <core/class.h>
#include <core/ledger.h>

#include "honest.h"

#define KNOWN 8

struct input {
	const u8 *bytes;
	size_t left;
	u64 known[KNOWN]; /* objects that the host has spoken of */
	unsigned int learned;
	struct standing standing; /* of the session that gives the commands */
	bool honest;
};

static struct input *running;

static u8 take_byte(struct input *input)
{
	return input->left ? (input->left--, *input->bytes++) : 0;
}

/* Mostly something that could be right, since the rest is refused at once. */
static u64 take_word(struct input *input)
{
	u8 shape = take_byte(input);
	u64 word = input->known[shape % KNOWN];

	switch (shape / 32) {
	case 0:
		return shape;
	case 1:
		return word + (s64)(signed char)take_byte(input) * 8;
	case 2:
		return (u64)take_byte(input) << shape % 32 * 2;
	case 3:
		for (int i = 0; i < 8; i++)
			word = word << 8 | take_byte(input);
		return word;
	case 4:
		return -(u64)(shape % 32);
	default:
		return word;
	}
}

static void learn(struct input *input, u64 object)
{
	input->known[input->learned++ % KNOWN] = object;
}

static u32 make_class(struct input *input)
{
	struct sharc_class_def *def = memset(rig.data, 0, sizeof(*def));
	u8 shape = take_byte(input);

	def->name[0] = (char)take_byte(input);
	def->size = take_word(input);
	def->flags = take_byte(input);
	def->super = shape & 3;
	def->stride = (u32[]){ 0, 1, 8, 16 }[shape >> 2 & 3];
	def->n_fields = shape >> 4 & 3;
	for (u32 i = 0; i < def->n_fields; i++)
		def->fields[i] = take_byte(input);
	return sizeof(*def) + def->n_fields * sizeof(u32);
}

static void run_command(struct input *input, struct client *client, u32 op)
{
	const struct command *command = command_find(op);
	u8 shape = take_byte(input);
	struct sharc_cmd cmd = {
		.flags = shape & 0xf & command->flags,
		.thread = shape >> 6,
		.object = take_word(input),
		.value = take_word(input),
		.key = take_word(input),
		.size = command->min_size,
	};

	if (op == SHARC_OP_CLASS)
		cmd.size = make_class(input);
	else if (command->traits & COMMAND_IN)
		rig.data[0] = (char)(shape >> 4 & 3);
	/* The trace's buffer takes longer to make than a hundred inputs. */
	if (op == SHARC_OP_LOG && take_word(input) != 0x7472616365)
		cmd.flags = 0;
	if (rig_run_as(input->standing, client, op, &cmd))
		return;
	if (op == SHARC_OP_LARGE)
		learn(input, cmd.object);
	else if (op == SHARC_OP_PAGES)
		learn(input, unit_start(cmd.object) + SHARC_HEADER_SIZE);
}

static void scribble_ledger(struct client *client, u64 offset, u64 value)
{
	*rig_word(client->ledger, offset % rig.heap.config.ledger_size & ~7ULL) = value;
}

enum {
	HARMS = 12,
	QUIET_HARMS = HARMS - 2 /* the others punch what the core may have a window on */
};

/* What a library does, or nearly. */
static void harm(struct input *input, struct client *client, unsigned int kind)
{
	u8 choice = take_byte(input);
	u32 thread = 1 + choice % HONEST_THREADS;
	u64 object = take_word(input) % rig.heap.config.arena_size, value = take_word(input);
	struct sharc_record *record = actor_record(client, thread);

	switch (kind) {
	case 0:
		*arena_word(object) = value;
		return;
	case 1:
		*isa_at(object) ^= 1ULL << value % 64;
		return;
	case 2:
		*arena_word(SHARC_AUX_OF(object)) = 32;
		*isa_at(object) = sharc_isa_new(class_at(&rig.heap, value)->layout, value % 4,
						client->id, rig.heap.config.rc_bits);
		return actor_hold(client, thread, object);
	case 3:
		return actor_place(client, thread,
				   (ACTOR_BASE + object + choice / 16) ^ value << 48);
	case 4:
		return scribble_ledger(client, take_byte(input) * 8ULL, value);
	case 5:
		return scribble_ledger(
			client, SHARC_RECORD_OF(thread) + choice / 4 * 8ULL,
			choice & 2 ? value : value ^ actor_record(client, 1 + object % 3)->table);
	case 6:
		return actor_post(client, thread,
				  (struct sharc_post){ object, value, take_word(input) });
	case 7:
		record->busy[value % 2] = object;
		return;
	case 8:
		record->cursors[choice / 16] = (struct sharc_cursor_pair){ object, value };
		return;
	case 9:
		*arena_word(sharc_hint_of(unit_of(object) % 64)) = value;
		return;
	case 10:
		return rig_punch(client->ledger, (choice & 4 ? record->table : value) %
							 rig.heap.config.ledger_size);
	default:
		rig_punch(rig.heap.arena, object);
	}
}

static u64 recent(const struct input *input, unsigned int age)
{
	return input->known[(input->learned - 1 - age) % KNOWN];
}

static void behave(struct input *input, struct client *client, unsigned int kind)
{
	u8 byte = take_byte(input);
	/* Mostly the same thread and the latest objects, so that moves build on each other. */
	const struct move move = { client, byte >> 6 ?: 1, recent(input, byte % 4),
				   recent(input, byte / 4 % KNOWN), take_byte(input) };
	u64 made = honest_move(kind, &move);

	if (made)
		learn(input, made);
}

/* A client's thread runs while the core is at work. */
static void meddle(void)
{
	u8 byte = take_byte(running);
	struct client *client = rig.clients[byte / 64];

	if (client && (running->honest || byte & 32))
		behave(running, client, byte % HONEST_QUIET_MOVES);
	else if (client)
		harm(running, client, byte % 32 % QUIET_HARMS);
	rig.meddle_in = byte / 4 % 4;
}

static void attach(struct input *input, unsigned int index, struct client *parent)
{
	/* A parent's threads stand still. */
	if (input->honest)
		rig.meddle_in = 0;
	if (!rig_attach(index, parent) && parent && input->honest)
		honest_verify_fork(parent, rig.clients[index]);
}

static void command_honestly(struct client *client, u8 choice)
{
	static const u32 ops[] = { SHARC_OP_SYNC, SHARC_OP_SYNC,  SHARC_OP_WAIT, SHARC_OP_DIVERT,
				   SHARC_OP_TRIM, SHARC_OP_STATS, SHARC_OP_SCAN, SHARC_OP_DUMP };
	u32 op = ops[choice % ARRAY_SIZE(ops)];

	rig_run(client, op,
		&(struct sharc_cmd){ .value = op == SHARC_OP_DIVERT && choice & 8,
				     .size = command_find(op)->min_size });
}

static void disturb(struct input *input, struct client *client, unsigned int kind)
{
	if (kind == 0) {
		client_died(client);
	} else if (kind == 1) {
		rig.fail_in = take_byte(input) % 8;
	} else if (kind == 2) {
		rig.meddle_in = take_byte(input) % 32;
	} else if (kind == 3) {
		command_honestly(client, take_byte(input));
	} else {
		rig.now += (u64[]){ 0, 1, 60, 3000 }[kind - 4];
		heap_work(&rig.heap);
	}
}

static void misbehave(struct input *input, struct client *client, unsigned int kind)
{
	u8 byte;

	if (kind < HARMS) {
		harm(input, client, kind);
	} else if (kind == HARMS) {
		byte = take_byte(input);
		input->standing = (struct standing){ 1 << byte % 64 % 6, byte & 64, byte & 128 };
	} else if (kind == HARMS + 1) {
		client_listen(client);
	} else {
		run_command(input, client, take_byte(input) % SHARC_OPS);
	}
}

static void act(struct input *input)
{
	u8 byte = take_byte(input), action = byte % 64;
	struct client *client = rig.clients[byte / 64];

	if (!client)
		attach(input, byte / 64, rig.clients[action % RIG_CLIENTS]);
	else if (action % 32 < HONEST_MOVES && (action < 32 || input->honest))
		behave(input, client, action % 32);
	else if (action < 24 || input->honest)
		disturb(input, client, action % 8);
	else
		misbehave(input, client, action - 24);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct input input = { .bytes = bytes, .left = size, .standing.role = ROLE_CLIENT };
	u8 shape = take_byte(&input);

	input.honest = shape & 128;
	running = &input;
	rig.meddle = meddle;
	rig.fail_in = 0;
	rig_start(2 + shape % 32 % 18, (shape & 64 ? 12 : 3) * SHARC_UNIT_SIZE);
	while (input.left) {
		act(&input);
		if (input.honest)
			honest_verify();
	}
	if (input.honest)
		honest_finish();
	rig_end();
	return 0;
}
