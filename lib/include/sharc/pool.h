/* SPDX-License-Identifier: MIT */
/* Autorelease pools and the return hand-off.  Include <sharc.h>. */
#ifndef SHARC_POOL_H
#define SHARC_POOL_H

#include <sharc/base.h>

/**
 * sharc_pool_push() - open an autorelease pool on this thread
 *
 * A pool collects the references that are given to sharc_autorelease(), and
 * releases them when it is popped.  Pools nest.
 *
 * Return: a token for sharc_pool_pop(); or NULL with errno ENOMEM, and then
 * objects go to the enclosing pool.
 */
SHARC_API void *sharc_pool_push(void);

/**
 * sharc_pool_pop() - release what was autoreleased since a push, newest first
 * @token: a result of sharc_pool_push() on this thread; NULL does nothing
 *
 * Inner pools that are still open are popped too.  A token whose pool is not
 * open is misuse.
 */
SHARC_API void sharc_pool_pop(void *token);

/**
 * sharc_autorelease() - release an object when the innermost pool is popped
 * @object: an object; the pool takes over one of the caller's references
 *
 * With no pool open, the release comes when the thread ends.  If the pool cannot
 * grow, that is logged and the reference lasts until the heap is closed.
 *
 * Return: @object, borrowed.
 */
SHARC_API void *sharc_autorelease(void *object);

/**
 * sharc_default_autorelease() - sharc_autorelease() without the class's hook
 * @object: as for sharc_autorelease()
 *
 * Return: @object, borrowed.
 */
SHARC_API void *sharc_default_autorelease(void *object);

/**
 * sharc_autorelease_return() - autorelease a result that the caller may claim
 * @object: as for sharc_autorelease()
 *
 * The reference is parked beside the pool, where the caller can take it over with
 * sharc_claim_return().  If the caller does not, it counts as autoreleased.
 *
 * Return: @object, borrowed.
 */
SHARC_API void *sharc_autorelease_return(void *object);

/**
 * sharc_claim_return() - own the borrowed result of a call just made
 * @object: the result
 *
 * If sharc_autorelease_return() has parked a reference to @object, this takes that
 * reference over and changes no count.  Otherwise it is sharc_retain().
 *
 * Return: @object, retained.
 */
SHARC_API void *sharc_claim_return(void *object);

/**
 * sharc_discard_return() - give up the borrowed result of a call just made
 * @object: the result
 *
 * If sharc_autorelease_return() has parked a reference to @object, this releases
 * that reference.  Otherwise it does nothing.
 *
 * Return: @object, which is valid only if something else keeps it alive.
 */
SHARC_API void *sharc_discard_return(void *object);

/**
 * sharc_pool_dump() - write this thread's pools as text, oldest reference first
 * @fd: where to write
 *
 * Return: 0 or -errno.
 */
SHARC_API int sharc_pool_dump(int fd);

/**
 * struct sharc_loop - the pool of one event loop
 * @pool: the token of the current turn; only the sharc_loop calls may use it
 */
struct sharc_loop {
	void *pool;
};

/**
 * sharc_loop_enter() - give an event loop a pool, before it runs any handler
 * @loop: the state, which need not be initialized
 */
SHARC_API void sharc_loop_enter(struct sharc_loop *loop);

/**
 * sharc_loop_turn() - drain an event loop's pool, just before the loop sleeps
 * @loop: the state given to sharc_loop_enter()
 */
SHARC_API void sharc_loop_turn(struct sharc_loop *loop);

/**
 * sharc_loop_leave() - drain and close an event loop's pool, after its last handler
 * @loop: the state given to sharc_loop_enter()
 */
SHARC_API void sharc_loop_leave(struct sharc_loop *loop);

#endif
