/* SPDX-License-Identifier: MIT */
/*
 * Counting as lib/include/sharc/inline.h, lib/object/ledger.c and kmod/core/recount.c do it:
 * two clients and the host, one strong field, and one block that is freed and used again.
 * Either client may die at any step.  Client 0 has a second, idle thread, which may have an
 * entry.  Memory is sequentially consistent, and a count is one number.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the host does not recount what a dead thread was in the middle of
 *   2  it does not wait for live threads to leave the gate
 *   3  a load does not read its field again after raising the count
 *   4  a load may retain an object that is still private
 *   5  a give ends the reference before it enters the gate
 *   6  the host ignores a dead thread's mark
 *   7  it ignores a live thread's mark
 *   8  it reads busy before the mark
 *   9  the inline path does not check for a frozen isa
 *  10  a release takes another thread's entry before it enters the gate
 *  11  it leaves that entry with only a spare
 *  12  a store that spends a spare does not make the object shared
 *  13  a store keeps a spare of what the thread does not hold
 *  14  a store does not name the old value, whose count it may keep
 */
#ifndef BUG
#define BUG 0
#endif
#ifndef OPERATIONS
#define OPERATIONS 2
#endif
#define HOST 2
#define IDLE 2 /* the entry of client 0's other thread */

/* The isa word.  The block is free when it does not exist. */
bool exists = true, shared = true, frozen;
byte count = 2, owner;
/* Ghost: which of the block's objects this is, which one each reference means, and
 * whether this one has ever been in the field. */
bool was_stored = true;
bit life, field_life, held_life[2];

bool field = true;
byte paid[3];
bool spare[3], note[2], busy[2], dead[2];
bool mark[2]; /* it names the object; table.pml and pause.pml have its other use */
byte ended;

#define LIVE (exists && count > 0)
#define HELD(entry) (paid[entry] - spare[entry])
#define HOLDS(who) (HELD(who) || (who == 0 && HELD(IDLE)))

inline free_block() {
	atomic { assert(exists && !field); exists = false; frozen = false; shared = false; count = 0 }
}

inline lower(units) {
	atomic {
		assert(LIVE && count >= units);
		count = count - units;
		died = (count == 0);
		owner = (died -> me : owner)
	}
}

inline enter() {
	do
	:: busy[me] = true;
		if
		:: frozen && LIVE -> busy[me] = false; !frozen
		:: else -> break
		fi
	od
}

inline enter_inline() {
	mark[me] = true;
	if
	:: frozen && LIVE && BUG != 9 -> mark[me] = false; enter()
	:: else
	fi
}

/* The library finishes what the inline path began, and must not wait at the gate with it. */
inline hand_over() {
	busy[me] = true;
	mark[me] = false
}

/* The note is written inside the gate, and the teardown comes after it. */
inline leave() {
	if
	:: died ->
		note[me] = true;
		busy[me] = false;
		busy[me] = true;
		note[me] = false;
		free_block();
		died = false
	:: else
	fi;
	atomic { busy[me] = false; mark[me] = false } /* only one is set */
}

inline allocate() {
	busy[me] = true;
	if
	:: atomic { !exists -> exists = true; count = 1; owner = me; life = 1 - life; was_stored = false };
		atomic { paid[me] = 1; held_life[me] = life }
	:: exists
	fi;
	busy[me] = false
}

inline retain() {
	if
	:: spare[me] -> spare[me] = false
	:: else -> enter_inline(); atomic { assert(LIVE); count++ }; paid[me]++; leave()
	fi
}

inline unrecord(entry) {
	atomic {
		n = (HELD(entry) == 1 && !(BUG == 11 && entry == IDLE) -> paid[entry] : 1);
		paid[entry] = paid[entry] - n;
		spare[entry] = spare[entry] && paid[entry] > 0
	}
}

inline release() {
	if
	:: HELD(me) > 1 && !spare[me] -> spare[me] = true
	:: !HELD(me) ->
#if BUG == 10
		unrecord(IDLE);
		enter();
#else
		enter();
		unrecord(IDLE);
#endif
		atomic { lower(n); n = 0 };
		leave()
	:: else ->
		enter_inline();
		unrecord(me);
		if
		:: atomic { count > n -> lower(n); n = 0 }
		:: hand_over(); atomic { lower(n); n = 0 }
		fi;
		leave()
	fi
}

inline exchange(new) {
	atomic { n = field; field = new; field_life = (new -> life : 0); was_stored = was_stored || new };
	if
	:: atomic { n && !spare[me] && (paid[me] || BUG == 13) -> paid[me]++; spare[me] = true; n = 0 }
	:: atomic { n && (spare[me] || !paid[me]) -> lower(1); n = 0 }
	:: !n
	fi;
	leave()
}

inline clear() {
	if
	:: BUG == 14 && paid[me] && !spare[me]
	:: else -> enter()
	fi;
	exchange(false)
}

inline store() {
	enter();
	if
	:: atomic { spare[me] -> spare[me] = false; paid[me]-- }; shared = shared || BUG != 12
	:: atomic { !spare[me] -> assert(LIVE); count++; shared = true }
	fi;
	exchange(true)
}

inline give() {
#if BUG == 5
	paid[me]--;
	enter();
#else
	enter();
	paid[me]--;
#endif
	shared = true;
	exchange(true)
}

inline receive() {
	enter();
	if
	:: atomic { field -> field = false; n = field_life; field_life = 0 };
		atomic { paid[me]++; held_life[me] = n; n = 0 }
	:: !field
	fi;
	leave()
}

inline load() {
	enter_inline();
	if
	:: field ->
		if
		:: atomic { LIVE && (shared || BUG == 4) -> count++; n = life };
			if
			:: field || BUG == 3 ->
				atomic { assert(was_stored); paid[me]++; held_life[me] = n; n = 0 }
			:: !field && BUG != 3 -> n = 0; hand_over(); lower(1)
			fi
		:: !LIVE || !(shared || BUG == 4)
		fi
	:: else
	fi;
	leave()
}

proctype client(byte me, operations) {
	byte n;
	bool died;

	{
		do
		:: !operations -> break
		:: atomic { operations -> operations-- };
			if
			:: !exists -> allocate()
			:: field -> load()
			:: field && spare[me] -> spare[me] = false /* a load of what is held */
			:: field -> receive()
			:: field -> clear()
			:: HOLDS(me) -> retain()
			:: HOLDS(me) -> release()
			:: HOLDS(me) -> store()
			:: HOLDS(me) && !shared -> shared = true /* by a weak name, say */
			:: paid[me] == 1 -> give()
			:: else
			fi
		od
	} unless { dead[me] };
	ended++
}

inline finish() {
	if
	:: died -> free_block(); died = false
	:: else
	fi
}

#define NAMED(who) (busy[who] || (mark[who] && BUG != 6))

proctype host() {
	byte me = HOST, victim, n;
	bool died, thawed;

	if
	:: victim = 0
	:: victim = 1
	:: goto out
	fi;
	dead[victim] = true;
	atomic { n = paid[victim]; paid[victim] = 0; spare[victim] = false };
	if
	:: atomic { victim == 0 -> n = n + paid[IDLE]; paid[IDLE] = 0; spare[IDLE] = false }
	:: victim == 1
	fi;
	if
	:: n -> atomic { lower(n); n = 0 }; finish()
	:: else
	fi;
	/* What it was tearing down, or had made and told nobody of. */
	if
	:: atomic {
		exists && owner == victim &&
		(count == 0 -> note[victim] || NAMED(victim) : NAMED(victim) && !shared) ->
		count = 0; owner = HOST
	   };
		free_block()
	:: else
	fi;
freeze:	if
	:: atomic { BUG != 1 && NAMED(victim) && LIVE && shared -> frozen = true }
	:: else -> goto out
	fi;
	if
	:: BUG == 2
	:: BUG != 8 && (!mark[1 - victim] || BUG == 7) -> !busy[1 - victim]
	:: BUG == 8 && !busy[1 - victim] -> !mark[1 - victim]
	:: !thawed -> thawed = true; frozen = false; goto freeze
	fi;
	n = paid[1 - victim];
	n = n + paid[IDLE];
	n = n + field;
	if
	:: atomic { LIVE && frozen && count > n -> n = count - n }; lower(n)
	:: else
	fi;
	frozen = false;
	finish();
out:	ended++
}

#define DANGLES(who) (!dead[who] && HOLDS(who) && (!LIVE || held_life[who] != life))
#define ONLY_SPARE(entry) (paid[entry] && !HELD(entry))

init {
	atomic {
		if
		:: paid[IDLE] = 2; spare[IDLE] = true; count++
		:: paid[0] = 2; spare[0] = true; field = false; shared = false; was_stored = false
		:: paid[0] = 1
		fi;
		run client(0, OPERATIONS);
		run client(1, OPERATIONS + (paid[0] == 1));
		run host()
	};
	if
	:: DANGLES(0) || DANGLES(1) || (field && (!LIVE || !shared || field_life != life)) -> assert(false)
	:: ONLY_SPARE(0) || ONLY_SPARE(1) || ONLY_SPARE(IDLE) -> assert(false)
	:: timeout ->
		assert(ended == 3 && !frozen);
		assert(count == paid[0] + paid[1] + paid[IDLE] + field);
		assert(exists == (count > 0))
	fi
}
