// SPDX-License-Identifier: MIT
/*
 * Threads that keep the rules; see honest.h.  Their objects have two strong fields, their
 * age, and a weak field.  A strong one names only an older object, so that there is no cycle.
 */
#include <core/count.h>
#include <core/ledger.h>

#include "honest.h"

#define AGE 16 /* tagged, since it is in a tail of weak fields */
#define WEAK 24
#define PAIRS 2

static struct sharc_cursor_pair *pair_of(const struct move *move)
{
	return &actor_record(move->client, move->thread)->cursors[move->choice / 2 % PAIRS];
}

static u64 *held(const struct move *move, u64 object)
{
	return object ? actor_find(move->client, move->thread, object) : NULL;
}

/* A field of the object if the thread holds it, or else of what its cursor is on; or NULL. */
static u64 *field_of(const struct move *move, u64 *holder)
{
	*holder = held(move, move->object) ? move->object : pair_of(move)->present;
	return *holder ? arena_word(*holder + move->choice % 2 * 8ULL) : NULL;
}

static void step(const struct move *move)
{
	u64 holder, *field = field_of(move, &holder), bits = field ? *field : 0;

	if (bits && sharc_isa_live(*isa_at(bits)) && sharc_isa_guarded(*isa_at(bits)))
		*pair_of(move) = (struct sharc_cursor_pair){ bits, bits };
}

static u64 make(const struct move *move)
{
	static const u32 fields[] = { SHARC_FIELD_STRONG, 8 + SHARC_FIELD_STRONG };
	static u64 age;
	u32 flags = move->choice % 4 ? SHARC_LAYOUT_READ_MOSTLY : 0;
	int class = actor_define(move->client, flags ? "read" : "plain", flags | SHARC_FIELD_WEAK,
				 fields);
	struct sharc_cmd cmd = { .thread = move->thread, .key = class, .value = WEAK + 8 };
	struct sharc_record *record = actor_record(move->client, move->thread);

	if (class < 0 || rig_run(move->client, SHARC_OP_LARGE, &cmd))
		return 0;
	*arena_word(cmd.object + AGE) = SHARC_TAGGED | ++age;
	actor_hold(move->client, move->thread, cmd.object);
	record->busy[0] = 0;
	return cmd.object;
}

static void store(const struct move *move)
{
	u64 holder, *field = field_of(move, &holder), old, new = 0;

	if (!field)
		return;
	if (held(move, move->other) && *arena_word(move->other + AGE) < *arena_word(holder + AGE) &&
	    !count_raise(&rig.heap, move->other, 1))
		new = move->other;
	old = *field;
	*field = new;
	if (old)
		count_lower(&rig.heap, old, 1);
}

static void store_weak(const struct move *move)
{
	struct sharc_post post = { .new = move->other };
	u64 holder;

	if (!field_of(move, &holder) || !held(move, post.new) ||
	    object_mark(&rig.heap, post.new, SHARC_ISA_SHARED | SHARC_ISA_WEAKLY_REFERENCED))
		return;
	post.field = holder + WEAK;
	post.old = *arena_word(post.field);
	*arena_word(post.field) = post.new;
	actor_post(move->client, move->thread, post);
}

/* Takes on the finalizer of a class, runs those that are due, and leaves the rest to the host. */
static void finalize(const struct move *move)
{
	struct sharc_cmd cmd = { .size = SHARC_ADOPT_BATCH * sizeof(u64) };

	rig_run(move->client, SHARC_OP_FINALIZER,
		&(struct sharc_cmd){ .key = 1 + move->choice % 2 });
	if (rig_run(move->client, SHARC_OP_ADOPT, &cmd))
		return;
	for (u32 i = 0; i < cmd.size / sizeof(u64); i++) {
		u64 object = ((u64 *)rig.data)[i];

		*isa_at(object) |= SHARC_ISA_FINALIZED;
		actor_post(move->client, move->thread, (struct sharc_post){ .old = object });
	}
}

/* A new object takes the place of @move's, and has the thread's reference to it. */
static u64 push(const struct move *move)
{
	u64 object = make(move), *slot = held(move, move->object);

	if (object && slot && object != move->object && !count_raise(&rig.heap, move->object, 1)) {
		u64 paid = sharc_entry_paid(*slot);

		*arena_word(object + move->choice / 4 % 2 * 8ULL) = move->object;
		*slot = 0;
		count_lower(&rig.heap, move->object, paid);
	}
	return object;
}

static void retain(const struct move *move)
{
	u64 entry = sharc_entry(ACTOR_BASE + move->object + move->choice / 4 % 2, 2,
				move->choice % 8 == 1, 0);

	if (held(move, move->object) &&
	    !count_raise(&rig.heap, move->object, sharc_entry_paid(entry)))
		actor_place(move->client, 1 + move->choice % HONEST_THREADS, entry);
}

static void release(const struct move *move)
{
	u64 *slot = held(move, move->object), paid = slot ? sharc_entry_paid(*slot) : 0;

	if (!paid)
		return;
	*slot = 0;
	count_lower(&rig.heap, move->object, paid);
}

/* Between raising a count and recording the reference. */
static void die_in_the_gate(const struct move *move)
{
	if (!held(move, move->object) || count_raise(&rig.heap, move->object, 1))
		return;
	actor_record(move->client, move->thread)->mark = move->object;
	client_died(move->client);
}

static u64 move_counts(unsigned int kind, const struct move *move)
{
	if (kind < 5)
		return make(move);
	if (kind < 8)
		return push(move);
	if (kind == 8)
		finalize(move);
	else if (kind == 9)
		store_weak(move);
	else if (kind == 10)
		store(move);
	else if (kind == 11)
		retain(move);
	else if (kind < 15)
		release(move);
	else
		die_in_the_gate(move);
	return 0;
}

u64 honest_move(unsigned int kind, const struct move *move)
{
	u64 made = 0;

	if (move->client->dead)
		return 0;
	if (kind < 2) {
		step(move);
	} else if (kind == 2) {
		*pair_of(move) = (struct sharc_cursor_pair){ 0 };
	} else if (kind == 3) {
		actor_resize(move->client, move->thread,
			     ACTOR_MAX_ORDER -
				     move->choice % (ACTOR_MAX_ORDER - SHARC_TABLE_MIN_ORDER + 1));
	} else {
		/* Here the core stands in for the library, whose thread does one thing at a time. */
		u64 meddle_in = rig.meddle_in;

		rig.meddle_in = 0;
		made = move_counts(kind, move);
		windows_close(&rig.heap);
		rig.meddle_in = meddle_in;
	}
	return made;
}

static u64 cursor_at(struct client *client, unsigned int index)
{
	return actor_record(client, 1 + index / PAIRS)->cursors[index % PAIRS].present;
}

void honest_verify(void)
{
	struct client *client;

	require(!rig.heap.damage);
	for_each_client(&rig.heap, client) {
		for (unsigned int i = 0; !client->dead && i < HONEST_THREADS * PAIRS; i++)
			require(!cursor_at(client, i) ||
				sharc_isa_guarded(*isa_at(cursor_at(client, i))));
	}
}

void honest_verify_fork(struct client *parent, struct client *child)
{
	for (unsigned int i = 0; i < HONEST_THREADS * PAIRS; i++)
		require(cursor_at(child, i) == cursor_at(parent, i));
}

static void settle_and_check(void)
{
	struct sharc_cmd cmd = { .size = 256 };

	for (int i = 0; i < 3; i++) {
		rig.now += 3000;
		heap_work(&rig.heap);
	}
	require(!rig_run(NULL, SHARC_OP_CHECK, &cmd));
	fprintf(stderr, "%.*s", (int)cmd.size, rig.data);
	require(!cmd.size);
}

void honest_finish(void)
{
	struct client *client;

	rig.fail_in = 0;
	rig.meddle_in = 0;
	settle_and_check();
	honest_verify();
	for_each_client(&rig.heap, client)
		client_died(client);
	settle_and_check();
	require(!rig.heap.span_units);
}
