/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Giving memory to clients. */
#ifndef SHARC_CORE_GRANT_H
#define SHARC_CORE_GRANT_H

#include "core.h"

int op_pages(struct core_request *request);
int op_large(struct core_request *request);

#endif
