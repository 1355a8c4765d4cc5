// SPDX-License-Identifier: MIT
/* What all values share: their kind, equality, hash, copy and description. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "object/class.h"
#include "value/value.h"

static const size_t first_field[] = { 0 };

/* A kind is also the enum builtin of its class. */
static const struct kind {
	const char *noun;
	const struct value_ops *ops; /* NULL: compared by identity */
	struct sharc_class_desc desc;
} kinds[] = {
	[SHARC_KIND_NULL] = { .noun = "NULL" },
	[SHARC_KIND_NUMBER] = { "a number",
				&sharc__number_ops,
				{ .name = "sharc.number", .size = sizeof(struct number) } },
	[SHARC_KIND_STRING] = { "a string",
				&sharc__string_ops,
				{ .name = "sharc.string",
				  .size = sizeof(struct string),
				  .strong = first_field,
				  .n_strong = 1,
				  .tail = SHARC_TAIL_BYTES } },
	[SHARC_KIND_MUTABLE_STRING] = { "a mutable string",
					&sharc__string_ops,
					{ .name = "sharc.mutable_string",
					  .size = sizeof(struct mutable_string),
					  .strong = first_field,
					  .n_strong = 1 } },
	[SHARC_KIND_DATE] = { "a date",
			      &sharc__date_ops,
			      { .name = "sharc.date", .size = sizeof(double) } },
	[SHARC_KIND_INDEX_PATH] = { "an index path",
				    &sharc__index_path_ops,
				    { .name = "sharc.index_path", .tail = SHARC_TAIL_BYTES } },
	[SHARC_KIND_TAGGED] = { .noun = "a tagged value of another type" },
	[SHARC_KIND_OBJECT] = { .noun = "an object of another class" },
};

/* sharc_tagged() takes any payload, so the accessors rely on the checks made here. */
static enum sharc_kind tagged_kind(const void *value)
{
	uint64_t payload = sharc__payload(value);

	if (sharc__has_tag(value, SHARC_TAG_NUMBER) && (payload & 15) <= SHARC_NUMBER_DOUBLE)
		return SHARC_KIND_NUMBER;
	if (sharc__has_tag(value, SHARC_TAG_STRING) && (payload & 15) <= SHORT_STRING_MAX)
		return SHARC_KIND_STRING;
	if (sharc__has_tag(value, SHARC_TAG_INDEX_PATH) && (payload >> 3 & 7) <= SHORT_PATH_MAX)
		return SHARC_KIND_INDEX_PATH;
	return sharc__has_tag(value, SHARC_TAG_DATE) ? SHARC_KIND_DATE : SHARC_KIND_TAGGED;
}

/* By name, so that asking about an object defines no class. */
static enum sharc_kind kind_named(const char *class_name)
{
	for (enum sharc_kind kind = SHARC_KIND_NUMBER; kind < SHARC_KIND_TAGGED; kind++)
		if (!strcmp(class_name, kinds[kind].desc.name))
			return kind;
	return SHARC_KIND_OBJECT;
}

enum sharc_kind sharc_kind_of(const void *value)
{
	const sharc_class *cls;

	if (sharc__is_tagged(value))
		return tagged_kind(value);
	if (!value)
		return SHARC_KIND_NULL;
	cls = sharc_class_of(value);
	if (!cls)
		return SHARC_KIND_OBJECT;
	if (unlikely(load(&cls->kind) == SHARC_KIND_NULL))
		store(&((sharc_class *)cls)->kind, kind_named(cls->name));
	return load(&cls->kind);
}

void *sharc__value_new(enum sharc_kind kind, size_t tail, sharc_heap *heap)
{
	const struct sharc_class_desc *desc = &kinds[kind].desc;
	const sharc_class *cls;

	if (!heap) {
		sharc__fail(ERANGE, "%s that does not fit a tagged value needs a heap",
			    kinds[kind].noun);
		return NULL;
	}
	cls = sharc__builtin(heap, kind, desc);
	if (!cls)
		return NULL;
	return desc->tail ? sharc_new_array(cls, tail) : sharc_new(cls);
}

int sharc__wrong_kind(const void *value, enum sharc_kind wanted)
{
	return sharc__fail(EINVAL, "expected %s but got %s", kinds[wanted].noun,
			   kinds[sharc_kind_of(value)].noun);
}

bool sharc_equal(const void *a, const void *b)
{
	const struct value_ops *ops;

	if (a == b)
		return true;
	ops = kinds[sharc_kind_of(a)].ops;
	return ops && ops == kinds[sharc_kind_of(b)].ops && ops->equal(a, b);
}

uint64_t sharc__canonical_double(double value)
{
	uint64_t bits;

	if (isnan(value))
		return UINT64_MAX;
	memcpy(&bits, &value, sizeof(bits));
	return value == 0 ? 0 : bits;
}

uint64_t sharc_hash(const void *value)
{
	const struct value_ops *ops = kinds[sharc_kind_of(value)].ops;
	uint64_t bits = 0;

	if (ops)
		bits = ops->hash(value);
	else if (sharc__is_tagged(value))
		bits = sharc__tagged_to_plain(value);
	else if (sharc_heap_of(value))
		sharc__encode(sharc_heap_of(value), value, &bits);
	return hash_mix(hash_mix(bits));
}

uint64_t sharc_key(const char *name)
{
	return hash_bytes(0, name, strlen(name)) | UINT64_C(1) << 63;
}

void *sharc_copy(const void *value)
{
	switch (sharc_kind_of(value)) {
	case SHARC_KIND_MUTABLE_STRING:
		return sharc_load(&((const struct mutable_string *)value)->contents);
	case SHARC_KIND_OBJECT:
		sharc__fail(EOPNOTSUPP,
			    "only numbers, strings, dates and index paths can be copied");
		return NULL;
	default:
		return sharc_retain((void *)value);
	}
}

static int print(const void *value, FILE *out)
{
	enum sharc_kind kind = sharc_kind_of(value);
	const char *name;

	if (kinds[kind].ops)
		return kinds[kind].ops->print(value, out);
	if (kind == SHARC_KIND_NULL) {
		fputs("NULL", out);
	} else if (kind == SHARC_KIND_TAGGED) {
		name = sharc_tag_name(sharc_tag_of(value)) ?: "unregistered";
		sharc__print_escaped(name, strlen(name), out);
		fprintf(out, " (tag %d) 0x%" PRIx64, sharc_tag_of(value), sharc_payload(value));
	} else {
		name = sharc_class_of(value) ? sharc_class_name(sharc_class_of(value)) : "?";
		sharc__print_escaped(name, strlen(name), out);
		fprintf(out, " %p", value);
	}
	return 0;
}

char *sharc_describe(const void *value)
{
	char *line = NULL;
	size_t length;
	FILE *out = open_memstream(&line, &length);

	if (out) {
		bool failed = print(value, out) || ferror(out);

		if (!fclose(out) && !failed && line)
			return line;
	}
	free(line);
	sharc__fail(ENOMEM, "no memory to describe a value");
	return NULL;
}
