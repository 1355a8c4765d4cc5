// SPDX-License-Identifier: MIT
/*
 * usage: tree [--pause COMMAND] [--] DIR
 *
 * A loader puts a directory tree in a heap, and workers read it in place.  The
 * loader and one worker are killed, the others finish, and nothing is left.
 * COMMAND runs halfway, while they all hold the tree.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sharc.h>

#define WORKERS 3

/* A directory or a regular file. */
struct entry {
	sharc_strong first; /* a directory owns its first entry, */
	sharc_strong next; /* which owns the next one */
	sharc_weak parent; /* weak, or the two would keep each other alive */
	sharc_strong name;
	sharc_strong extension; /* one object for all the files that have it */
	sharc_strong contents;
	sharc_strong size; /* a tagged integer; empty in a directory */
};

static sharc_heap *heap;

static void check(int result)
{
	if (result)
		errx(1, "%s", sharc_error());
}

static void *must(void *object)
{
	check(!object);
	return object;
}

/* Moves our reference into a field. */
static void give(sharc_strong *field, void *object)
{
	check(sharc_store(field, object));
	sharc_release(object);
}

static char *new_text(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(must(sharc_alloc(heap, size, SHARC_UNINIT)), text, size);
}

/* A weak name lets later files find the object, without keeping it alive. */
static char *extension_of(const char *file_name)
{
	const char *text = strrchr(file_name, '.') ?: ".";
	char *extension = sharc_lookup(heap, text);

	if (!extension) {
		extension = new_text(text);
		check(sharc_publish(heap, text, extension, SHARC_WEAK));
	}
	return extension;
}

/* Reads straight into shared memory.  A file that cannot be read counts as empty. */
static void load_file(struct entry *entry, const FTSENT *file)
{
	int fd = open(file->fts_accpath, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	size_t size = 0, room = fd < 0 ? 0 : file->fts_statp->st_size;
	char *contents = must(sharc_alloc(heap, room, SHARC_UNINIT));
	ssize_t got = 0;

	while (size < room && (got = read(fd, contents + size, room - size)) > 0)
		size += got;
	if (fd < 0 || got < 0)
		warn("%s", file->fts_path);
	if (fd >= 0)
		close(fd);
	give(&entry->contents, contents);
	give(&entry->size, must(sharc_int((int64_t)size, heap)));
	give(&entry->extension, extension_of(file->fts_name));
}

static const sharc_class *define_entry(void)
{
	static const size_t strong[] = {
		offsetof(struct entry, first),	  offsetof(struct entry, next),
		offsetof(struct entry, name),	  offsetof(struct entry, extension),
		offsetof(struct entry, contents), offsetof(struct entry, size),
	};
	static const size_t weak[] = { offsetof(struct entry, parent) };
	static const struct sharc_class_desc desc = {
		.name = "entry",
		.size = sizeof(struct entry),
		.strong = strong,
		.n_strong = sizeof(strong) / sizeof(strong[0]),
		.weak = weak,
		.n_weak = 1,
	};
	const sharc_class *cls;

	check(sharc_class_define(heap, &desc, &cls));
	return cls;
}

static struct entry *load_tree(char *path)
{
	FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW, NULL);
	const sharc_class *cls = define_entry();
	struct entry *root = NULL, *entry, *parent;
	FTSENT *file;

	if (!walk)
		err(1, "%s", path);
	while ((file = fts_read(walk))) {
		if (file->fts_errno)
			warnx("%s: %s", file->fts_path, strerror(file->fts_errno));
		if (file->fts_info != FTS_D && file->fts_info != FTS_F)
			continue;
		entry = file->fts_pointer = must(sharc_new(cls));
		give(&entry->name, new_text(file->fts_name));
		if (file->fts_info == FTS_F)
			load_file(entry, file);
		if (file->fts_level == FTS_ROOTLEVEL) {
			root = entry;
			continue;
		}
		parent = file->fts_parent->fts_pointer;
		check(sharc_weak_store(&entry->parent, parent));
		check(sharc_store(&entry->next, sharc_peek(&parent->first)));
		give(&parent->first, entry);
	}
	if (errno || !root)
		errx(1, "cannot load %s", path);
	fts_close(walk);
	return root;
}

/* Trades a reference to one entry for a reference to the next, in depth-first order. */
static struct entry *advance(struct entry *entry)
{
	struct entry *next = sharc_load(&entry->first);

	while (!next && entry) {
		struct entry *parent = sharc_weak_load(&entry->parent);

		next = sharc_load(&entry->next);
		sharc_release(entry);
		entry = parent;
	}
	sharc_release(entry);
	return next;
}

static void count_tree(struct entry *root)
{
	int64_t files = 0, bytes = 0, lines = 0, size;

	for (struct entry *entry = sharc_retain(root); entry; entry = advance(entry)) {
		/* Nobody changes these fields now, so there is no need to retain. */
		const char *contents = sharc_peek(&entry->contents);

		if (!contents)
			continue;
		check(sharc_int_value(sharc_peek(&entry->size), &size));
		files++;
		bytes += size;
		for (int64_t i = 0; i < size; i++)
			lines += contents[i] == '\n';
	}
	printf("worker %d: %" PRId64 " files, %" PRId64 " bytes, %" PRId64 " lines\n", getpid(),
	       files, bytes, lines);
}

/* A loader, or with no @path a worker.  It takes the root, then waits for word to go on. */
static void serve(const char *heap_name, char *path)
{
	struct entry *root;
	char word = 0;

	check(sharc_open(heap_name, 0, NULL, &heap));
	if (path) {
		root = load_tree(path);
		check(sharc_publish(heap, "root", root, SHARC_WEAK));
	} else {
		root = must(sharc_lookup(heap, "root"));
	}
	if (write(STDIN_FILENO, &word, 1) == 1 && read(STDIN_FILENO, &word, 1) == 1)
		count_tree(root);
	sharc_release(root);
}

struct process {
	pid_t pid;
	int socket;
};

/* Starts this program afresh, to serve(), and waits until it holds the root. */
static struct process start(const char *path)
{
	int ends[2];
	char word;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (pid = fork()) < 0)
		err(1, "cannot start a process");
	if (!pid) {
		dup2(ends[1], STDIN_FILENO);
		execl("/proc/self/exe", "tree", "--serve", sharc_heap_name(heap), "--", path, NULL);
		err(1, "cannot start a process");
	}
	close(ends[1]);
	if (read(ends[0], &word, 1) != 1) {
		waitpid(pid, NULL, 0);
		exit(1);
	}
	return (struct process){ pid, ends[0] };
}

static void kill_process(const char *role, struct process process)
{
	if (kill(process.pid, SIGKILL) || waitpid(process.pid, NULL, 0) < 0)
		err(1, "cannot kill the %s", role);
	printf("killed %s %d with SIGKILL\n", role, process.pid);
}

static void finish_process(struct process process)
{
	int status;

	if (write(process.socket, "", 1) != 1 || waitpid(process.pid, &status, 0) < 0 || status)
		errx(1, "worker %d failed", process.pid);
}

static struct sharc_stats report(const sharc_weak *root)
{
	struct sharc_stats stats;
	void *alive;

	check(sharc_sync(heap));
	check(sharc_stats(heap, &stats));
	alive = sharc_weak_load(root);
	printf("%" PRIu64 " objects remain, %" PRIu64 " with a side-table entry; the root is %s\n",
	       stats.objects, stats.side_entries, alive ? "alive" : "NULL");
	sharc_release(alive);
	return stats;
}

static int conduct(const char *path, const char *command)
{
	struct process loader, workers[WORKERS];
	static sharc_weak watched;
	struct sharc_stats stats;
	void *root;

	check(sharc_open(NULL, 0, NULL, &heap));
	loader = start(path);
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start(NULL);
	root = must(sharc_lookup(heap, "root"));
	check(sharc_weak_store(&watched, root));
	sharc_release(root);
	printf("the loader and %d workers hold the tree\n", WORKERS);
	report(&watched);
	if (command && system(command))
		errx(1, "%s failed", command);

	kill_process("loader", loader);
	kill_process("worker", workers[0]);
	report(&watched);
	for (int i = 1; i < WORKERS; i++)
		finish_process(workers[i]);
	stats = report(&watched);
	printf("the %s served the heap, and %" PRIu64 " operations reached it\n",
	       sharc_heap_host(heap), stats.host_calls);
	check(sharc_weak_store(&watched, NULL));
	return stats.objects != 0;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "pause", required_argument, NULL, 'p' },
		{ "serve", required_argument, NULL, 's' },
		{ 0 },
	};
	const char *command = NULL, *served = NULL;
	int option, status = 0;

	setlinebuf(stdout);
	while ((option = getopt_long(argc, argv, "+", options, NULL)) == 'p' || option == 's')
		*(option == 'p' ? &command : &served) = optarg;
	if (served)
		serve(served, argv[optind]);
	else if (option == -1 && optind == argc - 1)
		status = conduct(argv[optind], command);
	else
		errx(2, "usage: tree [--pause COMMAND] [--] DIR");
	sharc_close(heap);
	return status;
}
