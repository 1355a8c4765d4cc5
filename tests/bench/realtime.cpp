// SPDX-License-Identifier: MIT
/*
 * Priority inversion on one CPU.  A call that waits for a preempted thread, and
 * does not lend it its priority, lasts until a hog between the two gives up.
 */
#include <algorithm>
#include <semaphore>
#include <thread>

#include <sched.h>
#include <unistd.h>

#include "heap.h"

enum Priority {
	LOW = 10,
	HOG = 30,
	HIGH = 50
};

/* No thread spins for longer at a time, whatever becomes of the others. */
constexpr uint64_t SPIN_NS = 20 * MILLION;

/* Of the calling thread; false if that is not allowed. */
static bool set_priority(Priority priority)
{
	sched_param param = { priority };
	bool done = !sched_setscheduler(0, SCHED_FIFO, &param);

	require(done || errno == EPERM, "sched_setscheduler");
	return done;
}

template <class Step> static void spin(const std::stop_token &token, Step step)
{
	for (uint64_t end = now_ns() + SPIN_NS; !token.stop_requested() && now_ns() < end;)
		for (int i = 0; i < 1000; i++)
			step();
}

/* Preempts a thread that is counting an object, counts it too, and releases that thread's reference. */
static uint64_t stall_ns(unsigned int delay_us)
{
	std::binary_semaphore ready(0);
	void *object;
	std::jthread low([&](const std::stop_token &token) {
		set_priority(LOW);
		object = sharc_retain(new_shared());
		ready.release();
		spin(token, [&] { retain_release(object); });
	});

	ready.acquire();
	usleep(delay_us);

	/* It inherits this thread's priority, and so first runs when this thread waits. */
	std::jthread hog([](const std::stop_token &token) {
		set_priority(HOG);
		spin(token, [] {});
	});
	uint64_t before = now_ns();

	retain_release(object);
	sharc_release(object);
	return now_ns() - before;
}

ROW(hot_realtime, "longest stall of a FIFO thread behind a lower one", .under = 1000, .unit = "µs",
    .samples = 3)
{
	uint64_t longest = 0;

	/* First, so that a keeper inherits neither the CPU nor the policy. */
	retain_release(new_shared());
	pin(0);
	if (!set_priority(HIGH))
		return;
	for (uint64_t round = 0, end = now_ns() + 500 * MILLION; now_ns() < end; round++) {
		longest = std::max(longest, stall_ns(50 + round % 100));
		/* The rest of the machine gets its turn. */
		usleep(500);
	}
	report(static_cast<double>(longest) / 1000);
}
