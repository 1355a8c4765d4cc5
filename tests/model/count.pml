/* SPDX-License-Identifier: MIT */
/*
 * Counting as lib/object/count.h and kmod/core/recount.c do it: two clients and the host,
 * one strong field, and one block that is freed and used again.  Either client may
 * die at any step.  Memory is sequentially consistent, and a count is one number.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the host does not recount what a dead thread was in the middle of
 *   2  it does not wait for live threads to leave the gate
 *   3  a load does not read its field again after raising the count
 *   4  a load may retain an object that is still private
 *   5  a give ends the reference before it enters the gate
 */
#ifndef BUG
#define BUG 0
#endif
#define OPERATIONS 3
#define HOST 2

/* The isa word.  The block is free when it does not exist. */
bool exists = true, shared = true, frozen;
byte count = 2, owner;
/* Ghost: which of the block's objects this is, which one each reference means, and
 * whether this one has ever been in the field. */
bool was_stored = true;
bit life, field_life, held_life[2];

bool field = true;
byte paid[2];
bool spare[2], note[2], busy[2], dead[2];
byte ended;

#define LIVE (exists && count > 0)
#define HELD(who) (paid[who] - spare[who])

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
	busy[me] = false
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
	:: else -> enter(); atomic { assert(LIVE); count++ }; paid[me]++; leave()
	fi
}

inline release() {
	if
	:: HELD(me) > 1 && !spare[me] -> spare[me] = true
	:: else ->
		enter();
		atomic {
			n = (HELD(me) == 1 -> paid[me] : 1);
			paid[me] = paid[me] - n;
			spare[me] = spare[me] && paid[me] > 0
		};
		lower(n);
		n = 0;
		leave()
	fi
}

inline exchange(new) {
	atomic { n = field; field = new; field_life = (new -> life : 0); was_stored = was_stored || new };
	if
	:: n -> lower(1); n = 0
	:: else
	fi;
	leave()
}

inline store() {
	enter();
	atomic { assert(LIVE); count++; shared = true };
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
	enter();
	if
	:: field ->
		if
		:: atomic { LIVE && (shared || BUG == 4) -> count++; n = life };
			if
			:: field || BUG == 3 ->
				atomic { assert(was_stored); paid[me]++; held_life[me] = n; n = 0 }
			:: !field && BUG != 3 -> lower(1); n = 0
			fi
		:: !LIVE || !(shared || BUG == 4)
		fi
	:: else
	fi;
	leave()
}

proctype client(byte me) {
	byte n, done;
	bool died;

	{
		do
		:: done == OPERATIONS -> break
		:: done < OPERATIONS ->
			done++;
			if
			:: !exists -> allocate()
			:: field -> load()
			:: field -> receive()
			:: enter(); exchange(false)
			:: HELD(me) -> retain()
			:: HELD(me) -> release()
			:: HELD(me) -> store()
			:: HELD(me) && !shared -> shared = true /* by a weak name, say */
			:: paid[me] == 1 -> give()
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
	:: n -> lower(n); finish()
	:: else
	fi;
	/* What it was tearing down, or had made and told nobody of. */
	if
	:: atomic {
		exists && owner == victim && (count == 0 -> note[victim] || busy[victim] : busy[victim] && !shared) ->
		count = 0; owner = HOST
	   };
		free_block()
	:: else
	fi;
freeze:	if
	:: atomic { BUG != 1 && busy[victim] && LIVE && shared -> frozen = true }
	:: else -> goto out
	fi;
	if
	:: !busy[1 - victim] || BUG == 2
	:: !thawed -> thawed = true; frozen = false; goto freeze
	fi;
	n = paid[1 - victim];
	n = n + field;
	if
	:: atomic { LIVE && frozen && count > n -> n = count - n }; lower(n)
	:: else
	fi;
	frozen = false;
	finish();
out:	ended++
}

#define DANGLES(who) (!dead[who] && HELD(who) && (!LIVE || held_life[who] != life))

init {
	atomic { paid[0] = 1; run client(0); run client(1); run host() };
	if
	:: DANGLES(0) || DANGLES(1) || (field && (!LIVE || field_life != life)) -> assert(false)
	:: timeout ->
		assert(ended == 3 && !frozen);
		assert(count == paid[0] + paid[1] + field);
		assert(exists == (count > 0))
	fi
}
