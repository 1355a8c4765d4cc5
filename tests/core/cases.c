// SPDX-License-Identifier: MIT
/* Orders of events that are hard to bring about on a real host, and bounds on the core's work. */
#include <core/client.h>
#include <core/count.h>

#include "steps.h"

#define HEAP_BYTES (1 << 24)
#define MANY 4096ULL
#define CASE(name) cmocka_unit_test_setup_teardown(name, start, end)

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
}

static void a_lasting_shortage_holds_nobody_up(void **state)
{
	struct client *survivor, *first, *second;
	u64 object;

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
}

/* Its owner may claim and fill one part while the host counts the other. */
static void a_live_owners_page_is_not_counted(void **state)
{
	struct client *owner, *passer;
	u64 unit, *hint;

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
}

/* A node that only a field of a new one holds.  That one is *@holder, and @client has it. */
static u64 new_child(struct client *client, u64 class, u64 *holder)
{
	u64 child = new_node(client, class);

	*holder = new_node(client, class);
	*isa_at(child) |= SHARC_ISA_SHARED;
	*actor_find(client, 1, child) = 0;
	*arena_word(*holder + NEXT) = child;
	return child;
}

static void let_go(struct client *client, u64 object)
{
	*actor_find(client, 1, object) = 0;
	count_lower(&rig.heap, object, 1);
	windows_close(&rig.heap);
}

/* The thread holds nothing, and its table is one hole. */
static void a_fork_copies_the_cursors_of_any_thread(void **state)
{
	struct client *parent = attach(0, NULL), *child;
	u64 root, node = new_child(parent, define_node(parent, SHARC_LAYOUT_READ_MOSTLY), &root);

	actor_resize(parent, 2, ACTOR_MAX_ORDER);
	stand_on(parent, 2, node);
	child = attach(1, parent);
	client_died(parent);
	let_go(child, root);
	assert_sound_with(child, 1);
	stand_on(child, 2, 0);
	assert_sound_with(child, 0);
}

static void a_full_heap_takes_back_what_a_cursor_has_left(void **state)
{
	struct client *client = attach(0, NULL);
	struct sharc_cmd cmd = { .key = define_node(client, SHARC_LAYOUT_READ_MOSTLY),
				 .value = HEAP_BYTES / 2 };
	u64 object = run(client, SHARC_OP_LARGE, cmd, NULL).object;

	actor_hold(client, 1, object);
	*isa_at(object) |= SHARC_ISA_SHARED;
	stand_on(client, 1, object);
	let_go(client, object);
	assert_sound_with(client, 1);
	stand_on(client, 1, 0);
	run(client, SHARC_OP_LARGE, cmd, NULL);
}

/* Freeing objects may be the only way for the host to get memory back. */
static void guarded_objects_are_freed_without_memory(void **state)
{
	struct client *client = attach(0, NULL);
	u64 class = define_node(client, SHARC_LAYOUT_READ_MOSTLY), root;

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 100; i++) {
			new_child(client, class, &root);
			let_go(client, root);
			*isa_at(root) |= SHARC_ISA_SHARED;
		}
		/* The first round makes the host's list grow. */
		rig.starved = round;
		for (int i = 0; i < 20; i++)
			heap_work(&rig.heap);
		assert_int_equal(rig.heap.span_units, 0);
		rig.starved = false;
	}
}

/* Each field of one array names another, whose count says that it has one reference. */
static void the_walk_below_the_doomed_pays_for_empty_fields(void **state)
{
	struct client *client = attach(0, NULL);
	struct sharc_cmd cmd = {
		.key = define_node(client, SHARC_LAYOUT_READ_MOSTLY | SHARC_FIELD_STRONG),
		.value = MANY * sizeof(u64),
	};
	u64 root = run(client, SHARC_OP_LARGE, cmd, NULL).object, empty;

	cmd.value = MANY * HOST_WINDOW / 8;
	empty = run(client, SHARC_OP_LARGE, cmd, NULL).object;
	for (u64 at = 0; at < cmd.value; at += HOST_WINDOW)
		arena_word(empty + at);
	for (u64 i = 2; i < MANY; i++)
		*arena_word(root + i * sizeof(u64)) = empty;
	*isa_at(root) |= SHARC_ISA_SHARED;
	actor_hold(client, 1, root);
	let_go(client, root);
	rig.yields = 0;
	heap_work(&rig.heap);
	assert_in_range(rig.yields, 1, 8 * MANY);
}

/* The host cannot see past an association, so each link takes a barrier and a look at all cursors. */
static void barriers_are_paid_for(void **state)
{
	struct client *client = attach(0, NULL);
	u64 class = define_node(client, SHARC_LAYOUT_READ_MOSTLY), head = new_node(client, class);

	for (int i = 0; i < 200; i++) {
		u64 node = new_node(client, class);

		run(client, SHARC_OP_ASSOCIATE, (struct sharc_cmd){ .object = node, .value = head },
		    NULL);
		let_go(client, head);
		head = node;
	}
	*isa_at(head) |= SHARC_ISA_SHARED;
	let_go(client, head);
	rig.barriers = 0;
	heap_work(&rig.heap);
	assert_in_range(rig.barriers, 1, 150);
	assert_sound_with(client, 0);
}

/* Gives how many objects it made, each of which a thread of @mover is in the gate with. */
static u32 make_lookups_long(struct client *holder, struct client *mover)
{
	const u32 objects = 200;

	for (u32 thread = 500; thread > 1; thread--)
		actor_record(holder, thread)->probes = SHARC_MAX_PROBES;
	for (u32 thread = 1; thread <= objects; thread++) {
		u64 object = new_node(holder, 0);

		raise_count(holder, object);
		actor_record(mover, thread)->mark = object;
	}
	return objects;
}

/* A lookup visits each thread, so a round of them would take the product of the two numbers. */
static void a_recount_among_many_threads_goes_in_steps(void **state)
{
	struct client *holder = attach(0, NULL), *mover = attach(1, NULL);
	u32 objects = make_lookups_long(holder, mover);

	client_died(mover);
	rig.yields = 0;
	heap_work(&rig.heap);
	assert_in_range(rig.yields, 1, 20000);
	assert_sound_with(holder, objects);
}

static void a_scan_among_many_threads_goes_in_steps(void **state)
{
	struct client *holder = attach(0, NULL);

	make_lookups_long(holder, attach(1, NULL));
	for (u32 op = SHARC_OP_DUMP; op <= SHARC_OP_SCAN; op++) {
		struct sharc_cmd cmd = { .flags = op == SHARC_OP_SCAN ? SHARC_SCAN_LINES : 0,
					 .size = SHARC_DATA_MAX };

		rig.yields = 0;
		assert_int_equal(rig_run(NULL, op, &cmd), 0);
		assert_in_range(rig.yields, 1, 20000);
		assert_int_not_equal(cmd.size, 0);
	}
}

static void a_scan_misses_nobody_after_a_process_that_has_gone(void **state)
{
	struct client *leaver = attach(0, NULL), *stayer = attach(1, NULL);
	u64 object = new_node(leaver, 0), seen = 0;
	struct sharc_cmd cmd = { 0 };

	new_node(stayer, 0);
	actor_resize(leaver, 2, ACTOR_MAX_ORDER);
	for (u64 i = 1; i < 1 << ACTOR_MAX_ORDER; i++)
		*rig_word(leaver->ledger, actor_record(leaver, 2)->table - ACTOR_MAX_ORDER +
						  i * sizeof(u64)) = *actor_find(leaver, 1, object);
	while (!cmd.result) {
		cmd.size = SHARC_DATA_MAX;
		assert_int_equal(rig_run(NULL, SHARC_OP_SCAN, &cmd), 0);
		for (struct sharc_item *item = (void *)rig.data; (char *)item < rig.data + cmd.size;
		     item = (void *)&item->words[item->length])
			seen += item->kind == SHARC_ITEM_HOLD && item->number == stayer->id;
		if (rig.clients[0])
			client_remove(leaver);
	}
	assert_int_equal(seen, 1);
}

static void resize_first_table(void)
{
	actor_resize(rig.clients[0], 1,
		     ACTOR_MAX_ORDER - actor_record(rig.clients[0], 1)->moves % 2);
}

static void a_recount_follows_a_table_that_moves(void **state)
{
	struct client *holder = attach(0, NULL);
	u64 object = new_node(holder, 0), turn = 0;

	rig.meddle = resize_first_table;
	do {
		raise_count(holder, object);
		attach(1, NULL);
		rig.meddle_in = ++turn;
		die_in_the_gate(rig.clients[1], object);
		assert_int_equal(*isa_at(object) >> 62, 1);
	} while (!rig.meddle_in);
}

static void overlapping_tables_are_not_read_for_ever(void **state)
{
	struct client *client = attach(0, NULL);
	u64 table;

	actor_resize(client, 1, ACTOR_MAX_ORDER);
	table = actor_record(client, 1)->table;
	for (u64 at = 0; at < sizeof(u64) << ACTOR_MAX_ORDER; at += HOST_WINDOW)
		rig_word(client->ledger, table - ACTOR_MAX_ORDER + at);
	for (u32 thread = 100; thread > 1; thread--)
		actor_record(client, thread)->table = table;
	client_died(client);
	heap_work(&rig.heap);
	assert_string_equal(rig.heap.damage, "the tables of a ledger overlap");
}

static void an_observer_diverts_present_and_future_clients(void **state)
{
	struct client *first = attach(0, NULL);
	struct sharc_cmd cmd = { .value = 1 };

	actor_record(first, 2)->mask = actor_record(first, 2)->extent = 1;
	assert_int_equal(rig_run_as((struct standing){ .role = ROLE_INVITATION }, NULL,
				    SHARC_OP_DIVERT, &cmd),
			 -EBADF);
	assert_int_equal(rig_run(NULL, SHARC_OP_DIVERT, &cmd), 0);
	assert_int_equal(actor_record(first, 2)->mask | actor_record(first, 2)->extent, 0);
	assert_true(*rig_word(first->ledger, LEDGER_WORD(diverted)));
	assert_true(*rig_word(attach(1, first)->ledger, LEDGER_WORD(diverted)));
	assert_int_equal(rig_run(NULL, SHARC_OP_DIVERT, &(struct sharc_cmd){ 0 }), 0);
	assert_false(*rig_word(first->ledger, LEDGER_WORD(diverted)));
}

static void the_count_of_empty_pages_may_be_anything(void **state)
{
	struct client *client = attach(0, NULL);

	run(client, SHARC_OP_PAGES, (struct sharc_cmd){ .value = 1 }, NULL);
	*arena_word(SHARC_PAGES_EMPTIED) = 1ULL << 63;
	assert_sound_with(client, 0);
	assert_int_equal(rig.heap.pages, 0);
}

static void an_isa_may_claim_a_side_count_that_is_not_there(void **state)
{
	struct client *client = attach(0, NULL);
	u64 object = new_node(client, 0);

	*isa_at(object) ^= 1ULL << 62 | SHARC_ISA_HAS_SIDE;
	assert_int_equal(rig_run(client, SHARC_OP_BORROW, &(struct sharc_cmd){ .object = object }),
			 -ESTALE);
}

static int start(void **state)
{
	return rig_start(2, HEAP_BYTES);
}

static int end(void **state)
{
	rig.starved = false;
	rig_end();
	return 0;
}

int run_cases(void)
{
	const struct CMUnitTest cases[] = {
		CASE(a_reused_block_is_recounted_again),
		CASE(a_lasting_shortage_holds_nobody_up),
		CASE(a_live_owners_page_is_not_counted),
		CASE(a_fork_copies_the_cursors_of_any_thread),
		CASE(a_full_heap_takes_back_what_a_cursor_has_left),
		CASE(guarded_objects_are_freed_without_memory),
		CASE(the_walk_below_the_doomed_pays_for_empty_fields),
		CASE(barriers_are_paid_for),
		CASE(a_recount_among_many_threads_goes_in_steps),
		CASE(a_scan_among_many_threads_goes_in_steps),
		CASE(a_scan_misses_nobody_after_a_process_that_has_gone),
		CASE(a_recount_follows_a_table_that_moves),
		CASE(overlapping_tables_are_not_read_for_ever),
		CASE(an_observer_diverts_present_and_future_clients),
		CASE(the_count_of_empty_pages_may_be_anything),
		CASE(an_isa_may_claim_a_side_count_that_is_not_there),
	};

	return cmocka_run_group_tests(cases, NULL, NULL);
}
