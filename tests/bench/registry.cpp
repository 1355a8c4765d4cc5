// SPDX-License-Identifier: MIT
/* The rows and sides that the other files register. */
#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <fnmatch.h>

#include "runner.h"

static const Group groups[] = {
	{ "floor", "Floors", true },
	{ "hot", "Hot paths", true },
	{ "many", "Hot paths, over many objects", true },
	{ "walk", "Walks down a tree", true },
	{ "memory", "Memory", true },
	{ "queue", "Hand-off between processes", true },
	{ "cold", "Cold paths, per command", true },
	{ "model", "The object model", true },
	{ "call", "Other calls", true },
	{ "tool", "The tool", true },
	{ "scale", "Scale", false },
};

/* Functions, because registration runs before this file's statics are constructed. */
static std::map<std::string, Side> &sides()
{
	static std::map<std::string, Side> all;

	return all;
}

static std::vector<Row> &rows()
{
	static std::vector<Row> all;

	return all;
}

Peer beside(const char *side)
{
	return { Peer::NONE, 0, side };
}

Peer faster(double factor, const char *side)
{
	return { Peer::FASTER, factor, side };
}

Peer within(double factor, const char *side)
{
	return { Peer::WITHIN, factor, side };
}

bool register_side(Side side)
{
	if (!sides().emplace(side.name, side).second)
		fail(fmt::format("{} is defined twice", side.name));
	return true;
}

bool register_row(Row row)
{
	rows().push_back(std::move(row));
	return true;
}

const Side *find_side(const std::string &name)
{
	auto found = sides().find(name);

	return found == sides().end() ? nullptr : &found->second;
}

void run_side(const char *name, size_t size)
{
	const Side *side = find_side(name);

	if (!side)
		fail(fmt::format("no side is called '{}'; see --list '*'", name));
	side->run(size);
}

static const Group *group_of(const Row &row)
{
	for (const Group &group : groups)
		if (std::string(row.name).starts_with(std::string(group.name) + "_"))
			return &group;
	fail(fmt::format("{} does not start with the name of a group", row.name));
}

static std::string size_text(size_t size)
{
	static const std::pair<size_t, const char *> units[] = {
		{ MILLION, "M" }, { 1000, "k" }, { GiB, "Gi" }, { MiB, "Mi" }, { KiB, "Ki" },
	};

	for (auto [unit, suffix] : units)
		if (size && size % unit == 0)
			return fmt::format("{}{}", size / unit, suffix);
	return std::to_string(size);
}

static std::vector<Case> cases_of(const Row &row)
{
	std::vector<Case> cases;

	for (const Peer &peer : row.peers)
		if (!find_side(peer.side))
			fail(fmt::format("{} has an unknown peer, {}", row.name, peer.side));
	if (row.sizes.empty())
		cases.push_back({ group_of(row), &row, 0, row.name, row.title });
	for (size_t size : row.sizes)
		cases.push_back({ group_of(row), &row, size,
				  fmt::format("{}/{}", row.name, size_text(size)),
				  fmt::format(fmt::runtime(row.title), size_text(size)) });
	return cases;
}

static bool matches(const Case &what, const std::string &glob)
{
	return !fnmatch(glob.c_str(), what.name.c_str(), 0) || glob == what.row->name;
}

std::vector<Case> select_cases(const std::vector<std::string> &globs)
{
	std::vector<Case> cases;

	for (const Row &row : rows())
		for (const Case &what : cases_of(row))
			if (globs.empty() ? what.group->by_default :
					    std::ranges::any_of(globs, [&](auto &glob) {
						    return matches(what, glob);
					    }))
				cases.push_back(what);
	for (const std::string &glob : globs)
		if (std::ranges::none_of(cases, [&](auto &what) { return matches(what, glob); }))
			fail(fmt::format("no row matches '{}'; see --list '*'", glob));
	std::ranges::stable_sort(cases, {}, &Case::group);
	return cases;
}
