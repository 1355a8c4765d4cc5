// SPDX-License-Identifier: MIT
/* Processes, threads and memory, for the body of a side. */
#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"

static std::set<pid_t> helpers;

void fail(const std::string &why)
{
	errx(EXIT_FAILURE, "%s", why.c_str());
}

void require(bool ok, const char *what)
{
	if (!ok)
		err(EXIT_FAILURE, "%s", what);
}

void *shared_memory(size_t size)
{
	void *memory =
		mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	return memory;
}

pid_t helper(const std::function<void()> &body)
{
	pid_t pid = fork();

	require(pid >= 0, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		body();
		exit(EXIT_SUCCESS);
	}
	helpers.insert(pid);
	return pid;
}

pid_t parked_helper(const std::function<void()> &body)
{
	int ready[2];
	char byte = 0;

	require(!pipe(ready), "pipe");
	pid_t pid = helper([&] {
		body();
		require(write(ready[1], &byte, 1) == 1, "write");
		for (;;)
			pause();
	});
	close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		fail("a helper died");
	close(ready[0]);
	return pid;
}

void parked_threads(const std::function<void()> &body)
{
	static sem_t ready;

	sem_init(&ready, 0, 0);
	for (int i = 0; i < 4; i++) {
		std::thread([&] {
			body();
			sem_post(&ready);
			for (;;)
				pause();
		}).detach();
		sem_wait(&ready);
	}
}

static void expect_status(pid_t pid, int expected, const std::string &who)
{
	int status;

	require(waitpid(pid, &status, 0) == pid, "waitpid");
	helpers.erase(pid);
	if (status != expected)
		fail(who + " ended with wait status " + std::to_string(status));
}

void join_helper(pid_t pid)
{
	expect_status(pid, 0, "a helper");
}

void kill_helper(pid_t pid)
{
	kill(pid, SIGKILL);
	expect_status(pid, SIGKILL, "a helper");
}

void kill_helpers()
{
	while (!helpers.empty())
		kill_helper(*helpers.begin());
}

/* As they were before any pin(). */
static const std::vector<int> allowed_cores = [] {
	std::vector<int> found;
	cpu_set_t set;

	require(!sched_getaffinity(0, sizeof(set), &set), "sched_getaffinity");
	for (int core = 0; core < CPU_SETSIZE; core++)
		if (CPU_ISSET(core, &set))
			found.push_back(core);
	return found;
}();

size_t cores()
{
	return allowed_cores.size();
}

void pin(size_t index)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(allowed_cores[index % cores()], &set);
	require(!sched_setaffinity(0, sizeof(set), &set), "sched_setaffinity");
}

void run_program(const std::vector<std::string> &argv)
{
	posix_spawn_file_actions_t actions;
	std::vector<char *> words(argv.size() + 1);
	pid_t pid;

	std::ranges::transform(argv, words.begin(),
			       [](auto &word) { return const_cast<char *>(word.c_str()); });
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	errno = posix_spawnp(&pid, words[0], &actions, nullptr, words.data(), environ);
	require(!errno, words[0]);
	posix_spawn_file_actions_destroy(&actions);
	expect_status(pid, 0, argv[0]);
}

std::string built(const std::string &path)
{
	return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / path;
}

std::string unique_name()
{
	static unsigned int serial;

	return "sharc-bench-" + std::to_string(getpid()) + "-" + std::to_string(serial++);
}

std::string proc_value(const char *path, const std::string &key)
{
	std::ifstream file(path);

	for (std::string line; std::getline(file, line);)
		if (line.starts_with(key) && strchr(":\t", line[key.size()]))
			return line.substr(line.find_first_not_of(": \t", key.size()));
	return "";
}

double bytes_in_use()
{
	double kib = std::stod(proc_value("/proc/self/status", "RssAnon"));

	for (const char *key : { "Shmem", "PageTables", "SUnreclaim" })
		kib += std::stod(proc_value("/proc/meminfo", key));
	return kib * KiB;
}

std::vector<uint32_t> shuffled(size_t count)
{
	std::vector<uint32_t> order(count);

	std::iota(order.begin(), order.end(), 0);
	std::shuffle(order.begin(), order.end(), std::mt19937(count));
	return order;
}
