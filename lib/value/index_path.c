// SPDX-License-Identifier: MIT
/* Index paths.  The payload has the length in bits 3 to 5, and 13 bits per index from bit 8. */
#include <inttypes.h>
#include <string.h>

#include "value/value.h"

#define LENGTH_SHIFT 3
#define INDEX_BITS 13
#define INDEX_MAX ((UINT64_C(1) << INDEX_BITS) - 1)
#define INDEX_SHIFT(i) (8 + INDEX_BITS * (i))

static void *short_path(const uint64_t *indices, size_t length)
{
	uint64_t payload = length << LENGTH_SHIFT;

	if (length > SHORT_PATH_MAX)
		return NULL;
	for (size_t i = 0; i < length; i++) {
		if (indices[i] > INDEX_MAX)
			return NULL;
		payload |= indices[i] << INDEX_SHIFT(i);
	}
	return sharc__tagged(SHARC_TAG_INDEX_PATH, payload);
}

void *sharc_index_path(const uint64_t *indices, size_t length, sharc_heap *heap)
{
	void *path = short_path(indices, length);
	size_t size;

	if (path)
		return path;
	if (__builtin_mul_overflow(length, sizeof(*indices), &size))
		size = SIZE_MAX; /* which no heap can give */
	path = sharc__value_new(SHARC_KIND_INDEX_PATH, size, heap);
	return path ? memcpy(path, indices, size) : NULL;
}

/* In these two, @path is of SHARC_KIND_INDEX_PATH. */
static size_t length_of(const void *path)
{
	if (sharc__is_tagged(path))
		return sharc__payload(path) >> LENGTH_SHIFT & 7;
	return sharc_length(path) / sizeof(uint64_t);
}

static uint64_t index_at(const void *path, size_t i)
{
	if (sharc__is_tagged(path))
		return sharc__payload(path) >> INDEX_SHIFT(i) & INDEX_MAX;
	return ((const uint64_t *)path)[i];
}

ssize_t sharc_index_path_value(const void *path, uint64_t *indices, size_t capacity)
{
	size_t length;

	if (sharc_kind_of(path) != SHARC_KIND_INDEX_PATH)
		return sharc__wrong_kind(path, SHARC_KIND_INDEX_PATH);
	length = length_of(path);
	for (size_t i = 0; i < length && i < capacity; i++)
		indices[i] = index_at(path, i);
	return (ssize_t)length;
}

static bool path_equal(const void *a, const void *b)
{
	size_t length = length_of(a);

	if (length != length_of(b))
		return false;
	while (length--)
		if (index_at(a, length) != index_at(b, length))
			return false;
	return true;
}

static uint64_t path_hash(const void *path)
{
	uint64_t hash = 0;

	for (size_t i = length_of(path); i--;) {
		uint64_t index = index_at(path, i);

		hash = hash_bytes(hash, &index, sizeof(index));
	}
	return hash;
}

static int path_print(const void *path, FILE *out)
{
	size_t length = length_of(path);

	fputs(length ? "index path" : "empty index path", out);
	for (size_t i = 0; i < length; i++)
		fprintf(out, "%c%" PRIu64, i ? '.' : ' ', index_at(path, i));
	return 0;
}

const struct value_ops sharc__index_path_ops = { path_equal, path_hash, path_print };
