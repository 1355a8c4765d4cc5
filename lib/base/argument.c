// SPDX-License-Identifier: MIT
/* Checks of what callers pass. */
#include <string.h>

#include <sharc.h>

#include "base/argument.h"
#include "base/error.h"

#define RESERVED "sharc."

int sharc__copy_in(void *ours, size_t our_size, const void *theirs, size_t size, const char *what)
{
	memset(ours, 0, our_size);
	if (!theirs)
		return 0;
	memcpy(ours, theirs, size < our_size ? size : our_size);
	while (size > our_size)
		if (((const char *)theirs)[--size])
			return sharc__fail(E2BIG, "%s sets a member that sharc %s does not have",
					   what, SHARC_VERSION);
	return 0;
}

int sharc__check_name(const char *name, const char *of)
{
	if (!name || !*name)
		return sharc__fail(EILSEQ, "the name of %s is empty", of);
	if (strnlen(name, SHARC_NAME_MAX + 1) > SHARC_NAME_MAX)
		return sharc__fail(ENAMETOOLONG, "the name of %s has more than %d bytes", of,
				   SHARC_NAME_MAX);
	return 0;
}

int sharc__check_own_name(const char *name, const char *of)
{
	int error = sharc__check_name(name, of);

	if (!error && !strncmp(name, RESERVED, strlen(RESERVED)))
		return sharc__fail(EILSEQ,
				   "names that start with \"" RESERVED "\" are the library's");
	return error;
}
