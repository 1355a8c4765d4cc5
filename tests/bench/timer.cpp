// SPDX-License-Identifier: MIT
/* The stopwatch of one sample.  Under callgrind it also turns counting on and off. */
#include <algorithm>
#include <cstdio>
#include <ctime>

#include <valgrind/callgrind.h>

#include "runner.h"

static uint64_t deadline, started, elapsed;
static double operations_done;
static size_t loop_turns;
static std::optional<double> reported;

uint64_t now_ns()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint64_t sample_ns()
{
	return options.milliseconds * MILLION;
}

bool more()
{
	if (deadline)
		return now_ns() < deadline;
	deadline = now_ns() + sample_ns();
	return true;
}

void start()
{
	started = now_ns();
	CALLGRIND_TOGGLE_COLLECT;
}

void stop(double operations)
{
	CALLGRIND_TOGGLE_COLLECT;
	elapsed += now_ns() - started;
	operations_done += operations;
}

void count_late(double operations)
{
	operations_done += operations;
}

void report(double value)
{
	reported = value;
}

double median(std::vector<double> values)
{
	std::ranges::sort(values);
	return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void time_batches(const std::function<void(size_t)> &batch, double operations)
{
	size_t n = 1;

	/* The first step pays for lazy binding and page faults. */
	batch(1);
	/* Batches grow until reading the clock costs nothing; one slow batch may be chance. */
	for (int slow = 0; slow < 2;) {
		uint64_t before = now_ns();

		batch(n);
		if (now_ns() - before < sample_ns() / 16)
			n *= 2;
		else
			slow++;
	}
	while (more()) {
		start();
		batch(n);
		stop(static_cast<double>(n) * operations);
		loop_turns += n;
	}
}

void print_sample()
{
	if (reported)
		printf("%.9g 0 0\n", *reported);
	else if (operations_done > 0)
		printf("%.9g %.17g %zu\n", static_cast<double>(elapsed) / operations_done,
		       operations_done, loop_turns);
	else if (started)
		fail("the timed work did no operation");
	fflush(stdout);
}
