// SPDX-License-Identifier: MIT
/* Recording call sites; see trace.h. */
#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "object/ledger.h"
#include "object/trace.h"

#define OWN_FRAMES 8

struct lock sharc__trace_lock = LOCK_INITIALIZER;

/* The linker's: the bounds of the image that this code is in. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static size_t file_size(const sharc_heap *heap)
{
	return sizeof(struct trace_file) + heap->size / 32 * sizeof(uint32_t);
}

void sharc__trace_start(sharc_heap *heap)
{
	void *mapped = MAP_FAILED;
	char name[32];

	snprintf(name, sizeof(name), TRACE_FILE_NAME, heap->link.config.identity);
	heap->trace_fd = sharc__lift(memfd_create(name, MFD_CLOEXEC));
	if (heap->trace_fd >= 0 && sharc__identify(heap->trace_fd, &heap->trace_id) &&
	    sharc__file_may_have(file_size(heap)) && !ftruncate(heap->trace_fd, file_size(heap)))
		mapped = mmap(NULL, file_size(heap), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_NORESERVE, heap->trace_fd, 0);
	if (mapped != MAP_FAILED) {
		madvise(mapped, file_size(heap), MADV_DONTDUMP);
		heap->trace = mapped;
		return;
	}
	if (errno == ENOMEM && sharc__address_space_is_limited())
		sharc__log("SHARC_TRACE is off: " LOW_ADDRESS_SPACE);
	else
		sharc__log("SHARC_TRACE is off: %s", sharc__link_cause(-errno));
	if (heap->trace_fd >= 0)
		close(heap->trace_fd);
}

void sharc__trace_stop(sharc_heap *heap)
{
	if (!heap->trace)
		return;
	munmap(heap->trace, file_size(heap));
	sharc__close_if_still(heap->trace_fd, &heap->trace_id);
	heap->trace = NULL;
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

		*list = file->sites[index].next;
		file->sites[index].next = file->free;
		file->free = index;
	}
}

/* Takes the site out of its list, or makes it; 0 if the file is full. */
static uint32_t take_site(struct trace_file *file, uint32_t *link, const struct trace_site *wanted)
{
	uint32_t index;

	for (; (index = *link); link = &file->sites[index].next) {
		if (file->sites[index].kind == wanted->kind &&
		    !memcmp(file->sites[index].frames, wanted->frames, sizeof(wanted->frames))) {
			*link = file->sites[index].next;
			return index;
		}
	}
	if (file->free) {
		index = file->free;
		file->free = file->sites[index].next;
	} else if (file->used < TRACE_SITES - 1) {
		index = ++file->used;
	}
	file->sites[index] = *wanted;
	return index;
}

void sharc__trace(sharc_heap *heap, const void *object, enum trace_kind kind)
{
	struct trace_site site = { .kind = kind };
	struct trace_file *file = heap->trace;
	uint32_t *list, index;

	if (heap_of(object) != heap)
		return;
	capture(site.frames);
	list = &file->latest[offset_in(heap, object) / 32];
	lock(&sharc__trace_lock);
	file->counts[kind]++;
	if (kind != TRACE_RELEASE && sharc_entry_held(load(entry_of(object))) == 1)
		forget(file, list);
	index = take_site(file, list, &site);
	if (index) {
		file->sites[index].count++;
		file->sites[index].next = *list;
		*list = index;
	}
	unlock(&sharc__trace_lock);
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
	site = heap->trace->sites[heap->trace->latest[offset_in(heap, object) / 32]];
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
