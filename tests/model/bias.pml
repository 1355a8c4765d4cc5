/* SPDX-License-Identifier: MIT */
/*
 * Biased ledger entries, as in lib/object/bias.c.  Each of two threads has the tag of one
 * entry, and adds to it with a plain load and store.  It adds to the other's with a
 * CAS, after revoking the other's tag.  Each has a store buffer, which only
 * membarrier() or its own CAS is sure to empty.
 *
 * Each bug that -DBUG= names must be found:
 *   1  a revoker does not call membarrier()
 *   2  it does not wait for the owner's store
 *   3  it does not give up its own tag while it waits
 */
#ifndef BUG
#define BUG 0
#endif
#define ROUNDS 3
#define other (1 - me)
#define revoked (mint && !tag[me])

mtype = { BUSY, ENTRY, ALIVE };
chan buffer[2] = [3 * ROUNDS + 1] of { mtype, byte };
bool tag[2] = true, alive[2] = true, busy[2];
byte entry[2], added[2], ended;

inline give_up() {
	mint = false;
	buffer[me]!ALIVE, false
}

inline add_by_cas(which) {
	if
	:: revoked -> give_up()
	:: else
	fi;
	if
	:: which == other && alive[other] ->
		atomic { empty(buffer[me]) -> tag[other] = false };
		len(buffer[other]) == 0 || BUG == 1;
		do
		:: !alive[other] || !busy[other] || BUG == 2 -> break
		:: revoked && BUG != 3 -> give_up()
		od;
		atomic { empty(buffer[me]) -> alive[other] = false }
	:: else
	fi;
	atomic { empty(buffer[me]) -> entry[which]++; added[which]++ }
}

active [2] proctype thread() {
	byte me = _pid, round, old, written;
	bool mint = true;

	do
	:: round == ROUNDS -> break
	:: else ->
		round++;
		buffer[me]!BUSY, true;
		if
		:: add_by_cas(other)
		/* It reads its own store while that is in the buffer. */
		:: old = (buffer[me]??[ENTRY, _] -> written : entry[me]);
			if
			:: tag[me] -> written = old + 1; added[me]++; buffer[me]!ENTRY, written
			:: else -> add_by_cas(me)
			fi
		fi;
		buffer[me]!BUSY, false
	od;
	atomic { empty(buffer[me]) -> ended++ };
	ended == 2 -> assert(entry[me] == added[me])
}

active [2] proctype memory() {
	byte me = _pid - 2;

end:	do
	:: d_step { buffer[me]?BUSY, busy[me] }
	:: d_step { buffer[me]?ENTRY, entry[me] }
	:: d_step { buffer[me]?ALIVE, alive[me] }
	od
}
