// SPDX-License-Identifier: MIT
/* Ratios and goals.  Every ratio is oriented so that more is better. */
#include <fmt/core.h>

#include "runner.h"

static Comparison with_peer(const Figure &own, const Peer &peer, const Figure &figure)
{
	Comparison comparison = { figure.side->label, &figure };

	if (own.samples.empty() || figure.samples.empty())
		return comparison;
	comparison.ratio = figure.median / own.median;
	if (peer.goal == Peer::FASTER) {
		comparison.needed = peer.factor;
		comparison.goal = peer.factor == 1 ? "level" : fmt::format("{}x", peer.factor);
	} else if (peer.goal == Peer::WITHIN) {
		comparison.needed = 1 / peer.factor;
		comparison.goal = fmt::format("within {}x", peer.factor);
	}
	return comparison;
}

std::vector<Comparison> compare(const Result &result)
{
	const Row &row = *result.what.row;
	const Figure &own = result.own;
	std::vector<Comparison> comparisons;

	for (size_t i = 0; i < row.peers.size(); i++)
		if (result.peers[i].failed || !result.peers[i].samples.empty())
			comparisons.push_back(with_peer(own, row.peers[i], result.peers[i]));
	if (own.samples.empty())
		return comparisons;
	if (!result.first.samples.empty()) {
		comparisons.push_back(with_peer(own, within(row.flat, row.name), result.first));
		comparisons.back().against = "the first size";
	}
	if (row.under)
		comparisons.push_back({ "the limit", nullptr, row.under / own.median, 1,
					fmt::format("under {}", row.under) });
	if (row.instructions && own.instructions)
		comparisons.push_back({ "the limit on instructions", nullptr,
					row.instructions / *own.instructions, 1,
					fmt::format("at most {}", row.instructions) });
	return comparisons;
}
