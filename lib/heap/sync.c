// SPDX-License-Identifier: MIT
/* Waiting until the host has done its deferred work. */
#include "base/sleep.h"
#include "object/page.h"
#include "object/teardown.h"

#define SYNC_PATIENCE_MS 1000

int sharc_sync(sharc_heap *heap)
{
	for (unsigned int waited = 0; waited < SYNC_PATIENCE_MS;) {
		struct seat *seat = sharc__own_seat(heap);
		struct sharc_cmd cmd = { 0 };
		int result;

		if (seat)
			sharc__return_pages(seat);
		result = sharc__request(heap, SHARC_OP_SYNC, &cmd, "sync") ?: sharc__adopt(heap);
		if (result == -ECANCELED)
			return 0;
		if (result < 0 || (!result && !cmd.result))
			return result;
		if (!result) {
			sharc__nap(1000);
			waited++;
		}
	}
	return sharc__fail(EAGAIN, "a stopped process is in the middle of changing an object");
}
