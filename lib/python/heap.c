// SPDX-License-Identifier: MIT
/* sharc.Heap */
#include "module.h"

#include "host/inspect.h"
#include "object/heap.h"

static int define_array(sharc_heap *heap, const char *name, const sharc_class **cls)
{
	return sharc_class_define(
		heap, &(struct sharc_class_desc){ name, .tail = SHARC_TAIL_STRONG }, cls);
}

static PyObject *heap_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
	int create = true, exclusive = false, persist = false;
	Py_ssize_t max_bytes = 0;
	const char *name = NULL;
	struct heap *self;

	if (!PyArg_ParseTupleAndKeywords(
		    arguments, keywords, "|z$pppn",
		    KEYWORDS("name", "create", "exclusive", "persist", "max_bytes"), &name, &create,
		    &exclusive, &persist, &max_bytes))
		return NULL;
	self = (struct heap *)type->tp_alloc(type, 0);
	if (self &&
	    (sharc_open(name,
			create * SHARC_CREATE | exclusive * SHARC_EXCL | persist * SHARC_PERSIST,
			&(struct sharc_options){ .max_bytes = max_bytes }, &self->handle) ||
	     define_array(self->handle, "python.tuple", &self->tuple) ||
	     define_array(self->handle, "python.ndarray", &self->array))) {
		raise_error();
		Py_CLEAR(self);
	}
	return (PyObject *)self;
}

static void heap_dealloc(PyObject *self)
{
	sharc_close(((struct heap *)self)->handle);
	Py_TYPE(self)->tp_free(self);
}

static PyObject *made(struct heap *self, void *object)
{
	return object ? from_sharc(self, object) : raise_error();
}

static PyObject *heap_alloc(struct heap *self, PyObject *arguments, PyObject *keywords)
{
	int zero = true;
	Py_ssize_t size;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "n|$p", KEYWORDS("size", "zero"),
					 &size, &zero))
		return NULL;
	if (size < 0)
		return PyErr_Format(PyExc_ValueError, "a size cannot be negative");
	return made(self, sharc_alloc(self->handle, size, zero ? 0 : SHARC_UNINIT));
}

static PyObject *heap_queue(struct heap *self, PyObject *arguments, PyObject *keywords)
{
	int drop_oldest = false, acknowledge = false;
	Py_ssize_t capacity;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "n|$pp",
					 KEYWORDS("capacity", "drop_oldest", "acknowledge"),
					 &capacity, &drop_oldest, &acknowledge))
		return NULL;
	return made(self, sharc_queue_new(self->handle, capacity,
					  drop_oldest * SHARC_DROP_OLDEST |
						  acknowledge * SHARC_ACKNOWLEDGE));
}

static PyObject *heap_publish(struct heap *self, PyObject *arguments, PyObject *keywords)
{
	int weak = false, exclusive = false;
	SHARC_AUTO void *value = NULL;
	const char *name;
	PyObject *given;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sO|$pp",
					 KEYWORDS("name", "value", "weak", "exclusive"), &name,
					 &given, &weak, &exclusive))
		return NULL;
	/* Anything else is made for this call, and would be gone at its end. */
	if (weak && !PyObject_TypeCheck(given, &object_type))
		return PyErr_Format(PyExc_TypeError,
				    "a weak name is for a Buffer, a Queue or an Object");
	if (to_sharc(self, given, &value))
		return NULL;
	return result_of(sharc_publish(self->handle, name, value,
				       weak * SHARC_WEAK | exclusive * SHARC_EXCL));
}

struct search {
	sharc_heap *heap;
	const char *name;
	void *found;
};

static int try_lookup(void *context, int timeout_ms)
{
	struct search *search = context;

	search->found = sharc_lookup_wait(search->heap, search->name, timeout_ms);
	return search->found ? 0 : -errno;
}

static PyObject *heap_lookup(struct heap *self, PyObject *arguments, PyObject *keywords)
{
	struct search search = { .heap = self->handle };
	PyObject *timeout = Py_False; /* which is 0 */
	int result;

	if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "s|O", KEYWORDS("name", "timeout"),
					 &search.name, &timeout))
		return NULL;
	result = wait_for(try_lookup, &search, timeout);
	if (!result)
		return from_sharc(self, search.found);
	if (result == ETIMEDOUT)
		PyErr_SetString(PyExc_KeyError, search.name);
	return NULL;
}

static PyObject *heap_from_id(struct heap *self, PyObject *arguments)
{
	unsigned long long id;

	return PyArg_ParseTuple(arguments, "K", &id) ? made(self, sharc_from_id(self->handle, id)) :
						       NULL;
}

static PyObject *without_gil(struct heap *self, int (*call)(sharc_heap *heap))
{
	PyThreadState *thread = PyEval_SaveThread();
	int result = call(self->handle);

	PyEval_RestoreThread(thread);
	return result_of(result);
}

static PyObject *heap_sync(struct heap *self, PyObject *unused)
{
	return without_gil(self, sharc_sync);
}

static PyObject *heap_check(struct heap *self, PyObject *unused)
{
	return without_gil(self, sharc_check);
}

static void write_name(void *stream, const struct sharc_item *item)
{
	if (item->kind == SHARC_ITEM_NAME)
		fprintf(stream, "%s%c", (const char *)&item->words[1], 0);
}

static PyObject *heap_names(struct heap *self, PyObject *unused)
{
	struct link *link = &self->handle->link;
	PyThreadState *thread;
	char *names = NULL;
	PyObject *result;
	size_t size = 0;
	FILE *stream = open_memstream(&names, &size);
	int error;

	if (!stream)
		return PyErr_NoMemory();
	thread = PyEval_SaveThread();
	error = is_attached(self->handle) ?
			sharc__link_scan(link, SHARC_SCAN_LINES, write_name, stream) :
			-EBADF;
	PyEval_RestoreThread(thread);
	if (ferror(stream) | fclose(stream))
		error = -ENOMEM;
	if (error)
		sharc__link_fail(link, error, "list the names");
	result = error ? raise_error() : PyBytes_FromStringAndSize(names, (Py_ssize_t)size);
	free(names);
	return result;
}

static PyObject *heap_stats(struct heap *self, PyObject *unused)
{
	struct sharc_stats stats;

	if (sharc_stats(self->handle, &stats))
		return raise_error();
	return Py_BuildValue("{sksksksksk}", "objects", stats.objects, "bytes", stats.bytes,
			     "processes", stats.processes, "host_calls", stats.host_calls,
			     "committed", stats.committed);
}

static PyObject *heap_name(PyObject *self, void *unused)
{
	return PyUnicode_FromString(sharc_heap_name(((struct heap *)self)->handle));
}

static PyObject *heap_host(PyObject *self, void *unused)
{
	return PyUnicode_FromString(sharc_heap_host(((struct heap *)self)->handle));
}

static PyMethodDef methods[] = {
	METHOD("alloc", heap_alloc, WITH_KEYWORDS, "Make a Buffer of so many bytes."),
	METHOD("queue", heap_queue, WITH_KEYWORDS, "Make a Queue with room for so many items."),
	METHOD("publish", heap_publish, WITH_KEYWORDS,
	       "Give a value a name; None removes the name."),
	METHOD("lookup", heap_lookup, WITH_KEYWORDS, "Find a value by name, or raise KeyError."),
	METHOD("from_id", heap_from_id, METH_VARARGS, "Find an object by its id."),
	METHOD("sync", heap_sync, METH_NOARGS, "Wait until the dead are reaped."),
	METHOD("check", heap_check, METH_NOARGS, "Verify the heap."),
	METHOD("stats", heap_stats, METH_NOARGS, "Count what is in the heap."),
	METHOD("_names", heap_names, METH_NOARGS, "Give the heap's names, each ending in NUL."),
	{ 0 },
};

PyTypeObject heap_type = {
	TYPE("Heap", struct heap),
	.tp_flags = Py_TPFLAGS_BASETYPE,
	.tp_new = heap_new,
	.tp_dealloc = heap_dealloc,
	.tp_methods = methods,
	.tp_getset = (PyGetSetDef[]){ { "name", .get = heap_name },
				      { "host", .get = heap_host },
				      { 0 } },
};
