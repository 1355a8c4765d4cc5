// SPDX-License-Identifier: MIT
/* Numbers.  The payload is a signed 56-bit value above 4 bits of C type. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "value/value.h"

#undef sharc_int
#undef sharc_int_value

static const char *const type_names[] = { "char", "short", "int", "long", "float", "double" };

static bool fits(int64_t value, unsigned int bits)
{
	return (int64_t)((uint64_t)value << (64 - bits)) >> (64 - bits) == value;
}

static bool is_real(const struct number *number)
{
	return number->type >= SHARC_NUMBER_FLOAT;
}

/* False if the number has a fraction or is out of range. */
static bool to_integer(const struct number *number, int64_t *value)
{
	if (!is_real(number)) {
		*value = number->integer;
		return true;
	}
	if (!(number->real >= -0x1p63 && number->real < 0x1p63) ||
	    (double)(int64_t)number->real != number->real)
		return false;
	*value = (int64_t)number->real;
	return true;
}

static void *make(struct number number, sharc_heap *heap)
{
	bool minus_zero = is_real(&number) && number.real == 0 && signbit(number.real);
	struct number *object;
	int64_t whole;

	if (to_integer(&number, &whole) && fits(whole, 56) && !minus_zero)
		return sharc__tagged(SHARC_TAG_NUMBER, (uint64_t)whole << 4 | number.type);
	object = sharc__value_new(SHARC_KIND_NUMBER, 0, heap);
	if (object)
		*object = number;
	return object;
}

/* @value is of SHARC_KIND_NUMBER. */
static struct number unpack(const void *value)
{
	struct number number;

	if (!sharc__is_tagged(value))
		return *(const struct number *)value;
	number.type = sharc__payload(value) & 15;
	number.integer = (int64_t)(sharc__payload(value) << 4) >> 8;
	if (is_real(&number))
		number.real = (double)number.integer;
	return number;
}

void *sharc_int(int64_t value, sharc_heap *heap)
{
	if (fits(value, 56))
		return sharc__tagged(SHARC_TAG_NUMBER, (uint64_t)value << 4 | SHARC_NUMBER_LONG);
	return sharc_typed_int(value, SHARC_NUMBER_LONG, heap);
}

void *sharc_typed_int(int64_t value, enum sharc_number_type type, sharc_heap *heap)
{
	if ((unsigned int)type > SHARC_NUMBER_LONG)
		sharc__fail(EINVAL, "%d is not an integer type", (int)type);
	else if (!fits(value, 8u << type))
		sharc__fail(ERANGE, "%" PRId64 " does not fit the type %s", value,
			    type_names[type]);
	else
		return make((struct number){ .integer = value, .type = type }, heap);
	return NULL;
}

void *sharc_double(double value, sharc_heap *heap)
{
	return make((struct number){ .real = value, .type = SHARC_NUMBER_DOUBLE }, heap);
}

void *sharc_float(float value, sharc_heap *heap)
{
	return make((struct number){ .real = value, .type = SHARC_NUMBER_FLOAT }, heap);
}

int sharc_int_value(const void *value, int64_t *result)
{
	struct number number;

	if (sharc_kind_of(value) != SHARC_KIND_NUMBER)
		return sharc__wrong_kind(value, SHARC_KIND_NUMBER);
	number = unpack(value);
	if (!to_integer(&number, result))
		return sharc__fail(EINVAL, "%.17g is not a 64-bit integer", number.real);
	return 0;
}

int sharc_double_value(const void *value, double *result)
{
	struct number number;

	if (sharc_kind_of(value) != SHARC_KIND_NUMBER)
		return sharc__wrong_kind(value, SHARC_KIND_NUMBER);
	number = unpack(value);
	*result = is_real(&number) ? number.real : (double)number.integer;
	return 0;
}

int sharc_number_type_of(const void *value)
{
	if (sharc_kind_of(value) != SHARC_KIND_NUMBER)
		return sharc__wrong_kind(value, SHARC_KIND_NUMBER);
	return (int)unpack(value).type;
}

/* Bits that equal numbers share.  Those of whole numbers and the rest overlap. */
static uint64_t canonical(const void *value, bool *whole)
{
	struct number number = unpack(value);
	int64_t integer;

	*whole = to_integer(&number, &integer);
	return *whole ? (uint64_t)integer : sharc__canonical_double(number.real);
}

static bool number_equal(const void *a, const void *b)
{
	bool a_whole, b_whole;

	return canonical(a, &a_whole) == canonical(b, &b_whole) && a_whole == b_whole;
}

static uint64_t number_hash(const void *value)
{
	bool whole;

	return canonical(value, &whole);
}

static int number_print(const void *value, FILE *out)
{
	struct number number = unpack(value);

	if (number.type == SHARC_NUMBER_FLOAT)
		fprintf(out, "float %.9g", number.real);
	else if (is_real(&number))
		fprintf(out, "double %.17g", number.real);
	else
		fprintf(out, "%s %" PRId64, type_names[number.type], number.integer);
	return 0;
}

const struct value_ops sharc__number_ops = { number_equal, number_hash, number_print };
