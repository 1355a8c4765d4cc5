// SPDX-License-Identifier: MIT
/*
 * The Objective-C side of ../arc.c: `suite-arc-O2 HEAP SCENE`.  The optimizer may
 * drop balanced pairs, so the scenes watch lifetimes more than they do counts.
 */
#undef NDEBUG
#include <assert.h>
#include <string.h>
#include <unistd.h>

#include <sharc.h>

#define nil ((id)0)
#define HELD __attribute__((objc_precise_lifetime))
#define OPAQUE static __attribute__((noinline))

static sharc_heap *heap;
static const sharc_class *thing;
static volatile int finalized;
static __weak id last_seen;
static id global;

/* Apart from the store, or the optimizer takes the value to be what was stored. */
OPAQUE bool last_seen_is_nil(void)
{
	return !last_seen;
}

static void finalize(void *object)
{
	/* ARC wants nil here, and no report. */
	last_seen = (__bridge id)object;
	assert(last_seen_is_nil());
	finalized++;
}

OPAQUE __attribute__((ns_returns_retained)) id new_thing(void)
{
	id object = (__bridge_transfer id)sharc_new(thing);

	assert(object);
	return object;
}

OPAQUE id lent_thing(void)
{
	return new_thing();
}

OPAQUE id get_global(void)
{
	return global;
}

OPAQUE void make_into(__autoreleasing id *result)
{
	*result = new_thing();
}

OPAQUE void get_global_into(__autoreleasing id *result)
{
	*result = global;
}

static uint64_t count(__unsafe_unretained id object)
{
	return sharc_retain_count((__bridge void *)object);
}

/* Lets the C process run, and waits for it: step() of ../child.c. */
static void step(void)
{
	uint64_t word = 0;
	ssize_t sent = write(STDIN_FILENO, &word, sizeof(word));
	ssize_t got = read(STDIN_FILENO, &word, sizeof(word));

	assert(sent == sizeof(word) && got == sizeof(word));
}

static void strong(void)
{
	{
		HELD id first = new_thing();

		global = first;
		assert(count(first) == 2);
		first = new_thing();
		assert(finalized == 0 && count(global) == 1);
	}
	assert(finalized == 1);
	global = nil;
	assert(finalized == 2);
}

struct box {
	__weak id weak;
	id strong;
};

OPAQUE struct box box_of(id value)
{
	return (struct box){ value, nil };
}

static void weak(void)
{
	__weak id first;
	struct box box;

	global = new_thing();
	first = global;
	__weak id second = first;
	box = box_of(global);

	assert(count(global) == 1);
	assert(first == global && second == global && box.weak == global);
	global = nil;
	assert(finalized == 1 && !first && !second && !box.weak);
}

static void unretained(void)
{
	__unsafe_unretained id bare;

	global = new_thing();
	bare = global;
	assert(count(bare) == 1);
	global = nil;
	assert(finalized == 1 && bare);
}

static void autoreleasing(void)
{
	@autoreleasepool {
		@autoreleasepool {
			id result;

			make_into(&result);
			global = result;
		}
		assert(finalized == 0 && count(global) == 1);
		{
			id result;

			get_global_into(&result);
		}
		global = nil;
		assert(finalized == 0);
	}
	assert(finalized == 1);
}

/* A claimed result never enters the pool, so it dies before the pool ends. */
static void returns(void)
{
	@autoreleasepool {
		global = lent_thing();
		assert(count(global) == 1);
		assert(get_global() == global);
		assert(count(global) == 1);
		global = nil;
		assert(finalized == 1);
		lent_thing();
		assert(finalized == 2);
	}
}

static void bridges(void)
{
	void *handle;

	global = new_thing();
	handle = (__bridge void *)global;
	assert(sharc_retain_count(handle) == 1 && sharc_is_kind_of(handle, thing));

	handle = (__bridge_retained void *)global;
	assert(sharc_retain_count(handle) == 2);
	global = nil;
	assert(finalized == 0 && sharc_retain_count(handle) == 1);

	global = (__bridge id)handle;
	assert(sharc_retain_count(handle) == 2);
	global = nil;

	global = (__bridge_transfer id)handle;
	assert(count(global) == 1);
	global = nil;
	assert(finalized == 1);
}

static void tagged(void)
{
	__weak id never_cleared;
	int64_t value = 0;

	@autoreleasepool {
		global = (__bridge_transfer id)sharc_int(42, NULL);
		never_cleared = get_global();
		global = nil;
	}
	sharc_int_value((__bridge void *)never_cleared, &value);
	assert(value == 42);
}

/* clang calls these only from C++, or for other runtimes. */
void objc_moveWeak(void *to, void *from);
void *objc_loadWeak(void *weak);
void *objc_unsafeClaimAutoreleasedReturnValue(void *value);

static void by_hand(void)
{
	void *object = sharc_new(thing);
	sharc_weak from = { 0 }, to;

	sharc_weak_store(&from, object);
	objc_moveWeak(&to, &from);
	@autoreleasepool {
		assert(!objc_loadWeak(&from) && objc_loadWeak(&to) == object);
		assert(sharc_retain_count(object) == 2);
	}
	objc_unsafeClaimAutoreleasedReturnValue(sharc_autorelease_return(object));
	assert(finalized == 1);
	sharc_weak_destroy(&to);
}

static void shares(void)
{
	__weak id watcher;

	global = (__bridge_transfer id)sharc_lookup(heap, "shared");
	watcher = global;
	step();
	global = nil;
	assert(watcher);
	step();
	assert(!watcher);
}

static void dies(void)
{
	@autoreleasepool {
		HELD id shared = (__bridge_transfer id)sharc_lookup(heap, "shared");
		__weak id watcher = shared;
		id own;

		make_into(&own);
		global = shared;
		get_global_into(&own);
		step();
		assert(watcher);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "strong", strong },
		{ "weak", weak },
		{ "unretained", unretained },
		{ "autoreleasing", autoreleasing },
		{ "returns", returns },
		{ "bridges", bridges },
		{ "tagged", tagged },
		{ "shares", shares },
		{ "dies", dies },
		{ "by hand", by_hand },
	};
	const struct sharc_class_desc desc = { .name = "thing", .size = 8, .finalize = finalize };

	if (argc != 3 || sharc_open(argv[1], 0, NULL, &heap) ||
	    sharc_class_define(heap, &desc, &thing))
		return 2;
	for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++) {
		struct sharc_stats stats;

		if (strcmp(argv[2], scenes[i].name))
			continue;
		scenes[i].run();
		/* Before the exit, which would drop whatever ARC had leaked. */
		return sharc_sync(heap) || sharc_stats(heap, &stats) || stats.objects;
	}
	return 2;
}
