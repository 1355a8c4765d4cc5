// SPDX-License-Identifier: MIT
/* `sharc load` while the module is loaded.  tests/guest/refusals has what needs it not to be. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "suite.h"

#define BUILD_ID_NOTE "/sys/module/sharc/notes/.note.gnu.build-id"

static char *load(int status, const char *file)
{
	return shell(status, text("'%s' load '%s'", built("bin/sharc"), file));
}

/* A copy of the loaded module, under its name, with one bit changed at the end of @part. */
static char *changed_copy(const void *part, size_t size)
{
	char *path = text("%s/sharc.ko", suite.directory), *bytes, *found;
	struct stat status;
	int fd;

	shell(0, text("cp '%s' '%s'", built("sharc.ko"), path));
	fd = open(path, O_RDWR | O_CLOEXEC);
	assert_return_code(fstat(fd, &status), errno);
	bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(bytes, MAP_FAILED);
	found = must(memmem(bytes, status.st_size, part, size));
	found[size - 1] ^= 1;
	munmap(bytes, status.st_size);
	close(fd);
	return path;
}

TEST(load_accepts_the_module_that_is_loaded, .host = "module", .once = true, .no_heap = true)
{
	assert_string_equal(load(0, built("sharc.ko")), "");
	assert_string_equal(shell(0, text("'%s' load", built("bin/sharc"))), "");
}

TEST(load_refuses_what_is_not_the_module, .host = "module", .once = true, .no_heap = true)
{
	char *junk = text("%s/sharc.ko", suite.directory);

	assert_contains(load(1, junk), "No such file");
	shell(0, text("touch '%s'", junk));
	assert_contains(load(1, junk), "not the sharc module");
	shell(0, text("seq 1000 >'%s'", junk));
	assert_contains(load(1, junk), "not the sharc module");
	assert_contains(load(1, changed_copy("name=sharc", 10)), "not the sharc module");
}

TEST(load_says_that_another_build_is_loaded, .host = "module", .once = true, .no_heap = true)
{
	int fd = open(BUILD_ID_NOTE, O_RDONLY | O_CLOEXEC);
	char note[64];
	ssize_t size = read(fd, note, sizeof(note));

	assert_return_code(size, errno);
	close(fd);
	assert_contains(load(1, changed_copy(note, size)), "another build");
}
