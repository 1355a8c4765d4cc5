/* SPDX-License-Identifier: MIT */
/* What the parts of the harness share, and rows need not know. */
#ifndef BENCH_RUNNER_H
#define BENCH_RUNNER_H

#include <optional>

#include "bench.h"

/* main.cpp */

extern struct Options {
	int samples = 7;
	int milliseconds = 20;
	int instructions;
	char *json;
	char *label;
} options;

/* registry.cpp */

struct Group {
	const char *name;
	const char *heading;
	bool by_default;
};

/* A row at one of its sizes. */
struct Case {
	const Group *group;
	const Row *row;
	size_t size;
	std::string name;
	std::string title;
};

const Side *find_side(const std::string &name);
/* The cases that match any of @globs, in the order of the report. */
std::vector<Case> select_cases(const std::vector<std::string> &globs);

/* measure.cpp */

struct Figure {
	const Side *side;
	size_t size;
	std::vector<double> samples; /* none if the side left itself out, or failed */
	double median;
	double spread; /* half the interquartile range, over the median */
	std::optional<double> instructions;
	bool failed;
};

struct Result {
	Case what;
	Figure own;
	std::vector<Figure> peers; /* in the order of Row::peers */
	Figure first; /* the own side at the first size, if the row is to be flat */
};

Result measure(const Case &what);
/* The other end of measure(): takes one sample in this process, and prints it. */
void take_sample(const char *side, size_t size);

/* judge.cpp */

struct Comparison {
	std::string against;
	const Figure *figure; /* of the peer, if there is one */
	double ratio; /* how many times better the row's own side is */
	double needed; /* the least ratio that meets the goal; 0 if there is none */
	std::string goal;

	bool met() const
	{
		return ratio >= needed;
	}
};

std::vector<Comparison> compare(const Result &result);

/* table.cpp, json.cpp */

using Facts = std::vector<std::pair<std::string, std::string>>;

void print_facts(const Facts &facts);
/* Prints the last of @results, under a heading if it is the first of its group. */
void print_latest(const std::vector<Result> &results);
void print_summary(const std::vector<Result> &results);
void write_json(const char *path, const Facts &facts, const std::vector<Result> &results);

/* timer.cpp, system.cpp */

void print_sample();
void kill_helpers();

#endif
