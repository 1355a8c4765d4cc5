/* SPDX-License-Identifier: MIT */
/*
 * Cursors, as lib/include/sharc/inline.h, lib/object/cursor.c and kmod/core/guard.c do them.
 * A reader with a store buffer walks a chain from a root field.  A writer changes that field,
 * and the field of an object that its own cursor is on, which may be dying.  It uses freed
 * blocks again for objects of either kind.  A counted load is one step here; count.pml has it.
 *
 * A cursor lands only on an object that was in the field, what it is on is never torn down,
 * no isa is read from a page that was given back, and in the end nothing has leaked.
 *
 * Each bug that -DBUG= names must be found:
 *   1  a step does not read the field again before the isa
 *   2  it does not need SHARED
 *   3  it does not need GUARDED
 *   4  it does not read the field again after the isa
 *   5  it has one slot, and so leaves the old object before it is on the new
 *   6  a client tears down what is shared and guarded
 *   7  the host has no barrier
 *   8  it reads current before next
 *   9  it unguards a child without adding to its count
 *  10  it unguards a child that is private
 *  11  it does not guard a live object again
 *  12  it does not guard a dying one again
 *  13  it takes back what it added before it guards again
 *  14  it only polls for a child that dies after it was guarded again
 *  15  it gives back a page that a pair names
 */
#define BUFFERS 1
#define WORDS 2
#include "buffer.inc"

#ifndef BLOCKS
#define BLOCKS 2
#endif
#ifndef STEPS
#define STEPS 2
#endif
#ifndef WRITES
#define WRITES 3
#endif
#define NEXT 0
#define CURRENT 1
#define ROOT 0 /* blocks are numbered from 1, so this is also NULL */

/* POSTED, DOOMED and POLLED are dying and the host's.  SPARE is free, in a page it has taken. */
mtype = { FREE, LIVE, DYING, POSTED, DOOMED, POLLED, SPARE, GONE };
mtype state[BLOCKS + 1];
byte count[BLOCKS + 1], field[BLOCKS + 1];
bool shared[BLOCKS + 1], guarded[BLOCKS + 1], read_mostly[BLOCKS + 1];
byte writer_on; /* its pair's current */
byte reader_on, bits, ended;
bool was_in_field; /* ghost: the object that is now in the block @bits */

#define each(b) for (b : 1 .. BLOCKS)
#define HOSTS(b) (state[b] == POSTED || state[b] == DOOMED || state[b] == POLLED)
#define ANY(s) (state[1] == s || state[2] == s || state[BLOCKS] == s)

inline free_block(b) {
	assert(reader_on != b && writer_on != b);
	was_in_field = was_in_field && bits != b;
	state[b] = FREE;
	count[b] = 0;
	shared[b] = false;
	guarded[b] = false;
	read_mostly[b] = false
}

/* Leaves in @b the object that the caller must now tear down, if any. */
inline lower(b, fate) {
	d_step {
		assert(state[b] == LIVE && count[b]);
		count[b]--;
		if
		:: count[b] -> b = 0
		:: !count[b] && shared[b] && guarded[b] && BUG != 6 -> state[b] = fate; b = 0
		:: else -> state[b] = DYING
		fi
	}
}

inline tear_down(b) {
	do
	:: d_step { b -> child = field[b]; field[b] = 0; free_block(b); b = child; child = 0 };
		IF(b, lower(b, POSTED))
	:: else -> break
	od
}

inline release(b) {
	IF(b, lower(b, POSTED); tear_down(b))
}

inline read_field() {
	d_step { ok = field[reader_on] == bits; was_in_field = was_in_field || ok }
}

proctype reader() {
	byte me = 0, steps, counted, old, child;
	bool ok;

	do
	:: d_step { steps < STEPS && field[reader_on] ->
		steps++; bits = field[reader_on]; was_in_field = true; ok = true
	   };
		store((BUG == 5 -> CURRENT : NEXT), bits);
		IF(BUG != 1, read_field());
		d_step {
			assert(!ok || state[bits] != GONE);
			ok = ok && state[bits] == LIVE && (shared[bits] || BUG == 2) &&
			     (guarded[bits] || BUG == 3)
		};
		IF(ok && BUG != 4, read_field());
		if
		:: d_step { ok && nfull(buffer[me]) ->
			assert(was_in_field && read_mostly[bits]);
			store(CURRENT, bits);
			reader_on = bits; old = counted; counted = 0; bits = 0; ok = false
		   }
		:: d_step { !ok && FENCED(me) ->
			reader_on = field[reader_on]; old = counted; counted = reader_on; bits = 0;
			IF(counted, assert(state[counted] == LIVE); count[counted]++)
		   };
			store(NEXT, 0);
			store(CURRENT, 0)
		fi;
		release(old)
	:: break
	od;
	d_step { store(NEXT, 0); reader_on = 0; steps = 0; was_in_field = false };
	store(CURRENT, 0);
	release(counted);
	ended++
}

inline allocate(b, kind) {
	state[b] = LIVE; count[b] = 1; read_mostly[b] = kind; guarded[b] = kind
}

inline pick_free(b) {
	if
	:: state[1] == FREE -> b = 1
	:: state[2] == FREE -> b = 2
	:: BLOCKS > 2 && state[BLOCKS] == FREE -> b = BLOCKS
	fi
}

/* Gives @b to a field, and releases what was there. */
inline assign(container, b) {
	d_step {
		child = field[container];
		field[container] = b;
		was_in_field = was_in_field || (b && b == bits && container == reader_on);
		b = child;
		child = 0
	};
	release(b)
}

proctype writer() {
	byte writes, b, child;

	do
	:: atomic { writes < WRITES && field[ROOT] -> writes++ }; assign(ROOT, b)
	:: atomic { writes < WRITES && writer_on && field[writer_on] -> writes++ };
		assign(writer_on, b)
	/* It unlinks the first object alone. */
	:: d_step { writes < WRITES && writer_on && field[writer_on] && field[ROOT] == writer_on ->
		writes++; b = field[writer_on]; count[b]++
	   };
		assign(ROOT, b)
	:: atomic { writes < WRITES && ANY(FREE) ->
		writes++;
		pick_free(b);
		if
		:: allocate(b, true)
		:: allocate(b, false); shared[b] = true
		fi
	   };
		if
		/* Nobody else changes a private object's isa, so a plain store frees it. */
		:: d_step { !shared[b] -> free_block(b); b = 0 }
		:: shared[b] = true;
			if
			:: assign(ROOT, b)
			:: writer_on -> assign(writer_on, b)
			:: read_mostly[b] -> release(b)
			fi
		fi
	:: writer_on -> writer_on = 0
	:: atomic { !writer_on -> writes = 0 }; break
	od;
	ended++
}

/* Looks for the object @at, or without one guards again whatever is named. */
inline visit(slot) {
	d_step {
		b = slot;
		if
		:: at -> named = named || b == at
		:: !at && shared[b] && read_mostly[b] &&
		   ((state[b] == LIVE && BUG != 11) || (HOSTS(b) && BUG != 12)) -> guarded[b] = true
		:: else
		fi;
		b = 0
	}
}

inline read_pairs() {
	visit(memory[(BUG == 8 -> CURRENT : NEXT)]);
	visit(memory[(BUG == 8 -> NEXT : CURRENT)]);
	visit(writer_on)
}

inline unguard_below(root) {
	b = field[root];
	do
	:: d_step { state[b] == LIVE && count[b] == 1 && guarded[b] && (shared[b] || BUG == 10) ->
		guarded[b] = false; added[b] = BUG != 9; count[b] = count[b] + added[b]
	   };
		b = field[b]
	:: atomic { !(state[b] == LIVE && count[b] == 1 && guarded[b] && (shared[b] || BUG == 10)) ->
		b = 0
	   };
		break
	od
}

inline take_back() {
	each(at) {
		if
		:: d_step { added[at] -> added[at] = false; b = at };
			lower(b, (BUG == 14 -> POLLED : POSTED));
			tear_down(b)
		:: else
		fi
	}
}

inline batch() {
	d_step { ANY(POSTED) ->
		each(at) { IF(state[at] == POSTED, state[at] = DOOMED; guarded[at] = false) }
	};
	each(at) { IF(state[at] == DOOMED, unguard_below(at)) };
	FENCED(0) || BUG == 7;
	IF(BUG == 13, take_back());
	at = 0;
	read_pairs();
	/* The pair of some other thread, whose step is about to fail. */
	if
	:: added[BLOCKS] -> visit(BLOCKS)
	:: skip
	fi;
	take_back();
	each(at) {
		if
		:: d_step { state[at] == DOOMED && guarded[at] -> state[at] = POLLED }
		:: d_step { state[at] == DOOMED && !guarded[at] -> b = at }; tear_down(b)
		:: else
		fi
	}
}

inline pick(s) {
	if
	:: state[1] == s -> at = 1
	:: state[2] == s -> at = 2
	:: BLOCKS > 2 && state[BLOCKS] == s -> at = BLOCKS
	fi
}

proctype host() {
	byte at, b, child;
	bool added[BLOCKS + 1], named;

end:	do
	:: batch(); at = 0
	:: atomic { pick(POLLED) };
		read_pairs();
		d_step { b = (named -> 0 : at); named = false; at = 0 };
		tear_down(b)
	/* It gives back a page, of one block. */
	:: atomic { bits && state[bits] == FREE -> at = bits; state[at] = SPARE };
		FENCED(0);
		read_pairs();
		d_step { state[at] = (named && BUG != 15 -> FREE : GONE); named = false; at = 0 }
	od
}

init {
	byte b;

	atomic {
		each(b) {
			if
			:: allocate(b, true)
			:: allocate(b, false)
			fi;
			shared[b] = true;
			field[b - 1] = b
		};
		writer_on = guarded[1];
		run reader();
		run writer();
		run host()
	};
	timeout;
	d_step {
		assert(ended == 2);
		each(b) {
			assert(state[b] == FREE || state[b] == GONE || (state[b] == LIVE && count[b]));
			assert(count[b] == (field[ROOT] == b) + (field[1] == b) + (field[2] == b) +
					   (BLOCKS > 2 && field[BLOCKS] == b))
		}
	}
}
