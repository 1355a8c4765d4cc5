/* SPDX-License-Identifier: MIT */
/*
 * Batched weak references, as lib/object/weak.c, kmod/core/ring.c and kmod/core/weak.c do them.
 * A writer holds an object, and stores it, NULL or an immortal one in a weak field; it may die at
 * any step.  As soon as the host has freed the block, it holds another object, private at first.
 * A reader loads the field.  It gets only an object that was in the field, and gets NULL only
 * if at some time during the load the field was empty or its target was dying.
 *
 * Each bug that -DBUG= names must be found:
 *   1  the host clears and frees without draining the rings
 *   2  it ignores a post that was begun and not committed
 *   3  the writer changes the field before it begins the post
 *   4  the reader does not read the field again after raising the count
 *   5  it gives NULL whenever it cannot raise the count and the field is the same
 *   6  it does not read clearings again
 *   7  it does not read the field between clearings and the isa
 *   8  it does not read the field after the isa
 *   9  the host frees the block before it raises clearings
 */
#ifndef BUG
#define BUG 0
#endif
#define LIVES 3
#define POSTS 2 /* in each life */
#define BLOCK 1
#define OTHER 2

byte count = 1, field, clearings;
bool shared, registered;
byte tail, head; /* the ring: twice the posts, plus one while the next is begun */
bool writer_holds = true, dead;
/* Ghost: this object has been in the field; NULL has been right since the load began. */
bool was_stored, was_null;

#define LOADABLE (count > 0 && shared)
#define IS_NULL (!field || (field == BLOCK && count == 0))

inline set_field(value) {
	atomic { field = value; was_stored = was_stored || value == BLOCK; was_null = was_null || IS_NULL }
}

inline lower(units) {
	atomic { count = count - units; was_null = was_null || IS_NULL }
}

inline drain() {
	if
	:: tail / 2 > head || (tail % 2 && BUG != 2) ->
		n = tail / 2; registered = field == BLOCK; atomic { head = n; n = 0 }
	:: else
	fi
}

inline weak_store(value) {
	shared = shared || value == BLOCK;
#if BUG == 3
	set_field(value);
	tail++;
#else
	tail++;
	set_field(value);
#endif
	tail++
}

active proctype writer() {
	{
end:		do
		:: writer_holds && tail < 2 * POSTS -> weak_store(BLOCK)
		:: writer_holds && tail < 2 * POSTS -> weak_store(OTHER)
		:: writer_holds && tail < 2 * POSTS -> weak_store(0)
		:: atomic { writer_holds -> writer_holds = false; lower(1) }
		od
	} unless { dead }
}

active proctype reader() {
	byte before;
	bool ok;

	was_null = IS_NULL;
again:	if
	:: field == BLOCK
	:: else -> goto out
	fi;
	atomic { ok = LOADABLE; count = count + ok };
	if
	:: field != BLOCK && BUG != 4 -> lower(ok); goto again
	:: else
	fi;
	if
	:: ok -> assert(was_stored); lower(1); goto out
	:: !ok && BUG == 5
	:: else ->
		before = clearings;
		ok = field == BLOCK || BUG == 7;
		ok = ok && !LOADABLE;
		ok = ok && (field == BLOCK || BUG == 8);
		ok = ok && (clearings == before || BUG == 6);
		if
		:: ok
		:: else -> before = 0; goto again
		fi
	fi;
	assert(was_null);
out:	skip
}

active proctype host() {
	byte n, life = 1;
	bool drained;

end:	do
	:: !drained && tail > 0 -> drain(); drained = true
	:: atomic { !dead -> dead = true; lower(writer_holds); writer_holds = false }
	:: count == 0 && life < LIVES ->
		if
		:: BUG != 1 -> drain()
		:: else
		fi;
		if
		:: atomic { registered && field == BLOCK -> set_field(0) }
		:: !registered || field != BLOCK
		fi;
		clearings = clearings + (BUG != 9);
		atomic {
			assert(field != BLOCK);
			life++; count = 1; writer_holds = !dead;
			shared = false; was_stored = false;
			registered = false; drained = false; tail = 0; head = 0
		};
		clearings = clearings + (BUG == 9)
	od
}
