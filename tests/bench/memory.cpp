// SPDX-License-Identifier: MIT
/*
 * A process pays for what it holds, not for what it has read.  Memory is
 * bytes_in_use(), which sees the host's share too, and so needs a quiet machine.
 */
#include <algorithm>
#include <set>
#include <span>

#include <sys/mman.h>
#include <unistd.h>

#include "heap.h"
#include "patterns.h"

/* Each object takes a 64-byte block and a field. */
constexpr size_t OBJECTS_IN_252_MIB = 252 * MiB / (64 + sizeof(sharc_strong));

using Fields = std::span<sharc_strong>;

/* Starts a heap of @count objects that this process is not attached to, and returns its name. */
static std::string serve(size_t count)
{
	std::string name = unique_name();

	parked_helper([&] {
		attach(name);

		sharc_strong *array = new_strong_array(count);

		join_helper(helper([=] { populate(array); }));
		must(sharc_publish(heap(), "all", array, 0));
		must(sharc_sync(heap()));
	});
	return name;
}

/* The heap's name for the array keeps it alive. */
static Fields open_served(const std::string &name)
{
	attach(name);

	auto *array = static_cast<sharc_strong *>(must(sharc_lookup(heap(), "all")));
	Fields fields(array, sharc_length(array));

	sharc_release(array);
	return fields;
}

static void read_all(Fields fields)
{
	for (sharc_strong &field : fields) {
		auto *node = static_cast<Node *>(must(sharc_load(&field)));

		keep(node->words[0]);
		sharc_release(node);
	}
}

/* The least that any mapping needs to reach the fields and their objects: the lowest tables. */
static double arena_page_tables(Fields fields)
{
	size_t page = getpagesize(), reach = page / sizeof(uint64_t) * page;
	std::set<uintptr_t> tables;

	for (sharc_strong &field : fields) {
		tables.insert(reinterpret_cast<uintptr_t>(&field) / reach);
		tables.insert(reinterpret_cast<uintptr_t>(sharc_peek(&field)) / reach);
	}
	return static_cast<double>(tables.size() * page);
}

/* The rest of the machine may have freed some meanwhile. */
static void report_growth(double bytes, size_t per)
{
	report(std::max(bytes, 0.0) / static_cast<double>(per));
}

/* Reports what each of @count processes costs, from before its open until it has run use(). */
static void weigh_readers(size_t count, const std::function<void(Fields)> &use)
{
	std::string name = serve(OBJECTS_IN_252_MIB);
	auto *total = static_cast<double *>(shared_memory(sizeof(double)));

	for (size_t i = 0; i < count; i++)
		parked_helper([&] {
			double before = bytes_in_use();
			Fields fields = open_served(name);

			use(fields);
			*total += bytes_in_use() - before;
			*total -= arena_page_tables(fields);
		});
	report_growth(*total, count * KiB);
}

ROW(memory_reader, "each of {} idle readers of 252 MiB", .sizes = { 1, 20 }, .under = 512,
    .unit = "KiB", .samples = 3)
{
	weigh_readers(size, read_all);
}

ROW(memory_arena_tables, "apart from that, each one's page tables for the arena", .unit = "KiB",
    .samples = 1)
{
	report(arena_page_tables(open_served(serve(OBJECTS_IN_252_MIB))) / KiB);
}

/* Takes a reference to the object of each of the first @count fields in @order. */
static void hold(Fields fields, const std::vector<uint32_t> &order, size_t count)
{
	for (size_t i = 0; i < count; i++)
		must(sharc_load(&fields[order[i]]));
}

/* Maps every object's page, but takes no reference. */
static void peek_all(Fields fields)
{
	for (sharc_strong &field : fields)
		keep(static_cast<Node *>(sharc_peek(&field))->words[0]);
}

ROW(memory_held, "each of {} references scattered over 252 MiB",
    .sizes = { 30000, 100000, MILLION }, .under = 64, .unit = "B", .samples = 3)
{
	std::vector<uint32_t> order = shuffled(OBJECTS_IN_252_MIB);
	Fields fields = open_served(serve(order.size()));

	peek_all(fields);

	double before = bytes_in_use();

	hold(fields, order, size);
	report_growth(bytes_in_use() - before, size);
}

ROW(memory_released, "a process that has released {} such references", .sizes = { 30000, MILLION },
    .under = 512, .unit = "KiB", .samples = 3)
{
	std::vector<uint32_t> order = shuffled(OBJECTS_IN_252_MIB);

	weigh_readers(1, [&](Fields fields) {
		peek_all(fields);
		hold(fields, order, size);
		for (size_t i = 0; i < size; i++)
			sharc_release(sharc_peek(&fields[order[i]]));
	});
}

ROW(memory_address_space, "address space beyond the arena, max_bytes {}B",
    .sizes = { 64 * MiB, 64 * GiB }, .under = 256, .unit = "MiB", .samples = 1)
{
	auto mapped = [] { return std::stod(proc_value("/proc/self/status", "VmSize")) * KiB; };
	double before = mapped();

	heap({ .max_bytes = size });
	new_population(100000);
	report_growth(mapped() - before - 2 * static_cast<double>(size), MiB);
}

/* The limit is a block and a ledger entry, with their page tables and some noise. */
ROW(memory_objects, "memory for each of {} 48-byte objects", .peers = { faster(1, "boost_memory") },
    .sizes = { MILLION, 3 * MILLION, 10 * MILLION }, .under = 82, .unit = "B", .samples = 1)
{
	weigh(size, new_payload);
}

/* Leaves this process holding 100 references, having read every object. */
static void read_and_hold(Fields fields)
{
	constexpr size_t HELD = 100;
	uintptr_t page = getpagesize(), low = reinterpret_cast<uintptr_t>(fields.data());
	uintptr_t high = low + fields.size_bytes();

	read_all(fields);
	for (size_t i = 0; i < HELD; i++)
		must(sharc_load(&fields[i * fields.size() / HELD]));

	/* Unmapping the arena's pages takes the kernel as long as for any file: get that over with. */
	for (sharc_strong &field : fields) {
		low = std::min(low, reinterpret_cast<uintptr_t>(sharc_peek(&field)));
		high = std::max(high, reinterpret_cast<uintptr_t>(sharc_peek(&field)));
	}
	low -= low % page;
	require(!madvise(reinterpret_cast<void *>(low), high - low, MADV_DONTNEED), "madvise");

	/* A small heap must leave the caches as cold as a large one does. */
	keep(std::vector<char>(128 * MiB, 1).data());
}

#define FLAT(id, work)                                                                          \
	ROW(id, work ", 100 held after reading {}", .sizes = { 10000, 3 * MILLION }, .flat = 2, \
	    .parallel = true)

FLAT(memory_fork, "fork")
{
	read_and_hold(open_served(serve(size)));
	while (more()) {
		start();
		pid_t child = parked_helper([] {});

		stop(1);
		kill_helper(child);
		must(sharc_sync(heap()));
	}
}

FLAT(memory_reap, "kill and reap")
{
	time_reap([fields = open_served(serve(size))] { read_and_hold(fields); }, 1);
}

FLAT(memory_close, "close")
{
	read_and_hold(open_served(serve(size)));
	start();
	close_heap();
	stop(1);
}
