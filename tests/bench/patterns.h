/* SPDX-License-Identifier: MIT */
/* Work that is written once, so that sharc and its peers do the very same. */
#ifndef BENCH_PATTERNS_H
#define BENCH_PATTERNS_H

#include <atomic>

#include "bench.h"

/* Writes to each page, as a user of the bytes would. */
inline void touch(void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4 * KiB)
		static_cast<volatile char *>(bytes)[at] = 1;
}

/* Makes @count objects, then drops them in another order. */
template <class Make, class Drop> void time_scatter(size_t count, Make make, Drop drop)
{
	std::vector<decltype(make())> objects(count);
	std::vector<uint32_t> order = shuffled(count);
	auto round = [&] {
		for (auto &object : objects)
			object = make();
		for (uint32_t i : order)
			drop(objects[i]);
	};

	if (count < MILLION) {
		loop(round, static_cast<double>(count));
		return;
	}
	start();
	round();
	stop(static_cast<double>(count));
}

/* Reports the bytes that each of @count objects takes, apart from the handle on it. */
template <class Make> void weigh(size_t count, Make make)
{
	/* Never freed: that would take as long again. */
	static auto &objects = *new std::vector<decltype(make())>(count);
	double before = bytes_in_use();

	for (auto &object : objects)
		object = make();
	report((bytes_in_use() - before) / static_cast<double>(count));
}

/* Calls add(name) for @count names, then times find(name) on them in another order. */
template <class Add, class Find> void time_names(size_t count, Add add, Find find)
{
	std::vector<std::string> names;
	size_t next = 0;

	for (size_t i = 0; i < count; i++)
		add(("name-" + std::to_string(i)).c_str());
	for (uint32_t i : shuffled(count))
		names.push_back("name-" + std::to_string(i));
	loop([&] {
		find(names[next].c_str());
		next = next + 1 < count ? next + 1 : 0;
	});
}

constexpr size_t RELAY_SLOTS = 1024;

/* This process calls fill(slot) on a ring of slots, while another calls empty(slot) behind it. */
template <class Fill, class Empty> void time_relay(Fill fill, Empty empty)
{
	/* Slots change hands a batch at a time, so that the ring itself costs next to nothing. */
	constexpr size_t BATCH = 128;
	struct Ring {
		alignas(CACHE_LINE) std::atomic<size_t> filled;
		alignas(CACHE_LINE) std::atomic<size_t> emptied;
	} *ring = static_cast<Ring *>(shared_memory(sizeof(Ring)));
	auto fill_batch = [&] {
		size_t at = ring->filled;

		while (at - ring->emptied == RELAY_SLOTS)
			;
		for (size_t i = 0; i < BATCH; i++)
			fill((at + i) % RELAY_SLOTS);
		ring->filled = at + BATCH;
	};

	helper([&] {
		pin(1);
		for (size_t at = 0;; ring->emptied = at += BATCH) {
			while (ring->filled == at)
				;
			for (size_t i = 0; i < BATCH; i++)
				empty((at + i) % RELAY_SLOTS);
		}
	});
	pin(0);
	loop(fill_batch, BATCH);
}

#endif
