// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One name is one heap, even to a process that cannot see the device.  For as long as a heap
 * has its name, the module binds the address at which a keeper of that name would listen.
 * Only one of the two can.  The module does not listen, so nothing ever reaches its socket.
 */
#include <linux/cred.h>
#include <linux/net.h>
#include <linux/slab.h>
#include <linux/un.h>
#include <net/sock.h>

#include "core/address.h"
#include "module.h"

/* Shared by a heap that is ending and its successor, and by users whose namespaces give one uid. */
struct address {
	struct list_head node;
	unsigned int heaps;
	struct socket *socket;
	struct sockaddr_un name;
};

static DEFINE_MUTEX(addresses_lock);
static LIST_HEAD(addresses);

static void address_free(struct address *address)
{
	sock_release(address->socket);
	kfree(address);
}

/* Where a security module forbids Unix sockets, a heap goes without. */
static struct address *failure(int error)
{
	if (error == -EACCES || error == -EPERM || error == -EAFNOSUPPORT)
		return NULL;
	return ERR_PTR(error == -EADDRINUSE ? error : -ENOMEM);
}

/* Gives @fresh, or an equal one that is bound already, or a failure(). */
static struct address *find_or_bind(struct address *fresh, int length)
{
	struct address *address;
	int error;

	list_for_each_entry(address, &addresses, node)
		if (!memcmp(&address->name, &fresh->name, sizeof(fresh->name)) &&
		    net_eq(sock_net(address->socket->sk), sock_net(fresh->socket->sk)))
			return address;
	error = kernel_bind(fresh->socket, (void *)&fresh->name, length);
	if (error)
		return failure(error);
	list_add(&fresh->node, &addresses);
	return fresh;
}

struct address *address_get(kuid_t uid, const char *name)
{
	struct address *fresh = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT), *address;
	int length = offsetof(struct sockaddr_un, sun_path), error;

	if (!fresh)
		return ERR_PTR(-ENOMEM);
	fresh->name.sun_family = AF_UNIX;
	length +=
		name_address(fresh->name.sun_path, from_kuid_munged(current_user_ns(), uid), name);
	error = sock_create(AF_UNIX, SOCK_SEQPACKET, 0, &fresh->socket);
	if (error) {
		kfree(fresh);
		return failure(error);
	}
	mutex_lock(&addresses_lock);
	address = find_or_bind(fresh, length);
	if (!IS_ERR_OR_NULL(address))
		address->heaps++;
	mutex_unlock(&addresses_lock);
	if (address != fresh)
		address_free(fresh);
	return address;
}

void address_put(struct address *address)
{
	if (!address)
		return;
	mutex_lock(&addresses_lock);
	if (!--address->heaps) {
		list_del(&address->node);
		address_free(address);
	}
	mutex_unlock(&addresses_lock);
}
