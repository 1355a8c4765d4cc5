/* SPDX-License-Identifier: MIT */
/*
 * Riders, as in lib/object/rider.c.  Threads with store buffers load one object from a weak
 * field, make riders and release it.  Each has one entry.  Seizing a table is a single step
 * here, which waits for the owner's mark and its stores; table.pml has the details.  No thread
 * holds a dead object, and once every release has returned, the object is dead.
 *
 * Each bug that -DBUG= names must be found:
 *   1  a new rider does not look for an anchor again
 *   2  it looks before it is counted
 *   3  counting it is no fence
 *   4  a release reads the number of riders before it ends its entry
 *   5  no atomic instruction comes between the two
 *   6  a rider passes for an anchor
 *   7  a recall leaves a rider that has a reference
 *   8  it takes that rider's share of the count
 *   9  it does not wait for the owner of the table
 */
#define BUFFERS 3
#define WORDS 4
#include "buffer.inc"

#define RIDERS 3 /* the words before it are the entries */
#define NONE 0
#define ANCHOR 1
#define RIDING 2
#define IDLE 3
#define is_rider(entry) ((entry) >= RIDING)
/* The first thread starts with a reference, and only the second comes back for more. */
#define LOADS (me == 1 -> 2 : me / 2)

byte count = 1, finished;
bool mark[BUFFERS], begun;

/* One table at a time. */
inline glimpse() {
	anchored = false;
	do
	:: d_step {
		other < BUFFERS && !anchored ->
		anchored = LOAD(other) == ANCHOR || (BUG == 6 && LOAD(other) == RIDING);
		other++
	   }
	:: d_step { other == BUFFERS || anchored -> other = 0 }; break
	od
}

inline count_rider() {
	if
	:: BUG == 3 -> memory[RIDERS]++
	:: d_step { BUG != 3 && FENCED(me) -> memory[RIDERS]++ }
	fi
}

inline make_rider() {
	store(me, RIDING);
	IF(BUG != 2, count_rider());
	mark[me] = false;
	glimpse();
	IF(BUG == 2, count_rider());
	atomic {
		FENCED(me) || anchored;
		if
		:: !anchored && BUG != 1 && LOAD(me) == RIDING -> memory[RIDERS]--; store(me, ANCHOR)
		:: else
		fi;
		anchored = false
	}
}

inline recall() {
	do
	:: d_step { other < BUFFERS && !is_rider(LOAD(other)) -> other++ }
	:: d_step {
		other < BUFFERS && is_rider(LOAD(other)) && FENCED(me) &&
		(BUG == 9 || (!mark[other] && FENCED(other)));
		if
		:: memory[other] == IDLE || (BUG == 8 && memory[other] == RIDING) ->
			memory[RIDERS]--; memory[other] = NONE; spares++
		:: memory[other] == RIDING && BUG != 7 && BUG != 8 ->
			memory[RIDERS]--; memory[other] = ANCHOR
		:: else
		fi;
		other++
	   }
	:: d_step { other == BUFFERS -> count = count - spares; spares = 0; other = 0 }; break
	od
}

inline release() {
	atomic { assert(count); mark[me] = true; entry = LOAD(me); ridden = BUG == 4 && LOAD(RIDERS) }
	if
	:: entry == RIDING -> atomic { store(me, IDLE); mark[me] = false; entry = 0 }
	:: else ->
		store(me, NONE);
		d_step { FENCED(me) || BUG == 5 -> count--; mark[me] = false; entry = 0 }
		if
		:: (BUG == 4 -> ridden : LOAD(RIDERS)) ->
			glimpse();
			IF(!anchored, recall())
		:: else
		fi
	fi;
	atomic { anchored = false; ridden = false }
}

active [BUFFERS] proctype thread() {
	byte me = _pid - BUFFERS, other, entry, spares, loads;
	bool anchored, ridden;

	if
	:: d_step { me == 0 -> memory[0] = ANCHOR; begun = true }; release()
	:: me != 0 && begun
	fi;
	do
	:: d_step { loads < LOADS -> loads++; mark[me] = true; entry = LOAD(me) }
		if
		:: atomic { entry == IDLE -> store(me, RIDING); mark[me] = false; entry = 0 }
		:: d_step { entry == NONE && FENCED(me) && count -> count++; store(me, ANCHOR) }
			if
			:: make_rider()
			:: mark[me] = false
			fi
		:: atomic { entry == NONE && !count -> mark[me] = false; break }
		fi;
		release()
	:: loads == LOADS -> break
	od;
	atomic { FENCED(me) -> finished++; assert(finished < BUFFERS || (!count && !memory[RIDERS])) }
}
