// SPDX-License-Identifier: MIT
/*
 * Dates.  The payload is a double whose exponent has lost four bits: the sign,
 * 7 signed bits of exponent, and the fraction.  A payload of zero means 0.0.
 */
#include <string.h>

#include "value/value.h"

#define FRACTION_BITS 52
#define FRACTION_MASK ((UINT64_C(1) << FRACTION_BITS) - 1)
#define EXPONENT_BIAS 0x3ef

static uint64_t narrow(uint64_t bits)
{
	uint64_t exponent = ((bits >> FRACTION_BITS) - EXPONENT_BIAS) & 0x7f;

	if (!bits)
		return 0;
	return bits >> 63 << 59 | exponent << FRACTION_BITS | (bits & FRACTION_MASK);
}

static uint64_t widen(uint64_t payload)
{
	uint64_t exponent = ((int64_t)(payload << 5) >> 57) + EXPONENT_BIAS;

	if (!payload)
		return 0;
	return payload >> 59 << 63 | exponent << FRACTION_BITS | (payload & FRACTION_MASK);
}

void *sharc_date(double seconds, sharc_heap *heap)
{
	double *object;
	uint64_t bits;

	memcpy(&bits, &seconds, sizeof(bits));
	if (widen(narrow(bits)) == bits)
		return sharc__tagged(SHARC_TAG_DATE, narrow(bits));
	object = sharc__value_new(SHARC_KIND_DATE, 0, heap);
	if (object)
		*object = seconds;
	return object;
}

/* @date is of SHARC_KIND_DATE. */
static double unpack(const void *date)
{
	double seconds;
	uint64_t bits;

	if (!sharc__is_tagged(date))
		return *(const double *)date;
	bits = widen(sharc__payload(date));
	memcpy(&seconds, &bits, sizeof(seconds));
	return seconds;
}

int sharc_date_value(const void *date, double *seconds)
{
	if (sharc_kind_of(date) != SHARC_KIND_DATE)
		return sharc__wrong_kind(date, SHARC_KIND_DATE);
	*seconds = unpack(date);
	return 0;
}

static uint64_t date_hash(const void *date)
{
	return sharc__canonical_double(unpack(date));
}

static bool date_equal(const void *a, const void *b)
{
	return date_hash(a) == date_hash(b);
}

static int date_print(const void *date, FILE *out)
{
	fprintf(out, "date 2001-01-01 %+.17g s", unpack(date));
	return 0;
}

const struct value_ops sharc__date_ops = { date_equal, date_hash, date_print };
