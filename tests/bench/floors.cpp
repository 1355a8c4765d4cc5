// SPDX-License-Identifier: MIT
/* What the hardware and the kernel charge, with no library in between. */
#include <atomic>
#include <cerrno>

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap.h"

#define FLOOR(id, label, ...)                \
	DECLARE_ROW(id, label, __VA_ARGS__); \
	SIDE(id, label)

FLOOR(floor_loop, "empty loop")
{
	loop([] {});
}

FLOOR(floor_call, "call into a shared library")
{
	/* It only returns the address of a string. */
	loop([] { keep(gnu_get_libc_version()); });
}

static void add_by_cas(std::atomic<uint64_t> &word, uint64_t amount)
{
	uint64_t old = word.load(std::memory_order_relaxed);

	while (!word.compare_exchange_weak(old, old + amount))
		;
}

FLOOR(floor_cas, "bare CAS pair")
{
	static std::atomic<uint64_t> word;

	loop([] {
		add_by_cas(word, 1);
		add_by_cas(word, -1);
	});
}

FLOOR(floor_pingpong, "cache-line ping-pong, one way", .parallel = true)
{
	auto *ball = static_cast<std::atomic<bool> *>(shared_memory(CACHE_LINE));
	auto hit = [=](bool from) {
		while (ball->load(std::memory_order_acquire) != from)
			;
		ball->store(!from, std::memory_order_release);
	};

	helper([=] {
		pin(1);
		for (;;)
			hit(true);
	});
	pin(0);
	loop([=] { hit(false); }, 2);
}

FLOOR(floor_syscall, "null system call")
{
	loop([] { syscall(SYS_getppid); });
}

/* The least that a command costs on the module. */
FLOOR(floor_ioctl, "null ioctl on /dev/sharc")
{
	constexpr unsigned long UNKNOWN = _IO(0xff, 0xff);

	if (probe_host() != "module")
		return;

	int fd = open("/dev/sharc", O_RDWR | O_CLOEXEC);

	require(fd >= 0, "/dev/sharc");
	require(ioctl(fd, UNKNOWN, 0) < 0 && errno == ENOTTY, "an unknown ioctl");
	loop([=] { ioctl(fd, UNKNOWN, 0); });
}

/* The least that a command costs on the keeper. */
FLOOR(floor_socket, "Unix socket round trip", .parallel = true)
{
	char byte = 0;
	int ends[2];

	if (probe_host() != "keeper")
		return;
	require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), "socketpair");
	helper([&] {
		while (read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, 1) == 1)
			;
	});
	loop([&] {
		require(write(ends[0], &byte, 1) == 1 && read(ends[0], &byte, 1) == 1, "echo");
	});
}

FLOOR(floor_fork, "fork, exit and wait", .parallel = true)
{
	loop([] { join_helper(helper([] { _exit(0); })); });
}

FLOOR(floor_spawn, "running true(1)", .parallel = true)
{
	loop([] { run_program({ "true" }); });
}
