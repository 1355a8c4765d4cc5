// SPDX-License-Identifier: MIT
/* Boost.Interprocess: smart pointers in a managed segment, and message_queue. */
#include <memory>

#include <boost/interprocess/ipc/message_queue.hpp>
#include <boost/interprocess/managed_shared_memory.hpp>
#include <boost/interprocess/smart_ptr/shared_ptr.hpp>
#include <boost/interprocess/smart_ptr/weak_ptr.hpp>

#include "patterns.h"
#include "transport.h"

namespace ipc = boost::interprocess;

using Segment = ipc::managed_shared_memory;
using Shared = ipc::managed_shared_ptr<Payload, Segment>::type;
using Weak = ipc::managed_weak_ptr<Payload, Segment>::type;

/* Sparse, and nameless at once so that a sample that dies leaves nothing.  Helpers inherit it. */
static Segment new_segment(size_t objects = 0)
{
	std::string name = unique_name();
	Segment segment(ipc::create_only, name.c_str(), 16 * MiB + 256 * objects);

	ipc::shared_memory_object::remove(name.c_str());
	return segment;
}

template <class T> static T *construct(Segment &segment)
{
	return segment.construct<T>(ipc::anonymous_instance)();
}

static Shared new_shared(Segment &segment)
{
	return ipc::make_managed_shared_ptr(construct<Payload>(segment), segment);
}

[[gnu::always_inline]] static inline void copy(const Shared &held)
{
	Shared second = held;

	keep(&second);
}

SIDE(boost_copy, "Boost shared_ptr")
{
	Segment segment = new_segment();
	Shared held = new_shared(segment);

	loop([&] { copy(held); });
}

SIDE(boost_copy_threaded, "Boost shared_ptr")
{
	Segment segment = new_segment();
	Shared held = new_shared(segment);

	parked_threads([&] { copy(held); });
	loop([&] { copy(held); });
}

SIDE(boost_copy_processes, "Boost shared_ptr")
{
	Segment segment = new_segment();
	/* Never destroyed: the helpers go on copying it until they are killed. */
	static Shared &held = *new Shared(new_shared(segment));

	crowd(PROCESSES, size, [&] { copy(held); });
}

[[gnu::always_inline]] static inline void lock(const Weak *weak)
{
	Shared locked = weak->lock();

	keep(&locked);
}

SIDE(boost_lock, "Boost weak_ptr lock")
{
	Segment segment = new_segment();
	Shared held = new_shared(segment);
	Weak *weak = construct<Weak>(segment);

	*weak = held;
	loop([=] { lock(weak); });
}

/* Unlike sharc_store(), this is not atomic. */
SIDE(boost_assign, "Boost shared_ptr assignment")
{
	Segment segment = new_segment();
	Shared first = new_shared(segment), second = new_shared(segment);
	Shared *field = construct<Shared>(segment);
	auto step = [&] {
		*field = first;
		*field = second;
	};

	loop(step, 2);
}

/* Fields that refer to @count objects, in a segment that lasts as long as the sample. */
static std::vector<Weak *> new_fields(Layout layout, size_t count)
{
	static Segment segment = new_segment(4 * SCATTERED_AMONG * count);
	static auto &owners = *new std::vector<Shared>;
	Weak *next = segment.construct<Weak>(ipc::anonymous_instance)[SCATTERED_AMONG * count]();

	return lay_out(layout, count, [&](size_t payloads) {
		Payload *object = segment.construct<Payload>(ipc::anonymous_instance)[payloads]();

		*next = owners.emplace_back(ipc::make_managed_shared_ptr(object, segment));
		return next++;
	});
}

static std::vector<Shared> new_held(Layout layout, size_t count)
{
	std::vector<Shared> held;

	for (Weak *field : new_fields(layout, count))
		held.push_back(field->lock());
	return held;
}

LAYOUT_SIDES(boost_copy, "Boost shared_ptr")
{
	time_each(new_held(layout, size), [](const Shared &held) { copy(held); });
}

LAYOUT_SIDES(boost_lock, "Boost weak_ptr lock")
{
	time_each(new_fields(layout, size), [](const Weak *field) { lock(field); });
}

LAYOUT_SIDES(boost_assign, "Boost shared_ptr assignment")
{
	Segment segment = new_segment(size);

	time_stores(
		new_held(layout, size), [&] { return construct<Shared>(segment); },
		[](Shared *field, const Shared &value) { *field = value; });
}

SIDE(boost_make, "Boost managed_shared_ptr")
{
	Segment segment = new_segment();

	loop([&] { new_shared(segment); });
}

SIDE(boost_allocate, "Boost allocate, uncounted")
{
	Segment segment = new_segment();

	loop([&] { segment.deallocate(segment.allocate(sizeof(Payload))); });
}

SIDE(boost_scatter, "Boost managed_shared_ptr")
{
	Segment segment = new_segment(size);
	auto make = [&] { return new_shared(segment); };

	time_scatter(size, make, [](Shared &object) { object.reset(); });
}

SIDE(boost_relay, "Boost managed_shared_ptr")
{
	Segment segment = new_segment();
	Shared *slots = segment.construct<Shared>(ipc::anonymous_instance)[RELAY_SLOTS]();

	time_relay(
		PROCESSES, [&](size_t i) { new_shared(segment).swap(slots[i]); },
		[&](size_t i) { slots[i].reset(); });
}

SIDE(boost_make_weak, "Boost managed_weak_ptr")
{
	Segment segment = new_segment();
	Weak *weak = construct<Weak>(segment);

	loop([&] { *weak = new_shared(segment); });
}

SIDE(boost_memory, "Boost managed_shared_ptr")
{
	Segment segment = new_segment(size);

	weigh(size, [&] { return new_shared(segment); });
}

SIDE(boost_create, "Boost segment, created")
{
	loop([] { new_segment(); });
}

SIDE(boost_open, "Boost segment, opened")
{
	std::string name = unique_name();
	Segment segment(ipc::create_only, name.c_str(), 16 * MiB);

	loop([&] { Segment again(ipc::open_only, name.c_str()); });
	ipc::shared_memory_object::remove(name.c_str());
}

SIDE(boost_find, "Boost named object")
{
	Segment segment = new_segment(size);

	time_names(
		size, [&](const char *name) { segment.construct<Payload>(name)(); },
		[&](const char *name) { keep(segment.find<Payload>(name).first); });
}

namespace
{

struct MessageQueues : Transport {
	std::unique_ptr<ipc::message_queue> lanes[2];

	MessageQueues()
	{
		for (auto &lane : lanes) {
			std::string name = unique_name();

			lane = std::make_unique<ipc::message_queue>(
				ipc::create_only, name.c_str(), QUEUE_CAPACITY, sizeof(Payload));
			ipc::message_queue::remove(name.c_str());
		}
	}

	void send(Lane lane, uint64_t value) override
	{
		Payload message = { { value } };

		lanes[lane]->send(&message, sizeof(message), 0);
	}

	uint64_t receive(Lane lane) override
	{
		ipc::message_queue::size_type size;
		unsigned int priority;
		Payload message;

		lanes[lane]->receive(&message, sizeof(message), size, priority);
		return message.words[0];
	}
};

} // namespace

SIDE(boost_handoff, "Boost message_queue")
{
	time_handoff(MessageQueues());
}

SIDE(boost_wake, "Boost message_queue")
{
	time_wake(MessageQueues());
}

SIDE(boost_stream, "Boost message_queue")
{
	time_stream(MessageQueues(), size);
}

SIDE(boost_workers, "Boost message_queue")
{
	time_workers(MessageQueues(), size * cores());
}
