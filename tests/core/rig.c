// SPDX-License-Identifier: MIT
/* A host for tests of the core; see rig.h. */
#include "rig.h"

/* The windows that exist, by rising offset. */
struct host_file {
	u64 size;
	u64 committed; /* below this, a window is made when it is first asked for */
	size_t count;
	struct piece {
		u64 offset;
		u64 *words;
	} * pieces;
};

struct rig rig;

static long open_windows;
/* Outside a shared command, the heap lock counts as held exclusively. */
static bool held[HOST_LOCK_HEAP_SHARED + 1];

static bool must_fail(void)
{
	return rig.starved || (rig.fail_in && !--rig.fail_in);
}

static void give_turn(void)
{
	if (rig.meddle_in && !--rig.meddle_in)
		rig.meddle();
}

static size_t piece_from(const struct host_file *file, u64 offset)
{
	size_t low = 0, high = file->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (file->pieces[middle].offset + HOST_WINDOW <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static u64 *find_word(const struct host_file *file, u64 offset)
{
	size_t at = piece_from(file, offset);

	require(offset < file->size);
	if (at == file->count || file->pieces[at].offset > offset)
		return NULL;
	return file->pieces[at].words + offset % HOST_WINDOW / 8;
}

u64 *rig_word(struct host_file *file, u64 offset)
{
	u64 *word = find_word(file, offset);
	size_t at;

	if (word)
		return word;
	at = piece_from(file, offset);
	if (!(file->count % 64))
		file->pieces = reallocarray(file->pieces, file->count + 64, sizeof(*file->pieces));
	memmove(file->pieces + at + 1, file->pieces + at,
		(file->count++ - at) * sizeof(*file->pieces));
	file->pieces[at] = (struct piece){ offset - offset % HOST_WINDOW, calloc(1, HOST_WINDOW) };
	return file->pieces[at].words + offset % HOST_WINDOW / 8;
}

struct host_file *host_file_create(struct heap *heap, const char *name, u64 size)
{
	struct host_file *file = must_fail() ? NULL : malloc(sizeof(*file));

	if (file)
		*file = (struct host_file){ .size = size };
	return file;
}

void host_file_destroy(struct host_file *file)
{
	host_punch(file, 0, file->size);
	free(file->pieces);
	free(file);
}

int host_window_get(struct host_file *file, u64 offset, u64 **window)
{
	require(offset < file->size && offset % HOST_WINDOW == 0);
	give_turn();
	*window = offset < file->committed ? rig_word(file, offset) : find_word(file, offset);
	open_windows += !!*window;
	return *window ? 0 : -ENXIO;
}

void host_window_put(u64 *window)
{
	open_windows--;
}

int host_read(struct host_file *file, u64 offset, void *data, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		const u64 *words = find_word(file, offset + done);

		part = MIN(size - done, HOST_WINDOW - (offset + done) % HOST_WINDOW);
		if (words)
			memcpy((char *)data + done, words, part);
		else
			memset((char *)data + done, 0, part);
	}
	return 0;
}

int host_write(struct host_file *file, u64 offset, const void *data, size_t size)
{
	if (must_fail())
		return -ENOMEM;
	for (size_t done = 0; done < size; done += sizeof(u64))
		*rig_word(file, offset + done) = ((const u64 *)data)[done / sizeof(u64)];
	return 0;
}

u64 host_next_data(struct host_file *file, u64 offset)
{
	size_t at = piece_from(file, offset);

	return at < file->count ? MAX(offset, file->pieces[at].offset) : U64_MAX;
}

u64 host_file_bytes(struct host_file *file)
{
	return file->count * HOST_WINDOW;
}

int host_commit(struct host_file *file, u64 offset, u64 size)
{
	require(offset + size <= file->size);
	file->committed = MAX(file->committed, offset + size);
	return must_fail() ? -ENOMEM : 0;
}

int host_punch(struct host_file *file, u64 offset, u64 size)
{
	size_t first = piece_from(file, offset), end = piece_from(file, offset + size);

	require(offset % HOST_WINDOW == 0 && size % HOST_WINDOW == 0 &&
		offset + size <= file->size);
	if (first == end)
		return 0;
	for (size_t at = first; at < end; at++)
		free(file->pieces[at].words);
	memmove(file->pieces + first, file->pieces + end,
		(file->count - end) * sizeof(*file->pieces));
	file->count -= end - first;
	return 0;
}

void rig_punch(struct host_file *file, u64 offset)
{
	host_punch(file, offset - offset % HOST_WINDOW, HOST_WINDOW);
	file->committed = 0;
}

int host_tables_create(struct heap *heap, u64 size)
{
	rig.tables = host_file_create(heap, "tables", size);
	return rig.tables ? 0 : -ENOMEM;
}

int host_tables_commit(struct heap *heap, u64 offset, u64 size)
{
	if (must_fail())
		return -ENOMEM;
	for (u64 at = offset - offset % HOST_WINDOW; at < offset + size; at += HOST_WINDOW)
		rig_word(rig.tables, at);
	return 0;
}

void *host_table(struct heap *heap, u64 offset)
{
	char *word = (char *)find_word(rig.tables, offset);

	return word ? word + offset % sizeof(u64) : NULL;
}

void *host_alloc(struct heap *heap, size_t size)
{
	if (must_fail())
		return NULL;
	rig.allocated += size;
	return calloc(1, size);
}

void host_free(struct heap *heap, void *memory, size_t size)
{
	rig.allocated -= memory ? size : 0;
	free(memory);
}

void host_lock(struct heap *heap, unsigned int lock)
{
	require(lock <= HOST_LOCK_TABLES && !held[lock] && !held[HOST_LOCK_TABLES]);
	held[lock] = true;
}

void host_unlock(struct heap *heap, unsigned int lock)
{
	require(held[lock]);
	held[lock] = false;
}

void host_assert_held(struct heap *heap, unsigned int lock)
{
	require(!held[HOST_LOCK_HEAP_SHARED] || held[lock]);
}

void host_barrier(void)
{
	rig.barriers++;
	give_turn();
}

void host_yield(void)
{
	rig.yields++;
	give_turn();
}

u64 host_now(void)
{
	return rig.now;
}

void host_schedule(struct heap *heap, u32 delay)
{
}

u32 host_page_size(void)
{
	return HOST_WINDOW;
}

u64 host_file_limit(void)
{
	return U64_MAX;
}

u64 host_ram(void)
{
	return 1 << 30;
}

void host_log(struct heap *heap, const char *message)
{
	for (; *message; message++)
		require(*message >= ' ' && *message <= '~');
}

u32 host_identify(const struct client *client, char comm[HOST_COMM_SIZE])
{
	strcpy(comm, "rig");
	return client->pid;
}

void host_notify(struct client *client)
{
}

void host_trace(struct heap *heap, u32 kind, u64 object, u64 value)
{
}

void host_client_gone(struct client *client)
{
	rig.clients[client->pid - 1] = NULL;
	free(client);
}

int rig_start(u32 rc_bits, u64 max_bytes)
{
	const struct sharc_open open = { max_bytes, .rc_bits = rc_bits, .stripes = 8,
					 .name = "rig" };

	memset(&rig.heap, 0, sizeof(rig.heap));
	rig.now = 1000000;
	return heap_create(&rig.heap, &open, 0, 1);
}

void rig_end(void)
{
	rig.meddle_in = 0;
	heap_destroy(&rig.heap);
	if (rig.tables)
		host_file_destroy(rig.tables);
	rig.tables = NULL;
	require(!rig.allocated && !open_windows);
}

int rig_attach(unsigned int index, struct client *parent)
{
	struct client *client = calloc(1, sizeof(*client));
	int error = parent ? client_fork(parent, client) : client_attach(&rig.heap, client);

	client->pid = index + 1;
	if (error)
		free(client);
	else
		rig.clients[index] = client;
	require(!open_windows);
	return error;
}

int rig_run_as(struct standing standing, struct client *client, u32 op, struct sharc_cmd *cmd)
{
	const struct command *command = command_find(op);
	int error = command ?
			    command_check(command, cmd) ?: command_permit(command, cmd, standing) :
			    -ENOTTY;
	u32 room = cmd->size;

	if (error)
		return error;
	/* What the hosts rely on, whatever the table says. */
	require(!standing.ended && (standing.role & ROLES_OPEN || !command->run));
	require(op != SHARC_OP_UNLINK || standing.by_name);
	if (!command->run)
		return -ENOTTY;
	if (standing.role != ROLE_CLIENT)
		client = NULL;
	held[HOST_LOCK_HEAP_SHARED] = command->traits & COMMAND_SHARED;
	error = command_run(command,
			    &(struct core_request){ &rig.heap, client, cmd, .data = rig.data });
	held[HOST_LOCK_HEAP_SHARED] = false;
	require(error <= 0 && cmd->size <= room && !open_windows);
	return error;
}

int rig_run(struct client *client, u32 op, struct sharc_cmd *cmd)
{
	return rig_run_as((struct standing){ .role = client ? ROLE_CLIENT : ROLE_OBSERVER }, client,
			  op, cmd);
}
