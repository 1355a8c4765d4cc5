// SPDX-License-Identifier: MIT
/*
 * The entry points that clang calls from code compiled with -fobjc-arc, as the
 * section "Runtime support" of its ARC document lists them.  An `id` is a sharc
 * object, and a `__weak id` is a sharc_weak.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <sharc.h>

/* The compiler declares these to itself, so there is no header. */
#define ENTRY(declaration)     \
	SHARC_API declaration; \
	declaration

ENTRY(void *objc_retain(void *value))
{
	return sharc_retain(value);
}

ENTRY(void objc_release(void *value))
{
	sharc_release(value);
}

ENTRY(void objc_storeStrong(void **variable, void *value))
{
	sharc_assign(variable, value);
}

ENTRY(void *objc_autoreleasePoolPush(void))
{
	return sharc_pool_push();
}

ENTRY(void objc_autoreleasePoolPop(void *pool))
{
	sharc_pool_pop(pool);
}

ENTRY(void *objc_autorelease(void *value))
{
	return sharc_autorelease(value);
}

ENTRY(void *objc_retainAutorelease(void *value))
{
	return sharc_autorelease(sharc_retain(value));
}

ENTRY(void *objc_autoreleaseReturnValue(void *value))
{
	return sharc_autorelease_return(value);
}

ENTRY(void *objc_retainAutoreleaseReturnValue(void *value))
{
	return sharc_autorelease_return(sharc_retain(value));
}

ENTRY(void *objc_retainAutoreleasedReturnValue(void *value))
{
	return sharc_claim_return(value);
}

ENTRY(void *objc_unsafeClaimAutoreleasedReturnValue(void *value))
{
	return sharc_discard_return(value);
}

/* An assignment has no way to fail.  -ESTALE is misuse that a handler has forgiven. */
static void check(int err)
{
	if (!err || err == -ESTALE)
		return;
	fprintf(stderr, "sharc: cannot set a __weak variable: %s\n", sharc_error());
	abort();
}

ENTRY(void *objc_storeWeak(sharc_weak *weak, void *value))
{
	/* This is NULL for a dying object, and keeps a live one so until it is stored. */
	SHARC_AUTO void *stored = sharc_try_retain(value);

	check(sharc_weak_store_or_null(weak, stored));
	return stored;
}

ENTRY(void *objc_initWeak(sharc_weak *weak, void *value))
{
	check(sharc_weak_init(weak, NULL));
	return objc_storeWeak(weak, value);
}

ENTRY(void *objc_loadWeakRetained(sharc_weak *weak))
{
	return sharc_weak_load(weak);
}

ENTRY(void *objc_loadWeak(sharc_weak *weak))
{
	return sharc_weak_get(weak);
}

ENTRY(void objc_copyWeak(sharc_weak *to, sharc_weak *from))
{
	check(sharc_weak_copy(to, from));
}

ENTRY(void objc_moveWeak(sharc_weak *to, sharc_weak *from))
{
	check(sharc_weak_move(to, from));
}

ENTRY(void objc_destroyWeak(sharc_weak *weak))
{
	sharc_weak_destroy(weak);
}
