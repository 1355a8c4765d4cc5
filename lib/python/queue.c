// SPDX-License-Identifier: MIT
/* sharc.Queue */
#include "module.h"

struct transfer {
	sharc_queue *queue;
	void *item;
};

static int try_send(void *context, int timeout_ms)
{
	struct transfer *transfer = context;

	return sharc_send(transfer->queue, transfer->item, timeout_ms);
}

static int try_receive(void *context, int timeout_ms)
{
	struct transfer *transfer = context;

	return sharc_receive(transfer->queue, &transfer->item, timeout_ms);
}

static PyObject *queue_send(struct object *self, PyObject *arguments, PyObject *keywords)
{
	PyObject *given, *timeout = Py_None;
	SHARC_AUTO void *item = NULL;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|O", KEYWORDS("item", "timeout"),
					 &given, &timeout) ||
	    to_sharc(self->heap, given, &item) ||
	    wait_for(try_send, &(struct transfer){ self->pointer, item }, timeout))
		return NULL;
	Py_RETURN_NONE;
}

static int receive(struct object *self, PyObject *arguments, PyObject *keywords, void **item)
{
	struct transfer transfer = { .queue = self->pointer };
	PyObject *timeout = Py_None;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O", KEYWORDS("timeout"),
					 &timeout) ||
	    wait_for(try_receive, &transfer, timeout))
		return -1;
	*item = transfer.item;
	return 0;
}

static PyObject *queue_receive(struct object *self, PyObject *arguments, PyObject *keywords)
{
	void *item;

	return receive(self, arguments, keywords, &item) ? NULL : from_sharc(self->heap, item);
}

/* A converted value has lost its identity, so a receipt stands for the item itself. */
static PyObject *queue_take(struct object *self, PyObject *arguments, PyObject *keywords)
{
	SHARC_AUTO void *item = NULL;
	PyObject *receipt;
	int attempt;

	if (receive(self, arguments, keywords, &item))
		return NULL;
	receipt = wrap(&object_type, self->heap, item);
	if (!receipt)
		return NULL;
	attempt = sharc_attempt(self->pointer, item);
	return Py_BuildValue("(NNi)", from_sharc(self->heap, sharc_retain(item)), receipt,
			     attempt < 0 ? 1 : attempt);
}

static PyObject *queue_acknowledge(struct object *self, PyObject *receipt)
{
	if (!PyObject_TypeCheck(receipt, &object_type))
		return PyErr_Format(PyExc_TypeError, "acknowledge() wants the receipt from take()");
	return result_of(sharc_acknowledge(self->pointer, pointer_of(receipt)));
}

static PyObject *queue_shutdown(struct object *self, PyObject *unused)
{
	return result_of(sharc_shutdown(self->pointer));
}

static PyObject *queue_next(PyObject *self)
{
	struct transfer transfer = { .queue = pointer_of(self) };
	int result = wait_for(try_receive, &transfer, Py_None);

	if (!result)
		return from_sharc(((struct object *)self)->heap, transfer.item);
	if (result == EPIPE)
		PyErr_Clear();
	return NULL;
}

static PyObject *queue_backlog(PyObject *self, void *unused)
{
	return PyLong_FromSize_t(sharc_backlog(pointer_of(self)));
}

static PyMethodDef queue_methods[] = {
	METHOD("send", queue_send, WITH_KEYWORDS, "Put an item in, waiting for room."),
	METHOD("receive", queue_receive, WITH_KEYWORDS, "Take the oldest item, waiting for one."),
	METHOD("take", queue_take, WITH_KEYWORDS,
	       "Receive from a work queue: (item, receipt, attempt)."),
	METHOD("acknowledge", queue_acknowledge, METH_O, "Say that the item of a receipt is done."),
	METHOD("shutdown", queue_shutdown, METH_NOARGS,
	       "End the sending; receivers drain the rest."),
	{ 0 },
};

PyTypeObject queue_type = {
	TYPE("Queue", struct object),
	.tp_doc = "A bounded queue between processes.  Iterating receives until it is shut down.",
	.tp_base = &object_type,
	.tp_iter = PyObject_SelfIter,
	.tp_iternext = queue_next,
	.tp_methods = queue_methods,
	.tp_getset = (PyGetSetDef[]){ { "backlog", .get = queue_backlog }, { 0 } },
};
