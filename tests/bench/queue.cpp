// SPDX-License-Identifier: MIT
/* sharc's sides of the rows in transport.cpp, and the other ways to pass an object. */
#include <cerrno>

#include "heap.h"
#include "transport.h"

namespace
{

/* Each message is a new object, or with @bytes one buffer that goes back and forth. */
struct Queues : Transport {
	sharc_queue *lanes[2];
	const sharc_class *cls = payload_class();
	int timeout_ms;
	void *buffer;

	explicit Queues(Waiting waiting, size_t bytes = 0)
	    : timeout_ms(waiting == POLL ? 0 : -1), buffer(bytes ? new_bytes(bytes) : nullptr)
	{
		for (sharc_queue *&lane : lanes)
			lane = must(sharc_queue_new(heap(), QUEUE_CAPACITY, 0));
	}

	void send(Lane lane, uint64_t value) override
	{
		void *message = buffer ? sharc_retain(buffer) : must(sharc_new(cls));

		*static_cast<uint64_t *>(message) = value;
		must(sharc_give(lanes[lane], message, -1));
	}

	uint64_t receive(Lane lane) override
	{
		void *message;
		int result;

		while ((result = sharc_receive(lanes[lane], &message, timeout_ms)) == -ETIMEDOUT)
			;
		must(result);

		uint64_t value = *static_cast<uint64_t *>(message);

		sharc_release(message);
		return value;
	}
};

} // namespace

SIDE(queue_handoff, "sharc")
{
	time_handoff(Queues(POLL));
}

SIDE(queue_blocking, "sharc")
{
	time_handoff(Queues(BLOCK));
}

SIDE(queue_buffer, "sharc")
{
	time_handoff(Queues(POLL, size));
}

SIDE(queue_stream, "sharc")
{
	time_stream(Queues(BLOCK), size);
}

SIDE(queue_wake, "sharc")
{
	time_wake(Queues(BLOCK));
}

SIDE(queue_workers, "sharc")
{
	time_workers(Queues(BLOCK), size * cores());
}

static void time_own_queue(unsigned int flags)
{
	sharc_queue *queue = must(sharc_queue_new(heap(), QUEUE_CAPACITY, flags));
	void *item = new_payload();

	loop([&] {
		must(sharc_give(queue, item, 0));
		must(sharc_receive(queue, &item, 0));
		if (flags)
			must(sharc_acknowledge(queue, item));
	});
}

ROW(call_queue, "give + receive, in one thread", .peers = { beside("floor_cas") })
{
	time_own_queue(0);
}

ROW(call_work_queue, "give + receive + acknowledge, in one thread",
    .peers = { beside("floor_cas") })
{
	time_own_queue(SHARC_ACKNOWLEDGE);
}

ROW(call_event, "send + event + receive, from an armed watch",
    .peers = { beside("floor_ioctl"), beside("floor_socket") })
{
	sharc_queue *queue = must(sharc_queue_new(heap(), QUEUE_CAPACITY, 0));
	void *item = sharc_int(1, nullptr);
	sharc_event event;

	must(sharc_watch(queue, SHARC_EVENT_READABLE, nullptr));
	loop([&] {
		must(sharc_events(heap(), &event, 1, 0));
		must(sharc_send(queue, item, 0));
		must(sharc_events(heap(), &event, 1, -1));
		must(sharc_receive(queue, &item, 0));
	});
}

ROW(cold_from_id, "object found by its id + release",
    .peers = { beside("floor_ioctl"), beside("floor_socket") })
{
	uint64_t id = sharc_id(new_payload());

	loop([=] { sharc_release(must(sharc_from_id(heap(), id))); });
}

static void time_transport(const char *name)
{
	setenv("SHARC_TRANSPORT", name, 1);
	run_side("hot_new_weak", 0);
}

SIDE(transport_single, "a call for each")
{
	time_transport("single");
}

SIDE(transport_uring, "batched through io_uring")
{
	if (probe_host() == "module")
		time_transport("io_uring");
}

ROW(cold_batch, "allocate + weak store + release, batched",
    .peers = { beside("transport_single"), beside("transport_uring") })
{
	time_transport("batch");
}
