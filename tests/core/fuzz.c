// SPDX-License-Identifier: MIT
/* A libFuzzer target: commands from any role, scribbles, deaths and failing allocations. */
#include <core/class.h>
#include <core/space.h>

#include "rig.h"

#define KNOWN 8

struct input {
	const u8 *bytes;
	size_t left;
	u64 known[KNOWN]; /* objects that the host has spoken of */
	unsigned int learned;
	struct standing standing; /* of the session that gives the commands */
};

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

static void scribble(struct host_file *file, u64 size, u64 offset, u64 value)
{
	*rig_word(file, offset % size & ~7ULL) = value;
}

/* What a library does, or nearly. */
static void act_as_client(struct input *input, struct client *client, u8 action)
{
	u64 arena = rig.heap.config.arena_size, ledger = rig.heap.config.ledger_size;
	u64 object = take_word(input) % arena, value = take_word(input);
	struct sharc_record *record =
		(struct sharc_record *)rig_word(client->ledger, SHARC_RECORD_OF(1));
	struct sharc_post *post;

	switch (action) {
	case 0:
		return scribble(rig.heap.arena, arena, object, value);
	case 1:
		*rig_word(rig.heap.arena, SHARC_ISA_OF(object) % arena) ^= 1ULL << value % 64;
		return;
	case 2:
		scribble(rig.heap.arena, arena, SHARC_AUX_OF(object), 32);
		scribble(client->ledger, ledger, SHARC_ENTRY_OF(object), SHARC_ENTRY_PAID_ONE);
		return scribble(rig.heap.arena, arena, SHARC_ISA_OF(object),
				sharc_isa_new(class_at(&rig.heap, value)->layout, value % 4,
					      client->id, rig.heap.config.rc_bits));
	case 3:
		return scribble(client->ledger, ledger, SHARC_ENTRY_OF(object), value);
	case 4:
		return scribble(client->ledger, ledger,
				SHARC_RECORD_OF(0) + take_byte(input) * 8ULL, value);
	case 5:
		post = (struct sharc_post *)rig_word(client->ledger, SHARC_RING_OF(1));
		post[record->tail / 2 % 128] =
			(struct sharc_post){ object, value, take_word(input) };
		record->tail += 2;
		return;
	case 6:
		record->busy[value % 2] = object;
		return;
	case 7:
		return scribble(rig.heap.arena, arena, sharc_hint_of(unit_of(object) % 64 + 32),
				value);
	default:
		rig_punch(rig.heap.arena, object);
	}
}

static void act(struct input *input)
{
	u8 byte = take_byte(input), action = byte % 64;
	struct client *client = rig.clients[byte / 64], *parent = rig.clients[(byte / 64 + 1) % 4];

	if (!client) {
		if (!rig_attach(byte / 64, byte & 1 ? parent : NULL))
			*rig_word(rig.clients[byte / 64]->ledger,
				  offsetof(struct sharc_ledger, threads)) = 3;
	} else if (action < SHARC_OPS) {
		run_command(input, client, action);
	} else if (action == 47) {
		byte = take_byte(input);
		input->standing = (struct standing){ 1 << byte % 64 % 6, byte & 64, byte & 128 };
	} else if (action < 56) {
		act_as_client(input, client, (action - SHARC_OPS) % 9);
	} else if (action < 58) {
		client_died(client);
	} else if (action == 58) {
		client_listen(client);
	} else if (action == 59) {
		rig.fail_in = take_byte(input) % 8;
	} else {
		rig.now += (u64[]){ 0, 1, 60, 3000 }[action - 60];
		heap_work(&rig.heap);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct input input = { .bytes = bytes, .left = size, .standing.role = ROLE_CLIENT };

	rig.fail_in = 0;
	rig_start(2 + take_byte(&input) % 18, 3 * SHARC_UNIT_SIZE);
	while (input.left)
		act(&input);
	rig_end();
	return 0;
}
