// SPDX-License-Identifier: MIT
/* Classifying an address by what is mapped there, never by its digits. */
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sharc.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/tagged.h"

struct search {
	uintptr_t address;
	enum sharc_region region;
};

/* The program headers know what /proc does not: that an anonymous mapping is .bss. */
static int search_image(struct dl_phdr_info *image, size_t size, void *context)
{
	struct search *search = context;

	for (unsigned int i = 0; i < image->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &image->dlpi_phdr[i];

		if (search->address - (image->dlpi_addr + segment->p_vaddr) >= segment->p_memsz)
			continue;
		if (segment->p_type == PT_GNU_RELRO) {
			search->region = SHARC_REGION_CONSTANT;
			break;
		}
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_flags & PF_X)
			search->region = SHARC_REGION_CODE;
		else if (segment->p_flags & PF_W)
			search->region = SHARC_REGION_GLOBAL;
		else
			search->region = SHARC_REGION_CONSTANT;
	}
	return search->region != SHARC_REGION_UNMAPPED;
}

static bool on_own_stack(uintptr_t address)
{
	pthread_attr_t attr;
	size_t size = 0;
	void *low = NULL;

	if (pthread_getattr_np(pthread_self(), &attr))
		return false;
	pthread_attr_getstack(&attr, &low, &size);
	pthread_attr_destroy(&attr);
	return address - (uintptr_t)low < size;
}

/* @rest is a line of /proc/self/maps after its range: " rw-p offset device inode name". */
static enum sharc_region classify_mapping(const char *rest, uintptr_t address)
{
	char access[5] = "", inode[24] = "", name[8] = "";

	sscanf(rest, "%4s %*s %*s %23s %7s", access, inode, name);
	if (!strcmp(name, "[stack]"))
		return SHARC_REGION_STACK;
	if (!strcmp(access, "rw-p") && !strcmp(inode, "0"))
		return on_own_stack(address) ? SHARC_REGION_STACK : SHARC_REGION_PRIVATE_HEAP;
	return access[2] == 'x' ? SHARC_REGION_CODE : SHARC_REGION_OTHER;
}

static int search_mappings(uintptr_t address)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	int region = SHARC_REGION_UNMAPPED;
	char *line = NULL, *rest;
	size_t size = 0;

	if (!maps)
		return sharc__fail(errno, "cannot open /proc/self/maps");
	while (!region && getline(&line, &size, maps) > 0) {
		uintptr_t start = strtoull(line, &rest, 16);
		uintptr_t end = strtoull(rest + 1, &rest, 16);

		if (address >= start && address < end)
			region = classify_mapping(rest, address);
	}
	if (!region && !feof(maps))
		region = sharc__fail(errno, "cannot read /proc/self/maps");
	free(line);
	fclose(maps);
	return region;
}

int sharc_region_of(const void *address)
{
	struct search search = { .address = (uintptr_t)address };
	UNCANCELLED;

	if (sharc__is_tagged(address))
		return SHARC_REGION_TAGGED;
	if (sharc_heap_of(address))
		return SHARC_REGION_OBJECT;
	if (dl_iterate_phdr(search_image, &search))
		return search.region;
	return search_mappings(search.address);
}

const char *sharc_region_name(int region)
{
	static const char *const names[] = {
		[SHARC_REGION_UNMAPPED] = "unmapped",
		[SHARC_REGION_CODE] = "code",
		[SHARC_REGION_CONSTANT] = "constant",
		[SHARC_REGION_GLOBAL] = "global",
		[SHARC_REGION_PRIVATE_HEAP] = "private heap",
		[SHARC_REGION_STACK] = "stack",
		[SHARC_REGION_OBJECT] = "sharc object",
		[SHARC_REGION_TAGGED] = "tagged value",
		[SHARC_REGION_OTHER] = "other mapping",
	};

	return region >= 0 && region <= SHARC_REGION_OTHER ? names[region] : "unknown";
}
