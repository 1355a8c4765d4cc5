/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The clients of a heap. */
#ifndef SHARC_CORE_CLIENT_H
#define SHARC_CORE_CLIENT_H

#include "core.h"

/* The client with the lowest number above @id, or NULL. */
struct client *client_after(struct heap *heap, u64 id);
/* Lets clients see that what it owed to their work queues is up for taking. */
void client_announce_end(struct client *client);
void client_remove(struct client *client);
/* The same for one that the host has not been given yet. */
void client_unlink(struct client *client);
/* Takes over @object if it is dying in the hands of @client, or private to it. */
void client_take_over(struct client *client, u64 object, bool private_too);

#endif
