// SPDX-License-Identifier: MIT
/* iceoryx: loan, publish, take and release, with a RouDi daemon of the sample's own. */
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <iceoryx_binding_c/wait_set.h>
}

#include "transport.h"

namespace
{

class Roudi
{
	pid_t owner = getpid(), pid = 0;

      public:
	/* RouDi zeroes its pools when it starts, so it gets one small pool. */
	explicit Roudi(size_t chunk_size)
	{
		std::string config = fmt::format("[general]\nversion = 1\n[[segment]]\n"
						 "[[segment.mempool]]\nsize = {}\ncount = 8\n",
						 chunk_size);
		const char *argv[] = { "iox-roudi", "--log-level=warning",
				       "--config-file=/dev/stdin", nullptr };
		GSpawnChildSetupFunc end_with_sample = [](void *) {
			prctl(PR_SET_PDEATHSIG, SIGTERM);
		};
		int input = memfd_create("config", MFD_CLOEXEC), output[2];
		g_autoptr(GError) error = nullptr;

		require(dprintf(input, "%s", config.c_str()) > 0, "RouDi's configuration");
		require(!pipe2(output, O_CLOEXEC), "pipe");
		if (!g_spawn_async_with_pipes_and_fds(
			    nullptr, argv, nullptr,
			    GSpawnFlags(G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD),
			    end_with_sample, nullptr, input, output[1], output[1], nullptr, nullptr,
			    0, &pid, nullptr, nullptr, nullptr, &error))
			fail(error->message);
		close(output[1]);
		await_ready(fdopen(output[0], "r"));
	}

	~Roudi()
	{
		if (getpid() != owner)
			return;
		kill(pid, SIGTERM);
		waitpid(pid, nullptr, 0);
	}

	/* A machine has room for one RouDi.  If it is another's, the sample must not use it. */
	static void await_ready(FILE *output)
	{
		std::string said;

		for (char line[256]; fgets(line, sizeof(line), output); said += line)
			if (strstr(line, "RouDi is ready for clients"))
				return;
		fail("iox-roudi did not start:\n" + said);
	}
};

struct Iceoryx : Transport {
	uint32_t size;
	Waiting waiting;
	iox_pub_storage_t publisher_storage = {};
	iox_sub_storage_t subscriber_storage = {};
	iox_ws_storage_t wait_set_storage = {};
	iox_pub_t publisher = nullptr;
	iox_sub_t subscriber = nullptr;
	iox_ws_t wait_set = nullptr;

	Iceoryx(size_t bytes, Waiting how) : size(bytes), waiting(how)
	{
		/* Static, so that it outlasts the runtime, which says goodbye at exit. */
		static Roudi roudi(bytes);
	}

	void attach(Lane sends) override
	{
		static const char *const events[] = { "out", "back" };

		iox_set_loglevel(Iceoryx_LogLevel_Error);
		iox_runtime_init(unique_name().c_str());
		publisher =
			iox_pub_init(&publisher_storage, "sharc", "bench", events[sends], nullptr);
		subscriber = iox_sub_init(&subscriber_storage, "sharc", "bench", events[!sends],
					  nullptr);
		if (waiting == BLOCK) {
			wait_set = iox_ws_init(&wait_set_storage);
			if (iox_ws_attach_subscriber_state(wait_set, subscriber,
							   SubscriberState_HAS_DATA, 0,
							   nullptr) != WaitSetResult_SUCCESS)
				fail("iceoryx: cannot attach to a wait set");
		}
		while (!iox_pub_has_subscribers(publisher) ||
		       iox_sub_get_subscription_state(subscriber) != SubscribeState_SUBSCRIBED)
			usleep(1000);
	}

	void send(Lane lane, uint64_t value) override
	{
		void *chunk;

		if (iox_pub_loan_chunk(publisher, &chunk, size) != AllocationResult_SUCCESS)
			fail("iceoryx: cannot loan a chunk");
		*static_cast<uint64_t *>(chunk) = value;
		iox_pub_publish_chunk(publisher, chunk);
	}

	uint64_t receive(Lane lane) override
	{
		iox_notification_info_t notification;
		const void *chunk;
		uint64_t missed;

		while (iox_sub_take_chunk(subscriber, &chunk) != ChunkReceiveResult_SUCCESS)
			if (waiting == BLOCK)
				iox_ws_wait(wait_set, &notification, 1, &missed);

		uint64_t value = *static_cast<const uint64_t *>(chunk);

		iox_sub_release_chunk(subscriber, chunk);
		return value;
	}
};

} // namespace

SIDE(iceoryx_handoff, "iceoryx, polled")
{
	time_handoff(Iceoryx(sizeof(Payload), POLL));
}

SIDE(iceoryx_blocking, "iceoryx WaitSet")
{
	time_handoff(Iceoryx(sizeof(Payload), BLOCK));
}

SIDE(iceoryx_wake, "iceoryx WaitSet")
{
	time_wake(Iceoryx(sizeof(Payload), BLOCK));
}

/* iceoryx cannot send a chunk again, so it loans one each time.  Large pools take seconds. */
SIDE(iceoryx_buffer, "iceoryx, polled")
{
	if (size <= MiB)
		time_handoff(Iceoryx(size, POLL));
}
