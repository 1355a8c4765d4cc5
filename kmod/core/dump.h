/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap as text. */
#ifndef SHARC_CORE_DUMP_H
#define SHARC_CORE_DUMP_H

#include "core.h"

int op_dump(struct core_request *request);

#endif
