// SPDX-License-Identifier: MIT
/* A buffer as a memfd: the sender passes the descriptor, and the receiver maps it. */
#include <cstring>

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "transport.h"

namespace
{

/* One byte, with room for one descriptor. */
struct Envelope {
	char byte = 0;
	iovec data = { &byte, 1 };
	alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
	msghdr message = { .msg_iov = &data,
			   .msg_iovlen = 1,
			   .msg_control = control,
			   .msg_controllen = sizeof(control) };
	cmsghdr *header = CMSG_FIRSTHDR(&message);
};

struct Memfds : Transport {
	size_t size;
	int sockets[2];
	int own_socket = -1, own_fd = -1;
	uint64_t *own_buffer = nullptr;

	explicit Memfds(size_t bytes) : size(bytes)
	{
		require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), "socketpair");
	}

	uint64_t *map(int fd) const
	{
		void *buffer = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		require(buffer != MAP_FAILED, "mmap");
		return static_cast<uint64_t *>(buffer);
	}

	void attach(Lane sends) override
	{
		own_socket = sockets[sends];
		own_fd = memfd_create("buffer", 0);
		require(own_fd >= 0 && !ftruncate(own_fd, static_cast<off_t>(size)), "memfd");
		own_buffer = map(own_fd);
	}

	void send(Lane lane, uint64_t value) override
	{
		Envelope envelope;

		*own_buffer = value;
		envelope.header->cmsg_len = CMSG_LEN(sizeof(int));
		envelope.header->cmsg_level = SOL_SOCKET;
		envelope.header->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(envelope.header), &own_fd, sizeof(int));
		require(sendmsg(own_socket, &envelope.message, 0) == 1, "sendmsg");
	}

	uint64_t receive(Lane lane) override
	{
		Envelope envelope;
		int fd;

		require(recvmsg(own_socket, &envelope.message, 0) == 1, "recvmsg");
		memcpy(&fd, CMSG_DATA(envelope.header), sizeof(int));

		uint64_t *buffer = map(fd), value = *buffer;

		munmap(buffer, size);
		close(fd);
		return value;
	}
};

} // namespace

SIDE(memfd_buffer, "memfd passed and mapped")
{
	time_handoff(Memfds(size));
}
