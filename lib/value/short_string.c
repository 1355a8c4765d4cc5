// SPDX-License-Identifier: MIT
/*
 * Tagged strings.  The payload is the characters above 4 bits of length.  Up to
 * 7 characters are ASCII bytes, the first lowest.  More are indices into the
 * alphabet, the first highest: 6 bits each for 8 or 9, and 5 bits for 10 or 11.
 */
#include <string.h>

#include "value/value.h"

#define BYTES_MAX 7

static const char alphabet[] = "eilotrm.apdnsIc ufkMShjTRxgC4013bDNvwyUL2O856P-B79AFKEWV_zGJ/HYX";

static unsigned int index_bits(size_t length)
{
	return length <= 9 ? 6 : 5;
}

void *sharc__short_string(const char *bytes, size_t length)
{
	uint64_t packed = 0;

	if (length > SHORT_STRING_MAX)
		return NULL;
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = bytes[i];

		if (length > BYTES_MAX) {
			const char *at = memchr(alphabet, byte, (size_t)1 << index_bits(length));

			if (!at)
				return NULL;
			packed = packed << index_bits(length) | (uint64_t)(at - alphabet);
		} else if (byte < 0x80) {
			packed |= (uint64_t)byte << 8 * i;
		} else {
			return NULL;
		}
	}
	return sharc__tagged(SHARC_TAG_STRING, packed << 4 | length);
}

size_t sharc__short_string_value(const void *string, char bytes[SHORT_STRING_MAX])
{
	size_t length = sharc__payload(string) & 15;
	uint64_t packed = sharc__payload(string) >> 4;
	unsigned int bits = index_bits(length);

	if (length <= BYTES_MAX)
		for (size_t i = 0; i < length; i++, packed >>= 8)
			bytes[i] = (char)packed;
	else
		for (size_t i = length; i--; packed >>= bits)
			bytes[i] = alphabet[packed & ((1u << bits) - 1)];
	return length;
}
