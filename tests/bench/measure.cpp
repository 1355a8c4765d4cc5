// SPDX-License-Identifier: MIT
/* Samples: each in a new process, with the sides of a row taking turns. */
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sstream>

#include <err.h>
#include <fmt/core.h>
#include <glib.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap.h"
#include "runner.h"

constexpr unsigned int SAMPLE_TIMEOUT_S = 300;

struct Sample {
	double value;
	double operations;
	double loop_turns;
	double instructions; /* in all, if they were counted */
};

void take_sample(const char *side, size_t size)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(SAMPLE_TIMEOUT_S);
	/* Both sharc and libstdc++ take shortcuts then, and the labels say so. */
	if (!__libc_single_threaded)
		fail("a library has started a thread");
	run_side(side, size);
	kill_helpers();
	close_heap();
	print_sample();
}

/* A keeper that is still freeing the last sample's heap would disturb the next. */
static void wait_for_orphans()
{
	alarm(SAMPLE_TIMEOUT_S);
	while (wait(nullptr) > 0)
		;
	alarm(0);
}

static std::optional<Sample> spawn_sample(Figure &figure, std::vector<std::string> words = {})
{
	g_autoptr(GError) error = nullptr;
	g_autofree char *output = nullptr;
	std::vector<char *> argv;
	Sample sample = {};
	int status;

	words.insert(words.end(), { std::filesystem::canonical("/proc/self/exe"),
				    fmt::format("--sample={}", figure.side->name),
				    fmt::format("--size={}", figure.size),
				    fmt::format("--time={}", options.milliseconds) });
	for (std::string &word : words)
		argv.push_back(word.data());
	argv.push_back(nullptr);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!g_spawn_sync(nullptr, argv.data(), nullptr, G_SPAWN_SEARCH_PATH, nullptr, nullptr,
			  &output, nullptr, &status, &error) ||
	    !g_spawn_check_wait_status(status, &error)) {
		warnx("%s --sample=%s --size=%zu: %s", argv[0], figure.side->name, figure.size,
		      error->message);
		figure.failed = true;
	}
	wait_for_orphans();
	if (figure.failed ||
	    !(std::istringstream(output) >> sample.value >> sample.operations >> sample.loop_turns))
		return {};
	return sample;
}

static std::optional<Sample> spawn_counted_sample(Figure &figure)
{
	g_autofree char *path = nullptr;
	int fd = g_file_open_tmp("sharc-bench-XXXXXX", &path, nullptr);

	require(fd >= 0, "a temporary file");
	close(fd);
	auto sample =
		spawn_sample(figure, { "valgrind", "--quiet", "--tool=callgrind",
				       "--collect-atstart=no", "--child-silent-after-fork=yes",
				       fmt::format("--callgrind-out-file={}", path) });
	std::string total = proc_value(path, "totals");

	unlink(path);
	if (!sample || !sample->operations)
		return {};
	sample->instructions = std::stod(total);
	return sample;
}

/* Per operation, in user space, less those of an empty loop(). */
static std::optional<double> count_instructions(Figure &figure)
{
	static Figure empty = { find_side("floor_loop") };
	static const auto idle = spawn_counted_sample(empty);
	auto sample = spawn_counted_sample(figure);

	figure.failed |= empty.failed;
	if (!sample || !idle)
		return {};

	double looping = sample->loop_turns * std::round(idle->instructions / idle->loop_turns);

	/* Rounding drops what it takes to start and stop a batch. */
	return std::round(10 * (sample->instructions - looping) / sample->operations) / 10;
}

static void summarize(Figure &figure)
{
	std::vector<double> sorted = figure.samples;
	auto half = static_cast<ptrdiff_t>((sorted.size() + 1) / 2);

	std::ranges::sort(sorted);
	figure.median = median(sorted);
	if (figure.median > 0)
		figure.spread = (median({ sorted.end() - half, sorted.end() }) -
				 median({ sorted.begin(), sorted.begin() + half })) /
				2 / figure.median;
}

Result measure(const Case &what)
{
	const Row &row = *what.row;
	Result result = { what, { find_side(row.name), what.size } };
	size_t rounds = options.samples;
	std::vector<Figure *> turns;

	for (const Peer &peer : row.peers)
		result.peers.push_back({ find_side(peer.side), what.size });
	if (result.own.side)
		turns.push_back(&result.own);
	if (row.flat && what.size != row.sizes[0]) {
		result.first = { result.own.side, row.sizes[0] };
		turns.push_back(&result.first);
	}
	for (Figure &peer : result.peers)
		turns.push_back(&peer);
	if (row.samples)
		rounds = std::min<size_t>(rounds, row.samples);

	for (size_t round = 0; round < rounds && !turns.empty(); round++) {
		std::erase_if(turns, [&](Figure *figure) {
			auto sample = spawn_sample(*figure);

			if (sample)
				figure->samples.push_back(sample->value);
			else
				figure->samples.clear();
			return !sample;
		});
		/* No side always goes first. */
		std::ranges::reverse(turns);
	}
	for (Figure *figure : turns) {
		summarize(*figure);
		if (row.instructions || (options.instructions && !row.parallel && !row.unit))
			figure->instructions = count_instructions(*figure);
	}
	return result;
}
