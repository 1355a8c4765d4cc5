// SPDX-License-Identifier: MIT
/* A client's side of its ledger; see actor.h. */
#include <core/ledger.h>

#include "actor.h"

static u64 *ledger_word(struct client *client, u64 offset)
{
	return rig_word(client->ledger, offset % rig.heap.config.ledger_size);
}

/* Each thread has two places for its table, after all records. */
static u64 table_of(u32 thread, u64 moves, u32 order)
{
	return SHARC_RECORD_OF(SHARC_MAX_THREADS + 1 + 4 * thread + moves % 2 * 2) | order;
}

static u64 slots_in(u64 table)
{
	return 1ULL << MIN(table & SHARC_TABLE_ORDER, ACTOR_MAX_ORDER);
}

static u64 offset_of(u64 table, u64 slot)
{
	return SHARC_RECORD_OF(table >> SHARC_PARCEL_SHIFT) + slot % slots_in(table) * sizeof(u64);
}

struct sharc_record *actor_record(struct client *client, u32 thread)
{
	struct sharc_record *record = (void *)ledger_word(client, SHARC_RECORD_OF(thread));
	u64 *link = ledger_word(client, LEDGER_WORD(first)), before = 0;

	if (record->table)
		return record;
	*ledger_word(client, LEDGER_WORD(base)) = ACTOR_BASE;
	record->table = table_of(thread, record->moves, SHARC_TABLE_MIN_ORDER);
	while (*link > before && *link < thread) {
		before = *link;
		link = ledger_word(client, RECORD_WORD(before, following));
	}
	if (*link != thread) {
		record->following = *link;
		*link = thread;
	}
	return record;
}

u64 *actor_find(struct client *client, u32 thread, u64 object)
{
	const struct sharc_record *record = actor_record(client, thread);
	u64 address = ACTOR_BASE + object;

	for (u64 probe = 0; probe < MIN(record->probes, SHARC_MAX_PROBES); probe++) {
		u64 *slot =
			ledger_word(client, offset_of(record->table, sharc_probe(address, probe)));

		if (sharc_entry_address(*slot) == address)
			return slot;
	}
	return NULL;
}

/* Gives the probes that it took. */
static u64 place_in(struct client *client, u64 table, u64 entry)
{
	for (u64 probe = 0; probe < SHARC_MAX_PROBES; probe++) {
		u64 index = sharc_probe(sharc_entry_address(entry), probe) % slots_in(table);
		u64 *slot = ledger_word(client, offset_of(table, index));

		if (index && !*slot) {
			*slot = entry;
			return probe + 1;
		}
	}
	return 0;
}

void actor_place(struct client *client, u32 thread, u64 entry)
{
	struct sharc_record *record = actor_record(client, thread);
	u64 probes = place_in(client, record->table, entry);

	record->probes = MAX(record->probes, probes);
}

void actor_hold(struct client *client, u32 thread, u64 object)
{
	actor_place(client, thread, sharc_entry(ACTOR_BASE + object, 1, false, 0));
}

/* It wipes the old table instead of punching it, since the core may have a window there. */
void actor_resize(struct client *client, u32 thread, u32 order)
{
	struct sharc_record *record = actor_record(client, thread);
	u64 old = record->table, at = offset_of(old, 0), end = at + slots_in(old) * sizeof(u64);

	record->table = table_of(thread, ++record->moves, order);
	record->probes = 0;
	for (; (at = host_next_data(client->ledger, at)) < end; at += HOST_WINDOW) {
		u64 *words = ledger_word(client, at);

		for (size_t i = 0; i < HOST_WINDOW / sizeof(u64); i++) {
			u64 entry = words[i];

			if (entry) {
				words[i] = 0;
				actor_place(client, thread, entry);
			}
		}
	}
}

void actor_post(struct client *client, u32 thread, struct sharc_post post)
{
	struct sharc_record *record = actor_record(client, thread);
	u64 at = SHARC_RING_OF(thread) + record->tail / 2 % SHARC_RING_POSTS * sizeof(post);

	*ledger_word(client, at + offsetof(struct sharc_post, field)) = post.field;
	*ledger_word(client, at + offsetof(struct sharc_post, old)) = post.old;
	*ledger_word(client, at + offsetof(struct sharc_post, new)) = post.new;
	record->tail += 2;
}

int actor_define(struct client *client, const char *name, u32 flags, const u32 fields[2])
{
	struct sharc_class_def *def = (void *)rig.data;
	struct sharc_cmd cmd = { .size = sizeof(*def) + 2 * sizeof(u32) };

	*def = (struct sharc_class_def){ .size = 16, .flags = flags, .n_fields = 2 };
	def->stride = flags & SHARC_LAYOUT_TAIL ? 8 : 0;
	snprintf(def->name, sizeof(def->name), "%s", name);
	memcpy(def->fields, fields, 2 * sizeof(u32));
	return rig_run(client, SHARC_OP_CLASS, &cmd) ?: (int)cmd.result;
}
