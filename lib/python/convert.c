// SPDX-License-Identifier: MIT
/*
 * Between Python's values and a heap's.  A tuple is an array of strong fields, and
 * so is a NumPy array or scalar, which sharc/arrays.py takes apart and puts together.
 */
#include "module.h"

static PyObject *call_arrays(const char *function, PyObject *first, PyObject *second)
{
	static PyObject *arrays;

	if (!arrays)
		arrays = PyImport_ImportModule("sharc.arrays");
	return arrays ? PyObject_CallMethod(arrays, function, "OO", first, second) : NULL;
}

static int checked(const void *value)
{
	return value || raise_error() ? 0 : -1;
}

static int tuple_to_sharc(struct heap *heap, const sharc_class *cls, PyObject *tuple, void **value)
{
	sharc_strong *fields = sharc_new_array(cls, PyTuple_GET_SIZE(tuple));
	int error = checked(fields);

	if (error || Py_EnterRecursiveCall(" while sharing a tuple")) {
		sharc_release(fields);
		return -1;
	}
	for (Py_ssize_t i = 0; !error && i < PyTuple_GET_SIZE(tuple); i++) {
		SHARC_AUTO void *item = NULL;

		error = to_sharc(heap, PyTuple_GET_ITEM(tuple, i), &item);
		if (!error && sharc_store(&fields[i], item))
			error = checked(NULL);
	}
	Py_LeaveRecursiveCall();
	if (error)
		sharc_release(fields);
	else
		*value = fields;
	return error;
}

static int refuse(PyObject *given)
{
	PyErr_Format(PyExc_TypeError, "a heap cannot hold this %s unchanged",
		     Py_TYPE(given)->tp_name);
	return -1;
}

static int numpy_to_sharc(struct heap *heap, PyObject *given, void **value)
{
	PyObject *parts = call_arrays("take_apart", (PyObject *)heap, given);
	int error;

	if (!parts)
		return -1;
	error = parts == Py_None ? refuse(given) : tuple_to_sharc(heap, heap->array, parts, value);
	Py_DECREF(parts);
	return error;
}

static int bytes_to_sharc(struct heap *heap, PyObject *bytes, void **value)
{
	SHARC_AUTO void *copy = NULL;
	Py_buffer view;
	int error = -1;

	if (PyObject_GetBuffer(bytes, &view, PyBUF_FULL_RO))
		return -1;
	if (view.ndim != 1 || strcmp(view.format, "B")) {
		PyErr_SetString(PyExc_TypeError,
				"a heap cannot hold the format and shape of a memoryview");
	} else {
		copy = sharc_alloc(heap->handle, view.len, SHARC_UNINIT);
		error = checked(copy) ?: PyBuffer_ToContiguous(copy, &view, view.len, 'C');
	}
	PyBuffer_Release(&view);
	if (!error)
		*value = sharc_retain(copy);
	return error;
}

/* Types are matched exactly: a subclass or a lookalike would arrive as something else. */
int to_sharc(struct heap *heap, PyObject *given, void **value)
{
	Py_ssize_t length;
	const char *text;
	long long integer;

	*value = NULL;
	if (given == Py_None)
		return 0;
	if (PyObject_TypeCheck(given, &object_type))
		return checked(*value = sharc_retain(((struct object *)given)->pointer));
	if (PyFloat_CheckExact(given))
		return checked(*value = sharc_double(PyFloat_AS_DOUBLE(given), heap->handle));
	if (PyUnicode_CheckExact(given)) {
		text = PyUnicode_AsUTF8AndSize(given, &length);
		return text ? checked(*value =
					      sharc_string_from_bytes(text, length, heap->handle)) :
			      -1;
	}
	if (PyTuple_CheckExact(given))
		return tuple_to_sharc(heap, heap->tuple, given, value);
	if (PyLong_CheckExact(given)) {
		integer = PyLong_AsLongLong(given);
		if (integer == -1 && PyErr_Occurred())
			return -1;
		return checked(*value = sharc_int(integer, heap->handle));
	}
	if (PyBytes_CheckExact(given) || PyByteArray_CheckExact(given) || PyMemoryView_Check(given))
		return bytes_to_sharc(heap, given, value);
	/* A program that has not imported NumPy has no arrays, and may not have NumPy. */
	if (PyDict_GetItemString(PyImport_GetModuleDict(), "numpy"))
		return numpy_to_sharc(heap, given, value);
	return refuse(given);
}

static PyObject *tuple_from_sharc(struct heap *heap, const sharc_strong *fields)
{
	PyObject *tuple;

	if (Py_EnterRecursiveCall(" while reading a shared tuple"))
		return NULL;
	tuple = PyTuple_New(sharc_length(fields));
	for (Py_ssize_t i = 0; tuple && i < PyTuple_GET_SIZE(tuple); i++) {
		PyObject *item = from_sharc(heap, sharc_load(&fields[i]));

		if (item)
			PyTuple_SET_ITEM(tuple, i, item);
		else
			Py_CLEAR(tuple);
	}
	Py_LeaveRecursiveCall();
	return tuple;
}

static PyObject *string_from_sharc(const void *string)
{
	ssize_t length = sharc_string_value(string, NULL, 0);
	char *text = PyMem_Malloc(length + 1);
	PyObject *result;

	if (!text)
		return PyErr_NoMemory();
	sharc_string_value(string, text, length + 1);
	result = PyUnicode_DecodeUTF8(text, length, "surrogateescape");
	PyMem_Free(text);
	return result;
}

static PyTypeObject *type_for(const void *object)
{
	const sharc_class *cls = sharc_class_of(object);

	if (cls && !strcmp(sharc_class_name(cls), "sharc.bytes"))
		return &buffer_type;
	return sharc_is_queue(object) ? &queue_type : &object_type;
}

PyObject *from_sharc(struct heap *heap, void *owned)
{
	SHARC_AUTO void *value = owned;
	const sharc_class *cls = sharc_class_of(value);
	enum sharc_kind kind = sharc_kind_of(value);
	PyObject *parts;
	int64_t integer;
	double real;

	if (!value)
		Py_RETURN_NONE;
	if (kind == SHARC_KIND_NUMBER) {
		if (sharc_number_type_of(value) < SHARC_NUMBER_FLOAT &&
		    !sharc_int_value(value, &integer))
			return PyLong_FromLongLong(integer);
		return sharc_double_value(value, &real) ? raise_error() : PyFloat_FromDouble(real);
	}
	if (kind == SHARC_KIND_STRING)
		return string_from_sharc(value);
	if (cls != heap->tuple && cls != heap->array)
		return wrap(type_for(value), heap, value);
	parts = tuple_from_sharc(heap, value);
	if (parts && cls == heap->array)
		Py_SETREF(parts, call_arrays("put_together", (PyObject *)heap, parts));
	return parts;
}
