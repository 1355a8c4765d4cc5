// SPDX-License-Identifier: MIT
/*
 * Handing a thread's posts to the host, a batch at a time.  The module takes a
 * whole ring in one call.  A keeper has a processor of its own, so it is sent to
 * work on one half while the thread fills the other.
 */
#include "base/sleep.h"
#include "object/ring.h"

u32 sharc__batch_size(const sharc_heap *heap)
{
	if (heap->link.unbatched)
		return 1;
	return heap->link.host == &sharc__keeper ? SHARC_RING_POSTS / 2 : SHARC_RING_POSTS;
}

static void forget_posts(struct seat *seat)
{
	seat->posted_bytes = 0;
	seat->must_flush = false;
}

int sharc__flush(struct seat *seat)
{
	struct sharc_cmd cmd = { .thread = seat->number };
	int error = sharc__call(seat->heap, SHARC_OP_FLUSH, &cmd);

	forget_posts(seat);
	if (!error)
		seat->flush_at = seat->record->tail / 2 + sharc__batch_size(seat->heap);
	return error;
}

/* False unless the host is a keeper, and has been told. */
static bool tell_keeper(struct seat *seat, u32 flags)
{
	return sharc__batch_size(seat->heap) == SHARC_RING_POSTS / 2 &&
	       !sharc__keeper_tell(&seat->heap->link, SHARC_OP_FLUSH,
				   &(struct sharc_cmd){ .flags = flags, .thread = seat->number });
}

void sharc__flush_soon(struct seat *seat)
{
	if (tell_keeper(seat, 0))
		forget_posts(seat);
	else
		sharc__flush(seat);
}

bool sharc__flush_later(struct seat *seat)
{
	struct sharc_cmd cmd = { .flags = SHARC_FLUSH_LATER, .thread = seat->number };
	int64_t now = sharc__now();

	if (now < seat->reminded_until)
		return false;
	seat->reminded_until = now + SHARC_FLUSH_LATER_MS * 1000000 / 2;
	if (!tell_keeper(seat, cmd.flags))
		sharc__call(seat->heap, SHARC_OP_FLUSH, &cmd);
	return true;
}

int sharc__ring_turn(struct seat *seat)
{
	u64 posts = seat->record->tail / 2, batch = sharc__batch_size(seat->heap);

	if (posts - load(&seat->record->head) > batch || !tell_keeper(seat, 0))
		return sharc__flush(seat);
	seat->flush_at = posts + batch;
	return 0;
}
