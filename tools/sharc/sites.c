// SPDX-License-Identifier: MIT
/* The call sites that processes record under SHARC_TRACE, as functions and lines. */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <unistd.h>

#include "output.h"
#include "snapshot.h"

#define MAX_SITES 4096 /* of one object, since the list is another process's to damage */
#define MAX_DEPTH 64 /* and so is the tree */

const char *const trace_kind_names[TRACE_KINDS] = { "allocate", "retain", "release" };

struct site {
	struct trace_site raw;
	const char *function, *line, *callers;
};

/* The process's trace file for this heap, or -1. */
static int open_trace(const struct snapshot *snapshot, const struct process *process)
{
	const char *wanted = text("/memfd:" TRACE_FILE_NAME " ", snapshot->config.identity);
	const char *directory = text("/proc/%u/fd", process->pid), *name;
	g_autoptr(GDir) fds = g_dir_open(directory, 0, NULL);

	while (fds && (name = g_dir_read_name(fds))) {
		g_autofree char *path = g_build_filename(directory, name, NULL);
		g_autofree char *target = g_file_read_link(path, NULL);

		if (target && g_str_has_prefix(target, wanted))
			return open(path, O_RDONLY | O_CLOEXEC);
	}
	return -1;
}

static bool read_at(int fd, void *data, size_t size, uint64_t offset)
{
	return pread(fd, data, size, offset) == (ssize_t)size;
}

static bool read_cell(int fd, uint32_t index, void *data, size_t size)
{
	return read_at(fd, data, size,
		       offsetof(struct trace_file, cells) + index * sizeof(union trace_cell));
}

/* The first of the sites of the object at @at, or 0. */
static uint32_t latest_site(int fd, uint64_t at)
{
	struct trace_object object;
	uint32_t index = 0;

	for (int depth = 0; depth < MAX_DEPTH && read_cell(fd, index, &object, sizeof(object));
	     depth++) {
		if (object.offset == at)
			return object.latest;
		index = object.below[trace_branch(at, depth)];
		if (!index)
			break;
	}
	return 0;
}

unsigned int count_traced(const struct snapshot *snapshot, uint64_t totals[TRACE_KINDS])
{
	unsigned int traced = 0;

	EACH(process, snapshot->processes) {
		int fd = open_trace(snapshot, process);
		uint64_t counts[TRACE_KINDS];

		if (fd < 0)
			continue;
		if (read_at(fd, counts, sizeof(counts), offsetof(struct trace_file, counts)))
			for (int kind = 0; kind < TRACE_KINDS; kind++)
				totals[kind] += counts[kind];
		traced++;
		close(fd);
	}
	return traced;
}

/* Local files only: the standard search would also ask a debuginfod server. */
static Dwfl *begin_lookup(void)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_linux_proc_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};

	g_unsetenv("DEBUGINFOD_URLS");
	return dwfl_begin(&callbacks);
}

static const char *function_at(Dwfl *dwfl, uint64_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
	const char *name = module ? dwfl_module_addrname(module, address) : NULL;

	return name ? text("%s", name) : text("0x%" PRIx64, address);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
	return number;
}

/* Code that comes from <sharc/inline.h> counts as the line that called it. */
static const char *own_line(Dwarf_Die *unit, Dwarf_Addr address, const char *file, int line)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	Dwarf_Files *files;
	int count = 0;

	/* The first list goes on with the scopes of an inlined function's definition. */
	if (dwarf_getscopes(unit, address, &innermost) > 0 &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		count = dwarf_getscopes_die(innermost, &scopes);
	for (int i = 0; i < count && file && g_str_has_suffix(file, "sharc/inline.h"); i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		line = (int)number_of(&scopes[i], DW_AT_call_line);
	}
	free(innermost);
	free(scopes);
	return file ? text("%s:%d", file, line) : NULL;
}

/* Through each unit, since clang writes no index of their addresses. */
static const char *line_at(Dwfl *dwfl, uint64_t address)
{
	Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
	Dwarf_Die *unit = NULL;
	Dwarf_Addr bias;

	while (module && (unit = dwfl_module_nextcu(module, unit, &bias))) {
		Dwarf_Line *line = dwarf_haspc(unit, address - bias) > 0 ?
					   dwarf_getsrc_die(unit, address - bias) :
					   NULL;
		int number;

		if (line && !dwarf_lineno(line, &number))
			return own_line(unit, address - bias, dwarf_linesrc(line, NULL, NULL),
					number);
	}
	return NULL;
}

static void resolve(Dwfl *dwfl, struct site *site)
{
	const char *functions[TRACE_FRAMES] = { "?" };
	g_autoptr(GString) callers = g_string_new("");
	int count = 0, first = 0;

	/* A return address is one past the call. */
	for (; count < TRACE_FRAMES && site->raw.frames[count]; count++) {
		functions[count] = function_at(dwfl, site->raw.frames[count] - 1);
		if (g_str_has_prefix(functions[count], "sharc_") ||
		    g_str_has_prefix(functions[count], "objc_"))
			first = count + 1;
	}
	first = first < count ? first : 0;
	site->function = functions[first];
	site->line = line_at(dwfl, site->raw.frames[first] - 1);
	for (int i = first + 1; i < count && strcmp(functions[i - 1], "main"); i++)
		g_string_append_printf(callers, "%s%s", callers->len ? " < " : "", functions[i]);
	site->callers = callers->len ? text("%s", callers->str) : NULL;
}

static int64_t change_of(const struct site *site)
{
	return site->raw.kind == TRACE_RELEASE ? -site->raw.count : site->raw.count;
}

typedef LIST(struct site) site_list;

static int64_t balance_of(const site_list *sites, const char *function)
{
	int64_t balance = 0;

	EACH(site, *sites)
		balance += strcmp(site->function, function) ? 0 : change_of(site);
	return balance;
}

/*
 * A function's releases pay for its own retains first.  What is left pays for the
 * oldest of the others, as when a caller releases what it was given.
 */
static void report_object(Dwfl *dwfl, int fd, const struct process *process, uint64_t at)
{
	site_list sites = { 0 };
	int64_t credit = 0;
	struct site site;

	for (uint32_t index = latest_site(fd, at); index && sites.count < MAX_SITES;
	     index = site.raw.next) {
		if (!read_cell(fd, index, &site.raw, sizeof(site.raw)))
			break;
		resolve(dwfl, &site);
		*APPEND(sites) = site;
	}
	EACH(each, sites)
		credit -= balance_of(&sites, each->function) < 0 ? change_of(each) : 0;
	for (uint32_t i = sites.count; i--;) {
		int64_t owed =
			MIN(change_of(&sites.at[i]), balance_of(&sites, sites.at[i].function));

		site = sites.at[i];
		credit -= MAX(owed, 0);
		ROW(N(process->pid), N(at), T(trace_kind_names[site.raw.kind % TRACE_KINDS]),
		    N(change_of(&site)), T(site.function), T(site.line), T(site.callers),
		    T(owed > 0 && credit < 0 ? "unbalanced" : NULL));
	}
	g_free(sites.at);
}

static bool report_process(const struct snapshot *snapshot, uint32_t process,
			   const uint32_t *objects, size_t count)
{
	int fd = open_trace(snapshot, &snapshot->processes.at[process]);
	Dwfl *dwfl;

	if (fd < 0)
		return false;
	dwfl = begin_lookup();
	dwfl_linux_proc_report(dwfl, snapshot->processes.at[process].pid);
	dwfl_report_end(dwfl, NULL, NULL);
	EACH(hold, snapshot->holds)
		for (size_t i = 0; hold->process == process && i < count; i++)
			if (hold->object == objects[i])
				report_object(dwfl, fd, &snapshot->processes.at[process],
					      snapshot->objects.at[objects[i]].at);
	dwfl_end(dwfl);
	close(fd);
	return true;
}

bool report_sites(const struct snapshot *snapshot, const uint32_t *objects, size_t count)
{
	bool any = false;

	TABLE("sites", "Where the references were taken and dropped", { "pid", COUNT },
	      { "object", HEX }, { "operation", TEXT }, { "count", CHANGE }, { "function", TEXT },
	      { "line", TEXT }, { "called_from", TEXT }, { "verdict", TEXT });
	for (uint32_t process = 0; count && process < snapshot->processes.count; process++)
		any |= report_process(snapshot, process, objects, count);
	table_end();
	return any;
}

const char *resolve_report(const char *report)
{
	const char *plus = strrchr(report, '+'), *path, *line;
	uint64_t address;
	Dwfl *dwfl;

	if (!g_str_has_prefix(report, TRACE_EARLIER) || !plus)
		return report;
	report += strlen(TRACE_EARLIER);
	path = text("%.*s", (int)(plus - report), report);
	address = g_ascii_strtoull(plus + 1, NULL, 16);
	dwfl = begin_lookup();
	if (g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
	    dwfl_report_elf(dwfl, path, path, -1, 0, true)) {
		dwfl_report_end(dwfl, NULL, NULL);
		line = line_at(dwfl, address);
		report = text("%s (%s)", function_at(dwfl, address), line ?: report);
	}
	dwfl_end(dwfl);
	return text(TRACE_EARLIER "%s", report);
}
