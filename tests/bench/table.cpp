// SPDX-License-Identifier: MIT
/* The report: Markdown, aligned so that it also reads well in a terminal. */
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "runner.h"

using Cells = std::array<std::string, 7>;

static void print_cells(const Cells &cell)
{
	fmt::print("| {:<52} | {:>15} | {:<30} | {:>15} | {:>13} | {:<12} | {:<6} |\n", cell[0],
		   cell[1], cell[2], cell[3], cell[4], cell[5], cell[6]);
	fflush(stdout);
}

static void print_heading(const std::string &heading)
{
	fmt::print("\n### {}{}\n\n", heading,
		   options.label ? fmt::format(" ({})", options.label) : "");
	print_cells({ "Work", "Median", "Against", "Its median", "Ratio", "Goal", "Result" });
	print_cells({ "---", "--:", "---", "--:", "--:", "---", "---" });
}

/* Three significant digits, with no exponent. */
static std::string number(double value)
{
	return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

static std::string figure_text(const Figure &figure, const char *unit)
{
	double value = figure.median;

	if (figure.samples.empty())
		return figure.failed ? "FAILED" : "not run";
	if (!unit) {
		static const char *const units[] = { "ns", "µs", "ms", "s" };
		size_t i = 0;

		for (; value >= 999.5 && i + 1 < std::size(units); i++)
			value /= 1000;
		unit = units[i];
	}
	std::string text = fmt::format("{} {}", number(value), unit);

	if (figure.samples.size() > 1)
		text += fmt::format(" ±{:.0f}%", 100 * figure.spread);
	if (figure.instructions)
		text += fmt::format(", {} instr.", number(*figure.instructions));
	else if (figure.failed)
		text += ", count FAILED";
	return text;
}

static std::string ratio_text(double ratio)
{
	if (!ratio || !std::isfinite(ratio))
		return "";
	return ratio >= 1 ? number(ratio) + "x better" : number(1 / ratio) + "x worse";
}

static Cells cells_of(const Result &result, const Comparison &comparison)
{
	const char *unit = result.what.row->unit;
	const char *verdict = comparison.met() ? "met" : "MISSED";

	return { result.what.title,
		 figure_text(result.own, unit),
		 comparison.against,
		 comparison.figure ? figure_text(*comparison.figure, unit) : "",
		 ratio_text(comparison.ratio),
		 comparison.goal,
		 comparison.needed ? verdict : "" };
}

void print_facts(const Facts &facts)
{
	for (const auto &[name, value] : facts)
		fmt::print("- {}: {}\n", name, value);
}

void print_latest(const std::vector<Result> &results)
{
	const Result &result = results.back();
	std::vector<Comparison> comparisons = compare(result);

	if (results.size() == 1 || results[results.size() - 2].what.group != result.what.group)
		print_heading(result.what.group->heading);
	if (comparisons.empty())
		comparisons.emplace_back();
	for (const Comparison &comparison : comparisons) {
		Cells cells = cells_of(result, comparison);

		if (&comparison != &comparisons.front())
			cells[0] = cells[1] = "";
		print_cells(cells);
	}
}

void print_summary(const std::vector<Result> &results)
{
	constexpr size_t LISTED = 20;
	std::multimap<double, std::string> behind;
	unsigned int goals = 0, met = 0;
	size_t listed = 0;

	for (const Result &result : results) {
		std::vector<Comparison> comparisons = compare(result);

		for (const Comparison &comparison : comparisons) {
			goals += comparison.needed > 0;
			met += comparison.needed > 0 && comparison.met();
		}
		if (!comparisons.empty() && comparisons[0].ratio > 0 && comparisons[0].ratio < 1)
			behind.emplace(comparisons[0].ratio,
				       fmt::format("`{}`: {} than {}", result.what.name,
						   ratio_text(comparisons[0].ratio),
						   comparisons[0].against));
	}
	fmt::print("\n### Summary\n\n{} of {} goals met.\n", met, goals);
	if (!behind.empty())
		fmt::print("Furthest behind their first peer or floor:\n\n");
	for (const auto &[ratio, line] : behind)
		if (listed++ < LISTED)
			fmt::print("{}. {}\n", listed, line);
}
