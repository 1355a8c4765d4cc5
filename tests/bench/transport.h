/* SPDX-License-Identifier: MIT */
/* Ways to pass a message between processes, and the work that times them. */
#ifndef BENCH_TRANSPORT_H
#define BENCH_TRANSPORT_H

#include "bench.h"

constexpr size_t QUEUE_CAPACITY = 1024;

/* The sample's process sends OUT and receives BACK; its helpers do the opposite. */
enum Lane {
	OUT,
	BACK
};

/* Whether a receiver spins, or lets the transport put it to sleep. */
enum Waiting {
	POLL,
	BLOCK
};

struct Transport {
	virtual ~Transport() = default;

	/* Runs in each process, after the fork, with the lane that it will send on. */
	virtual void attach(Lane sends)
	{
	}

	/* Writes @value into a message, and sends that. */
	virtual void send(Lane lane, uint64_t value) = 0;
	/* Waits for a message, reads its value and disposes of it. */
	virtual uint64_t receive(Lane lane) = 0;
};

/* Half a round trip between two cores. */
void time_handoff(Transport &&transport);
/* From a send until the receiver, which was asleep, has the message. */
void time_wake(Transport &&transport);
/* Per message, while @senders processes send as fast as they can. */
void time_stream(Transport &&transport, size_t senders);
/* Per job, while @workers processes answer jobs from one queue. */
void time_workers(Transport &&transport, size_t workers);

#endif
