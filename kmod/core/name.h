/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Names, associations and ids. */
#ifndef SHARC_CORE_NAME_H
#define SHARC_CORE_NAME_H

#include "core.h"

int op_publish(struct core_request *request);
int op_lookup(struct core_request *request);
int op_associate(struct core_request *request);
int op_associated(struct core_request *request);
int op_dissociate(struct core_request *request);
int op_id(struct core_request *request);
int op_resolve(struct core_request *request);

#endif
