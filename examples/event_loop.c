// SPDX-License-Identifier: MIT
/* An epoll loop whose handlers autorelease what they make.  Each turn drains the pool. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <sharc.h>

static uint64_t count_objects(sharc_heap *heap)
{
	struct sharc_stats stats;

	if (sharc_stats(heap, &stats))
		errx(1, "%s", sharc_error());
	return stats.objects;
}

static void on_tick(int timer, sharc_heap *heap)
{
	uint64_t ticks;

	if (read(timer, &ticks, sizeof(ticks)) < 0)
		err(1, "read");
	for (int i = 0; i < 100; i++)
		if (!sharc_autorelease(sharc_string("a temporary string", heap)))
			errx(1, "%s", sharc_error());
}

int main(void)
{
	const struct itimerspec period = { .it_interval.tv_nsec = 1000000, .it_value.tv_nsec = 1 };
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	struct epoll_event event = { .events = EPOLLIN, .data.fd = timer };
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct sharc_loop loop;
	sharc_heap *heap;

	if (timerfd_settime(timer, 0, &period, NULL) ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, timer, &event))
		err(1, "cannot set up the timer");
	if (sharc_open(NULL, 0, NULL, &heap))
		errx(1, "%s", sharc_error());

	sharc_loop_enter(&loop);
	for (int turn = 1; turn <= 3; turn++) {
		sharc_loop_turn(&loop);
		printf("turn %d: %" PRIu64 " objects asleep, ", turn, count_objects(heap));
		if (epoll_wait(epoll, &event, 1, -1) == 1)
			on_tick(event.data.fd, heap);
		printf("%" PRIu64 " after the handler\n", count_objects(heap));
	}
	sharc_loop_leave(&loop);
	printf("at the end: %" PRIu64 " objects\n", count_objects(heap));
	sharc_close(heap);
	return 0;
}
