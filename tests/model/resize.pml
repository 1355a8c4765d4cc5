/* SPDX-License-Identifier: MIT */
/*
 * Resizing a table, as lib/object/table.c does it, against the readers in kmod/core/ledger.c.
 * A table holds one entry, which each resize puts at any distance from its home.  Two blocks
 * take turns, and a punched one reads as zeroes.  The entry must be found by a lookup for a
 * recount, by a check, and by the refund after a kill at any step.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the new table is committed before it is built
 *   2  probes is not raised before the commit
 *   3  probes is lowered before the move is counted
 *   4  the move is counted before the commit
 *   5  the old block is punched before the move is counted
 *   6  it is punched while the ledger is paused
 *   7  a lookup does not read moves again
 *   8  it reads the table before moves
 *   9  it reads probes before the table
 *  10  a check has no barrier after it pauses
 */
#define BUFFERS 1
#define WORDS 7
#include "buffer.inc"

#define RESIZES 3
#define TABLE 0 /* one word has both the place and the size */
#define PROBES 1
#define MOVES 2
#define SLOT(block, i) (3 + 2 * (block) + i)

bool pause, dead;

/* The system call is a fence. */
inline punch(block) {
	d_step { FENCED(me); memory[SLOT(block, 0)] = 0; memory[SLOT(block, 1)] = 0 }
}

active proctype resizer() {
	byte me = 0, old, old_probes = 1, probes, moves;

	memory[PROBES] == 1;
	{
		do
		:: moves < RESIZES ->
			if
			:: probes = 1
			:: probes = 2
			fi;
			moves++;
			IF(BUG != 1, store(SLOT(1 - old, probes - 1), 1));
			IF(BUG != 2 && probes > old_probes, store(PROBES, probes));
			IF(BUG == 4, store(MOVES, moves));
			store(TABLE, 1 - old);
			IF(BUG == 1, store(SLOT(1 - old, probes - 1), 1));
			IF(BUG == 3, store(PROBES, probes));
			IF(BUG == 5, !pause; punch(old));
			IF(BUG != 4, store(MOVES, moves));
			store(PROBES, probes);
			!pause || BUG == 6;
			punch(old);
			old = 1 - old;
			old_probes = probes
		:: else -> break
		od
	} unless { dead }
}

inline read_slots(n) {
	found = memory[SLOT(table, 0)];
	IF(n > 1, found = found + memory[SLOT(table, 1)])
}

inline look_up() {
	do
	:: IF(BUG == 8, table = memory[TABLE]);
		moves = memory[MOVES];
		IF(BUG == 9, probes = memory[PROBES]);
		IF(BUG != 8, table = memory[TABLE]);
		IF(BUG != 9, probes = memory[PROBES]);
		read_slots(probes);
		IF(memory[MOVES] == moves || BUG == 7, break)
	od
}

inline read_all() {
	table = memory[TABLE];
	read_slots(2)
}

active proctype host() {
	byte moves, table, probes, found;

	atomic { memory[SLOT(0, 0)] = 1; memory[PROBES] = 1 };
	if
	:: look_up()
	:: pause = true; FENCED(0) || BUG == 10; read_all(); pause = false
	:: dead = true; FENCED(0); read_all()
	fi;
	assert(found == 1)
}
