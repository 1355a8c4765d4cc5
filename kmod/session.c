// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Commands, by ioctl or io_uring, and those among them that are the host's own. */
#include <linux/anon_inodes.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "module.h"
#include "tracepoints.h"

struct call {
	struct file *file;
	struct session *session;
	u32 op;
	struct sharc_cmd cmd;
	void *data;
	bool created;
	/* Gets the descriptor cmd.result, once the caller is sure to learn it. */
	struct file *given;
};

static struct session *session_create(struct file *file, enum role role)
{
	struct session *session = __seq_open_private(file, &dump_ops, sizeof(*session));

	if (!session)
		return NULL;
	mutex_init(&session->lock);
	session->role = role;
	return session;
}

int session_open(struct inode *inode, struct file *file)
{
	/* The misc driver has put the device there. */
	file->private_data = NULL;
	return session_create(file, ROLE_NEW) ? nonseekable_open(inode, file) : -ENOMEM;
}

int session_release(struct inode *inode, struct file *file)
{
	struct session *session;

	/* give_session() had no memory for it. */
	if (!file->private_data)
		return 0;
	session = session_of(file);
	if (session->process) {
		/* Without an address space, nothing else would ever end it. */
		if (!session->process->mm)
			process_end(session->process);
		process_put(session->process);
		fput(session->arena);
		fput(session->ledger);
	}
	if (session->heap)
		heap_put(session->heap);
	return seq_release_private(inode, file);
}

static void set_role(struct session *session, enum role role)
{
	lockdep_assert_held(&session->lock);
	/* Pairs with session_role(). */
	smp_store_release(&session->role, role);
}

static int find_heap(struct call *call, bool hold)
{
	struct session *session = call->session;
	kuid_t uid = call->file->f_cred->euid;
	struct sharc_cmd *cmd = &call->cmd;
	struct kernel_heap *heap;

	if (session->role == ROLE_GUEST) {
		atomic_t *holders = &session->heap->holders;

		return (hold ? atomic_inc_not_zero(holders) : atomic_read(holders)) ? 0 : -ENOENT;
	}
	if (cmd->flags & SHARC_OPEN_NEXT)
		heap = registry_next(uid, cmd->key) ?: ERR_PTR(-ENOENT);
	else
		heap = registry_open(uid, cmd->flags, call->data, hold, &call->created);
	if (IS_ERR(heap))
		return PTR_ERR(heap);
	if (cmd->flags & SHARC_OPEN_NEXT)
		cmd->key = heap->serial;
	session->heap = heap;
	session->by_name = !(cmd->flags & SHARC_OPEN_INVITED);
	return 0;
}

/* The claim comes first because any signal can fail it, and the caller then asks again. */
static int open_as_client(struct call *call)
{
	struct process *process = process_create();
	struct session *session = call->session;
	int error;

	if (!process)
		return -ENOMEM;
	error = process_claim(process, call->cmd.object);
	if (!error)
		error = find_heap(call, true) ?: process_attach(session, process, NULL);
	if (error)
		process_abandon(process);
	if (error && call->created)
		registry_abandon(session->heap);
	if (error && session->role == ROLE_NEW && session->heap) {
		heap_put(session->heap);
		session->heap = NULL;
	}
	return error;
}

static int op_open(struct call *call)
{
	bool observe = call->cmd.flags & SHARC_OPEN_OBSERVE;
	struct session *session = call->session;
	struct sharc_open *open = call->data;
	int error = heap_check_open(&call->cmd, open);

	if (!error)
		error = observe ? find_heap(call, false) : open_as_client(call);
	if (error)
		return error;
	*open = session->heap->core.config;
	open->client = observe ? 0 : session->process->core.id;
	session->token = get_random_u64();
	call->cmd.token = session->token;
	set_role(session, observe ? ROLE_OBSERVER : ROLE_CLIENT);
	return 0;
}

static int op_claim(struct call *call)
{
	struct session *session = call->session;
	int error = process_claim(session->process, call->cmd.object);

	if (error)
		return error;
	call->cmd.result = session->process->core.id;
	set_role(session, ROLE_CLIENT);
	return 0;
}

/* Makes a session on the caller's heap, and reserves a descriptor for it. */
static struct session *give_session(struct call *call, enum role role)
{
	struct file *file = anon_inode_getfile("[sharc]", &sharc_fops, NULL, O_RDWR);
	struct session *session;
	int fd;

	if (IS_ERR(file))
		return ERR_CAST(file);
	session = session_create(file, role);
	if (!session) {
		fput(file);
		return ERR_PTR(-ENOMEM);
	}
	session->heap = call->session->heap;
	kref_get(&session->heap->ref);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0) {
		fput(file);
		return ERR_PTR(fd);
	}
	call->given = file;
	call->cmd.result = fd;
	return session;
}

static int op_fork(struct call *call)
{
	struct session *child = give_session(call, ROLE_UNBORN);
	struct process *process;
	int error = -ESTALE;

	if (IS_ERR(child))
		return PTR_ERR(child);
	child->token = call->session->token;
	child->by_name = call->session->by_name;
	process = process_create();
	if (!process)
		return -ENOMEM;
	if (atomic_inc_not_zero(&child->heap->holders))
		error = process_attach(child, process, call->session->process);
	if (error)
		process_abandon(process);
	return error;
}

static int op_detach(struct session *session)
{
	WRITE_ONCE(session->process->core.left, true);
	process_end(session->process);
	/* So that a loop of opens and closes cannot outrun the freeing. */
	heap_end_if_unheld(session->heap);
	return 0;
}

static int run_in_module(struct call *call)
{
	struct session *session = call->session;

	switch (call->op) {
	case SHARC_OP_UNLINK:
		return registry_unlink(session->heap);
	case SHARC_OP_FORK:
		return op_fork(call);
	case SHARC_OP_DETACH:
		return op_detach(session);
	case SHARC_OP_INVITE:
		return PTR_ERR_OR_ZERO(give_session(call, ROLE_INVITATION));
	case SHARC_OP_EXPOSE:
		registry_expose(session->heap, call->data);
		return 0;
	case SHARC_OP_NOTIFY:
		return process_listen(session->process, call->cmd.key);
	default:
		return -EINVAL;
	}
}

static int run_in_core(struct call *call, const struct command *command)
{
	struct process *process = call->session->process;
	struct kernel_heap *heap = call->session->heap;
	bool shared = command->traits & COMMAND_SHARED;
	struct core_request request = {
		.heap = &heap->core,
		.client = process ? &process->core : NULL,
		.cmd = &call->cmd,
		.data = call->data,
	};
	int error = heap_enter(heap, shared);

	if (error)
		return error;
	error = command_run(command, &request);
	heap_leave(heap, shared);
	return error;
}

static int permit(struct call *call, const struct command *command, enum role role)
{
	struct session *session = call->session;

	return command_permit(
		command, &call->cmd,
		(struct standing){
			.role = role,
			.by_name = role & ROLES_OPEN && session->by_name,
			.ended = role == ROLE_CLIENT && !READ_ONCE(session->process->alive),
		});
}

static int run_way_in(struct call *call, const struct command *command)
{
	int error = permit(call, command, call->session->role);

	if (error)
		return error;
	if (call->op == SHARC_OP_JOIN)
		return PTR_ERR_OR_ZERO(give_session(call, ROLE_GUEST));
	return call->op == SHARC_OP_OPEN ? op_open(call) : op_claim(call);
}

static int run(struct call *call, const struct command *command)
{
	struct session *session = call->session;
	enum role role = session_role(session);
	int error;

	if (command_is_way_in(command)) {
		if (mutex_lock_killable(&session->lock))
			return -EINTR;
		error = run_way_in(call, command);
		mutex_unlock(&session->lock);
		return error;
	}
	/* A descriptor can be reused or passed on, so see that this is the caller's own session. */
	if (role & ROLES_OPEN && call->cmd.token != session->token)
		return -EBADF;
	error = permit(call, command, role);
	if (error)
		return error;
	if (role == ROLE_CLIENT && session->process->mm != current->mm)
		return -EPERM;

	error = command->run ? run_in_core(call, command) : run_in_module(call);
	trace_sharc_command(session->heap->serial, command->name, call->cmd.object, error);
	return error;
}

static int run_with_data(struct call *call, const struct command *command)
{
	void __user *user_data = u64_to_user_ptr(call->cmd.data);
	u64 small[8] = {};
	int error;

	call->data = call->cmd.size <= sizeof(small) ? small :
						       kvzalloc(call->cmd.size, GFP_KERNEL_ACCOUNT);
	if (!call->data)
		return -ENOMEM;
	if (command->traits & COMMAND_IN && copy_from_user(call->data, user_data, call->cmd.size))
		error = -EFAULT;
	else
		error = run(call, command);
	if (!error && command->traits & COMMAND_OUT &&
	    copy_to_user(user_data, call->data, call->cmd.size))
		error = -EFAULT;
	if (call->data != small)
		kvfree(call->data);
	call->data = NULL;
	return error;
}

static const struct command *command_of(unsigned int number)
{
	return number == SHARC_IOCTL(_IOC_NR(number)) ? command_find(_IOC_NR(number)) : NULL;
}

long session_ioctl(struct file *file, unsigned int number, unsigned long argument)
{
	struct call call = { .file = file, .session = session_of(file), .op = _IOC_NR(number) };
	const struct command *command = command_of(number);
	void __user *user_cmd = (void __user *)argument;
	int error;

	if (!command)
		return -ENOTTY;
	if (copy_from_user(&call.cmd, user_cmd, sizeof(call.cmd)))
		return -EFAULT;
	error = command_check(command, &call.cmd);
	if (!error)
		error = command->max_size ? run_with_data(&call, command) : run(&call, command);
	if (!error && copy_to_user(user_cmd, &call.cmd, sizeof(call.cmd)))
		error = -EFAULT;
	if (call.given && error) {
		put_unused_fd(call.cmd.result);
		fput(call.given);
	} else if (call.given) {
		fd_install(call.cmd.result, call.given);
	}
	return error;
}

/*
 * The SQE has the ioctl's number in cmd_op, and its argument in the first word
 * of cmd.  Commands never wait for a client, so they run where they are issued.
 */
int session_uring_cmd(struct io_uring_cmd *uring, unsigned int issue_flags)
{
	const struct command *command = command_of(uring->cmd_op);

	/* The host's own commands are about the calling task, and that may be a worker here. */
	if (!command || !command->run)
		return -ENOTTY;
	return session_ioctl(uring->file, uring->cmd_op, uring_argument(uring));
}
