/* SPDX-License-Identifier: MIT */
/*
 * sharc: reference-counted objects shared between processes.
 *
 * Arguments are borrowed and returned objects are owned.  An int result is 0
 * or -errno; a pointer result is NULL with errno set.  Either way
 * sharc_error() names the cause.  Any void * object may be NULL or a tagged
 * value.  Every call is thread-safe and none is async-signal-safe.  Fill
 * structs with designated initializers: zero means the default.
 */
#ifndef SHARC_H
#define SHARC_H

#include <sharc/heap.h>
#include <sharc/object.h>
#include <sharc/field.h>
#include <sharc/cursor.h>
#include <sharc/name.h>
#include <sharc/queue.h>
#include <sharc/event.h>
#include <sharc/value.h>
#include <sharc/string.h>
#include <sharc/tag.h>
#include <sharc/pool.h>
#include <sharc/ownership.h>
#include <sharc/region.h>
#include <sharc/debug.h>
#include <sharc/inline.h>

#endif
