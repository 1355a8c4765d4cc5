/* SPDX-License-Identifier: MIT */
/* The sharc tool.  It observes heaps: it holds no reference, and keeps no heap alive. */
#ifndef TOOL_H
#define TOOL_H

#include <glib.h>
#include <inttypes.h>

#include <sharc.h>
#include <uapi/layout.h>

#include "host/inspect.h"

#define EXIT_USAGE 2

extern struct options {
	gboolean json;
	gint64 count;
	double interval;
	double seconds;
	char *group;
	char *layout;
	char *obfuscator;
	char *permutation;
} options;

/* main.c */
G_GNUC_NORETURN G_GNUC_PRINTF(2, 3) void die(int status, const char *format, ...);
/* Exits with sharc_error() unless @result is 0. */
void check(int result);
/* @heap is a name, or a path if it has a '/'. */
struct link *observe(const char *heap);
/* False if the heap has ended. */
bool ask(struct link *link, unsigned int op, struct sharc_cmd *cmd);
/* Visits each item of a SHARC_OP_SCAN with @flags.  False if the heap has ended. */
bool scan(struct link *link, unsigned int flags, item_visitor *visit, void *context);
uint64_t parse_number(const char *text);

/* Each command gets its arguments, and gives the exit status. */
int command_ls(char **arguments);
int command_rm(char **arguments);
int command_check(char **arguments);
int command_dump(char **arguments);
int command_ps(char **arguments);
int command_stat(char **arguments);
int command_top(char **arguments);
int command_show(char **arguments);
int command_why(char **arguments);
int command_leaks(char **arguments);
int command_graph(char **arguments);
int command_trace(char **arguments);
int command_log(char **arguments);
int command_explain(char **arguments);
int command_load(char **arguments);
int command_doctor(char **arguments);

/* explain.c */
void explain_isa(uint64_t isa, unsigned int rc_bits);
/* A tagged value as a heap holds it, in words. */
const char *describe_tagged(uint64_t bits);

#endif
