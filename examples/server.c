// SPDX-License-Identifier: MIT
/*
 * One epoll loop serves a queue of requests, and learns when a client has died and
 * when what that client held is gone.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sharc.h>

#define CLIENTS 3

static sharc_heap *heap;

static void check(bool ok)
{
	if (!ok)
		errx(1, "%s", sharc_error());
}

/* It keeps its own reference to the request, and never cleans up. */
static void run_client(int number)
{
	sharc_queue *requests = sharc_lookup_wait(heap, "requests", -1);
	char *request = sharc_alloc(heap, 32, 0);

	check(requests && request);
	sprintf(request, "hello from client %d", number);
	check(!sharc_send(requests, request, -1));
	raise(SIGKILL);
}

static void serve(sharc_queue *requests)
{
	void *request;

	while (!sharc_receive(requests, &request, 0)) {
		printf("request: %s\n", (char *)request);
		check(sharc_watch(request, SHARC_EVENT_DEATH, NULL) >= 0);
		sharc_release(request);
	}
}

int main(void)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC), clients = CLIENTS, requests_alive = CLIENTS;
	struct epoll_event ready = { .events = EPOLLIN };
	sharc_queue *requests;

	check(!sharc_open(NULL, 0, NULL, &heap));
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, sharc_event_fd(heap), &ready))
		err(1, "cannot wait for the heap");
	for (int i = 1; i <= CLIENTS; i++)
		if (!fork())
			run_client(i);
	requests = sharc_queue_new(heap, 16, 0);
	check(requests && sharc_watch(requests, SHARC_EVENT_READABLE, requests) >= 0);
	check(!sharc_publish(heap, "requests", requests, 0));

	while ((clients || requests_alive) && epoll_wait(epoll, &ready, 1, -1) > 0) {
		struct sharc_event events[8];
		int count = sharc_events(heap, events, 8, 0);

		check(count >= 0);
		for (int i = 0; i < count; i++) {
			if (events[i].type == SHARC_EVENT_READABLE) {
				serve(events[i].context);
			} else if (events[i].type == SHARC_EVENT_PEER_DIED) {
				printf("client %d died\n", waitpid(events[i].pid, NULL, 0));
				clients--;
			} else if (events[i].type == SHARC_EVENT_DEATH) {
				puts("a request is gone");
				requests_alive--;
			}
		}
	}
	sharc_close(heap);
	return clients || requests_alive;
}
