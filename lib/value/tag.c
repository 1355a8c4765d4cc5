// SPDX-License-Identifier: MIT
/* This process's tagged values, and the names of their tags. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "object/name.h"
#include "value/value.h"

uint64_t sharc_tagged_zero;

static struct sharc_tag_codec live = { .layout = SHARC_LAYOUT_MSB };

/* An entry is set once, by CAS. */
static const char *names[SHARC_TAG_EXTENDED_MAX + 1] = {
	[SHARC_TAG_STRING] = "string",
	[SHARC_TAG_NUMBER] = "number",
	[SHARC_TAG_INDEX_PATH] = "index path",
	[SHARC_TAG_DATE] = "date",
};

/* Right after the obfuscator is chosen. */
__attribute__((constructor(102))) static void take_obfuscator(void)
{
	live.obfuscator = sharc__obfuscator;
	sharc_tagged_zero = (uintptr_t)sharc__tagged(SHARC_TAG_NUMBER, SHARC_NUMBER_LONG);
}

const struct sharc_tag_codec *sharc_tag_live_codec(void)
{
	return &live;
}

bool sharc_is_tagged(const void *value)
{
	return sharc__is_tagged(value);
}

const char *sharc_tag_name(unsigned int tag)
{
	if (tag > SHARC_TAG_EXTENDED_MAX)
		return NULL;
	return __atomic_load_n(&names[tag], __ATOMIC_ACQUIRE);
}

/* A heap remembers a claim as a tagged hash of the type's name, which costs no object. */
static int claim_in_heap(unsigned int tag, const char *name, sharc_heap *heap)
{
	void *claim = sharc__tagged(SHARC_TAG_NUMBER, sharc_key(name) << 4 | SHARC_NUMBER_LONG);
	char key[32];
	int err;

	snprintf(key, sizeof(key), "sharc.tag.%u", tag);
	err = sharc__publish(heap, key, claim, SHARC_EXCL);
	if (err != -EEXIST)
		return err;
	if (sharc__lookup(heap, key) == claim)
		return 0;
	return sharc__fail(EEXIST, "tag %u stands for another type in this heap", tag);
}

static int check_claim(unsigned int tag, const char *name, const char *known)
{
	if (known && strcmp(known, name) != 0)
		return sharc__fail(EEXIST, "tag %u stands for another type in this process", tag);
	return 0;
}

int sharc_tag_register(unsigned int tag, const char *name, sharc_heap *heap)
{
	const char *known = sharc_tag_name(tag);
	char *copy;
	int err;

	if (tag < SHARC_TAG_EXTENDED_MIN || tag > SHARC_TAG_EXTENDED_MAX)
		return sharc__fail(EINVAL, "tag %u is not an extended tag, 8 to 263", tag);
	if (!name || !*name)
		return sharc__fail(EINVAL, "tag %u needs a name", tag);
	if (strlen(name) > SHARC_NAME_MAX)
		return sharc__fail(ENAMETOOLONG, "the name of tag %u is over %d bytes", tag,
				   SHARC_NAME_MAX);
	err = check_claim(tag, name, known);
	if (!err && heap)
		err = claim_in_heap(tag, name, heap);
	if (err || known)
		return err;

	copy = strdup(name);
	if (!copy)
		return sharc__fail(ENOMEM, "no memory for the name of tag %u", tag);
	if (__atomic_compare_exchange_n(&names[tag], &known, copy, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return 0;
	free(copy);
	return check_claim(tag, name, known);
}

void *sharc_tagged(unsigned int tag, uint64_t payload)
{
	uint64_t word;

	if (!sharc_tag_name(tag)) {
		sharc__fail(EINVAL, "tag %u is not registered", tag);
		return NULL;
	}
	return sharc_tag_encode(&live, tag, payload, &word) ? NULL : (void *)(uintptr_t)word;
}

int sharc_tag_of(const void *value)
{
	unsigned int tag;
	uint64_t payload;

	return sharc_tag_decode(&live, (uintptr_t)value, &tag, &payload) ?: (int)tag;
}

uint64_t sharc_payload(const void *value)
{
	unsigned int tag;
	uint64_t payload = 0;

	if (sharc__is_tagged(value))
		sharc_tag_decode(&live, (uintptr_t)value, &tag, &payload);
	return payload;
}

int64_t sharc_signed_payload(const void *value)
{
	unsigned int spare = sharc__has_tag(value, 7) ? 12 : 4;

	return (int64_t)(sharc_payload(value) << spare) >> spare;
}
