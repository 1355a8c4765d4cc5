/* SPDX-License-Identifier: MIT */
/* Work that is written once, so that sharc and its peers do the very same. */
#ifndef BENCH_PATTERNS_H
#define BENCH_PATTERNS_H

#include <atomic>
#include <random>
#include <thread>

#include "bench.h"

/* Writes to each page, as a user of the bytes would. */
inline void touch(void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 4 * KiB)
		static_cast<volatile char *>(bytes)[at] = 1;
}

/* The same run of sizes every time, in Payloads: 48 bytes to 1.5 KiB, and mostly small. */
class MixedSizes
{
	std::minstd_rand random;

      public:
	size_t next()
	{
		static constexpr uint8_t sizes[] = { 1, 1, 1, 1, 1, 1, 2,  2,
						     2, 3, 3, 4, 5, 8, 13, 32 };

		return sizes[random() % std::size(sizes)];
	}
};

/* PACKED objects are alike and neighbours.  SCATTERED ones are of mixed sizes, among many others. */
enum Layout {
	PACKED,
	SCATTERED
};

constexpr size_t SCATTERED_AMONG = 32;

/* The results of @count calls of make(payloads), in random order.  Every object has to stay alive. */
template <class Make> auto lay_out(Layout layout, size_t count, Make make)
{
	std::vector<decltype(make(1))> all(layout == PACKED ? count : count * SCATTERED_AMONG),
		chosen;
	std::vector<uint32_t> order = shuffled(all.size());
	MixedSizes sizes;

	for (auto &object : all)
		object = make(layout == PACKED ? 1 : sizes.next());
	for (size_t i = 0; i < count; i++)
		chosen.push_back(all[order[i]]);
	return chosen;
}

/* Defines a side for each layout: @id_many and @id_scattered. */
#define LAYOUT_SIDES(id, label)                            \
	static void time_##id(Layout layout, size_t size); \
	SIDE(id##_many, label)                             \
	{                                                  \
		time_##id(PACKED, size);                   \
	}                                                  \
	SIDE(id##_scattered, label)                        \
	{                                                  \
		time_##id(SCATTERED, size);                \
	}                                                  \
	static void time_##id(Layout layout, size_t size)

/* Times visit(item) on each of @items in turn. */
template <class T, class Visit> void time_each(const std::vector<T> &items, Visit visit)
{
	auto round = [&] {
		for (const T &item : items)
			visit(item);
	};

	loop(round, static_cast<double>(items.size()));
}

/* Likewise in two threads at once. */
template <class T, class Visit> void time_each_in_threads(const std::vector<T> &items, Visit visit)
{
	time_crowd(THREADS, 2, [&](size_t n) {
		static thread_local size_t resume;
		const T *first = items.data(), *end = first + items.size(), *item = first + resume;

		while (n--) {
			visit(*item);
			if (++item == end)
				item = first;
		}
		resume = item - first;
	});
}

/* Times store(field, value) on as many fields from make_field() as there are values.  Each changes. */
template <class T, class MakeField, class Store>
void time_stores(const std::vector<T> &values, MakeField make_field, Store store)
{
	size_t count = values.size();
	auto fields = lay_out(PACKED, count, [&](size_t) { return make_field(); });
	std::vector<std::pair<decltype(make_field()), T>> stores;

	for (size_t shift : { size_t(0), count / 2 })
		for (size_t i = 0; i < count; i++)
			stores.emplace_back(fields[i], values[(i + shift) % count]);
	time_each(stores, [&](auto &next) { store(next.first, next.second); });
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

/* This thread calls fill(slot) on a ring of slots, while a worker calls empty(slot) behind it. */
template <class Fill, class Empty> void time_relay(Workers kind, Fill fill, Empty empty)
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
	auto follow = [&](const std::stop_token &token) {
		pin(1);
		for (size_t at = 0;; ring->emptied = at += BATCH) {
			while (ring->filled == at)
				if (token.stop_requested())
					return;
			for (size_t i = 0; i < BATCH; i++)
				empty((at + i) % RELAY_SLOTS);
		}
	};
	std::jthread thread;

	if (kind == THREADS)
		thread = std::jthread(follow);
	else
		helper([&] { follow({}); });
	pin(0);
	loop(fill_batch, BATCH);
}

/* This thread calls take(object) on each of @objects in turn, and another drop() on the results. */
template <class T, class Take, class Drop>
void time_handover(const std::vector<T> &objects, Take take, Drop drop)
{
	std::vector<T> slots(RELAY_SLOTS);
	auto fill = [&, next = size_t(0)](size_t i) mutable {
		slots[i] = take(objects[next]);
		next = next + 1 < objects.size() ? next + 1 : 0;
	};

	time_relay(THREADS, fill, [slot = slots.data(), drop](size_t i) { drop(slot[i]); });
}

#endif
