// SPDX-License-Identifier: MIT
/* Several workers at once.  They never stop for the clock: their progress is read from outside. */
#include <algorithm>
#include <atomic>
#include <span>
#include <thread>

#include <unistd.h>

#include "bench.h"

struct alignas(CACHE_LINE) Progress {
	std::atomic<uint64_t> steps;
	std::atomic<bool> stop;
};

static uint64_t total(std::span<Progress> workers)
{
	uint64_t sum = 0;

	for (Progress &worker : workers)
		sum += worker.steps;
	return sum;
}

void time_crowd(Workers kind, size_t count, const std::function<void(size_t)> &batch)
{
	constexpr size_t BATCH = 256;
	std::span workers(static_cast<Progress *>(shared_memory(count * sizeof(Progress))), count);
	std::vector<std::jthread> threads;

	for (size_t i = 0; i < count; i++) {
		auto work = [&batch, &self = workers[i], i] {
			pin(i);
			for (uint64_t steps = BATCH; !self.stop; steps += BATCH) {
				batch(BATCH);
				self.steps.store(steps, std::memory_order_relaxed);
			}
		};

		if (kind == THREADS)
			threads.emplace_back(work);
		else
			helper(work);
	}
	for (Progress &worker : workers)
		while (!worker.steps)
			usleep(1000);

	uint64_t before = total(workers);

	start();
	do
		usleep(sample_ns() / 1000);
	while (total(workers) == before);
	stop(static_cast<double>(total(workers) - before) /
	     static_cast<double>(std::min(count, cores())));
	if (kind == THREADS)
		for (Progress &worker : workers)
			worker.stop = true;
}
