// SPDX-License-Identifier: MIT
/*
 * Several processes take random steps in turn, and a plain model says what each
 * must see.  Objects are known by slot, with 0 for NULL.  --seed picks the steps.
 */
#include "suite.h"

#define WORKERS 3
#define SLOTS 24
#define NAMES 3

enum action {
	NEW,
	RETAIN,
	RELEASE,
	COUNT,
	STORE,
	LOAD,
	WEAK_STORE,
	WEAK_LOAD,
	PUBLISH,
	LOOKUP,
	REOPEN,
	KILL,
};

union command {
	struct {
		uint8_t action;
		uint8_t slot; /* an object that the worker holds */
		uint8_t value; /* another, or 0 */
		uint8_t name;
		bool second; /* the second strong field, the weak variable, or a weak name */
	};
	uint64_t word;
};

static struct model {
	struct {
		bool live;
		uint8_t strong[2], weak;
	} objects[SLOTS];
	struct {
		uint8_t value;
		bool weak;
	} names[NAMES];
	struct {
		unsigned int held[SLOTS];
		uint8_t variable;
	} workers[WORKERS];
} model;

static uint64_t model_count(unsigned int slot)
{
	uint64_t count = 0;

	for (size_t i = 0; i < WORKERS; i++)
		count += model.workers[i].held[slot];
	for (size_t i = 0; i < SLOTS; i++)
		count +=
			(model.objects[i].strong[0] == slot) + (model.objects[i].strong[1] == slot);
	for (size_t i = 0; i < NAMES; i++)
		count += model.names[i].value == slot && !model.names[i].weak;
	return count;
}

static void forget(uint8_t *reference)
{
	if (!model.objects[*reference].live)
		*reference = 0;
}

/* Strong fields point to lower slots only, so one pass frees all.  Returns the survivors. */
static uint64_t model_collect(void)
{
	uint64_t live = 0;

	for (unsigned int slot = SLOTS - 1; slot; slot--) {
		if (!model_count(slot))
			memset(&model.objects[slot], 0, sizeof(model.objects[slot]));
		live += model.objects[slot].live;
	}
	for (size_t i = 0; i < SLOTS; i++)
		forget(&model.objects[i].weak);
	for (size_t i = 0; i < NAMES; i++)
		forget(&model.names[i].value);
	for (size_t i = 0; i < WORKERS; i++)
		forget(&model.workers[i].variable);
	return live;
}

/* Returns the slot of the reference that the worker gains, or the count that it sees. */
static uint64_t model_apply(size_t worker, union command command)
{
	typeof(model.workers[0]) *self = &model.workers[worker];
	typeof(model.objects[0]) *object = &model.objects[command.slot];
	uint8_t *weak = command.second ? &self->variable : &object->weak, gained = 0;

	switch (command.action) {
	case NEW:
	case RETAIN:
		object->live = true;
		gained = command.slot;
		break;
	case RELEASE:
		self->held[command.slot]--;
		break;
	case COUNT:
		return model_count(command.slot);
	case STORE:
		object->strong[command.second] = command.value;
		break;
	case LOAD:
		gained = object->strong[command.second];
		break;
	case WEAK_STORE:
		*weak = command.value;
		break;
	case WEAK_LOAD:
		gained = *weak;
		break;
	case PUBLISH:
		model.names[command.name].value = command.value;
		model.names[command.name].weak = command.second;
		break;
	case LOOKUP:
		gained = model.names[command.name].value;
		break;
	default:
		memset(self, 0, sizeof(*self));
	}
	self->held[gained] += gained != 0;
	return gained;
}

static uint64_t perform(sharc_heap **heap, union command command)
{
	static struct node *nodes[SLOTS];
	static sharc_weak variable;
	struct node *node = nodes[command.slot], *value = nodes[command.value], *gained = NULL;
	const char name[] = { (char)('a' + command.name), '\0' };

	switch (command.action) {
	case NEW:
		gained = new_node(*heap);
		gained->id = command.slot;
		break;
	case RETAIN:
		gained = sharc_retain(node);
		break;
	case RELEASE:
		sharc_release(node);
		break;
	case COUNT:
		return sharc_retain_count(node);
	case STORE:
		assert_ok(sharc_store(command.second ? &node->other : &node->next, value));
		break;
	case LOAD:
		gained = sharc_load(command.second ? &node->other : &node->next);
		break;
	case WEAK_STORE:
		assert_ok(sharc_weak_store(command.second ? &variable : &node->back, value));
		break;
	case WEAK_LOAD:
		gained = sharc_weak_load(command.second ? &variable : &node->back);
		break;
	case PUBLISH:
		assert_ok(sharc_publish(*heap, name, value,
					value && command.second ? SHARC_WEAK : 0));
		break;
	case LOOKUP:
		gained = sharc_lookup(*heap, name);
		break;
	default:
		assert_ok(sharc_weak_store(&variable, NULL));
		*heap = reopen_heap(*heap);
	}
	if (!gained)
		return 0;
	assert_in_range(gained->id, 1, SLOTS - 1);
	nodes[gained->id] = gained;
	return gained->id;
}

static void start_worker(struct child *child, sharc_heap *heap)
{
	if (!in_child(child))
		return;
	for (;;)
		post(child, perform(&heap, (union command){ .word = await(child) }));
}

static bool is_allowed(size_t worker, union command command)
{
	const unsigned int *held = model.workers[worker].held;

	if (command.action == NEW)
		return !model.objects[command.slot].live;
	if (!held[command.slot] || (command.value && !held[command.value]))
		return false;
	if (command.action == PUBLISH)
		return command.value || model.names[command.name].value;
	return command.action != STORE || command.value < command.slot;
}

static union command choose(unsigned int *seed, size_t *worker)
{
	/* Deaths are rare, so that there is something to lose. */
	static const uint8_t usual[] = { RETAIN,    RELEASE,	RELEASE,    RELEASE, COUNT, COUNT,
					 STORE,	    STORE,	STORE,	    LOAD,    LOAD,  LOOKUP,
					 WEAK_LOAD, WEAK_STORE, WEAK_STORE, PUBLISH, NEW };
	unsigned int dice = rand_r(seed) % 200;
	union command command = { .word = 0 };

	for (unsigned int tries = 0;; tries++) {
		if (tries % 100 == 0)
			command.action = usual[rand_r(seed) % ARRAY_SIZE(usual)];
		if (!tries && dice < 3)
			command.action = dice ? KILL : REOPEN;
		*worker = rand_r(seed) % WORKERS;
		command.slot = 1 + rand_r(seed) % (SLOTS - 1);
		command.value = rand_r(seed) % SLOTS;
		command.name = rand_r(seed) % NAMES;
		command.second = rand_r(seed) % 2;
		if (command.action >= REOPEN || is_allowed(*worker, command))
			return command;
	}
}

static void compare_with_the_model(sharc_heap *heap)
{
	struct child workers[WORKERS];
	unsigned int seed = suite.seed + suite.options.inline_rc_bits;

	for (size_t i = 0; i < WORKERS; i++)
		start_worker(&workers[i], heap);
	for (size_t n = 0; n < scaled(1000, 200000); n++) {
		size_t i;
		union command command = choose(&seed, &i);
		uint64_t expected = model_apply(i, command), live = model_collect(), seen = 0;

		if (command.action == KILL) {
			child_kill(&workers[i]);
			start_worker(&workers[i], heap);
		} else {
			post(&workers[i], command.word);
			seen = await(&workers[i]);
		}
		if (seen != expected)
			fail_msg("step %zu of seed %u, action %d: saw %ju, not %ju", n, suite.seed,
				 command.action, (uintmax_t)seen, (uintmax_t)expected);
		if (command.action >= REOPEN || n % 50 == 0) {
			assert_objects(heap, live);
			assert_ok(sharc_check(heap));
		}
	}
	for (size_t i = 0; i < NAMES; i++)
		if (model.names[i].value)
			assert_ok(sharc_publish(heap, text("%c", (char)('a' + i)), NULL, 0));
	for (size_t i = 0; i < WORKERS; i++)
		child_kill(&workers[i]);
}

TEST(property_processes_agree_with_the_model)
{
	compare_with_the_model(heap);
}

TEST(property_holds_with_cas_and_8_stripes, .once = true,
     .options = { .always_cas = 1, .stripes = 8 })
{
	suite.seed += 1000;
	compare_with_the_model(heap);
}
