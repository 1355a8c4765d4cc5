/* SPDX-License-Identifier: MIT */
/*
 * A biased ledger entry, as in lib/bias.c.  Its owner adds to it with a plain load
 * and store, and another thread with a CAS after revoking the owner's tag.  The
 * owner has a store buffer, which only membarrier() or its own CAS is sure to empty.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the other thread does not call membarrier()
 *   2  it does not wait for the owner's store
 */
#ifndef BUG
#define BUG 0
#endif
#define ROUNDS 2

mtype = { ACTIVE, ENTRY };
chan buffer = [3 * ROUNDS] of { mtype, byte };
bool tag = true, is_active;
byte entry, ended;

active proctype memory() {
end:	do
	:: d_step { buffer?ACTIVE, is_active }
	:: d_step { buffer?ENTRY, entry }
	od
}

active proctype owner() {
	byte round, old, written;

	do
	:: round == ROUNDS -> break
	:: else ->
		round++;
		buffer!ACTIVE, true;
		/* It reads its own store while that is in the buffer. */
		old = (buffer??[ENTRY, _] -> written : entry);
		if
		:: tag -> written = old + 1; buffer!ENTRY, written; buffer!ACTIVE, false
		:: else -> buffer!ACTIVE, false; d_step { empty(buffer) -> entry++ }
		fi
	od;
	empty(buffer) -> ended++
}

active proctype other() {
	tag = false;
	len(buffer) == 0 || BUG == 1;
	!is_active || BUG == 2;
	entry++;
	ended == 1 -> assert(entry == ROUNDS + 1)
}
