// SPDX-License-Identifier: MIT
/*
 * The C and C++ libraries, within one process.  libstdc++ counts without atomic
 * instructions until the process starts a thread, so each label gives the mode.
 */
#include <cstdlib>
#include <memory>

#include "patterns.h"

using Shared = std::shared_ptr<Payload>;

static void copy(const Shared &held)
{
	Shared second = held;

	keep(second.get());
}

static void make()
{
	keep(std::make_shared<Payload>().get());
}

SIDE(std_copy, "std::shared_ptr, not atomic")
{
	Shared held = std::make_shared<Payload>();

	loop([&] { copy(held); });
}

SIDE(std_copy_threaded, "std::shared_ptr, atomic")
{
	Shared held = std::make_shared<Payload>();

	parked_threads([&] { copy(held); });
	loop([&] { copy(held); });
}

SIDE(std_copy_threads, "std::shared_ptr, atomic")
{
	Shared held = std::make_shared<Payload>();

	crowd(THREADS, size, [&] { copy(held); });
}

SIDE(std_lock, "std::weak_ptr lock")
{
	Shared held = std::make_shared<Payload>();
	std::weak_ptr<Payload> weak = held;

	loop([&] { keep(weak.lock().get()); });
}

SIDE(std_lock_threads, "std::weak_ptr lock, atomic")
{
	Shared held = std::make_shared<Payload>();
	std::weak_ptr<Payload> weak = held;

	crowd(THREADS, size, [&] { keep(weak.lock().get()); });
}

static std::vector<Shared> new_held(Layout layout, size_t count)
{
	static std::vector<Shared> owners;

	return lay_out(layout, count, [](size_t payloads) {
		auto object = std::make_shared<Payload[]>(payloads);

		return owners.emplace_back(object, object.get());
	});
}

LAYOUT_SIDES(std_copy_threads, "std::shared_ptr, atomic")
{
	time_each_in_threads(new_held(layout, size), [](const Shared &held) { copy(held); });
}

LAYOUT_SIDES(std_lock_threads, "std::weak_ptr lock, atomic")
{
	std::vector<Shared> held = new_held(layout, size);

	time_each_in_threads(std::vector<std::weak_ptr<Payload>>(held.begin(), held.end()),
			     [](auto &weak) { keep(weak.lock().get()); });
}

SIDE(std_handover, "std::shared_ptr, atomic")
{
	time_handover(
		new_held(PACKED, size), [](const Shared &held) { return held; },
		[](Shared &copied) { copied.reset(); });
}

SIDE(std_load_threads, "std::atomic<shared_ptr>")
{
	std::atomic<Shared> field = std::make_shared<Payload>();

	crowd(THREADS, size, [&] { keep(field.load().get()); });
}

SIDE(std_make, "std::make_shared, not atomic")
{
	loop([] { make(); });
}

SIDE(std_make_threaded, "std::make_shared, atomic")
{
	parked_threads(make);
	loop([] { make(); });
}

SIDE(std_make_threads, "std::make_shared, atomic")
{
	crowd(THREADS, size, [] { make(); });
}

SIDE(std_scatter, "std::make_shared, not atomic")
{
	auto make_one = [] { return std::make_shared<Payload>(); };

	time_scatter(size, make_one, [](Shared &object) { object.reset(); });
}

SIDE(std_scatter_mixed, "std::make_shared, not atomic")
{
	auto make_one = [sizes = MixedSizes()]() mutable {
		return std::make_shared<Payload[]>(sizes.next());
	};

	time_scatter(size, make_one, [](auto &object) { object.reset(); });
}

SIDE(std_teardown, "std::shared_ptr, not atomic")
{
	while (more()) {
		std::vector<Shared> objects(size);

		for (Shared &object : objects)
			object = std::make_shared<Payload>();
		start();
		objects.clear();
		stop(static_cast<double>(size));
	}
}

SIDE(std_string, "std::string")
{
	std::string text(size, 'e'), out(size, 0);

	loop([&] { keep(std::string(text.c_str()).copy(out.data(), size)); });
}

SIDE(std_append, "std::string")
{
	auto build = [=] {
		std::string text;

		for (size_t i = 0; i < size; i++)
			text.append("word ", 5);
		keep(text.data());
	};

	loop(build, static_cast<double>(size));
}

SIDE(std_equal_hash, "std::string")
{
	std::string first(size, 'e'), second(size, 'e');

	keep(&first);
	keep(&second);
	loop([&] {
		keep(first == second);
		keep(std::hash<std::string>()(first));
	});
}

SIDE(libc_malloc, "malloc")
{
	loop([=] {
		void *bytes = malloc(size);

		keep(bytes);
		free(bytes);
	});
}

SIDE(libc_calloc_touch, "calloc")
{
	loop([=] {
		void *bytes = calloc(1, size);

		touch(bytes, size);
		free(bytes);
	});
}
