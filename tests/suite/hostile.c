// SPDX-License-Identifier: MIT
/* P6: nothing that a client does reaches the host, or another heap. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <uapi/layout.h>
#include <uapi/sharc.h>

#include "host/wire.h"
#include "suite.h"

#define MODULE_TEST(id) TEST(id, .once = true, .host = "module")

/* In either base: a kernel address, or one in the top third of a keeper's address space. */
static void assert_no_host_address(char *dump)
{
	while (*(dump += strcspn(dump, "0123456789"))) {
		uint64_t number = strtoull(dump, &dump, dump[1] == 'x' ? 16 : 10);
		bool is_kernel = number >> 48 == 0xffff && number < (uint64_t)-4096;
		bool is_user = number >= 0x550000000000 && number < 1ULL << 48 && number % 8 == 0 &&
			       number & (number - 1);

		if (is_kernel || is_user)
			fail_msg("the dump has the address %#llx", (unsigned long long)number);
	}
}

static void vandalize(sharc_heap *heap, size_t heaps, size_t rounds, const char *mode)
{
	struct node *bystander = new_node(heap);

	retain_times(bystander, 999);
	assert_ok(sharc_weak_store(&bystander->back, bystander));
	suite.options.max_bytes = 16 * MiB;
	for (size_t i = 0; i < heaps; i++) {
		sharc_heap *victim = open_heap(NULL, 0);

		shell(0, text("'%s' %s %zu %d %s", built("tests/suite-vandal"),
			      sharc_heap_name(victim), rounds, rand_r(&suite.seed), mode));
		assert_fails(sharc_sync(victim), EUCLEAN);
		assert_fails(sharc_check(victim), EUCLEAN);
		assert_contains(dump_of(victim), "damaged=1");
		assert_no_host_address(dump_of(victim));
		sharc_close(victim);
	}
	assert_count(bystander, 1000);
	release_times(bystander, 1000);
}

TEST(hostile_client_damages_only_its_own_heap, .once = true, .timeout = 600)
{
	vandalize(heap, scaled(4, 200), 300, "");
}

static bool has_fault_injection(void)
{
	return !access("/sys/kernel/debug/failslab", F_OK);
}

TEST(hostile_client_starves_the_kernel, .once = true, .host = "module",
     .needs = has_fault_injection, .timeout = 1200)
{
	shell(0, "cd /sys/kernel/debug; for kind in failslab fail_page_alloc; do "
		 "echo N >$kind/ignore-gfp-wait; echo 0 >$kind/verbose; done; "
		 "echo 0 >fail_page_alloc/min-order; echo 0 >fail_usercopy/verbose");
	vandalize(heap, scaled(3, 30), 100, "starve");
}

/* The read-only shared mapping that starts the heap's tables. */
static char *find_tables(size_t *size)
{
	char *maps = read_all(open("/proc/self/maps", O_RDONLY | O_CLOEXEC)), *line, *rest;

	while ((line = strsep(&maps, "\n")) &&
	       !(strstr(line, "sharc") &&
		 (strstr(line, " r--s 00000000 ") || strstr(line, " r--s 1000000000000 "))))
		;
	line = (char *)strtoul(must(line), &rest, 16);
	*size = strtoul(rest + 1, NULL, 16) - (uintptr_t)line;
	return line;
}

TEST(hostile_client_cannot_make_the_tables_writable, .once = true)
{
	size_t size, page = getpagesize();
	char *tables = find_tables(&size), before[16];
	int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);

	assert_return_code(memory, errno);
	assert_int_equal(pread(memory, before, sizeof(before), (off_t)tables), sizeof(before));
	assert_int_equal(mprotect(tables, page, PROT_READ | PROT_WRITE), -1);
	assert_int_equal(madvise(tables, page, MADV_REMOVE), -1);
	assert_int_equal(pwrite(memory, "x", 1, (off_t)tables), -1);
	remap_file_pages(tables, page, 0,
			 strcmp(suite.host, "keeper") ? SHARC_MAP_TABLES / page : 0, 0);
	assert_int_equal(mprotect(tables, page, PROT_READ | PROT_WRITE), -1);
	assert_memory_equal(tables, before, sizeof(before));
}

TEST(hostile_client_cannot_write_to_the_file_of_the_tables, .once = true, .needs = has_root)
{
	size_t size;
	char *tables = find_tables(&size);
	int file = open(text("/proc/self/map_files/%lx-%lx", (long)tables, (long)tables + size),
			O_RDWR | O_CLOEXEC);

	assert_return_code(file, errno);
	assert_int_equal(write(file, "x", 1), -1);
	assert_int_equal(ftruncate(file, 0), -1);
	assert_ptr_equal(mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, file, 0), MAP_FAILED);
}

TEST(hostile_client_cannot_block_the_host_on_its_eventfd, .once = true, .timeout = 30)
{
	int first = dup(STDERR_FILENO), filled = 0;
	struct child child;

	close(first);
	assert_in_range(sharc_watch_name(heap, "name", NULL), 0, INT_MAX);
	for (int fd = first; fd < first + 8; fd++) {
		char target[32] = "";

		if (readlink(text("/proc/self/fd/%d", fd), target, sizeof(target) - 1) > 0 &&
		    strstr(target, "eventfd"))
			filled += !fcntl(fd, F_SETFL, 0) && !eventfd_write(fd, UINT64_MAX - 1);
	}
	assert_int_equal(filled, 1);
	if (in_child(&child))
		_exit(sharc_publish(heap, "name", sharc_int(1, NULL), 0));
	child_join(&child);
}

TEST(hostile_client_cannot_block_a_keeper_on_its_socket, .once = true, .host = "keeper",
     .timeout = 30)
{
	struct wire_header header = { .op = SHARC_OP_JOIN };
	union {
		struct cmsghdr rights;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .rights = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	const struct msghdr join = { .msg_iov = &(struct iovec){ &header, sizeof(header) },
				     .msg_iovlen = 1,
				     .msg_control = &control,
				     .msg_controllen = sizeof(control) };
	int ends[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), errno);
	memcpy(CMSG_DATA(&control.rights), &ends[1], sizeof(int));
	assert_return_code(sendmsg(sharc_invite(heap), &join, 0), errno);
	assert_return_code(write(ends[0], &header, sizeof(header)), errno);
	assert_return_code(read(ends[0], &header, sizeof(header)), errno);
	assert_return_code(fcntl(ends[1], F_SETFL, 0), errno);
	/* Nobody reads the replies. */
	for (int i = 0; i < 2000; i++)
		assert_return_code(write(ends[0], &header, sizeof(header)), errno);
	assert_ok(sharc_sync(heap));
}

static int command(int fd, unsigned int op, struct sharc_cmd *cmd)
{
	return ioctl(fd, SHARC_IOCTL(op), cmd) ? errno : 0;
}

MODULE_TEST(hostile_commands_are_refused_by_the_device)
{
	int fd = open("/dev/sharc", O_RDWR | O_CLOEXEC);
	struct sharc_open open = { .name = "raw" };
	const struct sharc_cmd good = { .flags = SHARC_OPEN_CREATE,
					.value = SHARC_ABI,
					.data = (uintptr_t)&open,
					.size = sizeof(open) };
	struct sharc_cmd cmd = good, sync = { 0 };
	struct child child;

	assert_ptr_equal(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0), MAP_FAILED);
	assert_int_equal(command(fd, SHARC_OP_SYNC, &sync), EBADF);
	assert_int_equal(command(fd, SHARC_OPS, &sync), ENOTTY);
	assert_int_equal(command(fd, SHARC_OP_OPEN, NULL), EFAULT);
	cmd.value++;
	assert_int_equal(command(fd, SHARC_OP_OPEN, &cmd), EPROTO);
	cmd = good;
	assert_int_equal(command(fd, SHARC_OP_OPEN, &cmd), 0);
	assert_int_equal(command(fd, SHARC_OP_SYNC, &sync), EBADF);
	sync.token = cmd.token;
	assert_int_equal(command(fd, SHARC_OP_SYNC, &sync), 0);
	assert_int_equal(command(fd, SHARC_OP_OPEN, &cmd), EINVAL);
	assert_ptr_equal(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, SHARC_MAP_TABLES), MAP_FAILED);
	assert_ptr_equal(mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE, fd, SHARC_MAP_TABLES), MAP_FAILED);
	assert_ptr_equal(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, open.arena_size), MAP_FAILED);
	/* A descriptor is not a way into another process's ledger. */
	if (in_child(&child)) {
		assert_int_equal(command(fd, SHARC_OP_DETACH, &sync), EPERM);
		_exit(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, SHARC_MAP_LEDGER) != MAP_FAILED);
	}
	child_join(&child);
	assert_int_equal(command(fd, SHARC_OP_DETACH, &sync), 0);
	assert_int_equal(command(fd, SHARC_OP_SYNC, &sync), ESTALE);
}

static struct {
	int fd;
	uint64_t token;
	atomic_bool started;
} racer;

/* A full ring of void posts makes each command long. */
static void *allocate_until_detached(void *ledger)
{
	struct sharc_record *record = ledger + SHARC_RECORD_OF(1);
	struct sharc_post *ring = ledger + SHARC_RING_OF(1);
	int error;

	for (size_t i = 0; i < SHARC_RING_POSTS; i++)
		ring[i].field = 8;
	do {
		record->tail += 2ULL * SHARC_RING_POSTS;
		error = command(
			racer.fd, SHARC_OP_LARGE,
			&(struct sharc_cmd){ .token = racer.token, .thread = 1, .value = 1 });
		racer.started = true;
	} while (!error);
	assert_int_equal(error, ESTALE);
	return NULL;
}

/* A command that does deferred work can reap its own caller. */
MODULE_TEST(hostile_client_detaches_during_its_own_command)
{
	for (size_t i = 0; i < scaled(30, 10000); i++) {
		sharc_heap *victim = open_heap(NULL, 0);
		struct sharc_open config = { 0 };
		struct sharc_cmd cmd = { .value = SHARC_ABI,
					 .data = (uintptr_t)&config,
					 .size = sizeof(config) };
		pthread_t thread;
		void *ledger;

		strcpy(config.name, sharc_heap_name(victim));
		racer.fd = open("/dev/sharc", O_RDWR | O_CLOEXEC);
		assert_int_equal(command(racer.fd, SHARC_OP_OPEN, &cmd), 0);
		racer.token = cmd.token;
		racer.started = false;
		ledger = mmap(NULL, SHARC_RING_OF(2), PROT_READ | PROT_WRITE, MAP_SHARED, racer.fd,
			      SHARC_MAP_LEDGER);
		assert_ok(pthread_create(&thread, NULL, allocate_until_detached, ledger));
		while (!racer.started)
			usleep(1000);
		assert_int_equal(command(racer.fd, SHARC_OP_DETACH,
					 &(struct sharc_cmd){ .token = cmd.token }),
				 0);
		assert_ok(pthread_join(thread, NULL));
		munmap(ledger, SHARC_RING_OF(2));
		close(racer.fd);
		sharc_close(victim);
	}
}

/* Gives the old value. */
static char *set_limit(const char *name, const char *value)
{
	return shell(0, text("cd /sys/module/sharc/parameters; printf %%s $(cat %s); echo %s >%s",
			     name, value, name));
}

MODULE_TEST(hostile_user_has_quotas)
{
	char *old = set_limit("max_heaps", "1"), name[200];
	sharc_heap *second;
	int names = 0;

	assert_fails(sharc_open(NULL, 0, NULL, &second), EDQUOT);
	set_limit("max_heaps", old);
	old = set_limit("max_processes", "1");
	assert_fails(sharc_open("refused", SHARC_CREATE | SHARC_PERSIST, NULL, &second), EDQUOT);
	set_limit("max_processes", old);
	assert_fails(sharc_open("refused", 0, NULL, &second), ENOENT);
	old = set_limit("max_table_mib", "1");
	do
		sprintf(name, "%0190d", names++);
	while (!sharc_publish(heap, name, sharc_int(1, NULL), 0) && names < 10000);
	assert_int_equal(errno, ENOMEM);
	set_limit("max_table_mib", old);
	assert_in_range(names, 1000, 4000);
	assert_ok(sharc_publish(heap, name, sharc_int(1, NULL), 0));
}

MODULE_TEST(hostile_client_cannot_grow_the_tables_by_reading)
{
	struct child child;
	size_t size;

	if (in_child(&child)) {
		const volatile char *tables =
			mremap(find_tables(&size), getpagesize(), GiB, MREMAP_MAYMOVE);

		assert_ptr_not_equal(tables, MAP_FAILED);
		signal(SIGBUS, SIG_DFL);
		_exit(tables[GiB - 1]);
	}
	child_died(&child, SIGBUS);
}

static void await_stall(pid_t pid)
{
	shell(0,
	      text("until grep -q 'over_high' /proc/%d/stack && grep -q heap_make /proc/%d/stack; "
		   "do usleep 10000; done",
		   pid, pid));
}

/* Over memory.high the kernel sleeps inside an allocation, and this heap's bitmap is 16 MiB. */
MODULE_TEST(hostile_user_stalls_only_their_own_opens)
{
	const char *enter = "cd /sys/fs/cgroup/stalled";
	struct child child;

	assert_return_code(mkdir("/sys/fs/cgroup/stalled", 0700), errno);
	if (in_child(&child)) {
		sharc_close(heap);
		become_another_user();
		step(&child);
		sharc_open(NULL, 0, &(struct sharc_options){ .max_bytes = SHARC_MAX_BYTES }, &heap);
		_exit(0);
	}
	await(&child);
	shell(0, text("%s; echo 4M >memory.high; echo %d >cgroup.procs", enter, child.pid));
	post(&child, 0);
	await_stall(child.pid);
	finish_heap(open_heap(NULL, 0), 0);
	await_stall(child.pid);
	shell(0, text("%s; echo max >memory.high", enter));
	child_kill(&child);
	assert_return_code(rmdir("/sys/fs/cgroup/stalled"), errno);
}

static uint64_t charged(const char *kind)
{
	return strtoull(
		shell(0, text("sed -n 's/^%s //p' /sys/fs/cgroup/client/memory.stat", kind)), NULL,
		10);
}

TEST(hostile_client_pays_for_its_memory, .once = true, .no_heap = true, .host = "module")
{
	struct child child;
	char name[256];

	assert_return_code(mkdir("/sys/fs/cgroup/client", 0700), errno);
	if (in_child(&child)) {
		shell(0, text("echo %d >/sys/fs/cgroup/client/cgroup.procs", getpid()));
		heap = open_heap(NULL, 0);
		for (int i = 0; i < 1000; i++)
			must(sharc_alloc(heap, 20000, SHARC_UNINIT));
		for (int i = 0; i < 20000; i++) {
			sprintf(name, "%0250d", i);
			assert_ok(sharc_publish(heap, name, sharc_int(1, NULL), 0));
		}
		post_and_pause(&child);
	}
	await(&child);
	assert_in_range(charged("shmem"), 18 * MiB, 40 * MiB);
	assert_in_range(charged("kernel"), 6 * MiB, 60 * MiB);
	child_kill(&child);
	assert_return_code(rmdir("/sys/fs/cgroup/client"), errno);
}

TEST(module_has_tracepoints_on_the_cold_path, .once = true, .host = "module",
     .options.inline_rc_bits = 2)
{
	struct node *node = new_node(heap), *holder = new_node(heap);
	struct child child;
	char *trace;

	/* Recording command names would patch the scheduler; see tests/guest/init. */
	shell(0, "cd /sys/kernel/tracing; echo 0 >options/record-cmd; echo 1 >events/sharc/enable");
	retain_times(node, 5);
	assert_ok(sharc_weak_store(&holder->back, node));
	release_times(node, 6);
	if (in_child(&child))
		_exit(0);
	child_join(&child);
	assert_ok(sharc_sync(heap));
	trace = shell(0, "cd /sys/kernel/tracing; echo 0 >events/sharc/enable; cat trace");
	for (char *events = text("spill borrow weak_register weak_clear free reap command");
	     events;)
		assert_contains(trace, text("sharc_%s: heap=", strsep(&events, " ")));
	assert_contains(trace, "op=sync");
	sharc_release(holder);
}
