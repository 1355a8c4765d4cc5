/* SPDX-License-Identifier: MIT */
/* The Python extension.  Every object keeps its heap open, so no pointer can dangle. */
#ifndef MODULE_H
#define MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <sharc.h>

struct heap {
	PyObject ob_base;
	sharc_heap *handle;
	const sharc_class *tuple;
	const sharc_class *array;
};

/* A Buffer, a Queue or any other Object: one reference. */
struct object {
	PyObject ob_base;
	struct heap *heap;
	void *pointer;
	bool backs_array; /* sharc/arrays.py has made an array over this Buffer */
};

static inline void *pointer_of(PyObject *self)
{
	return ((struct object *)self)->pointer;
}

#define KEYWORDS(...) ((char *[]){ __VA_ARGS__, NULL })
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)
#define METHOD(name, function, flags, doc)                              \
	{                                                               \
		name, (PyCFunction)(void (*)(void))function, flags, doc \
	}
#define TYPE(name, layout) \
	PyVarObject_HEAD_INIT(NULL, 0).tp_name = "sharc." name, .tp_basicsize = sizeof(layout)

extern PyTypeObject heap_type, object_type, buffer_type, queue_type, weak_type;

/* module.c */
/* Raises the exception for errno, with sharc_error(), and gives NULL. */
PyObject *raise_error(void);
/* None for 0. */
PyObject *result_of(int result);
/*
 * Repeats @attempt until it is not -ETIMEDOUT, without the GIL, and minds signals.  Gives 0,
 * or raises: then it gives the errno of @attempt, or -1 if the exception is another's.
 */
int wait_for(int (*attempt)(void *context, int timeout_ms), void *context, PyObject *timeout);

/* object.c */
/* An Object of that type, with a reference of its own. */
PyObject *wrap(PyTypeObject *type, struct heap *heap, void *value);

/* convert.c */
/* Sets *@value to a reference.  0 or -1. */
int to_sharc(struct heap *heap, PyObject *given, void **value);
/* Takes over the reference. */
PyObject *from_sharc(struct heap *heap, void *value);

#endif
