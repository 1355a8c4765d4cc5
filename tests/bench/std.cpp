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
