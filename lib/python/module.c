// SPDX-License-Identifier: MIT
/* The module, its errors and its waiting. */
#include "module.h"

#include <time.h>

/* A signal may go to another thread, so no wait is longer than this. */
#define SLICE_MS 100

PyObject *raise_error(void)
{
	PyObject *error;

	if (errno == ENOMEM)
		return PyErr_Format(PyExc_MemoryError, "%s", sharc_error());
	error = PyObject_CallFunction(PyExc_OSError, "is", errno, sharc_error());
	if (error)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
	return NULL;
}

PyObject *result_of(int result)
{
	return result ? raise_error() : Py_NewRef(Py_None);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int wait_for(int (*attempt)(void *context, int timeout_ms), void *context, PyObject *timeout)
{
	double left = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout), deadline;
	int result;

	if (!(left >= 0)) {
		if (!PyErr_Occurred())
			PyErr_SetString(PyExc_ValueError,
					"a timeout is None, or seconds that are not negative");
		return -1;
	}
	result = attempt(context, 0);
	for (deadline = now() + left; (result == -ETIMEDOUT || result == -EINTR) && left > 0;
	     left = deadline - now()) {
		PyThreadState *thread;

		if (PyErr_CheckSignals())
			return -1;
		thread = PyEval_SaveThread();
		result = attempt(context, ceil(fmin(left * 1000, SLICE_MS)));
		PyEval_RestoreThread(thread);
	}
	if (!result)
		return 0;
	result = result == -EINTR ? ETIMEDOUT : -result;
	errno = result;
	raise_error();
	return result;
}

static PyObject *unlink_heap(PyObject *module, PyObject *arguments)
{
	const char *name;

	return PyArg_ParseTuple(arguments, "s", &name) ? result_of(sharc_unlink(name)) : NULL;
}

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "sharc._sharc",
	.m_size = -1,
	.m_methods =
		(PyMethodDef[]){ { "unlink", unlink_heap, METH_VARARGS, "Remove a heap's name." },
				 { 0 } },
};

PyMODINIT_FUNC PyInit__sharc(void);

PyMODINIT_FUNC PyInit__sharc(void)
{
	PyTypeObject *types[] = { &heap_type, &object_type, &buffer_type, &queue_type, &weak_type };
	PyObject *module = PyModule_Create(&definition);

	for (size_t i = 0; module && i < Py_ARRAY_LENGTH(types); i++)
		if (PyModule_AddType(module, types[i]))
			Py_CLEAR(module);
	return module;
}
