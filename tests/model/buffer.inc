/* SPDX-License-Identifier: MIT */
/*
 * Store buffers.  A thread's plain stores reach memory in order, but at any later time,
 * and it reads its own while they wait.  A model first defines BUFFERS and WORDS.
 */
#ifndef BUG
#define BUG 0
#endif

byte memory[WORDS];
chan buffer[BUFFERS] = [4] of { byte, byte };
byte newest[BUFFERS * WORDS];

#define waits(who, word) (buffer[who]??[eval(word), _])
#define LOAD(word) (waits(me, word) -> newest[me * WORDS + (word)] : memory[word])
/* Blocks until the stores are seen: a thread's own full fence, or another's barrier. */
#define FENCED(who) (len(buffer[who]) == 0)

/* An else here would also give way to the options of an enclosing choice. */
#define IF(condition, step) if :: condition -> step :: !(condition) fi

inline store(word, value) {
	d_step { buffer[me]!word, value; newest[me * WORDS + word] = value }
}

active [BUFFERS] proctype processor() {
	byte word;

end:	do
	:: d_step {
		buffer[_pid]?word, memory[word];
		newest[_pid * WORDS + word] = (waits(_pid, word) -> newest[_pid * WORDS + word] : 0);
		word = 0
	   }
	od
}
