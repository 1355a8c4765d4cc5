/* SPDX-License-Identifier: MIT */
/*
 * Who may write a thread's table, as in lib/object/table.c and lib/include/sharc/inline.h.
 * Threads 0 and 1 each have a table of one entry and a store buffer, and thread 2 only takes
 * from theirs.  Every use adds one to the entry with a plain load and store.  No table has
 * two writers at once, no addition is lost, no stale mask is used, and every thread ends.
 *
 * Each bug that -DBUG= names must be found:
 *   1  a taker does not call membarrier()
 *   2  it does not wait for the owner's mark
 *   3  it does not zero the mask
 *   4  it zeroes the mask before it ends the bias
 *   5  it does not take the lock
 *   6  it keeps its own table while it waits for another
 *   7  the last search takes the locks in any order
 *   8  the inline path reads the mask before it sets the mark
 *   9  the library reads the bias before it sets the mark
 *  10  it keeps the mark while it waits for the lock
 *  11  it restores the bias after it has unlocked
 *  12  arming has no fence
 *  13  arming checks the bias first, and not afterwards
 */
#define BUFFERS 2
#define WORDS 6
#include "buffer.inc"

#define MARK(t) (t)
#define MASK(t) (2 + t)
#define ENTRY(t) (4 + t)
#define DRAINED (me == 2 || FENCED(me % 2))

bool biased[2] = true, locked[2];
byte real_mask[2] = 1;
/* Ghost. */
bool written[2];
byte added[2], ended;

inline lock(t) {
	atomic { DRAINED && !locked[t] -> locked[t] = true }
}

inline unlock(t) {
	atomic { DRAINED -> locked[t] = false }
}

inline add_to_own() {
	d_step { assert(!written[me]); written[me] = true; n = LOAD(ENTRY(me)) + 1 };
	d_step { store(ENTRY(me), n); added[me]++; written[me] = false; n = 0 }
}

inline use_inline() {
#if BUG == 8
	n = LOAD(MASK(me));
	store(MARK(me), 1);
#else
	store(MARK(me), 1);
	n = LOAD(MASK(me));
#endif
	if
	:: n -> assert(n == real_mask[me]); add_to_own()
	:: else
	fi;
	store(MARK(me), 0)
}

inline enter_own() {
#if BUG == 9
	by_lock = !biased[me];
	store(MARK(me), 1);
#else
	store(MARK(me), 1);
	by_lock = !biased[me];
#endif
	if
	:: by_lock -> store(MARK(me), BUG == 10); lock(me)
	:: else
	fi
}

inline leave_own() {
	if
	:: by_lock -> unlock(me)
	:: by_lock && BUG != 11 -> biased[me] = true; unlock(me)
	:: by_lock && BUG == 11 -> unlock(me); biased[me] = true
	:: !by_lock || BUG == 10 -> store(MARK(me), 0)
	fi;
	by_lock = false
}

inline arm() {
	n = (BUG == 13 && !biased[me] -> 0 : real_mask[me]);
	d_step { store(MASK(me), n); n = 0 };
	FENCED(me) || BUG == 12;
	if
	:: !biased[me] && BUG != 13 -> store(MASK(me), 0)
	:: else
	fi
}

/* A fence follows each store here, so they go straight to memory. */
inline seize(t) {
	if
	:: BUG != 5 -> lock(t)
	:: else
	fi;
	if
	:: biased[t] ->
#if BUG == 4
		memory[MASK(t)] = 0;
		biased[t] = false;
#else
		biased[t] = false;
		memory[MASK(t)] = (BUG == 3 -> memory[MASK(t)] : 0);
#endif
		FENCED(t) || BUG == 1;
		!memory[MARK(t)] || BUG == 2
	:: else
	fi
}

/* It resizes the table too. */
inline take(t) {
	d_step { assert(!written[t]); written[t] = true; n = memory[ENTRY(t)] + 1 };
	d_step { memory[ENTRY(t)] = n; added[t]++; real_mask[t]++; written[t] = false; n = 0 }
}

inline take_from(t) {
	seize(t);
	take(t);
	unlock(t)
}

inline search_all(first) {
	seize(first);
	seize(1 - first);
	take(0);
	unlock(0);
	unlock(1)
}

proctype thread(byte me, operations) {
	byte n;
	bool by_lock;

	do
	:: atomic { operations -> operations-- };
		if
		:: me == 0 -> use_inline()
		:: me == 0 -> arm()
		:: me < 2 -> enter_own(); add_to_own(); leave_own()
		:: me < 2 && BUG == 6 -> enter_own(); take_from(1 - me); leave_own()
		:: me < 2 -> take_from(1 - me)
		:: me == 2 -> take_from(0)
		:: me > 0 -> search_all((BUG == 7 && me == 1))
		fi
	:: else -> break
	od;
	atomic { DRAINED -> ended++ }
}

init {
	atomic {
		memory[MASK(0)] = 1;
		memory[MASK(1)] = 1;
		run thread(0, 3);
		run thread(1, 1);
		run thread(2, 1)
	};
	ended == 3 -> assert(memory[ENTRY(0)] == added[0] && memory[ENTRY(1)] == added[1])
}
