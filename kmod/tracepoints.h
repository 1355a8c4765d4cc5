/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tracepoints.  A heap is named by its serial number, and an object by its offset. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sharc

#if !defined(SHARC_TRACEPOINTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define SHARC_TRACEPOINTS_H

#include <linux/tracepoint.h>

/* clang-format off */
TRACE_EVENT(sharc_command,
	    TP_PROTO(u64 heap, const char *name, u64 object, int result),
	    TP_ARGS(heap, name, object, result),
	    TP_STRUCT__entry(__field(u64, heap)
			     __array(char, name, 16)
			     __field(u64, object)
			     __field(int, result)),
	    TP_fast_assign(__entry->heap = heap;
			   strscpy_pad(__entry->name, name, sizeof(__entry->name));
			   __entry->object = object;
			   __entry->result = result;),
	    TP_printk("heap=%llu op=%s object=0x%llx result=%d",
		      __entry->heap, __entry->name, __entry->object, __entry->result)
);

DECLARE_EVENT_CLASS(sharc_step,
		    TP_PROTO(u64 heap, u64 object, u64 value),
		    TP_ARGS(heap, object, value),
		    TP_STRUCT__entry(__field(u64, heap)
				     __field(u64, object)
				     __field(u64, value)),
		    TP_fast_assign(__entry->heap = heap;
				   __entry->object = object;
				   __entry->value = value;),
		    TP_printk("heap=%llu object=0x%llx value=0x%llx",
			      __entry->heap, __entry->object, __entry->value)
);

#define SHARC_STEP(name) \
	DEFINE_EVENT(sharc_step, name, TP_PROTO(u64 heap, u64 object, u64 value), \
		     TP_ARGS(heap, object, value))

SHARC_STEP(sharc_reap);
SHARC_STEP(sharc_misuse);
SHARC_STEP(sharc_spill);
SHARC_STEP(sharc_borrow);
SHARC_STEP(sharc_weak_register);
SHARC_STEP(sharc_weak_clear);
SHARC_STEP(sharc_free);
SHARC_STEP(sharc_repair);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE tracepoints
#include <trace/define_trace.h>
