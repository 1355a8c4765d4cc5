/* SPDX-License-Identifier: MIT */
/*
 * Accessors, variables and associated objects.  Include <sharc.h>.
 *
 * The calls with "get" in their names lend their result: do not release it.
 */
#ifndef SHARC_OWNERSHIP_H
#define SHARC_OWNERSHIP_H

#include <sharc/field.h>
#include <sharc/object.h>
#include <sharc/pool.h>

/* A policy is one of these four... */
#define SHARC_ASSIGN 0x0u /* neither keeps the value alive nor is cleared when it dies */
#define SHARC_RETAIN 0x1u
#define SHARC_COPY 0x3u /* holds sharc_copy() of the value */
#define SHARC_MUTABLE_COPY 0x5u /* holds sharc_mutable_copy() of the value */
/* ...with any of these. */
#define SHARC_ATOMIC 0x300u /* not with SHARC_ASSIGN */
#define SHARC_SYSTEM 0x10000u /* an association that sharc_dissociate_all() keeps */

/**
 * sharc_set() - set a strong field to a value or to a copy of it
 * @field: as for sharc_store()
 * @value: as for sharc_store()
 * @policy: SHARC_RETAIN, SHARC_COPY or SHARC_MUTABLE_COPY, with or without
 *	SHARC_ATOMIC
 *
 * Without SHARC_ATOMIC the caller promises that no other setter runs at the same
 * time.  If two race to replace an object, the loser reports misuse, changes
 * nothing and gets -ESTALE.
 *
 * Return: 0; -EINVAL for a bad policy; an error of the copy or of sharc_store().
 */
SHARC_API int sharc_set(sharc_strong *field, void *value, unsigned int policy);

/**
 * sharc_get() - read a strong field, and lend the result
 * @field: a strong field of a live object
 * @policy: as for sharc_set(); only SHARC_ATOMIC matters
 *
 * With SHARC_ATOMIC the value is retained and autoreleased, so it outlasts a
 * racing setter.  Without that flag, this is sharc_peek().
 *
 * Return: the value, borrowed.
 */
SHARC_API void *sharc_get(const sharc_strong *field, unsigned int policy);

/* A reference inside an object that is neither counted nor cleared.  Empty when zero. */
typedef struct sharc_unretained {
	uint64_t bits;
} sharc_unretained;

/**
 * sharc_unretained_set() - set an unretained field, atomically
 * @field: a field of a live object; the class does not declare it
 * @value: an object of the same heap, a tagged value or NULL
 *
 * Return: 0; -EFAULT if @field is in no heap; -EXDEV if @value is not in its heap.
 */
SHARC_API int sharc_unretained_set(sharc_unretained *field, const void *value);

/**
 * sharc_unretained_get() - read an unretained field, in any process
 * @field: a field of a live object
 *
 * Return: the value, which dangles if its object has been freed; NULL if the
 * field is empty, or with errno EFAULT if it is in no heap.
 */
SHARC_API void *sharc_unretained_get(const sharc_unretained *field);

/**
 * sharc_assign() - set a pointer variable that owns its value
 * @variable: a variable in this process's own memory, which is NULL or owns a
 *	reference
 * @value: any object
 *
 * Retains @value, writes it, and then releases the old value.  Threads that
 * share the variable need a lock.
 */
SHARC_API void sharc_assign(void **variable, void *value);

/**
 * sharc_weak_init() - start a weak variable in memory that may hold anything
 * @weak: the variable, which no other thread is using; or a weak field
 * @value: as for sharc_weak_store()
 *
 * Return: as sharc_weak_store().  A variable is empty after a failure.
 */
SHARC_API int sharc_weak_init(sharc_weak *weak, void *value);

/**
 * sharc_weak_copy() - start a weak variable with the value of another
 * @to: as for sharc_weak_init()
 * @from: a weak variable or field
 *
 * Return: as sharc_weak_init().
 */
SHARC_API int sharc_weak_copy(sharc_weak *to, const sharc_weak *from);

/**
 * sharc_weak_move() - sharc_weak_copy() that leaves the source empty
 * @to: as for sharc_weak_init()
 * @from: a weak variable or field, which no other thread is using
 *
 * Between two variables this changes no count and cannot fail.
 *
 * Return: as sharc_weak_init().  A failure leaves @from as it was.
 */
SHARC_API int sharc_weak_move(sharc_weak *to, sharc_weak *from);

/**
 * sharc_weak_destroy() - end a weak variable, so that its memory can be reused
 * @weak: the variable
 */
SHARC_API void sharc_weak_destroy(sharc_weak *weak);

/**
 * sharc_weak_get() - sharc_weak_load() with the result autoreleased
 * @weak: a weak variable or field
 *
 * Return: the value, borrowed from the pool; or NULL.
 */
SHARC_API void *sharc_weak_get(const sharc_weak *weak);

/**
 * sharc_key() - turn a name into an association key
 * @name: any string
 *
 * Return: a hash of @name that is the same in every process.  Its top bit is
 * set, so it differs from any small number used as a key.
 */
SHARC_API uint64_t sharc_key(const char *name);

/**
 * sharc_associate() - attach a value to an object that has no field for it
 * @heap: the heap that keeps the association
 * @owner: an object of @heap, or a tagged value
 * @key: a number that the processes agree on, or a result of sharc_key()
 * @value: an object of @heap or a tagged value; NULL removes the key
 * @policy: any policy, with or without SHARC_SYSTEM
 *
 * The association ends with @owner, after its finalizer and its fields.  On a
 * tagged or immortal owner it stays until it is removed.
 *
 * Return: 0; -EINVAL for a bad policy or a NULL @owner; -EXDEV if @owner or
 * @value is not in @heap; -EPERM if the class forbids associations; -ENOMEM; or
 * an error of the copy.
 */
SHARC_API int sharc_associate(sharc_heap *heap, void *owner, uint64_t key, void *value,
			      unsigned int policy);

/**
 * sharc_get_associated() - read an association
 * @heap: as for sharc_associate()
 * @owner: as for sharc_associate()
 * @key: the key
 *
 * A value that was set with SHARC_ATOMIC is retained and autoreleased.  Any
 * other is valid only while the association, or something else, keeps it alive.
 *
 * Return: the value, borrowed; or NULL with errno ENOENT if there is none, or
 * with EINVAL or EXDEV as for sharc_associate().
 */
SHARC_API void *sharc_get_associated(sharc_heap *heap, const void *owner, uint64_t key);

/**
 * sharc_dissociate_all() - remove an owner's associations, except SHARC_SYSTEM ones
 * @heap: as for sharc_associate()
 * @owner: as for sharc_associate()
 *
 * Return: 0; -EINVAL for a NULL @owner; -EXDEV if it is not in @heap.
 */
SHARC_API int sharc_dissociate_all(sharc_heap *heap, void *owner);

/*
 * Variables that clean up when their scope ends, though not on longjmp():
 *
 *	SHARC_AUTO struct node *node = sharc_new(cls);
 *	SHARC_AUTO_WEAK sharc_weak weak = { 0 };
 *	SHARC_AUTO_POOL void *pool = sharc_pool_push();
 *
 * SHARC_STEAL(node) gives the reference away, and leaves the variable NULL.
 */
#define SHARC_AUTO __attribute__((cleanup(sharc_auto_release), unused))
#define SHARC_AUTO_WEAK __attribute__((cleanup(sharc_weak_destroy), unused))
#define SHARC_AUTO_POOL __attribute__((cleanup(sharc_auto_pop), unused))
#define SHARC_STEAL(variable)                                   \
	__extension__({                                         \
		__typeof__(variable) sharc_stolen = (variable); \
		(variable) = NULL;                              \
		sharc_stolen;                                   \
	})

static inline void sharc_auto_release(const void *variable)
{
	void *object;

	/* The variable may be a pointer of any type. */
	__builtin_memcpy(&object, variable, sizeof(object));
	sharc_release(object);
}

static inline void sharc_auto_pop(void *const *token)
{
	sharc_pool_pop(*token);
}

#endif
