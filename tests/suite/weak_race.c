// SPDX-License-Identifier: MIT
/*
 * P3 for a load that is held up between two of its reads, while everything that it
 * has seen comes round again.  The load is held by a fault on a protected page.
 */
#include <sys/mman.h>

#include "suite.h"

#define MOST_STORES 3000000

static void *trapped;
static void (*on_trap)(void);

static void protect(void *address, int protection)
{
	uintptr_t page = getpagesize();

	assert_return_code(mprotect((void *)((uintptr_t)address & -page), page, protection), errno);
}

static void handle_fault(int signal)
{
	protect(trapped, PROT_READ | PROT_WRITE);
	trapped = NULL;
	on_trap();
}

/* The next access near @address runs @action first. */
static void trap(void *address, void (*action)(void))
{
	trapped = address;
	on_trap = action;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handle_fault }, NULL);
	protect(address, PROT_NONE);
}

static void store_until(sharc_weak *weak, void *value, uint64_t bits)
{
	for (int i = 0; i < MOST_STORES && weak->bits != bits; i++)
		assert_ok(sharc_weak_store(weak, value));
}

static struct {
	sharc_weak *variable, other;
	void *right, *wrong;
	uint64_t bits;
} cells;

static void bring_the_cell_back(void)
{
	assert_ok(sharc_weak_store(&cells.other, NULL));
	store_until(cells.variable, cells.right, cells.bits);
}

static void give_the_cell_away(void)
{
	assert_ok(sharc_weak_store(cells.variable, cells.right));
	assert_ok(sharc_weak_store(&cells.other, cells.wrong));
	trap(cells.variable, bring_the_cell_back);
}

TEST(weak_load_of_a_variable_never_gives_the_target_of_another, .once = true)
{
	cells.variable = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cells.right = new_node(heap);
	cells.wrong = new_node(heap);
	sharc_release(sharc_retain(cells.wrong));
	assert_ok(sharc_weak_store(cells.variable, cells.right));
	cells.bits = cells.variable->bits;

	trap((void *)(cells.bits << 16 >> 16), give_the_cell_away);
	assert_ptr_equal(weak_target(cells.variable), cells.right);
	assert_null(trapped);
	assert_ok(sharc_weak_store(cells.variable, NULL));
	sharc_release(cells.right);
	sharc_release(cells.wrong);
}

static struct {
	struct child writer;
	struct node *holder;
	void *block;
	int rounds;
} reuse;

static void free_the_block(void);

static void reuse_the_block(void)
{
	step(&reuse.writer);
	if (--reuse.rounds)
		trap(reuse.block, free_the_block);
}

static void free_the_block(void)
{
	step(&reuse.writer);
	trap(reuse.holder, reuse_the_block);
}

static _Noreturn void free_and_reuse(sharc_heap *heap)
{
	void *block = must(sharc_alloc(heap, 8, 0)), *stand_in = must(sharc_alloc(heap, 8, 0));
	sharc_weak *field = &reuse.holder->back;
	uint64_t bits;

	assert_ok(sharc_weak_store(field, block));
	for (bits = field->bits;;) {
		step(&reuse.writer);
		assert_ok(sharc_weak_store(field, stand_in));
		sharc_release(block);
		assert_ok(sharc_sync(heap));
		step(&reuse.writer);
		assert_ptr_equal(sharc_alloc(heap, 8, 0), block);
		store_until(field, block, bits);
	}
}

/* The field names a live object throughout, though never when the load looks at that object. */
TEST(weak_load_never_takes_a_reused_block_for_a_death, .once = true)
{
	reuse.holder = new_node(heap);
	if (in_child(&reuse.writer))
		free_and_reuse(heap);
	await(&reuse.writer);
	reuse.block = (void *)weak_target(&reuse.holder->back);
	reuse.rounds = 4;

	trap(reuse.block, free_the_block);
	assert_ptr_equal(weak_target(&reuse.holder->back), reuse.block);
	assert_int_equal(reuse.rounds, 0);
	child_kill(&reuse.writer);
	sharc_release(reuse.holder);
}
