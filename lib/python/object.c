// SPDX-License-Identifier: MIT
/* sharc.Object, Buffer, Queue and Weak */
#include "module.h"

struct weak {
	PyObject ob_base;
	struct heap *heap;
	sharc_weak variable;
};

static void *pointer_of(PyObject *self)
{
	return ((struct object *)self)->pointer;
}

static void object_dealloc(PyObject *self)
{
	/* The child of a fork may have found the heap closed. */
	if (sharc_heap_of(pointer_of(self)))
		sharc_release(pointer_of(self));
	Py_DECREF(((struct object *)self)->heap);
	Py_TYPE(self)->tp_free(self);
}

static PyObject *object_compare(PyObject *self, PyObject *other, int how)
{
	if (!PyObject_TypeCheck(other, &object_type) || (how != Py_EQ && how != Py_NE))
		Py_RETURN_NOTIMPLEMENTED;
	return PyBool_FromLong((pointer_of(self) == pointer_of(other)) == (how == Py_EQ));
}

static Py_hash_t object_hash(PyObject *self)
{
	return (uintptr_t)pointer_of(self) >> 4;
}

static PyObject *object_heap(PyObject *self, void *unused)
{
	return Py_NewRef(((struct object *)self)->heap);
}

static PyObject *object_id(PyObject *self, void *unused)
{
	uint64_t id = sharc_id(pointer_of(self));

	return id ? PyLong_FromUnsignedLongLong(id) : raise_error();
}

static PyObject *object_references(PyObject *self, void *unused)
{
	return PyLong_FromUnsignedLongLong(sharc_retain_count(pointer_of(self)));
}

PyTypeObject object_type = {
	TYPE("Object", struct object),
	.tp_doc = "A reference to an object in a heap.",
	.tp_dealloc = object_dealloc,
	.tp_richcompare = object_compare,
	.tp_hash = object_hash,
	.tp_getset = (PyGetSetDef[]){ { "heap", .get = object_heap },
				      { "id", .get = object_id },
				      { "references", .get = object_references },
				      { 0 } },
};

static int buffer_view(PyObject *self, Py_buffer *view, int flags)
{
	return PyBuffer_FillInfo(view, self, pointer_of(self), sharc_size(pointer_of(self)), false,
				 flags);
}

static Py_ssize_t buffer_length(PyObject *self)
{
	return sharc_size(pointer_of(self));
}

static PyObject *buffer_address(PyObject *self, void *unused)
{
	return PyLong_FromVoidPtr(pointer_of(self));
}

PyTypeObject buffer_type = {
	TYPE("Buffer", struct object),
	.tp_doc = "Shared bytes, for memoryview() and NumPy.",
	.tp_base = &object_type,
	.tp_as_buffer = &(PyBufferProcs){ .bf_getbuffer = buffer_view },
	.tp_as_mapping = &(PyMappingMethods){ .mp_length = buffer_length },
	.tp_getset = (PyGetSetDef[]){ { "address", .get = buffer_address }, { 0 } },
};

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
	struct object *receipt;
	int attempt;
	void *item;

	if (receive(self, arguments, keywords, &item))
		return NULL;
	receipt = PyObject_New(struct object, &object_type);
	if (!receipt) {
		sharc_release(item);
		return NULL;
	}
	receipt->heap = (struct heap *)Py_NewRef(self->heap);
	receipt->pointer = item;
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

	if (!wait_for(try_receive, &transfer, Py_None))
		return from_sharc(((struct object *)self)->heap, transfer.item);
	if (PyErr_ExceptionMatches(PyExc_BrokenPipeError))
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

static PyObject *weak_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
	struct object *target;
	struct weak *self;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!", KEYWORDS("target"),
					 &object_type, &target))
		return NULL;
	self = (struct weak *)type->tp_alloc(type, 0);
	if (!self)
		return NULL;
	self->heap = (struct heap *)Py_NewRef(target->heap);
	if (sharc_weak_store(&self->variable, target->pointer)) {
		raise_error();
		Py_CLEAR(self);
	}
	return (PyObject *)self;
}

static void weak_dealloc(PyObject *self)
{
	sharc_weak_destroy(&((struct weak *)self)->variable);
	Py_DECREF(((struct weak *)self)->heap);
	Py_TYPE(self)->tp_free(self);
}

static PyObject *weak_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
	struct weak *weak = (struct weak *)self;

	return from_sharc(weak->heap, sharc_weak_load(&weak->variable));
}

PyTypeObject weak_type = {
	TYPE("Weak", struct weak),
	.tp_doc = "Call it for the object, or for None once no process holds that.",
	.tp_new = weak_new,
	.tp_dealloc = weak_dealloc,
	.tp_call = weak_call,
};
