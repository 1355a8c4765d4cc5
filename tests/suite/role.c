// SPDX-License-Identifier: MIT
/* Both hosts give one answer to a command that a session's role does not allow. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "host/wire.h"
#include "suite.h"

struct session {
	int fd;
	uint64_t token;
};

static bool on_module(void)
{
	return !strcmp(suite.host, "module");
}

/* Gives 0 or an errno.  Only OPEN has a payload here. */
static int issue(struct session *session, unsigned int op, struct sharc_cmd *cmd,
		 struct sharc_open *open)
{
	struct {
		struct wire_header header;
		struct sharc_open open;
	} packet = { .header.op = op };

	cmd->token = session->token;
	cmd->data = (uintptr_t)open;
	cmd->size = open ? sizeof(*open) : 0;
	if (on_module())
		return ioctl(session->fd, SHARC_IOCTL(op), cmd) ? errno : 0;
	packet.header.cmd = *cmd;
	if (open)
		packet.open = *open;
	assert_return_code(write(session->fd, &packet, sizeof(packet.header) + cmd->size), errno);
	assert_in_range(read(session->fd, &packet, sizeof(packet)), sizeof(packet.header),
			sizeof(packet));
	return -packet.header.error;
}

#define assert_answer(session, op, error) \
	assert_int_equal(issue(session, SHARC_OP_##op, &(struct sharc_cmd){ 0 }, NULL), error)

static int observe(struct session *session, unsigned int flags)
{
	struct sharc_cmd cmd = { .flags = SHARC_OPEN_OBSERVE | flags, .value = SHARC_ABI };
	struct sharc_open open = { 0 };
	int error;

	strcpy(open.name, suite.name);
	error = issue(session, SHARC_OP_OPEN, &cmd, &open);
	session->token = cmd.token;
	return error;
}

static struct session connect_to(const char *path, bool abstract)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	char *end = stpcpy(address.sun_path + abstract, path);

	assert_return_code(connect(fd, (struct sockaddr *)&address, end - (char *)&address), errno);
	return (struct session){ .fd = fd };
}

static struct session newcomer(void)
{
	if (on_module())
		return (struct session){ .fd = open("/dev/sharc", O_RDWR | O_CLOEXEC) };
	return connect_to(find_keeper_address(), true);
}

void divert_heap(bool diverted)
{
	struct session session = newcomer();

	assert_ok(observe(&session, 0));
	assert_ok(issue(&session, SHARC_OP_DIVERT, &(struct sharc_cmd){ .value = diverted }, NULL));
	close(session.fd);
}

static struct session guest(sharc_heap *heap)
{
	char *path = text("%s/heap", suite.directory);
	struct sharc_cmd cmd = { 0 };

	if (on_module()) {
		assert_ok(issue(&(struct session){ .fd = sharc_invite(heap) }, SHARC_OP_JOIN, &cmd,
				NULL));
		return (struct session){ .fd = (int)cmd.result };
	}
	assert_ok(sharc_expose(heap, path, SHARC_NO_GROUP));
	return connect_to(path, false);
}

static void assert_may_only_open(struct session *session)
{
	assert_answer(session, SYNC, EBADF);
	assert_answer(session, COUNT, EBADF);
	assert_answer(session, UNLINK, EBADF);
	assert_answer(session, FORK, EBADF);
	assert_answer(session, CLAIM, EINVAL);
	assert_answer(session, JOIN, EINVAL);
}

static void assert_may_only_look(struct session *session)
{
	/* It gets as far as finding no object. */
	assert_answer(session, COUNT, ESTALE);
	assert_answer(session, SYNC, EPERM);
	assert_answer(session, FORK, EPERM);
	assert_answer(session, INVITE, EPERM);
	assert_answer(session, DETACH, EPERM);
	assert_answer(session, CLAIM, EINVAL);
	assert_answer(session, JOIN, EINVAL);
}

TEST(role_of_a_newcomer_allows_only_open, .once = true)
{
	struct session session = newcomer();

	assert_may_only_open(&session);
	assert_int_equal(observe(&session, SHARC_OPEN_INVITED), ENOENT);
	assert_ok(observe(&session, 0));
}

TEST(role_of_an_observer_allows_inspection_and_unlink, .once = true)
{
	struct session session = newcomer();

	assert_ok(observe(&session, 0));
	assert_may_only_look(&session);
	assert_answer(&session, UNLINK, 0);
	assert_answer(&session, UNLINK, ENOENT);
	assert_int_equal(observe(&session, 0), EINVAL);
}

TEST(role_of_a_guest_allows_no_name, .once = true)
{
	struct session session = guest(heap);

	assert_may_only_open(&session);
	assert_int_equal(observe(&session, 0), EINVAL);
	assert_ok(observe(&session, SHARC_OPEN_INVITED));
	assert_may_only_look(&session);
	assert_answer(&session, UNLINK, EPERM);
}
