// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The one table of commands that every host serves. */
#include "check.h"
#include "class.h"
#include "count.h"
#include "due.h"
#include "dump.h"
#include "grant.h"
#include "ledger.h"
#include "log.h"
#include "name.h"
#include "reap.h"
#include "scan.h"
#include "settle.h"
#include "stats.h"
#include "trim.h"
#include "watch.h"
#include "window.h"

#define OPEN_FLAGS                                                                       \
	(SHARC_OPEN_CREATE | SHARC_OPEN_EXCL | SHARC_OPEN_PERSIST | SHARC_OPEN_OBSERVE | \
	 SHARC_OPEN_NEXT | SHARC_OPEN_ALWAYS_CAS | SHARC_OPEN_INVITED | SHARC_OPEN_YIELD)
#define ASSOC_FLAGS (SHARC_BIND_UNOWNED | SHARC_BIND_SYSTEM | SHARC_BIND_USER)
#define WATCH_FLAGS                                                                     \
	(SHARC_WATCH_DEATH | SHARC_WATCH_NAME | SHARC_WATCH_WORD | SHARC_WATCH_CANCEL | \
	 SHARC_WATCH_SOON)

#define PAYLOAD(least, most) .min_size = (least), .max_size = (most)
#define PAYLOAD_OF(type) PAYLOAD(sizeof(type), sizeof(type))
#define PAYLOAD_NAME PAYLOAD(1, SHARC_NAME_SIZE - 1)

/* clang-format off */
static const struct command commands[SHARC_OPS] = {
	[SHARC_OP_OPEN] = { "open", ROLE_NEW | ROLE_GUEST, .traits = COMMAND_IN | COMMAND_OUT,
			    .flags = OPEN_FLAGS, PAYLOAD_OF(struct sharc_open) },
	[SHARC_OP_UNLINK] = { "unlink", ROLES_OPEN, .traits = COMMAND_NAMED },
	[SHARC_OP_FORK] = { "fork", .roles = ROLE_CLIENT },
	[SHARC_OP_CLAIM] = { "claim", .roles = ROLE_UNBORN },
	[SHARC_OP_DETACH] = { "detach", .roles = ROLE_CLIENT },
	[SHARC_OP_INVITE] = { "invite", .roles = ROLE_CLIENT },
	[SHARC_OP_JOIN] = { "join", .roles = ROLE_INVITATION },
	[SHARC_OP_EXPOSE] = { "expose", ROLE_CLIENT, .traits = COMMAND_OUT,
			      PAYLOAD(SHARC_SECRET_SIZE, SHARC_SECRET_SIZE) },
	[SHARC_OP_NOTIFY] = { "notify", .roles = ROLE_CLIENT },

	[SHARC_OP_DROP] = { "drop", ROLE_CLIENT, .run = op_drop },
	[SHARC_OP_FLUSH] = { "flush", ROLE_CLIENT, op_flush, COMMAND_THREAD,
			     .flags = SHARC_FLUSH_LATER },
	[SHARC_OP_SYNC] = { "sync", ROLE_CLIENT, .run = op_sync },
	[SHARC_OP_WAIT] = { "wait", ROLE_CLIENT, .run = op_wait },
	[SHARC_OP_ADOPT] = { "adopt", ROLE_CLIENT, op_adopt, COMMAND_OUT,
			     PAYLOAD(8, 8 * SHARC_ADOPT_BATCH) },

	[SHARC_OP_CLASS] = { "class", ROLE_CLIENT, op_class, COMMAND_IN,
			     PAYLOAD(sizeof(struct sharc_class_def), SHARC_DATA_MAX) },
	[SHARC_OP_FINALIZER] = { "finalizer", ROLE_CLIENT, .run = op_finalizer },
	[SHARC_OP_PAGES] = { "pages", ROLE_CLIENT, .run = op_pages },
	[SHARC_OP_LARGE] = { "large", ROLE_CLIENT, op_large, .traits = COMMAND_THREAD },
	[SHARC_OP_TRIM] = { "trim", ROLE_CLIENT, .run = op_trim },

	[SHARC_OP_SPILL] = { "spill", ROLE_CLIENT, op_spill, .traits = COMMAND_SHARED },
	[SHARC_OP_BORROW] = { "borrow", ROLE_CLIENT, op_borrow, .traits = COMMAND_SHARED },
	[SHARC_OP_RAW] = { "raw", ROLE_CLIENT, op_raw, COMMAND_SHARED,
			   .flags = SHARC_RAW_SHARE | SHARC_RAW_TRY },
	[SHARC_OP_COUNT] = { "count", ROLES_OPEN, .run = op_count },

	[SHARC_OP_PUBLISH] = { "publish", ROLE_CLIENT, op_publish, COMMAND_IN | COMMAND_THREAD,
			       SHARC_BIND_WEAK | SHARC_BIND_EXCL, PAYLOAD_NAME },
	[SHARC_OP_LOOKUP] = { "lookup", ROLE_CLIENT, op_lookup, COMMAND_IN | COMMAND_THREAD,
			      PAYLOAD_NAME },
	[SHARC_OP_ASSOCIATE] = { "associate", ROLE_CLIENT, op_associate, COMMAND_THREAD,
				 .flags = ASSOC_FLAGS },
	[SHARC_OP_ASSOCIATED] = { "associated", ROLE_CLIENT, op_associated,
				  .traits = COMMAND_THREAD },
	[SHARC_OP_DISSOCIATE] = { "dissociate", ROLE_CLIENT, op_dissociate, COMMAND_THREAD,
				  .flags = SHARC_BIND_SYSTEM },
	[SHARC_OP_ID] = { "id", ROLE_CLIENT, .run = op_id },
	[SHARC_OP_RESOLVE] = { "resolve", ROLE_CLIENT, op_resolve, .traits = COMMAND_THREAD },

	[SHARC_OP_WATCH] = { "watch", ROLE_CLIENT, op_watch, COMMAND_IN, WATCH_FLAGS,
			     PAYLOAD(0, SHARC_NAME_SIZE - 1) },
	[SHARC_OP_SIGNAL] = { "signal", ROLE_CLIENT, .run = op_signal },
	[SHARC_OP_NOTICES] = { "notices", ROLE_CLIENT, op_notices, COMMAND_OUT, PAYLOAD(8, 4096) },
	[SHARC_OP_REPORT] = { "report", ROLE_CLIENT, op_report, COMMAND_IN, PAYLOAD_NAME },

	[SHARC_OP_DIVERT] = { "divert", ROLES_OPEN, .run = op_divert },
	[SHARC_OP_STATS] = { "stats", ROLES_OPEN, op_stats, COMMAND_OUT,
			     PAYLOAD_OF(struct sharc_counters) },
	[SHARC_OP_CHECK] = { "check", ROLES_OPEN, op_check, COMMAND_OUT, PAYLOAD(64, 4096) },
	[SHARC_OP_DUMP] = { "dump", ROLES_OPEN, op_dump, COMMAND_OUT,
			    PAYLOAD(DUMP_LINE_MAX, SHARC_DATA_MAX) },
	[SHARC_OP_SCAN] = { "scan", ROLES_OPEN, op_scan, COMMAND_OUT, SHARC_SCAN_LINES,
			    PAYLOAD(SHARC_DATA_MAX, SHARC_DATA_MAX) },
	[SHARC_OP_LOG] = { "log", ROLES_OPEN, op_log, COMMAND_OUT, SHARC_LOG_TRACE,
			   PAYLOAD(sizeof(struct sharc_log_event), SHARC_DATA_MAX) },
};
/* clang-format on */

const struct command *command_find(u32 op)
{
	return op < SHARC_OPS ? &commands[op] : NULL;
}

int command_check(const struct command *command, const struct sharc_cmd *cmd)
{
	/* Another version may mean anything by the rest. */
	if (command == &commands[SHARC_OP_OPEN] && cmd->value != SHARC_ABI)
		return -EPROTO;
	if (cmd->reserved || cmd->flags & ~command->flags)
		return -EINVAL;
	if (cmd->size > command->max_size)
		return -E2BIG;
	return cmd->size < command->min_size ? -EINVAL : 0;
}

int command_permit(const struct command *command, const struct sharc_cmd *cmd,
		   struct standing standing)
{
	if (!(command->roles & standing.role)) {
		if (command_is_way_in(command))
			return -EINVAL;
		return standing.role & ROLES_OPEN ? -EPERM : -EBADF;
	}
	if (standing.ended)
		return -ESTALE;
	if (standing.role == ROLE_GUEST && !(cmd->flags & SHARC_OPEN_INVITED))
		return -EINVAL;
	return command->traits & COMMAND_NAMED && !standing.by_name ? -EPERM : 0;
}

int command_run(const struct command *command, struct core_request *request)
{
	struct heap *heap = request->heap;
	int result;

	assert_held(heap,
		    command->traits & COMMAND_SHARED ? HOST_LOCK_HEAP_SHARED : HOST_LOCK_HEAP);
	if (command->traits & COMMAND_THREAD && !record_may_exist(heap, request->cmd->thread))
		return -EINVAL;
	/* Inspection is not counted, whoever asks. */
	if (command->roles == ROLE_CLIENT) {
		/* It may have ended while it waited for the lock. */
		if (shared_load(&request->client->dead))
			return -ESTALE;
		if (command->traits & COMMAND_SHARED)
			word_add(heap, &heap->calls[command - commands], 1);
		else
			heap->calls[command - commands]++;
	}
	request->commands = commands;
	result = command->run(request);
	if (!(command->traits & COMMAND_SHARED))
		windows_close(heap);
	return result;
}
