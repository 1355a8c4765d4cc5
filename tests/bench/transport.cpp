// SPDX-License-Identifier: MIT
/* The rows on passing objects between processes.  Their own sides are in queue.cpp. */
#include <unistd.h>

#include "transport.h"

DECLARE_ROW(queue_handoff, "one-way hand-off of a new small object, polled",
	    .peers = { faster(3, "iceoryx_handoff"), within(3, "floor_pingpong") },
	    .parallel = true);
DECLARE_ROW(queue_blocking, "one-way hand-off of a new small object, blocking",
	    .peers = { beside("iceoryx_blocking"), beside("boost_handoff") }, .parallel = true);
DECLARE_ROW(queue_buffer, "hand-off of an existing buffer of {}B",
	    .peers = { beside("memfd_buffer"), beside("iceoryx_buffer") },
	    .sizes = { 64, 64 * KiB, 16 * MiB, GiB }, .flat = 1.25, .parallel = true);
DECLARE_ROW(queue_stream, "queue throughput, {} sending", .peers = { faster(5, "boost_stream") },
	    .sizes = { 1, 2, 4, 8 }, .parallel = true);
DECLARE_ROW(queue_wake, "hand-off to a sleeping receiver",
	    .peers = { beside("iceoryx_wake"), beside("boost_wake") }, .parallel = true);
DECLARE_ROW(queue_workers, "a job and its answer, {} workers to a core",
	    .peers = { beside("boost_workers") }, .sizes = { 2, 16 }, .parallel = true);

constexpr uint64_t QUIT = 0;

/* Starts a helper on another core that gives answer(value) to each message. */
template <class Answer> static pid_t start_partner(Transport &transport, Answer answer)
{
	pid_t pid = helper([&] {
		transport.attach(BACK);
		pin(1);
		for (uint64_t value; (value = transport.receive(OUT)) != QUIT;)
			transport.send(BACK, answer(value));
	});

	transport.attach(OUT);
	pin(0);
	return pid;
}

static void stop_partner(Transport &transport, pid_t pid)
{
	transport.send(OUT, QUIT);
	join_helper(pid);
}

void time_handoff(Transport &&transport)
{
	pid_t partner = start_partner(transport, [](uint64_t value) { return value + 1; });
	uint64_t serial = 0;
	auto round_trip = [&] {
		transport.send(OUT, ++serial);
		if (transport.receive(BACK) != serial + 1)
			fail("the answer is to another message");
	};

	loop(round_trip, 2);
	stop_partner(transport, partner);
}

void time_wake(Transport &&transport)
{
	/* Longer than any transport spins before it sleeps. */
	constexpr useconds_t QUIET_US = 500;
	pid_t partner = start_partner(transport, [](uint64_t sent) { return now_ns() - sent; });
	std::vector<double> delays;

	do {
		usleep(QUIET_US);
		transport.send(OUT, now_ns());
		delays.push_back(static_cast<double>(transport.receive(BACK)));
	} while (more());
	report(median(delays));
	stop_partner(transport, partner);
}

void time_stream(Transport &&transport, size_t senders)
{
	std::vector<bool> heard(senders);

	for (size_t i = 0; i < senders; i++)
		helper([&] {
			transport.attach(BACK);
			for (;;)
				transport.send(BACK, i);
		});
	transport.attach(OUT);
	/* The clock starts when every sender is at work. */
	for (size_t silent = senders; silent;) {
		uint64_t sender = transport.receive(BACK);

		silent -= !heard.at(sender);
		heard[sender] = true;
	}
	loop([&] { transport.receive(BACK); });
}

void time_workers(Transport &&transport, size_t workers)
{
	constexpr size_t IN_FLIGHT = 256;

	for (size_t i = 0; i < workers; i++)
		helper([&] {
			transport.attach(BACK);
			for (;;)
				transport.send(BACK, transport.receive(OUT));
		});
	transport.attach(OUT);
	for (size_t i = 0; i < IN_FLIGHT; i++)
		transport.send(OUT, i);
	loop([&] { transport.send(OUT, transport.receive(BACK)); });
}
