// SPDX-License-Identifier: MIT
/* Walks down a binary tree that another process changes, and what they cost the writer. */
#include <atomic>
#include <bit>
#include <random>

#include <unistd.h>

#include "heap.h"

/* A writer replaces the lowest levels of one branch at a time. */
constexpr unsigned int TWIG_HEIGHT = 3, TWIG_NODES = (1 << TWIG_HEIGHT) - 1;
constexpr unsigned int WRITER_PAUSE_US = 100;

namespace
{

/* A tree's walk() follows the low bits of @path down from the root, and adds up a word of each node. */
struct PlainTree {
	/* As far apart as sharc's blocks, and in the same kind of memory. */
	struct alignas(64) Branch {
		std::atomic<Branch *> child[2];
		uint64_t words[4];
	};

	/* Nothing is ever freed, which is what makes this walk safe. */
	Branch *unused = static_cast<Branch *>(shared_memory(GiB));

	Branch *make()
	{
		return unused++;
	}

	static void give(std::atomic<Branch *> &field, Branch *value)
	{
		field.store(value, std::memory_order_release);
	}

	static Branch *peek(const std::atomic<Branch *> &field)
	{
		return field.load(std::memory_order_acquire);
	}

	static uint64_t walk(const Branch *at, uint64_t path, unsigned int steps)
	{
		uint64_t sum = 0;

		for (; steps--; path >>= 1) {
			at = peek(at->child[path & 1]);
			sum += at->words[0];
		}
		return sum;
	}
};

template <unsigned int FLAGS> struct CountedTree {
	struct Branch {
		sharc_strong child[2];
		uint64_t words[4];
	};

	static constexpr size_t strong[] = { 0, sizeof(sharc_strong) };
	const sharc_class *cls = define({ .name = "branch",
					  .size = sizeof(Branch),
					  .strong = strong,
					  .n_strong = std::size(strong),
					  .flags = FLAGS });

	Branch *make()
	{
		return static_cast<Branch *>(must(sharc_new(cls)));
	}

	static void give(sharc_strong &field, Branch *value)
	{
		must(sharc_store(&field, value));
		sharc_release(value);
	}

	/* For the only writer. */
	static Branch *peek(const sharc_strong &field)
	{
		return static_cast<Branch *>(sharc_peek(&field));
	}
};

struct LoadedTree : CountedTree<0> {
	static uint64_t walk(const Branch *at, uint64_t path, unsigned int steps)
	{
		void *held = nullptr;
		uint64_t sum = 0;

		for (; steps--; path >>= 1) {
			void *next = must(sharc_load(&at->child[path & 1]));

			sharc_release(held);
			at = static_cast<Branch *>(held = next);
			sum += at->words[0];
		}
		sharc_release(held);
		return sum;
	}
};

struct CursorTree : CountedTree<SHARC_CLASS_READ_MOSTLY> {
	static uint64_t walk(const Branch *at, uint64_t path, unsigned int steps)
	{
		sharc_cursor cursor = {};
		uint64_t sum = 0;

		for (; steps--; path >>= 1) {
			at = static_cast<Branch *>(
				sharc_cursor_follow(&cursor, &at->child[path & 1]));
			sum += at->words[0];
		}
		sharc_cursor_clear(&cursor);
		return sum;
	}
};

/* A full tree of one node less than @size, a power of two. */
template <class Tree> class Grown
{
	using Branch = typename Tree::Branch;

	Tree tree;
	std::minstd_rand random;
	Branch *root;

	Branch *grow(unsigned int height)
	{
		Branch *branch = tree.make();

		branch->words[0] = 1;
		if (height > 1)
			for (auto &field : branch->child)
				Tree::give(field, grow(height - 1));
		return branch;
	}

      public:
	const unsigned int steps;

	explicit Grown(size_t size) : steps(std::countr_zero(size) - 1)
	{
		root = grow(steps + 1);
	}

	void walk()
	{
		if (Tree::walk(root, random(), steps) != steps)
			fail("a walk read the wrong words");
	}

	void replace_twig()
	{
		uint64_t path = random();
		Branch *at = root;

		for (unsigned int i = TWIG_HEIGHT; i < steps; i++, path >>= 1)
			at = Tree::peek(at->child[path & 1]);
		Tree::give(at->child[path & 1], grow(TWIG_HEIGHT));
	}
};

} // namespace

/* Repeats step() in a process on another core, from before this returns. */
template <class Step> static void meanwhile(Step step)
{
	auto *running = static_cast<std::atomic<bool> *>(shared_memory(CACHE_LINE));

	helper([&] {
		pin(1);
		step();
		for (*running = true;;)
			step();
	});
	pin(0);
	while (!*running)
		usleep(1000);
}

template <class Tree> static void time_walk(size_t size, bool written)
{
	Grown<Tree> tree(size);

	if (written)
		meanwhile([&] {
			tree.replace_twig();
			usleep(WRITER_PAUSE_US);
		});
	loop([&] { tree.walk(); }, tree.steps);
}

#define WALK(id, title, written)                                                    \
	ROW(id, title, .peers = { within(2, #id "_plain"), beside(#id "_loaded") }, \
	    .sizes = { KiB, 4 * MiB }, .parallel = written)                         \
	{                                                                           \
		time_walk<CursorTree>(size, written);                               \
	}                                                                           \
	SIDE(id##_plain, "plain pointers, never freed")                             \
	{                                                                           \
		time_walk<PlainTree>(size, written);                                \
	}                                                                           \
	SIDE(id##_loaded, "load + release")                                         \
	{                                                                           \
		time_walk<LoadedTree>(size, written);                               \
	}

WALK(walk_quiet, "cursor step, tree of {} nodes", false)
WALK(walk_written, "cursor step, tree of {} nodes, with a writer", true)

template <class Tree> static void time_writer(size_t size)
{
	Grown<Tree> tree(size);

	meanwhile([&] { tree.walk(); });
	loop([&] { tree.replace_twig(); }, TWIG_NODES);
	/* Teardown that was put off is part of the price. */
	start();
	must(sharc_sync(heap()));
	stop(0);
}

ROW(walk_writer, "each node replaced under a reader, tree of {}",
    .peers = { beside("walk_writer_loaded") }, .sizes = { KiB }, .parallel = true)
{
	time_writer<CursorTree>(size);
}

SIDE(walk_writer_loaded, "an ordinary class")
{
	time_writer<LoadedTree>(size);
}

template <class Tree> static void time_chain(size_t length)
{
	Tree tree;
	auto *head = tree.make();

	for (size_t i = 1; i < length; i++) {
		auto *link = tree.make();

		Tree::give(link->child[0], head);
		head = link;
	}
	/* A cursor has been here, so the teardown has to allow for others. */
	keep(Tree::walk(head, 0, 1));
	start();
	sharc_release(head);
	must(sharc_sync(heap()));
	stop(static_cast<double>(length));
	if (stats().objects)
		fail("some of the chain remains");
}

ROW(walk_chain, "each of {} read-mostly links dropped, then sync",
    .peers = { beside("walk_chain_loaded") }, .sizes = { MILLION }, .samples = 3)
{
	time_chain<CursorTree>(size);
}

SIDE(walk_chain_loaded, "an ordinary class")
{
	time_chain<LoadedTree>(size);
}
