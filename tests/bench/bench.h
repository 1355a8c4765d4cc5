/* SPDX-License-Identifier: MIT */
/*
 * The benchmark's harness.  To add a row, write in any file of this directory:
 *
 *	ROW(call_size, "sharc_size", .peers = { beside("floor_call") })
 *	{
 *		void *object = new_bytes(48);
 *
 *		loop([=] { keep(sharc_size(object)); });
 *	}
 *
 * A row compares sides: its own, which is the body, and peers, which any file
 * defines with SIDE().  Each sample of a side runs in a new process, so a body
 * need not clean up.  A body that measures nothing leaves its side out.  The
 * first word of a row's name is its group.
 */
#ifndef BENCH_H
#define BENCH_H

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <sys/types.h>

constexpr size_t KiB = 1 << 10, MiB = 1 << 20, GiB = 1 << 30;
constexpr size_t MILLION = 1000000;
constexpr size_t CACHE_LINE = 128; /* with the line that is prefetched along */

/* The object of every row that does not say otherwise. */
struct Payload {
	uint64_t words[6];
};

/* registry.cpp */

struct Side {
	const char *name;
	const char *label;
	void (*run)(size_t size);
};

struct Peer {
	enum Goal {
		NONE,
		FASTER,
		WITHIN
	} goal;
	double factor;
	const char *side;
};

/* A peer with no goal; one to beat by @factor; one to trail by at most @factor. */
Peer beside(const char *side);
Peer faster(double factor, const char *side);
Peer within(double factor, const char *side);

struct Row {
	const char *name;
	const char *title; /* {} stands for the size */
	std::vector<Peer> peers;
	std::vector<size_t> sizes; /* the row runs once for each, as name/size */
	double flat; /* goal: each size costs at most this many times the first */
	double under; /* goal: the figure is below this */
	double instructions; /* goal: an operation takes at most this many */
	const char *unit; /* of what the sides report(); default: ns per operation */
	unsigned int samples; /* at most, for rows that take seconds */
	bool parallel; /* uses several processes or threads: no instruction count */
};

bool register_side(Side side);
bool register_row(Row row);
/* Runs the body of another side, for a row that differs from it only in size. */
void run_side(const char *name, size_t size);

#define SIDE(id, label)                                                        \
	static void run_##id(size_t size);                                     \
	static const bool side_##id = register_side({ #id, label, run_##id }); \
	static void run_##id(size_t size)

/* A row whose own side is defined elsewhere, under the same name. */
#define DECLARE_ROW(id, text, ...) \
	static const bool row_##id = register_row({ .name = #id, .title = text, __VA_ARGS__ })

#define ROW(id, text, ...)                  \
	DECLARE_ROW(id, text, __VA_ARGS__); \
	SIDE(id, "sharc")

/* timer.cpp: while (more()) { prepare; start(); work; stop(operations); } */

uint64_t now_ns();
/* How long a sample should measure for. */
uint64_t sample_ns();
/* True at first, and then until the sample's time is spent. */
bool more();
void start();
void stop(double operations);
/* Adds operations that could not be counted until after stop(). */
void count_late(double operations);
/* Gives the sample's figure directly. */
void report(double value);
double median(std::vector<double> values);
/* Warms up, then times batch(n), which does n * @operations. */
void time_batches(const std::function<void(size_t)> &batch, double operations);

/* Makes the compiler produce @value, and forget what it knows of memory. */
template <class T> inline void keep(T value)
{
	asm volatile("" : : "r"(value) : "memory");
}

/* Likewise, and hides where @pointer came from, so that no work on it is shared or hoisted. */
template <class T> inline T *opaque(T *pointer)
{
	asm volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

/* Times step(), which counts as @operations. */
template <class Step> void loop(Step step, double operations = 1)
{
	auto batch = [&](size_t n) {
		/* What it has captured can then stay in registers. */
		const Step own = step;

		do {
			own();
			asm volatile("" : : : "memory");
		} while (--n);
	};

	time_batches(batch, operations);
}

/* system.cpp */

/* Ends the sample, and says why. */
[[noreturn]] void fail(const std::string &why);
/* fail() with errno, unless @ok. */
void require(bool ok, const char *what);
/* Zeroed memory that helpers share. */
void *shared_memory(size_t size);
/* Runs @body in a child, which is killed when the sample ends. */
pid_t helper(const std::function<void()> &body);
/* Returns once a helper has run @body; the helper then waits to be killed. */
pid_t parked_helper(const std::function<void()> &body);
/* Likewise in each of four threads, so that libc knows the process to be threaded. */
void parked_threads(const std::function<void()> &body);
void join_helper(pid_t pid);
void kill_helper(pid_t pid);
size_t cores();
/* Binds this thread to a core of its own. */
void pin(size_t index);
/* Runs a program to its end, without output. */
void run_program(const std::vector<std::string> &argv);
/* A path in the build directory, such as "bin/sharc". */
std::string built(const std::string &path);
/* A name that no other sample has. */
std::string unique_name();
/* The value of a line such as "Key: value" in a file of /proc; "" if there is none. */
std::string proc_value(const char *path, const std::string &key);
/* The machine's shared memory, page tables and slabs, plus this process's private memory. */
double bytes_in_use();
/* 0 to @count - 1, in the same random order every time. */
std::vector<uint32_t> shuffled(size_t count);

/* crowd.cpp */

enum Workers {
	PROCESSES,
	THREADS
};

void time_crowd(Workers kind, size_t count, const std::function<void(size_t)> &batch);

/* Times step() in @count workers at once, as the time for which one step occupies a core. */
template <class Step> void crowd(Workers kind, size_t count, Step step)
{
	time_crowd(kind, count, [&](size_t n) {
		while (n--)
			step();
	});
}

#endif
