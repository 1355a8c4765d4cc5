// SPDX-License-Identifier: MIT
/* Rows that take seconds.  Most time one operation at two sizes, to show how its cost grows. */
#include <filesystem>
#include <fstream>
#include <random>

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "heap.h"
#include "patterns.h"

static void expect_objects(uint64_t expected)
{
	must(sharc_sync(heap()));

	uint64_t found = stats().objects;

	if (found != expected)
		fail(std::to_string(found) + " objects remain, not " + std::to_string(expected));
}

static void attach_processes(size_t count)
{
	while (count--)
		parked_helper([] { new_payload(); });
}

ROW(scale_attach, "fork + first allocation, each of {} processes",
    .peers = { beside("floor_fork") }, .sizes = { 10, 1000 }, .samples = 3, .parallel = true)
{
	payload_class();
	start();
	attach_processes(size);
	stop(static_cast<double>(size));
	if (stats().processes != size + 1)
		fail("some processes are not attached");
}

ROW(scale_reap_crowd, "one process reaped, among {}", .sizes = { 10, 1000 }, .samples = 3,
    .parallel = true)
{
	payload_class();
	attach_processes(size);
	while (more())
		time_reap([] { new_payload(); }, 1);
	expect_objects(size);
}

ROW(scale_reap_heap, "one small process reaped, in a heap of {} objects",
    .sizes = { 1000, 10 * MILLION }, .flat = 2, .samples = 3, .parallel = true)
{
	sharc_strong *array = new_strong_array(size);

	/* In a helper, or each fork would read this process's ledger and so empty the caches. */
	join_helper(helper([=] { populate(array); }));
	must(sharc_sync(heap()));
	while (more())
		time_reap([=] { must(sharc_load(array)); }, 1);
	expect_objects(size + 1);
}

static std::vector<void *> hold_new(size_t count)
{
	std::vector<void *> held(count);

	for (void *&object : held)
		object = new_payload();
	return held;
}

static std::vector<void *> hold_shared(sharc_strong *array)
{
	std::vector<void *> held(sharc_length(array));

	for (void *&object : held)
		object = must(sharc_load(array++));
	return held;
}

static void time_release(const std::vector<void *> &held)
{
	start();
	for (void *object : held)
		sharc_release(object);
	must(sharc_sync(heap()));
	stop(static_cast<double>(held.size()));
}

SIDE(release_new, "releasing them, then sync")
{
	time_release(hold_new(size));
}

SIDE(release_shared, "releasing them, then sync")
{
	time_release(hold_shared(new_population(size)));
}

ROW(scale_reap_new, "reaping, each of {} last references", .peers = { within(2, "release_new") },
    .sizes = { MILLION }, .parallel = true)
{
	time_reap([=] { hold_new(size); }, size);
	expect_objects(0);
}

ROW(scale_reap_shared, "reaping, each of {} references to shared objects",
    .peers = { within(2, "release_shared") }, .sizes = { MILLION }, .parallel = true)
{
	time_reap([array = new_population(size)] { hold_shared(array); }, size);
	expect_objects(size + 1);
}

ROW(scale_objects, "{} allocated, then freed in another order", .peers = { beside("std_scatter") },
    .sizes = { 10 * MILLION }, .samples = 3)
{
	run_side("hot_scatter", size);
	expect_objects(0);
}

ROW(scale_names, "lookup + release, among {} names", .peers = { beside("boost_find") },
    .sizes = { MILLION }, .samples = 1)
{
	run_side("call_lookup", size);
}

static void refer_weakly(sharc_weak *array, void *target)
{
	for (size_t i = 0, length = sharc_length(array); i < length; i++)
		must(sharc_weak_store(&array[i], target));
}

ROW(scale_weak_store, "each of {} weak references to one object, set", .sizes = { 10000, MILLION },
    .samples = 1)
{
	sharc_weak *array = new_weak_array(size);
	void *target = new_payload();

	start();
	refer_weakly(array, target);
	stop(static_cast<double>(size));
}

ROW(scale_weak_clear, "each of {} weak references to one object, cleared",
    .sizes = { 10000, MILLION }, .samples = 1)
{
	sharc_weak *array = new_weak_array(size);
	void *target = new_payload();

	refer_weakly(array, target);
	start();
	sharc_release(target);
	must(sharc_sync(heap()));
	stop(static_cast<double>(size));
	expect_objects(1);
}

ROW(scale_chain, "each of {} links freed, on a 128 KiB stack", .peers = { beside("std_teardown") },
    .sizes = { 10 * MILLION }, .samples = 3, .parallel = true)
{
	auto release = [](void *head) -> void * {
		sharc_release(head);
		return nullptr;
	};
	Node *head = new_chain(size);
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	errno = pthread_attr_setstacksize(&small, 128 * KiB);
	require(!errno, "pthread_attr_setstacksize");
	start();
	errno = pthread_create(&thread, &small, release, head);
	require(!errno, "pthread_create");
	pthread_join(thread, nullptr);
	stop(static_cast<double>(size));
	expect_objects(0);
}

/* Of every thread of this process's children. */
static double children_cpu_ns()
{
	std::ifstream children("/proc/thread-self/children");
	double total = 0, ns;

	for (std::string pid; children >> pid;)
		for (auto &task : std::filesystem::directory_iterator("/proc/" + pid + "/task"))
			if (std::ifstream(task.path() / "schedstat") >> ns)
				total += ns;
	if (!total)
		fail("/proc shows no keeper's CPU time");
	return total;
}

ROW(scale_idle, "CPU time of an idle heap's keeper, each second", .under = 1, .unit = "µs",
    .samples = 3)
{
	/* The keeper leaves its parent, and so becomes this process's child. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (sharc_heap_host(heap()) != std::string("keeper"))
		return;
	new_population(1000);
	sleep(1);

	double before = children_cpu_ns();

	sleep(1);
	report((children_cpu_ns() - before) / 1000);
}

ROW(scale_churn, "peak memory over {} replacements, 64 B to 64 MiB", .sizes = { 1000, 5000 },
    .flat = 1.25, .unit = "MiB", .samples = 1)
{
	constexpr unsigned int DOUBLINGS = 20;
	/* Two objects from each doubling, so that the live set stays near 200 MiB. */
	void *live[2 * DOUBLINGS] = {};
	std::mt19937 random(size);
	double before = bytes_in_use(), peak = 0;

	while (size--) {
		size_t slot = random() % std::size(live), least = size_t(64) << slot / 2;
		size_t bytes = least + random() % least;

		sharc_release(live[slot]);
		live[slot] = must(sharc_alloc(heap(), bytes, SHARC_UNINIT));
		touch(live[slot], bytes);
		peak = std::max(peak, bytes_in_use() - before);
	}
	report(peak / MiB);
}
