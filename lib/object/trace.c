// SPDX-License-Identifier: MIT
/* Recording call sites; see trace.h. */
#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "object/ledger.h"
#include "object/trace.h"

#define OWN_FRAMES 8
#define GRAIN 65536

struct trace {
	struct trace_file *file; /* moves as it grows, under sharc__trace_lock */
	size_t mapped;
	size_t size;
	int fd;
	struct file_id id;
};

DEFINE_LOCK(sharc__trace_lock);

/* The linker's: the bounds of the image that this code is in. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static size_t size_with(size_t cells)
{
	return sizeof(struct trace_file) + cells * sizeof(union trace_cell);
}

/* The file has its whole size from the start, since the program may close the descriptor. */
static const char *map_file(struct trace *trace)
{
	trace->size = TRACE_CELLS * sizeof(union trace_cell);
	while (trace->size >= GRAIN && !sharc__file_may_have(trace->size))
		trace->size /= 2;
	if (trace->size < GRAIN || !sharc__identify(trace->fd, &trace->id) ||
	    ftruncate(trace->fd, trace->size))
		return sharc__link_cause(-errno);
	trace->mapped = GRAIN;
	trace->file =
		mmap(NULL, GRAIN, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, trace->fd, 0);
	if (trace->file == MAP_FAILED)
		return sharc__mapping_cause(errno);
	madvise(trace->file, GRAIN, MADV_DONTDUMP);
	return NULL;
}

void sharc__trace_start(sharc_heap *heap)
{
	struct trace *trace = calloc(1, sizeof(*trace));
	const char *obstacle;
	char name[32];
	int fd;

	snprintf(name, sizeof(name), TRACE_FILE_NAME, heap->link.config.identity);
	fd = trace ? sharc__lift(memfd_create(name, MFD_CLOEXEC)) : -ENOMEM;
	if (fd >= 0)
		trace->fd = fd;
	obstacle = fd < 0 ? sharc__link_cause(fd) : map_file(trace);
	if (!obstacle) {
		heap->trace = trace;
		return;
	}
	sharc__log("SHARC_TRACE is off: %s", obstacle);
	if (fd >= 0)
		sharc__close(fd);
	free(trace);
}

void sharc__trace_stop(sharc_heap *heap)
{
	struct trace *trace = heap->trace;

	if (!trace)
		return;
	munmap(trace->file, trace->mapped);
	sharc__close_if_still(trace->fd, &trace->id);
	free(trace);
	heap->trace = NULL;
}

/* Maps two more cells, for an object and a site, if it can. */
static void make_room(struct trace *trace)
{
	size_t size = MIN(roundup(trace->mapped + trace->mapped / 4, GRAIN), trace->size);
	int saved = errno;
	void *file;

	if (size_with(trace->file->used + 3) <= trace->mapped || size == trace->mapped)
		return;
	file = mremap(trace->file, trace->mapped, size, MREMAP_MAYMOVE);
	if (file != MAP_FAILED) {
		trace->file = file;
		trace->mapped = size;
	}
	errno = saved;
}

/* 0 if there is no room. */
static uint32_t take_cell(struct trace *trace)
{
	struct trace_file *file = trace->file;
	uint32_t index = file->free;

	if (!index)
		return size_with(file->used + 2) <= trace->mapped ? ++file->used : 0;
	file->free = file->cells[index].site.next;
	return index;
}

/* Where the tree has the index of the object at @offset, or would have. */
static uint32_t *link_to(struct trace_file *file, uint64_t offset)
{
	struct trace_object *object = &file->cells[0].object;

	for (unsigned int depth = 0;; depth++) {
		uint32_t *link = &object->below[trace_branch(offset, depth)];

		object = &file->cells[*link].object;
		if (!*link || object->offset == offset)
			return link;
	}
}

/* The list of an object's sites; NULL if there is no room to start one. */
static uint32_t *sites_of(struct trace *trace, uint64_t offset)
{
	uint32_t *link = link_to(trace->file, offset), index = *link ?: take_cell(trace);
	struct trace_object *object = &trace->file->cells[index].object;

	if (!index)
		return NULL;
	if (!*link) {
		*object = (struct trace_object){ .offset = offset };
		store(link, index);
	}
	return &object->latest;
}

static bool in_this_image(uintptr_t address)
{
	return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

/* In a static program the library's frames cannot be told apart here; the tool goes by name. */
static void capture(uint64_t frames[TRACE_FRAMES])
{
	void *stack[OWN_FRAMES + TRACE_FRAMES];
	int depth = backtrace(stack, OWN_FRAMES + TRACE_FRAMES), first = 0;

	if (!in_this_image(getauxval(AT_PHDR))) {
		/* A sanitizer's backtrace() is a frame too. */
		first = depth && !in_this_image((uintptr_t)stack[0]);
		while (first < depth && in_this_image((uintptr_t)stack[first]))
			first++;
	}
	for (int i = 0; i < TRACE_FRAMES; i++)
		frames[i] = first + i < depth ? (uintptr_t)stack[first + i] : 0;
}

static void forget(struct trace_file *file, uint32_t *list)
{
	while (*list) {
		uint32_t index = *list;

		*list = file->cells[index].site.next;
		file->cells[index].site.next = file->free;
		file->free = index;
	}
}

/* Takes the site out of its list, or makes it; 0 if there is no room. */
static uint32_t take_site(struct trace *trace, uint32_t *link, const struct trace_site *wanted)
{
	union trace_cell *cells = trace->file->cells;
	uint32_t index;

	for (; (index = *link); link = &cells[index].site.next) {
		if (cells[index].site.kind == wanted->kind &&
		    !memcmp(cells[index].site.frames, wanted->frames, sizeof(wanted->frames))) {
			*link = cells[index].site.next;
			return index;
		}
	}
	index = take_cell(trace);
	if (index)
		cells[index].site = *wanted;
	return index;
}

static void record(struct trace *trace, uint64_t offset, const struct trace_site *site, bool first)
{
	uint32_t *list, index;

	make_room(trace);
	trace->file->counts[site->kind]++;
	list = sites_of(trace, offset);
	if (!list)
		return;
	if (first)
		forget(trace->file, list);
	index = take_site(trace, list, site);
	if (index) {
		trace->file->cells[index].site.count++;
		trace->file->cells[index].site.next = *list;
		*list = index;
	}
}

void sharc__trace(sharc_heap *heap, const void *object, enum trace_kind kind)
{
	struct trace_site site = { .kind = kind };
	struct trace *trace = heap->trace;
	bool first;

	if (heap_of(object) != heap)
		return;
	capture(site.frames);
	lock(&sharc__trace_lock);
	first = kind != TRACE_RELEASE && sharc__holding(heap, object).paid == 1;
	record(trace, offset_in(heap, object), &site, first);
	unlock(&sharc__trace_lock);
}

/* All zero if there is none. */
static struct trace_site latest_site(struct trace_file *file, uint64_t offset)
{
	uint32_t index = file->cells[*link_to(file, offset)].object.latest;

	return index ? file->cells[index].site : (struct trace_site){ 0 };
}

/* If it does not fit, the start of the path is what goes. */
static void print_place(char *text, size_t size, const char *path, unsigned long address)
{
	size_t needed = snprintf(text, size, TRACE_EARLIER "%s+%#lx", path, address) + 1;

	if (needed > size)
		snprintf(text, size, TRACE_EARLIER "...%s+%#lx",
			 path + (needed - size) + strlen("..."), address);
}

bool sharc__trace_last_release(sharc_heap *heap, const void *object, char *text, size_t size)
{
	char program[PATH_MAX] = "";
	struct link_map *image;
	struct trace_site site;
	Dl_info info;

	if (!heap->trace)
		return false;
	lock(&sharc__trace_lock);
	site = latest_site(heap->trace->file, offset_in(heap, object));
	unlock(&sharc__trace_lock);
	if (!site.count || site.kind != TRACE_RELEASE ||
	    !dladdr1((void *)(uintptr_t)site.frames[0], &info, (void **)&image, RTLD_DL_LINKMAP) ||
	    readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return false;
	/* A return address is one past the call. */
	print_place(text, size, *image->l_name ? image->l_name : program,
		    site.frames[0] - 1 - image->l_addr);
	return true;
}
