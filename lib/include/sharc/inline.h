/* SPDX-License-Identifier: MIT */
/*
 * The common cases of retain, release, loads and cursors, in line.  Include <sharc.h>.
 * Nothing here is for programs to name.
 *
 * What this file reads and writes is ABI, under the version in the name sharc_fast_v1.  If
 * @mask and @extent are zero, every call goes into the library.  That is how the library or
 * the host diverts a running thread, and how a later library would serve this header.
 *
 * Define SHARC_NO_INLINE to make plain calls instead.  So do builds without optimization,
 * for size, or with a sanitizer.
 */
#ifndef SHARC_INLINE_H
#define SHARC_INLINE_H

#include <sharc/cursor.h>
#include <sharc/field.h>
#include <sharc/object.h>

struct sharc_fast_pair {
	uint64_t next;
	uint64_t current;
};

/* One thread's state in the heap that it used last. */
struct __attribute__((may_alias)) sharc_fast {
	uint64_t stray; /* the one slot of a state that is all zero */
	uint64_t mask; /* of byte offsets in the thread's table of entries */
	uint64_t extent; /* bytes of the heap that are mapped */
	uint64_t mark; /* 1 while it uses its table, or the offset of an object that it counts */
	uint64_t busy[2];
	uintptr_t table; /* counted from this struct */
	uint32_t lender; /* not zero: a thread is waiting for @mark, and lends its priority */
	uint32_t unused;
	uintptr_t base;
	int64_t room; /* entries until the table has to grow */
	int64_t most_room; /* past this it has to shrink */
	uint64_t one; /* in an isa word's count */
	uint64_t isa; /* SHARC_FAST_STATE of a shared object that needs no special care */
	uint64_t key; /* of this thread's cursors */
	int64_t credit; /* new entries until the library wants to see one */
	const uint8_t *riders; /* by bucket: not zero if the library must see an entry end */
	struct sharc_fast_pair cursors[16];
};

/* An entry is an object's address, with these bits. */
#define SHARC_FAST_ADDRESS 0x8000ffffffffffffULL /* the top bit keeps tagged values out */
#define SHARC_FAST_NO_SPARE (1ULL << 48)
#define SHARC_FAST_NO_ROOM (1ULL << 49)
#define SHARC_FAST_SLOW (1ULL << 50)
#define SHARC_FAST_SINGLE (1ULL << 51 | SHARC_FAST_NO_SPARE | SHARC_FAST_NO_ROOM)
#define SHARC_FAST_FACTOR 0x42f8d19ULL
#define SHARC_FAST_SHIFT 28
#define SHARC_FAST_BUCKET(address) ((uint16_t)((address) >> 5 ^ (address) >> 21))
#define SHARC_FAST_TID 0x3fffffffU
/* Bits of the isa word, which is just before an object. */
#define SHARC_FAST_STATE 0x163e0001ULL
#define SHARC_FAST_GUARDED 0x2400000ULL

/* The word before this address has the distance from it to the thread's state. */
SHARC_EXTERN __thread char *sharc_fast_v1
	__attribute__((visibility("default"), tls_model("initial-exec")));

SHARC_API void *sharc_slow_retain(void *object);
SHARC_API void sharc_slow_release(void *object);
SHARC_API void sharc_slow_release_last(void *object, uint64_t *slot);
SHARC_API void sharc_slow_recall(void *object);
SHARC_API void *sharc_slow_load(const sharc_strong *field, void *stray);
SHARC_API void *sharc_slow_weak_load(const sharc_weak *weak, void *stray);
SHARC_API void *sharc_slow_peek(const sharc_strong *field);
SHARC_API void *sharc_slow_follow(sharc_cursor *cursor, const sharc_strong *field);
SHARC_API void sharc_slow_clear(sharc_cursor *cursor);
SHARC_API void sharc_slow_repay(struct sharc_fast *fast);

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SHARC_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || \
	__has_feature(memory_sanitizer)
#define SHARC_SANITIZED
#endif
#endif

#define SHARC_FAST extern __inline__ __attribute__((gnu_inline, always_inline))
#define SHARC_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SHARC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Stands for a full fence, because the other side of each pair calls membarrier(). */
#define SHARC_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define SHARC_LOAD(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define SHARC_STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
/* Between two fences a plain access does, and only that becomes an instruction's operand. */
#ifndef SHARC_SANITIZED
#define SHARC_READ(word) (word)
#define SHARC_WRITE(word, value) ((word) = (value))
#else
#define SHARC_READ(word) SHARC_LOAD(&(word))
#define SHARC_WRITE(word, value) SHARC_STORE(&(word), value)
#endif

#if defined(__cplusplus) && defined(__clang__)
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

typedef uint64_t __attribute__((may_alias)) sharc_fast_word;

SHARC_FAST struct sharc_fast *sharc_fast_self(void)
{
	char *front = sharc_fast_v1;

	return (struct sharc_fast *)((uintptr_t)front + ((sharc_fast_word *)(void *)front)[-1]);
}

SHARC_FAST void sharc_fast_mark(struct sharc_fast *fast, uint64_t mark)
{
	__atomic_store_n(&fast->mark, mark, __ATOMIC_RELAXED);
	SHARC_FENCE();
}

/* False if a thread has lent its priority meanwhile. */
SHARC_FAST bool sharc_fast_unmark(struct sharc_fast *fast)
{
	SHARC_STORE(&fast->mark, 0);
	SHARC_FENCE();
	return !(SHARC_READ(fast->lender) & SHARC_FAST_TID);
}

SHARC_FAST void sharc_fast_leave(struct sharc_fast *fast)
{
	if (SHARC_UNLIKELY(!sharc_fast_unmark(fast)))
		sharc_slow_repay(fast);
}

/* How far from @fast the entry of @object most likely is.  It needs a mark. */
SHARC_FAST uintptr_t sharc_fast_home(struct sharc_fast *fast, uintptr_t object)
{
	uintptr_t home = object * SHARC_FAST_FACTOR >> SHARC_FAST_SHIFT;

	return (home & SHARC_READ(fast->mask)) + SHARC_READ(fast->table);
}

/* Hiding the distance keeps the addition in each access, where it is free. */
SHARC_FAST sharc_fast_word *sharc_fast_at(void *start, uintptr_t *distance)
{
	__asm__ volatile("" : "+r"(*distance));
	return (sharc_fast_word *)(void *)((char *)start + *distance);
}

SHARC_FAST sharc_fast_word *sharc_fast_slot(struct sharc_fast *fast, uintptr_t object)
{
	uintptr_t home = sharc_fast_home(fast, object);

	return sharc_fast_at(fast, &home);
}

/* Takes the spare or leaves one, if the entry is that of @object and lacks the bit @unless. */
SHARC_FAST bool sharc_fast_flip(void *start, uintptr_t *home, uintptr_t object, uint64_t unless)
{
	sharc_fast_word *slot = sharc_fast_at(start, home);

	if (SHARC_UNLIKELY((SHARC_READ(*slot) ^ object) &
			   (SHARC_FAST_ADDRESS | SHARC_FAST_SLOW | unless)))
		return false;
	SHARC_FENCE();
	slot = sharc_fast_at(start, home);
	SHARC_WRITE(*slot, SHARC_READ(*slot) ^ (SHARC_FAST_NO_SPARE | SHARC_FAST_NO_ROOM));
	return true;
}

SHARC_FAST bool sharc_fast_take_spare(struct sharc_fast *fast, uintptr_t object)
{
	uintptr_t home;
	bool taken;

	sharc_fast_mark(fast, 1);
	home = sharc_fast_home(fast, object);
	taken = sharc_fast_flip(fast, &home, object, SHARC_FAST_NO_SPARE);
	if (SHARC_LIKELY(taken)) {
		sharc_fast_leave(fast);
		return true;
	}
	sharc_fast_leave(fast);
	return false;
}

/* Names the object whose count is about to change.  False if the gate has shut. */
SHARC_FAST bool sharc_fast_enter(struct sharc_fast *fast, uint64_t offset)
{
	sharc_fast_mark(fast, offset);
	return SHARC_LIKELY(SHARC_READ(fast->mask));
}

SHARC_FAST sharc_fast_word *sharc_fast_isa(uintptr_t object)
{
	return (sharc_fast_word *)object - 1;
}

SHARC_FAST bool sharc_fast_count(uintptr_t object, uint64_t isa, uint64_t changed)
{
	return SHARC_LIKELY(__atomic_compare_exchange_n(sharc_fast_isa(object), &isa, changed,
							false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
}

/* Whether a count can go between @higher and one less, with neither zero nor an overflow. */
SHARC_FAST bool sharc_fast_ordinary(struct sharc_fast *fast, uint64_t higher)
{
	return SHARC_LIKELY((higher & SHARC_FAST_STATE) == SHARC_READ(fast->isa)) &&
	       SHARC_LIKELY(higher >> 1 >= fast->one);
}

/* After an entry has ended and an atomic instruction has followed, with no mark. */
SHARC_FAST void sharc_fast_ended(struct sharc_fast *fast, void *object)
{
	if (SHARC_UNLIKELY(__atomic_load_n(&fast->riders[SHARC_FAST_BUCKET((uintptr_t)object)],
					   __ATOMIC_SEQ_CST)))
		sharc_slow_recall(object);
}

SHARC_FAST void *sharc_fast_retain(void *object)
{
	if (SHARC_LIKELY(sharc_fast_take_spare(sharc_fast_self(), (uintptr_t)object)))
		return object;
	return (intptr_t)object > 0 ? sharc_slow_retain(object) : object;
}

SHARC_FAST void sharc_fast_release(void *object)
{
	struct sharc_fast *fast = sharc_fast_self();
	uintptr_t address = (uintptr_t)object, home;
	sharc_fast_word *slot;
	uint64_t entry, isa;

	sharc_fast_mark(fast, 1);
	home = sharc_fast_home(fast, address);
	if (SHARC_LIKELY(sharc_fast_flip(fast, &home, address, SHARC_FAST_NO_ROOM))) {
		sharc_fast_leave(fast);
		return;
	}
	slot = sharc_fast_at(fast, &home);
	entry = SHARC_READ(*slot);
	if ((intptr_t)address > 0 && entry - address == SHARC_FAST_SINGLE &&
	    sharc_fast_enter(fast, address - fast->base) &&
	    SHARC_LIKELY(fast->room < fast->most_room)) {
		isa = SHARC_LOAD(sharc_fast_isa(address));
		if (!sharc_fast_ordinary(fast, isa)) {
			sharc_slow_release_last(object, (uint64_t *)slot);
			return;
		}
		SHARC_STORE(slot, 0);
		if (sharc_fast_count(address, isa, isa - fast->one)) {
			SHARC_WRITE(fast->room, fast->room + 1);
			sharc_fast_leave(fast);
			sharc_fast_ended(fast, object);
			return;
		}
		SHARC_STORE(slot, entry);
	}
	sharc_fast_leave(fast);
	if ((intptr_t)address > 0)
		sharc_slow_release(object);
}

/* Ask before reading a field, so that one in a closed heap is reported and does not fault. */
SHARC_FAST bool sharc_fast_covers(struct sharc_fast *fast, const void *field)
{
	return SHARC_LIKELY((uintptr_t)field - fast->base < SHARC_READ(fast->extent));
}

/* Whether the bits of a field name an object that is mapped.  Read them first. */
SHARC_FAST bool sharc_fast_names(struct sharc_fast *fast, uint64_t bits)
{
	return SHARC_LIKELY(bits - 16 < SHARC_READ(fast->extent));
}

/*
 * False if the library has to do it; *@result is then NULL, or a reference that was taken
 * in vain.  The block may be freed and reused until its count is raised, so the field is
 * read before the mark, after it, so that the host keeps the page, and after the raise.
 */
SHARC_FAST bool sharc_fast_load(const uint64_t *field, void **result)
{
	struct sharc_fast *fast = sharc_fast_self();
	uint64_t bits, isa;
	uintptr_t object, home;
	sharc_fast_word *slot;
	bool done = false;

	*result = NULL;
	if (!sharc_fast_covers(fast, field))
		return false;
	bits = SHARC_LOAD(field);
	object = fast->base + bits;
	if (!sharc_fast_names(fast, bits))
		return !bits;
	sharc_fast_mark(fast, 1);
	home = sharc_fast_home(fast, object);
	/* Only this thread adds to its table, so it has held the object since before the read. */
	if (sharc_fast_flip(fast, &home, object, SHARC_FAST_NO_SPARE)) {
		*result = (void *)object;
		sharc_fast_leave(fast);
		return true;
	}
	slot = sharc_fast_at(fast, &home);
	if (SHARC_LIKELY(!SHARC_READ(*slot)) && sharc_fast_enter(fast, bits) &&
	    SHARC_LIKELY(fast->room > 0) && SHARC_LIKELY(--fast->credit > 0) &&
	    SHARC_LIKELY(SHARC_LOAD(field) == bits)) {
		isa = SHARC_LOAD(sharc_fast_isa(object));
		if (sharc_fast_ordinary(fast, isa + fast->one) &&
		    sharc_fast_count(object, isa, isa + fast->one)) {
			SHARC_STORE(slot, object + SHARC_FAST_SINGLE);
			SHARC_WRITE(fast->room, fast->room - 1);
			*result = (void *)object;
			done = SHARC_LIKELY(SHARC_LOAD(field) == bits);
		}
	}
	sharc_fast_leave(fast);
	return done;
}

SHARC_FAST void *sharc_fast_strong_load(const sharc_strong *field)
{
	void *result;

	return SHARC_LIKELY(sharc_fast_load(&field->bits, &result)) ?
		       result :
		       sharc_slow_load(field, result);
}

SHARC_FAST void *sharc_fast_weak_load(const sharc_weak *weak)
{
	void *result;

	return SHARC_LIKELY(sharc_fast_load(&weak->bits, &result)) ?
		       result :
		       sharc_slow_weak_load(weak, result);
}

SHARC_FAST void *sharc_fast_peek(const sharc_strong *field)
{
	struct sharc_fast *fast = sharc_fast_self();

	if (sharc_fast_covers(fast, field)) {
		uint64_t bits = SHARC_LOAD(&field->bits);

		if (sharc_fast_names(fast, bits))
			return (void *)(fast->base + bits);
		if (!bits)
			return NULL;
	}
	return sharc_slow_peek(field);
}

/* The index counts words, which an address can be scaled by. */
SHARC_FAST struct sharc_fast_pair *sharc_fast_pair_at(struct sharc_fast *fast, uint64_t index)
{
	return (struct sharc_fast_pair *)(void *)((uint64_t *)(void *)fast->cursors + index);
}

SHARC_FAST void sharc_fast_vacate(struct sharc_fast_pair *pair, sharc_cursor *cursor)
{
	SHARC_STORE(&pair->next, 0);
	SHARC_STORE(&pair->current, 0);
	cursor->key = 0;
	cursor->index = 0;
}

/*
 * The host keeps whatever a pair names, if that is guarded, and also its page.  The block
 * of an object that is not may be reused at any time, hence the last read of the field.
 */
SHARC_FAST bool sharc_fast_step(struct sharc_fast_pair *pair, const sharc_strong *field,
				uint64_t bits, uintptr_t object, const uint64_t *one)
{
	uint64_t isa;

	SHARC_STORE(&pair->next, bits);
	SHARC_FENCE();
	if (SHARC_UNLIKELY(SHARC_LOAD(&field->bits) != bits))
		return false;
	isa = SHARC_LOAD(sharc_fast_isa(object));
	if (SHARC_UNLIKELY(isa < *one) || SHARC_UNLIKELY(~isa & SHARC_FAST_GUARDED) ||
	    SHARC_UNLIKELY(SHARC_LOAD(&field->bits) != bits))
		return false;
	SHARC_STORE(&pair->current, bits);
	return true;
}

/* By way of a copy, so that the caller's cursor can stay in registers. */
SHARC_FAST void *sharc_fast_detour(sharc_cursor *cursor, const sharc_strong *field)
{
	sharc_cursor copy;
	void *value;

	copy.key = cursor->key;
	copy.index = cursor->index;
	value = sharc_slow_follow(&copy, field);
	cursor->key = copy.key;
	cursor->index = copy.index;
	return value;
}

SHARC_FAST void *sharc_fast_follow(sharc_cursor *cursor, const sharc_strong *field)
{
	struct sharc_fast *fast = sharc_fast_self();
	uintptr_t object;
	uint64_t bits;

	if (!sharc_fast_covers(fast, field))
		return sharc_fast_detour(cursor, field);
	bits = SHARC_LOAD(&field->bits);
	object = fast->base + bits;
	/* An empty cursor has index 0, and takes that pair if no other is on it. */
	if (SHARC_UNLIKELY(cursor->key != fast->key)) {
		if (cursor->key || fast->cursors[0].current)
			return sharc_fast_detour(cursor, field);
		cursor->key = fast->key;
	}
	if (sharc_fast_names(fast, bits)) {
		if (SHARC_LIKELY(sharc_fast_step(sharc_fast_pair_at(fast, cursor->index), field,
						 bits, object, &fast->one)))
			return (void *)object;
	} else if (!bits) {
		sharc_fast_vacate(sharc_fast_pair_at(fast, cursor->index), cursor);
		return NULL;
	}
	return sharc_fast_detour(cursor, field);
}

SHARC_FAST void sharc_fast_clear(sharc_cursor *cursor)
{
	struct sharc_fast *fast = sharc_fast_self();

	if (!cursor->key)
		return;
	if (SHARC_LIKELY(cursor->key == fast->key)) {
		sharc_fast_vacate(sharc_fast_pair_at(fast, cursor->index), cursor);
	} else {
		sharc_cursor copy = *cursor;

		cursor->key = 0;
		cursor->index = 0;
		sharc_slow_clear(&copy);
	}
}

/* As in libc's headers, these only serve for inlining: the symbols remain the library's. */
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(SHARC_SANITIZED) && \
	!defined(SHARC_NO_INLINE)

SHARC_FAST void *sharc_retain(void *object)
{
	return sharc_fast_retain(object);
}

SHARC_FAST void sharc_release(void *object)
{
	if (!__builtin_constant_p(!object) || object)
		sharc_fast_release(object);
}

SHARC_FAST void *sharc_load(const sharc_strong *field)
{
	return sharc_fast_strong_load(field);
}

SHARC_FAST void *sharc_weak_load(const sharc_weak *weak)
{
	return sharc_fast_weak_load(weak);
}

SHARC_FAST void *sharc_peek(const sharc_strong *field)
{
	return sharc_fast_peek(field);
}

SHARC_FAST void *sharc_cursor_follow(sharc_cursor *cursor, const sharc_strong *field)
{
	return sharc_fast_follow(cursor, field);
}

SHARC_FAST void sharc_cursor_clear(sharc_cursor *cursor)
{
	sharc_fast_clear(cursor);
}

#endif

#if defined(__cplusplus) && defined(__clang__)
#pragma clang diagnostic pop
#endif

#endif
