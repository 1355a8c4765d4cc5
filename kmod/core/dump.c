// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A heap as text, for grep and awk: each line is a kind, a subject and key=value words. */
#include "dump.h"
#include "ledger.h"
#include "line.h"
#include "scan.h"
#include "text.h"
#include "window.h"

static void write_word(void *text, const char *key, const char *value)
{
	text_add_string(text, " ");
	text_add_string(text, key);
	text_add_string(text, "=");
	text_add_string(text, value);
}

static void write_number(void *text, const char *key, __u64 value)
{
	write_word(text, key, "");
	text_add(text, "%llu", value);
}

static void write_start(void *text, const char *kind, const char *subject)
{
	text_add_string(text, kind);
	if (subject) {
		text_add_string(text, " ");
		text_add_string(text, subject);
	}
}

size_t heap_dump(struct heap *heap, struct scan_cursor *cursor, char *bytes, size_t room)
{
	struct text text = { .bytes = bytes, .room = room };
	const struct line_writer writer = { write_start, write_word, write_number, &text };
	u64 item[SCAN_LINE_MAX / sizeof(u64)];
	struct scan scan = { heap, .lines = true, .cursor = *cursor, .bytes = (char *)item };
	u64 start = heap->probes;

	assert_held(heap, HOST_LOCK_HEAP);
	while (!scan_is_done(&scan) && room - text.length >= DUMP_LINE_MAX &&
	       !ledger_probed_enough(heap, start)) {
		scan.length = 0;
		scan_step(&scan);
		core_assert(scan.length <= sizeof(item));
		if (scan.length) {
			line_write(&writer, (struct sharc_item *)item);
			text_add_string(&text, "\n");
		}
		host_yield();
	}
	*cursor = scan.cursor;
	windows_close(heap);
	return text.length;
}

int op_dump(struct core_request *request)
{
	struct sharc_cmd *cmd = request->cmd;
	struct scan_cursor cursor = { cmd->key, cmd->object, cmd->value };

	cmd->size = heap_dump(request->heap, &cursor, request->data, cmd->size);
	cmd->key = cursor.section;
	cmd->object = cursor.major;
	cmd->value = cursor.minor;
	return 0;
}
