// SPDX-License-Identifier: MIT
/* Getting a host to work on this machine: load and doctor. */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libkmod.h>
#include <sys/resource.h>
#include <unistd.h>

#include "output.h"

#define LOADED "/sys/module/sharc"
#define NEEDS_SIGNATURE "it must be signed with a key that the kernel trusts; see mokutil(1)"

/* @file may be NULL, for the module that is installed for this kernel. */
static int find_module(struct kmod_ctx *context, const char *file, struct kmod_module **module)
{
	struct kmod_list *found = NULL;
	int error;

	if (!context)
		return -ENOMEM;
	if (file)
		return kmod_module_new_from_path(context, file, module);
	error = kmod_module_new_from_lookup(context, "sharc", &found);
	if (error || !found)
		return error ?: -ENOENT;
	*module = kmod_module_get_module(found);
	kmod_module_unref_list(found);
	return 0;
}

/* A short file of /proc or /sys, or nothing if it cannot be read. */
static const char *setting(const char *path)
{
	g_autofree char *value = NULL;

	return g_file_get_contents(path, &value, NULL, NULL) ? text("%s", value) : "";
}

/* The kernel gives EPERM for each of these. */
static const char *why_forbidden(void)
{
	const char *lockdown = setting("/sys/kernel/security/lockdown");

	if (*setting("/proc/sys/kernel/modules_disabled") == '1')
		return "kernel.modules_disabled is set, and stays so until a reboot";
	if (geteuid())
		return "that needs root";
	if (*lockdown && !strstr(lockdown, "[none]"))
		return "the kernel is locked down, as under Secure Boot, so " NEEDS_SIGNATURE;
	return "a container, a security policy or a locked-down kernel forbids it, even to root";
}

static const char *load_failure(int error)
{
	switch (-error) {
	case EPERM:
		return why_forbidden();
	case EKEYREJECTED:
	case ENOKEY:
		return NEEDS_SIGNATURE;
	case ENOEXEC:
		return "it was built for another kernel";
	default:
		return g_strerror(-error);
	}
}

/* By what is in it, since libkmod names a module after its file. */
static bool is_sharc(const struct kmod_module *module)
{
	struct kmod_list *info = NULL, *node;
	bool found = false;

	kmod_module_get_info(module, &info);
	kmod_list_foreach(node, info) found |= !strcmp(kmod_module_info_get_key(node), "name") &&
					       !strcmp(kmod_module_info_get_value(node), "sharc");
	kmod_module_info_free_list(info);
	return found;
}

/* False if none is loaded, or if either has no build ID to tell by. */
static bool another_build_is_loaded(const char *file)
{
	g_autofree char *note = NULL;
	const void *id;
	bool differs;
	ssize_t size;
	gsize length;
	Elf *elf;
	int fd;

	if (!g_file_get_contents(LOADED "/notes/.note.gnu.build-id", &note, &length, NULL))
		return false;
	fd = open(file, O_RDONLY | O_CLOEXEC);
	elf_version(EV_CURRENT);
	elf = dwelf_elf_begin(fd);
	size = dwelf_elf_gnu_build_id(elf, &id);
	differs = size > 0 && !memmem(note, length, id, size);
	elf_end(elf);
	close(fd);
	return differs;
}

/* With a module of its name loaded, libkmod would succeed without a look at the file. */
static void check_file(const char *file, const struct kmod_module *module)
{
	if (access(file, R_OK))
		die(1, "cannot load %s: %s", escaped(file), g_strerror(errno));
	if (!is_sharc(module))
		die(1, "cannot load %s: it is not the sharc module", escaped(file));
	if (another_build_is_loaded(file))
		die(1, "cannot load %s: another build is loaded; run 'rmmod sharc' first",
		    escaped(file));
}

int command_load(char **arguments)
{
	struct kmod_ctx *context = kmod_new(NULL, NULL);
	struct kmod_module *module;
	int error = find_module(context, arguments[0], &module);

	if (error && arguments[0])
		die(1, "cannot load %s: %s", escaped(arguments[0]), g_strerror(-error));
	if (error && access(LOADED, F_OK))
		die(1,
		    "no sharc module is installed for this kernel; install sharc-dkms, or give a file");
	if (arguments[0])
		check_file(arguments[0], module);
	if (!error) {
		error = kmod_module_probe_insert_module(module, 0, NULL, NULL, NULL, NULL);
		kmod_module_unref(module);
		if (error)
			die(1, "cannot load the module: %s", load_failure(error));
	}
	kmod_unref(context);
	if (options.json)
		fact("device", TEXT, T(SHARC_DEVICE));
	return 0;
}

static bool module_is_installed(void)
{
	struct kmod_ctx *context = kmod_new(NULL, NULL);
	struct kmod_module *module = NULL;
	bool found = !find_module(context, NULL, &module);

	kmod_module_unref(module);
	kmod_unref(context);
	return found;
}

static void examine_module(void)
{
	bool loaded = !access(LOADED, F_OK);
	const char *state, *fix = NULL;

	if (!access(SHARC_DEVICE, R_OK | W_OK)) {
		state = SHARC_DEVICE " is there, and open to this user";
	} else if (errno != ENOENT) {
		state = SHARC_DEVICE " is closed to this user";
		fix = "sudo usermod -aG $(stat -c %G " SHARC_DEVICE ") $USER";
	} else if (loaded) {
		state = "loaded, but this container or root has no " SHARC_DEVICE;
		fix = "sudo mknod -m 666 " SHARC_DEVICE " c $(tr : ' ' </sys/class/misc/sharc/dev)";
	} else if (module_is_installed()) {
		state = "installed, but not loaded";
		fix = "sudo sharc load";
	} else {
		state = "not installed for this kernel";
		fix = "make module && sudo sharc load build/module/host/sharc.ko";
	}
	ROW(T("module"), T(state), T(fix));
}

static void examine_keeper(void)
{
	const char *program = sharc__keeper_program();

	if (!access(program, X_OK))
		ROW(T("keeper"), T(program), T(NULL));
	else
		ROW(T("keeper"), T(text("%s: %s", program, g_strerror(errno))),
		    T(g_getenv("SHARC_KEEPER") ? "unset SHARC_KEEPER" : "sudo make install"));
}

static void examine_limits(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		ROW(T("address space"),
		    T(text("limited to %s; a heap needs a little over twice its max_bytes",
			   human_bytes(limit.rlim_cur))),
		    T("ulimit -v unlimited"));
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_max != RLIM_INFINITY)
		ROW(T("file size"),
		    T(text("limited to %s; a keeper needs a little over twice a heap's max_bytes",
			   human_bytes(limit.rlim_max))),
		    T("ulimit -H -f unlimited"));
}

static const char *reason_for(const char *host)
{
	const char *chosen = g_getenv("SHARC_HOST");

	if (chosen && *chosen)
		return text("SHARC_HOST is %s", chosen);
	if (host && !strcmp(host, "module"))
		return "the module is loaded";
	return access(SHARC_DEVICE, F_OK) ? "there is no " SHARC_DEVICE : SHARC_DEVICE " is there";
}

/* This program has the library built in.  Others load the one in ../lib, and start its keeper. */
static void prefer_nearby_keeper(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *nearby =
		self ? g_canonicalize_filename("../../lib/sharc/sharc-keeper", self) : NULL;

	if (nearby && !access(nearby, X_OK))
		g_setenv("SHARC_KEEPER", nearby, false);
}

/* The proof is a heap, and an object in it. */
int command_doctor(char **arguments)
{
	const char *host = NULL, *problem = NULL;
	sharc_heap *heap = NULL;

	prefer_nearby_keeper();
	if (sharc_open(NULL, 0, NULL, &heap) || !sharc_alloc(heap, 1, 0) || sharc_check(heap))
		problem = text("%s", sharc_error());
	if (heap)
		host = sharc_heap_host(heap);
	sharc_close(heap);
	fact("host", TEXT, T(host));
	fact("because", TEXT, T(reason_for(host)));
	fact("problem", TEXT, T(problem || options.json ? problem : "none: a test heap works"));
	TABLE("parts", NULL, { "part", TEXT }, { "state", TEXT }, { "to_change_it", TEXT });
	examine_module();
	examine_keeper();
	examine_limits();
	if (problem && g_getenv("SHARC_HOST"))
		ROW(T("SHARC_HOST"), T(g_getenv("SHARC_HOST")), T("unset SHARC_HOST"));
	table_end();
	return !!problem;
}
