// SPDX-License-Identifier: MIT
/*
 * Strings in a heap.  Their bytes never change: a mutable string is one field
 * that names its contents, and an append swaps in a piece that names the old
 * contents as its prefix.  So a change commits with one CAS, a copy is a load,
 * and whoever holds the last piece holds them all.
 */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "object/name.h"
#include "value/value.h"

/* An append rewrites a last piece up to this size, so small ones do not each cost an object. */
#define MERGE_MAX 224

/* One piece of an immutable string.  Pieces are visited from last to first. */
struct piece {
	const char *bytes;
	size_t start, length;
	void *prefix;
	char unpacked[SHORT_STRING_MAX];
};

static void read_piece(struct piece *piece, const void *value)
{
	const struct string *string = value;

	if (sharc__is_tagged(value) || !value) {
		piece->bytes = piece->unpacked;
		piece->start = 0;
		piece->length = value ? sharc__short_string_value(value, piece->unpacked) : 0;
		piece->prefix = NULL;
	} else {
		piece->bytes = string->bytes;
		piece->start = string->prefix_length;
		piece->length = sharc_length(string);
		piece->prefix = sharc_peek(&string->prefix);
	}
}

static size_t length_of(const void *string)
{
	struct piece last;

	read_piece(&last, string);
	return last.start + last.length;
}

/* Copies the first @size bytes of an immutable string, or all if it is shorter. */
static void flatten(const void *string, char *buffer, size_t size)
{
	struct piece piece;

	for (const void *at = string; at; at = piece.prefix) {
		read_piece(&piece, at);
		if (piece.start < size)
			memcpy(buffer + piece.start, piece.bytes,
			       MIN(piece.length, size - piece.start));
	}
}

/* The present contents of a string of any form, retained; or NULL with errno set. */
static void *snapshot(const void *value)
{
	enum sharc_kind kind = sharc_kind_of(value);

	if (kind == SHARC_KIND_STRING || kind == SHARC_KIND_MUTABLE_STRING)
		return sharc_copy(value);
	sharc__wrong_kind(value, SHARC_KIND_STRING);
	return NULL;
}

static void *heap_string(const void *bytes, size_t length, sharc_heap *heap)
{
	struct string *string = sharc__value_new(SHARC_KIND_STRING, length, heap);

	if (string)
		memcpy(string->bytes, bytes, length);
	return string;
}

void *sharc_string_from_bytes(const void *bytes, size_t length, sharc_heap *heap)
{
	return sharc__short_string(bytes, length) ?: heap_string(bytes, length, heap);
}

static bool check_text(const char *text)
{
	if (!text)
		sharc__fail(EINVAL, "the text of a string is NULL");
	return text;
}

void *sharc_string(const char *text, sharc_heap *heap)
{
	return check_text(text) ? sharc_string_from_bytes(text, strlen(text), heap) : NULL;
}

ssize_t sharc_string_value(const void *value, char *buffer, size_t size)
{
	SHARC_AUTO void *string = snapshot(value);
	size_t length;

	if (!string)
		return -EINVAL;
	length = length_of(string);
	if (size) {
		flatten(string, buffer, size - 1);
		buffer[MIN(length, size - 1)] = '\0';
	}
	return (ssize_t)length;
}

/*
 * Constants are published under their hash and, should hashes collide, a serial
 * number.  Only the one that wins the name becomes immortal.  Every finder makes
 * it so, in case its maker died in between.
 */
void *sharc_string_constant(const char *text, sharc_heap *heap)
{
	SHARC_AUTO void *fresh = NULL;
	unsigned int serial = 0;

	if (!check_text(text))
		return NULL;
	fresh = heap_string(text, strlen(text), heap);
	while (fresh) {
		SHARC_AUTO void *found = NULL;
		char name[64];
		int err;

		snprintf(name, sizeof(name), "sharc.constant.%016" PRIx64 ".%u", sharc_hash(fresh),
			 serial++);
		err = sharc__publish(heap, name, fresh, SHARC_EXCL);
		if (!err)
			return sharc_make_immortal(fresh);
		found = err == -EEXIST ? sharc__lookup(heap, name) : NULL;
		if (!found)
			break;
		if (sharc_equal(found, fresh))
			return sharc_make_immortal(found);
	}
	return NULL;
}

/* As snapshot(), in a form that a field of @heap can hold. */
static void *snapshot_in(const void *value, sharc_heap *heap)
{
	SHARC_AUTO void *string = snapshot(value);
	struct string *copy;

	if (!string || sharc__is_tagged(string) || sharc_heap_of(string) == heap)
		return SHARC_STEAL(string);
	copy = sharc__value_new(SHARC_KIND_STRING, length_of(string), heap);
	if (copy)
		flatten(string, copy->bytes, length_of(string));
	return copy;
}

int sharc_string_replace(void *value, const void *contents)
{
	struct mutable_string *string = value;
	SHARC_AUTO void *copy = NULL;

	if (sharc_kind_of(value) != SHARC_KIND_MUTABLE_STRING)
		return sharc__wrong_kind(value, SHARC_KIND_MUTABLE_STRING);
	copy = snapshot_in(contents, sharc_heap_of(string));
	return copy ? sharc_store(&string->contents, copy) : -errno;
}

void *sharc_mutable_copy(const void *contents, sharc_heap *heap)
{
	SHARC_AUTO void *string = sharc__value_new(SHARC_KIND_MUTABLE_STRING, 0, heap);

	return string && !sharc_string_replace(string, contents) ? SHARC_STEAL(string) : NULL;
}

/* The immutable string that is @old and then @bytes. */
static void *concatenate(void *old, const void *bytes, size_t length, sharc_heap *heap)
{
	SHARC_AUTO struct string *string = NULL;
	char merged[MERGE_MAX];
	struct piece last;

	read_piece(&last, old);
	if (length <= MERGE_MAX && last.length <= MERGE_MAX - length) {
		memcpy(mempcpy(merged, last.bytes, last.length), bytes, length);
		bytes = merged;
		length += last.length;
		old = last.prefix;
	}
	if (!old)
		return sharc_string_from_bytes(bytes, length, heap);
	string = heap_string(bytes, length, heap);
	if (!string || sharc_store(&string->prefix, old))
		return NULL;
	string->prefix_length = length_of(old);
	return SHARC_STEAL(string);
}

int sharc_string_append(void *value, const void *bytes, size_t length)
{
	struct mutable_string *string = value;
	int err;

	if (sharc_kind_of(value) != SHARC_KIND_MUTABLE_STRING)
		return sharc__wrong_kind(value, SHARC_KIND_MUTABLE_STRING);
	if (!length)
		return 0;
	do {
		SHARC_AUTO void *old = sharc_load(&string->contents);
		SHARC_AUTO void *longer = concatenate(old, bytes, length, sharc_heap_of(string));

		err = longer ? sharc_compare_and_store(&string->contents, old, longer) : -errno;
	} while (err == -EAGAIN);
	return err;
}

static bool string_equal(const void *a_value, const void *b_value)
{
	SHARC_AUTO void *a_string = snapshot(a_value);
	SHARC_AUTO void *b_string = snapshot(b_value);
	size_t end = length_of(a_string);
	struct piece a, b;

	if (end != length_of(b_string))
		return false;
	read_piece(&a, a_string);
	read_piece(&b, b_string);
	while (end) {
		size_t start = MAX(a.start, b.start);

		if (memcmp(a.bytes + (start - a.start), b.bytes + (start - b.start), end - start) !=
		    0)
			return false;
		end = start;
		if (a.start == end)
			read_piece(&a, a.prefix);
		if (b.start == end)
			read_piece(&b, b.prefix);
	}
	return true;
}

/* By the words of the whole text, last first, so that it does not matter where the pieces end. */
static uint64_t string_hash(const void *value)
{
	SHARC_AUTO void *string = snapshot(value);
	uint64_t hash = hash_mix(length_of(string)), word = 0, whole;
	struct piece piece;

	for (const void *at = string; at; at = piece.prefix) {
		read_piece(&piece, at);
		for (size_t left = piece.length; left;) {
			if ((piece.start + left) % 8 == 0 && left >= 8) {
				memcpy(&whole, piece.bytes + (left -= 8), 8);
				hash = hash_mix(hash ^ le64toh(whole));
				continue;
			}
			left--;
			word |= (uint64_t)(unsigned char)piece.bytes[left]
				<< (piece.start + left) % 8 * 8;
			if ((piece.start + left) % 8 == 0) {
				hash = hash_mix(hash ^ word);
				word = 0;
			}
		}
	}
	return hash;
}

static int string_print(const void *value, FILE *out)
{
	SHARC_AUTO void *string = snapshot(value);
	size_t length = length_of(string);
	char *bytes = calloc(1, length + 1);

	if (!bytes)
		return -ENOMEM;
	flatten(string, bytes, length);
	fputs(string == value ? "string \"" : "mutable string \"", out);
	sharc__print_escaped(bytes, length, out);
	fputc('"', out);
	free(bytes);
	return 0;
}

const struct value_ops sharc__string_ops = { string_equal, string_hash, string_print };
