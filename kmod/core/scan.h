/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A heap as items. */
#ifndef SHARC_CORE_SCAN_H
#define SHARC_CORE_SCAN_H

#include "core.h"

int op_scan(struct core_request *request);

#endif
