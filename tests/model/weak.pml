/* SPDX-License-Identifier: MIT */
/*
 * Batched weak references, as lib/object/weak.c and kmod/core/ring.c do them.  A writer
 * holds an object and stores it in a weak field; it may die at any step.  A reader
 * loads the field.  The block is used again as soon as the host has freed it.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the host clears and frees without draining the rings
 *   2  it ignores a post that was begun and not committed
 *   3  the writer changes the field before it begins the post
 *   4  the reader does not read the field again after raising the count
 */
#ifndef BUG
#define BUG 0
#endif

byte count = 1;
bool reused; /* the block is another object now */
bool field, registered;
byte tail, head; /* the ring: twice the posts, plus one while the next is begun */
bool writer_holds = true, dead;

inline drain() {
	if
	:: tail / 2 > head || (tail % 2 && BUG != 2) -> n = tail / 2; registered = field; head = n
	:: else
	fi
}

inline weak_store(value) {
#if BUG == 3
	field = value;
	tail++;
#else
	tail++;
	field = value;
#endif
	tail++
}

active proctype writer() {
	{
		do
		:: tail < 6 -> weak_store(true)
		:: tail < 6 -> weak_store(false)
		:: break
		od;
		atomic { writer_holds = false; count-- }
	} unless { dead }
}

active proctype reader() {
	if
	:: field ->
		if
		:: atomic { count > 0 -> count++ };
			assert(!reused || (!field && BUG != 4));
			count--
		:: count == 0
		fi
	:: else
	fi
}

active proctype host() {
	byte n;

	do
	:: n < 9 -> drain(); n = 9
	:: !dead -> atomic { dead = true; count = count - writer_holds; writer_holds = false }
	:: count == 0 -> break
	od;
	if
	:: BUG != 1 -> drain()
	:: else
	fi;
	if
	:: registered -> field = false
	:: else
	fi;
	atomic { assert(!field); reused = true; count = 1 }
}
