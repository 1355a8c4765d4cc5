/* SPDX-License-Identifier: MIT */
/*
 * The host's pause in kmod/core/ledger.c, against a thread with a store buffer that changes one
 * object's count, in lib/include/sharc/inline.h or in the library.  The inline path names its
 * object only after it has looked at its table, and may hand a change that it has begun to the
 * library.  While the ledger is paused, the equation holds unless the host saw the object named.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the inline path does not read the mask again after it names the object
 *   2  it clears the mark before the library has named the object
 *   3  the library does not check the pause
 *   4  arming does not check the pause
 *   5  arming has no fence
 *   6  the host does not zero the mask
 *   7  it zeroes the mask before it sets the pause
 *   8  it has no barrier
 *   9  it does not read the mark
 *  10  it reads busy before the mark
 */
#define BUFFERS 1
#define WORDS 4
#include "buffer.inc"

#define OPERATIONS 4
#define MARK 0
#define BUSY 1
#define MASK 2
#define PAID 3
#define OBJECT 2

bool pause;
byte count;

inline raise() {
	atomic { FENCED(me) -> count++ }
}

inline record() {
	store(PAID, count)
}

inline retain_inline() {
	store(MARK, 1);
	if
	:: LOAD(MASK) ->
		store(MARK, OBJECT);
		if
		:: LOAD(MASK) || BUG == 1 ->
			raise();
			if
			:: record()
			:: IF(BUG == 2, store(MARK, 0)); store(BUSY, OBJECT); finish_in_library()
			fi
		:: else
		fi
	:: else
	fi;
	store(MARK, 0)
}

inline finish_in_library() {
	store(MARK, 1);
	record();
	store(MARK, 0);
	store(BUSY, 0)
}

inline retain_in_library() {
	store(BUSY, OBJECT);
	if
	:: !pause || BUG == 3 -> raise(); finish_in_library()
	:: else -> store(BUSY, 0)
	fi
}

inline arm() {
	store(MASK, 1);
	FENCED(me) || BUG == 5;
	IF(pause && BUG != 4, store(MASK, 0))
}

active proctype thread() {
	byte me = 0, done;

	do
	:: done < OPERATIONS ->
		done++;
		if
		:: retain_inline()
		:: retain_in_library()
		:: arm()
		fi
	:: else -> break
	od
}

active proctype host() {
	byte paid;
	bool named;

	do
	:: IF(BUG == 7, memory[MASK] = 0);
		pause = true;
		IF(BUG != 6 && BUG != 7, memory[MASK] = 0);
		FENCED(0) || BUG == 8;
		IF(BUG == 10, named = memory[BUSY] == OBJECT);
		IF(BUG != 9, named = named || memory[MARK] == OBJECT);
		IF(BUG != 10, named = named || memory[BUSY] == OBJECT);
		paid = memory[PAID];
		assert(named || paid == count);
		atomic { pause = false; named = false; paid = 0 }
	:: break
	od
}
