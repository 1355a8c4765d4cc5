// SPDX-License-Identifier: MIT
/*
 * Leaves a process behind that holds a perf event.  The kernel patches its scheduler
 * for the first of those, and the sweep's breakpoints are such events; see
 * tests/guest/init for why that must happen early, and only once.
 */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	struct perf_event_attr dummy = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(dummy),
		.config = PERF_COUNT_SW_DUMMY,
	};

	if (syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0) < 0 || daemon(0, 0))
		return 1;
	return pause();
}
