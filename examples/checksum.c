// SPDX-License-Identifier: MIT
/*
 * usage: checksum DIR
 *
 * Prints what cksum(1) would for every file under DIR.  A pool of workers does the
 * sums, and is killed at random meanwhile.  A job stays owed until its worker has
 * sent it back, so none is lost; one that comes back twice is printed once.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <sharc.h>

#define WORKERS 4
#define IN_FLIGHT 64

struct job {
	uint64_t size;
	uint32_t sum;
	int error;
	bool printed;
	char path[];
};

static sharc_heap *heap;
static sharc_queue *todo, *done;
static uint32_t table[256];
static pid_t workers[WORKERS];
static unsigned long sent, finished, killed, unreadable;

static void check(bool ok)
{
	if (!ok)
		errx(1, "%s", sharc_error());
}

static uint32_t crc_add(uint32_t crc, uint8_t byte)
{
	return crc << 8 ^ table[crc >> 24 ^ byte];
}

/* The job is written only at the end, so a second attempt starts clean. */
static void sum_file(struct job *job)
{
	int fd = open(job->path, O_RDONLY | O_NONBLOCK);
	uint8_t bytes[65536];
	uint64_t size = 0;
	uint32_t crc = 0;
	ssize_t got = -1;

	while (fd >= 0 && (got = read(fd, bytes, sizeof(bytes))) > 0) {
		for (ssize_t i = 0; i < got; i++)
			crc = crc_add(crc, bytes[i]);
		size += got;
	}
	job->error = got < 0 ? errno : 0;
	job->size = size;
	for (; size; size >>= 8)
		crc = crc_add(crc, size);
	job->sum = ~crc;
	if (fd >= 0)
		close(fd);
}

static pid_t start_worker(void)
{
	pid_t pid = fork();
	void *job;

	if (pid < 0)
		err(1, "cannot start a worker");
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (!sharc_receive(todo, &job, -1)) {
		sum_file(job);
		check(!sharc_send(done, job, -1));
		check(!sharc_acknowledge(todo, job));
		sharc_release(job);
	}
	_exit(0);
}

static void end_worker(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* Kills come with progress, so a file of any size gets done. */
static void collect_one(void)
{
	struct job *job;
	int victim;

	check(!sharc_receive(done, (void **)&job, -1));
	if (!job->printed) {
		if (job->error)
			warnx("%s: %s", job->path, strerror(job->error));
		else
			printf("%" PRIu32 " %" PRIu64 " %s\n", job->sum, job->size, job->path);
		unreadable += !!job->error;
		finished++;
	}
	job->printed = true;
	sharc_release(job);
	if (rand() % 20)
		return;
	victim = rand() % WORKERS;
	end_worker(workers[victim]);
	workers[victim] = start_worker();
	killed++;
	if (isatty(STDERR_FILENO) && !isatty(STDOUT_FILENO))
		fprintf(stderr, "%lu of %lu files so far, %lu workers killed\r", finished, sent,
			killed);
}

static void submit(const char *path)
{
	struct job *job;

	while (sent - finished >= IN_FLIGHT / 2)
		collect_one();
	job = sharc_alloc(heap, sizeof(*job) + strlen(path) + 1, 0);
	check(job);
	strcpy(job->path, path);
	/* The workers may be waiting for room to answer. */
	while (sharc_give(todo, job, 0) == -ETIMEDOUT)
		collect_one();
	sent++;
}

int main(int argc, char **argv)
{
	struct sharc_stats stats;
	FTSENT *file;
	FTS *walk;

	if (argc != 2)
		errx(2, "usage: checksum DIR");
	for (uint32_t i = 0; i < 256; i++) {
		table[i] = i << 24;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] << 1 ^ (table[i] >> 31) * 0x04c11db7;
	}
	srand(time(NULL));
	walk = fts_open(argv + 1, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	if (!walk)
		err(1, "%s", argv[1]);
	check(!sharc_open(NULL, 0, NULL, &heap));
	todo = sharc_queue_new(heap, IN_FLIGHT, SHARC_ACKNOWLEDGE);
	done = sharc_queue_new(heap, IN_FLIGHT, 0);
	check(todo && done);
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker();

	while ((file = fts_read(walk))) {
		if (file->fts_errno)
			warnx("%s: %s", file->fts_path, strerror(file->fts_errno));
		else if (file->fts_info == FTS_F)
			submit(file->fts_path);
		unreadable += !!file->fts_errno;
	}
	fts_close(walk);
	while (finished < sent)
		collect_one();

	for (int i = 0; i < WORKERS; i++)
		end_worker(workers[i]);
	sharc_release(todo);
	sharc_release(done);
	check(!sharc_sync(heap) && !sharc_stats(heap, &stats));
	fprintf(stderr, "%lu files, %lu workers killed, %" PRIu64 " objects remain\n", finished,
		killed, stats.objects);
	sharc_close(heap);
	return stats.objects || unreadable;
}
