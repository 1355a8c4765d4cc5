// SPDX-License-Identifier: MIT
/* The results with every sample, for programs such as the plots. */
#include <fstream>

#include <nlohmann/json.hpp>

#include "runner.h"

using Json = nlohmann::ordered_json;

static Json figure_json(const Figure *figure)
{
	if (!figure || !figure->side)
		return nullptr;

	Json json = { { "side", figure->side->name }, { "failed", figure->failed } };

	if (!figure->samples.empty()) {
		json["median"] = figure->median;
		json["spread"] = figure->spread;
		json["samples"] = figure->samples;
	}
	if (figure->instructions)
		json["instructions"] = *figure->instructions;
	return json;
}

static Json comparison_json(const Comparison &comparison)
{
	Json json = { { "against", comparison.against },
		      { "figure", figure_json(comparison.figure) } };

	if (comparison.ratio)
		json["ratio"] = comparison.ratio;
	if (comparison.needed) {
		json["goal"] = comparison.goal;
		json["needed"] = comparison.needed;
		json["met"] = comparison.met();
	}
	return json;
}

void write_json(const char *path, const Facts &facts, const std::vector<Result> &results)
{
	std::ofstream file(path);
	Json json;

	for (const auto &[name, value] : facts)
		json["facts"][name] = value;
	for (const Result &result : results) {
		const Case &what = result.what;
		Json comparisons = Json::array();

		for (const Comparison &comparison : compare(result))
			comparisons.push_back(comparison_json(comparison));
		json["rows"].push_back({ { "name", what.name },
					 { "group", what.group->name },
					 { "title", what.title },
					 { "unit", what.row->unit ? what.row->unit : "ns" },
					 { "figure", figure_json(&result.own) },
					 { "comparisons", comparisons } });
	}
	file << json.dump(1, '\t', false, Json::error_handler_t::replace) << '\n';
	file.close();
	require(file.good(), path);
}
