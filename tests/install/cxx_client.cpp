// SPDX-License-Identifier: MIT
/* sharc.hpp, across two processes.  With -DREFUSED=TYPE it must not compile. */
#undef NDEBUG
#include <array>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <sys/wait.h>
#include <unistd.h>

#include <sharc.hpp>

struct node {
	int value;
	sharc::strong_field<node> next{};
	sharc::weak_field<node> back{};
	char text[5000]{};

	static constexpr const char *name = "node";
	static constexpr std::tuple fields{ &node::next, &node::back };
};

struct route {
	int value;
	sharc::strong_field<route> next{};
	sharc::strong_field<node> end{};

	static constexpr const char *name = "route";
	static constexpr std::tuple fields{ &route::next, &route::end };
	static constexpr bool read_mostly = true;
};

struct option {
	bool strong;
};

struct fork_point {
	option how;
	std::atomic<int> visits{};
	sharc::strong_field<node> children[2]{};
	std::array<sharc::weak_field<node>, 2> seen{};

	static constexpr const char *name = "fork_point";
	static constexpr std::tuple fields{ &fork_point::children, &fork_point::seen };
};

#ifndef REFUSED
#define REFUSED long
#endif

struct other {
	struct {
		REFUSED inner[2];
	} outer;

	static constexpr const char *name = "other";
};

struct dynamic {
	virtual int call();
};

static_assert(sizeof(sharc::ref<node>) == sizeof(node *) && sizeof(sharc::strong_field<node>) == 8);
static_assert(!std::is_copy_assignable_v<node> && !sharc::shareable<dynamic>);

static uint64_t objects(const sharc::heap &heap)
{
	struct sharc_stats stats;
	int error = sharc_sync(heap.get()) || sharc_stats(heap.get(), &stats);

	assert(!error);
	return stats.objects;
}

static void links(sharc::heap &heap)
{
	auto first = sharc::make<node>(heap, 1);
	sharc::weak<node> watcher = first, copy = watcher;

	first->next = sharc::make<node>(heap, 2);
	first->next.load()->back = first;
	assert(first->next.load()->value == 2 && first->next.load()->back.load() == first);
	assert(copy.lock() == first);
	assert(sharc_retain_count(first.get()) == 1);
	{
		sharc::pool pool;

		sharc_autorelease(first.leak());
		assert(watcher.lock());
	}
	assert(!watcher.lock() && !copy.lock());
}

static void has_arrays_of_fields_and_atomics(sharc::heap &heap)
{
	auto point = sharc::make<fork_point>(heap, option{ true });

	point->children[1] = sharc::make<node>(heap, 1);
	point->seen[1] = point->children[1].load();
	assert(point->how.strong && ++point->visits == 1 && point->seen[1].load()->value == 1);
	point->children[1] = nullptr;
	assert(!point->seen[1].load());
	point->children[0] = sharc::make<node>(heap, 2);
}

static void walks(sharc::heap &heap)
{
	auto head = sharc::make<route>(heap, 1);

	head->next = sharc::make<route>(heap, 2);
	head->next.load()->end = sharc::make<node>(heap, 3);
	{
		sharc::cursor cursor;
		route *second = cursor.follow(head->next);

		assert(sharc_retain_count(second) == 1);
		assert(sharc::ref<route>::try_retain(second) == head->next.load());
		head->next = nullptr;
		assert(objects(heap) == 3 && second->value == 2);
		assert(!sharc::ref<route>::try_retain(second));

		node *end = cursor.follow(second->end);

		assert(objects(heap) == 2 && end->value == 3);
	}
	assert(objects(heap) == 1);
}

static void passes(sharc::heap &heap)
{
	sharc::queue<node> queue(heap, 1);
	int sum = 0;

	heap.publish("queue", queue.object(), SHARC_WEAK);
	if (!fork()) {
		sharc::queue<node> found(heap, heap.lookup<sharc_queue>("queue"));

		for (int i = 1; i <= 4; i++)
			found.send(sharc::make<node>(heap, i));
		found.shutdown();
		_exit(0);
	}
	while (auto item = queue.receive())
		sum += item->value;
	assert(sum == 10);
	wait(nullptr);
}

template <class T> static int lookup_error(const sharc::heap &heap, const char *name)
try {
	heap.lookup<T>(name);
	return 0;
} catch (const std::system_error &failure) {
	return failure.code().value();
}

static void checks_classes(sharc::heap &heap)
{
	assert(!heap.lookup<node>("other"));
	heap.publish("other", sharc::make<other>(heap));
	assert(lookup_error<node>(heap, "other") == EINVAL);
	assert(lookup_error<sharc_queue>(heap, "other") == EINVAL);
	assert(heap.lookup<other>("other") && heap.lookup<void>("other"));
	heap.publish("other", nullptr);
}

int main()
try {
	for (auto test :
	     { links, has_arrays_of_fields_and_atomics, walks, passes, checks_classes }) {
		sharc::heap heap;

		assert(sharc_heap_host(heap.get()) == std::string(getenv("SHARC_HOST")));
		test(heap);
		assert(objects(heap) == 0);
	}
} catch (const std::exception &failure) {
	fprintf(stderr, "%s\n", failure.what());
	return 1;
}
