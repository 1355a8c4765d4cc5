// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Creating and destroying a heap. */
#include "binding.h"
#include "class.h"
#include "client.h"
#include "due.h"
#include "ledger.h"
#include "log.h"
#include "text.h"
#include "trim.h"
#include "vec.h"
#include "window.h"

#define GIB (1ULL << 30)
#define SCRATCH_SIZE (BATCH_ENTRIES * sizeof(u64))

int heap_check_open(const struct sharc_cmd *cmd, const struct sharc_open *open)
{
	u32 creating = SHARC_OPEN_CREATE | SHARC_OPEN_EXCL | SHARC_OPEN_PERSIST;

	if (cmd->flags & creating && cmd->flags & (SHARC_OPEN_OBSERVE | SHARC_OPEN_INVITED))
		return -EINVAL;
	if (cmd->flags & SHARC_OPEN_NEXT && cmd->flags != (SHARC_OPEN_NEXT | SHARC_OPEN_OBSERVE))
		return -EINVAL;
	if (!(cmd->flags & (SHARC_OPEN_NEXT | SHARC_OPEN_INVITED)) && !name_is_valid(open->name))
		return -EINVAL;
	if (open->max_bytes &&
	    (open->max_bytes < SHARC_MIN_BYTES || open->max_bytes > SHARC_MAX_BYTES))
		return -EINVAL;
	if (open->rc_bits == 1 || open->rc_bits > 19)
		return -EINVAL;
	return !open->stripes || open->stripes == 8 || open->stripes == 64 ? 0 : -EINVAL;
}

static size_t used_size(const struct heap *heap)
{
	return DIV_ROUND_UP(heap->units, 64) * sizeof(u64);
}

/* The machine's RAM, unless the arena would not fit the creator's @room or the host's files. */
static u64 default_max_bytes(u64 room)
{
	u64 max = min_t(u64, host_ram(), SHARC_MAX_BYTES);

	room = min_t(u64, room ?: U64_MAX, host_file_limit());
	while (max > SHARC_MIN_BYTES && sharc_arena_size(max) > room)
		max = (max - max / 64) & ~(SHARC_UNIT_SIZE - 1);
	return max_t(u64, max, SHARC_MIN_BYTES);
}

/* For a file that is sparse, so that its size only bounds how far it can grow. */
static u64 file_size(u64 wanted, u64 least)
{
	u64 size = min_t(u64, wanted, host_file_limit() & ~(SHARC_UNIT_SIZE - 1));

	return max_t(u64, size, least);
}

static void heap_configure(struct heap *heap, const struct sharc_open *open, u32 flags)
{
	struct sharc_open *config = &heap->config;
	u64 max = open->max_bytes ?: default_max_bytes(open->arena_size);
	u64 blocks;

	memcpy(config->name, open->name, strlen(open->name));
	config->flags = flags & (SHARC_OPEN_PERSIST | SHARC_OPEN_ALWAYS_CAS);
	config->rc_bits = open->rc_bits ?: 8;
	config->stripes = open->stripes ?: SHARC_MAX_STRIPES;
	config->max_bytes = max;
	config->arena_size = sharc_arena_size(max);
	config->ledger_size = file_size(2 * config->arena_size + 4 * GIB, SHARC_LEDGER_LEAST);

	heap->page_size = host_page_size();
	heap->rc_shift = 64 - config->rc_bits;
	heap->units = config->arena_size >> SHARC_UNIT_SHIFT;
	heap->first_unit = sharc_first_unit(config->arena_size);
	heap->lowest_free = heap->first_unit;
	heap->hints_end = sharc_group_of(heap->first_unit);
	heap->tables_end = heap_fixed_tables(heap);
	/* A weak slot for each smallest object, in maps that are part empty, takes this much. */
	blocks = 4 * max_t(u64, config->arena_size, GIB);
	blocks = min_t(u64, blocks, SHARC_TABLES_MAX_BLOCKS);
	config->tables_size =
		file_size(heap->tables_end + blocks, heap->tables_end + SHARC_UNIT_SIZE);
}

int heap_create(struct heap *heap, const struct sharc_open *open, u32 flags, u64 seed)
{
	const struct sharc_open *config = &heap->config;

	heap_configure(heap, open, flags);
	heap->seed = seed;
	heap->config.identity = seed;
	heap->scratch = host_alloc(heap, SCRATCH_SIZE);
	heap->used = host_alloc(heap, used_size(heap));
	heap->arena = host_file_create(heap, "sharc-arena", config->arena_size);
	if (!heap->scratch || !heap->used || !heap->arena || log_init(heap) ||
	    vec_make_room(heap, &heap->guarded) || host_commit(heap->arena, 0, HOST_WINDOW) ||
	    host_tables_create(heap, config->tables_size) ||
	    host_tables_commit(heap, 0, SHARC_TABLES_GENERATIONS))
		return -ENOMEM;
	heap->tables = host_table(heap, 0);
	heap->tables->page_size = heap->page_size;
	heap->stripes = host_table(heap, SHARC_TABLES_STRIPES);
	trim_init(heap);
	return class_init(heap);
}

/* Nobody is left to see the objects, so nothing is reaped. */
void heap_destroy(struct heap *heap)
{
	windows_close(heap);
	while (heap->clients) {
		client_remove(heap->clients);
		host_yield();
	}
	log_exit(heap);
	due_forget(heap);
	class_exit(heap);
	bindings_exit(heap);
	vec_free(heap, &heap->dying);
	vec_free(heap, &heap->clearing);
	vec_free(heap, &heap->guarded);
	if (heap->arena)
		host_file_destroy(heap->arena);
	heap->arena = NULL;
	host_free(heap, heap->used, used_size(heap));
	host_free(heap, heap->scratch, SCRATCH_SIZE);
}
