// SPDX-License-Identifier: MIT
#include <algorithm>
#include <fstream>

#include <boost/version.hpp>
#include <fmt/core.h>
#include <glib.h>
#include <iceoryx_versions.hpp>
#include <sys/utsname.h>

#include "heap.h"
#include "runner.h"

Options options;

static gboolean list;
static char *sample;
static gint64 sample_size;

static const GOptionEntry entries[] = {
	{ "list", 'l', 0, G_OPTION_ARG_NONE, &list, "list the rows, and run none", nullptr },
	{ "samples", 'n', 0, G_OPTION_ARG_INT, &options.samples, "samples of each side (7)", "N" },
	{ "time", 't', 0, G_OPTION_ARG_INT, &options.milliseconds, "length of a sample (20)",
	  "MS" },
	{ "instructions", 'i', 0, G_OPTION_ARG_NONE, &options.instructions,
	  "also count instructions per operation, with callgrind", nullptr },
	{ "json", 'j', 0, G_OPTION_ARG_FILENAME, &options.json, "also write the results there",
	  "FILE" },
	{ "label", 0, 0, G_OPTION_ARG_FILENAME, &options.label, "say this of every table", "TEXT" },
	{ "sample", 0, 0, G_OPTION_ARG_STRING, &sample,
	  "take one sample in this process, for a profiler", "SIDE" },
	{ "size", 0, 0, G_OPTION_ARG_INT64, &sample_size, "the size for --sample", "N" },
	{},
};

static void parse_options(int *argc, char ***argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new("[GLOB...]");
	g_autoptr(GError) error = nullptr;

	g_option_context_set_summary(
		context, "Times sharc beside its peers, in the rows that match a GLOB; by default\n"
			 "all but scale_*.  Fails if a sample does, not if a goal is missed.");
	g_option_context_add_main_entries(context, entries, nullptr);
	if (!g_option_context_parse(context, argc, argv, &error))
		fail(error->message);
	if (options.samples < 1 || options.milliseconds < 1 || sample_size < 0)
		fail("--samples, --time and --size must be positive");
	if (options.json)
		require(std::ofstream(options.json, std::ios::app).good(), options.json);
}

/* A virtual machine's model name may cover several generations, which the numbers tell apart. */
static std::string processor()
{
	std::string text = proc_value("/proc/cpuinfo", "model name");

	for (const char *key : { "cpu family", "model", "CPU implementer", "CPU part" })
		if (std::string value = proc_value("/proc/cpuinfo", key); !value.empty())
			text += fmt::format("{}{} {}", text.empty() ? "" : ", ", key, value);
	return text;
}

static Facts gather_facts()
{
	utsname system;
	double load = 0;

	uname(&system);
	getloadavg(&load, 1);

	Facts facts = {
		{ "Host", probe_host() },
		{ "Machine",
		  fmt::format("{}, {}, {} cores, Linux {}, load {:.2f} at the start", processor(),
			      system.machine, cores(), system.release, load) },
		{ "Peers", fmt::format("Boost {}.{}, GLib {}.{}, iceoryx {}, libstdc++ {}",
				       BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000,
				       glib_major_version, glib_minor_version,
				       ICEORYX_LATEST_RELEASE_VERSION, _GLIBCXX_RELEASE) },
		{ "Method", fmt::format("median of {} interleaved samples of {} ms, each in a new "
					"process, ± half the interquartile range",
					options.samples, options.milliseconds) },
	};

	if (options.label)
		facts.emplace_back("Label", options.label);
	return facts;
}

static void list_cases(const std::vector<Case> &cases)
{
	for (const Case &what : cases) {
		fmt::print("{:<28} {}", what.name, what.title);
		for (const Peer &peer : what.row->peers)
			fmt::print(" [{}]", peer.side);
		fmt::print("\n");
	}
}

static bool run_cases(const std::vector<Case> &cases)
{
	Facts facts = gather_facts();
	std::vector<Result> results;

	print_facts(facts);
	for (const Case &what : cases) {
		results.push_back(measure(what));
		print_latest(results);
	}
	print_summary(results);
	if (options.json)
		write_json(options.json, facts, results);
	return std::ranges::none_of(results, [](const Result &result) {
		return result.own.failed || result.first.failed ||
		       std::ranges::any_of(result.peers, &Figure::failed);
	});
}

int main(int argc, char **argv)
{
	parse_options(&argc, &argv);
	if (sample) {
		take_sample(sample, sample_size);
		return EXIT_SUCCESS;
	}

	std::vector<Case> cases = select_cases({ argv + 1, argv + argc });

	if (list)
		list_cases(cases);
	return list || run_cases(cases) ? EXIT_SUCCESS : EXIT_FAILURE;
}
