/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Checking a whole heap. */
#ifndef SHARC_CORE_CHECK_H
#define SHARC_CORE_CHECK_H

#include "core.h"

int op_check(struct core_request *request);

#endif
