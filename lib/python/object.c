// SPDX-License-Identifier: MIT
/* sharc.Object, Buffer and Weak */
#include "module.h"

#include <structmember.h>

struct weak {
	PyObject ob_base;
	struct heap *heap;
	sharc_weak variable;
};

PyObject *wrap(PyTypeObject *type, struct heap *heap, void *value)
{
	struct object *object = PyObject_New(struct object, type);

	if (object) {
		object->heap = (struct heap *)Py_NewRef(heap);
		object->pointer = sharc_retain(value);
		object->backs_array = false;
	}
	return (PyObject *)object;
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
	.tp_members = (PyMemberDef[]){ { "_backs_array", T_BOOL,
					 .offset = offsetof(struct object, backs_array) },
				       { 0 } },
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
	.tp_methods = (PyMethodDef[]){ METHOD("__class_getitem__", Py_GenericAlias,
					      METH_O | METH_CLASS, "Weak[Buffer] is a type."),
				       { 0 } },
};
