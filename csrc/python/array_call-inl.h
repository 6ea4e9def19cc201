// The only C that uses Python's API, and only its stable ABI. It is compiled into cffi's module, after Python.h.
#pragma once

// What follows the object header of an ndarray. NumPy's ABI fixes this for versions 1 and 2.
typedef struct {
    char *data;
    int rank;
    const Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} array_fields;

enum { C_CONTIGUOUS = 0x1, ALIGNED = 0x100 };

static const array_fields *fields_of(const qs_array_call *call, PyObject *array) {
    return (const array_fields *)((const char *)array + call->header_bytes);
}

// An equal dtype that is another object, as in an unpickled array, is left to the checks in Python.
static bool has_form(const array_fields *array, const qs_array_form *form) {
    if (array->dtype != form->dtype || array->rank != form->rank) return false;
    for (int axis = 0; axis < form->rank; axis++)
        if (array->shape[axis] != form->shape[axis]) return false;
    return (array->flags & C_CONTIGUOUS) && (array->flags & ALIGNED);
}

static bool bind_inputs(const qs_array_call *call, PyObject *inputs) {
    if (PyTuple_Size(inputs) != call->input_count) return false;
    for (ptrdiff_t i = 0; i < call->input_count; i++) {
        PyObject *input = PyTuple_GetItem(inputs, i);
        if (Py_TYPE(input) != call->ndarray || !has_form(fields_of(call, input), &call->inputs[i])) return false;
        call->buffers[1 + i] = fields_of(call, input)->data;
    }
    return true;
}

// Returns a list of new arrays, or NULL with an exception.
static PyObject *bind_new_outputs(const qs_array_call *call) {
    const Py_ssize_t count = PyTuple_Size(call->outputs);
    PyObject *outputs = PyList_New(count);
    if (!outputs) return NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *output = PyObject_Call(call->empty, PyTuple_GetItem(call->outputs, i), NULL);
        if (!output) {
            Py_DecRef(outputs);
            return NULL;
        }
        call->buffers[1 + call->input_count + i] = fields_of(call, output)->data;
        PyList_SetItem(outputs, i, output);
    }
    return outputs;
}

static PyObject *call_on_arrays(PyObject *self, PyObject *arguments) {
    (void)self;
    const qs_array_call *call = PyLong_AsVoidPtr(PyTuple_GetItem(arguments, 0));
    // Not Py_RETURN_NONE: the headers of Python 3.12 leave out a reference that older versions count.
    if (!bind_inputs(call, PyTuple_GetItem(arguments, 1))) return Py_BuildValue("");
    PyObject *outputs = bind_new_outputs(call);
    if (!outputs) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    qs_run_steps(call->backend, call->steps, call->step_count, call->buffers, 1);
    PyEval_RestoreThread(thread);
    return outputs;
}

void qs_define_call_on_arrays(void *dict) {
    static PyMethodDef definition = {"call_on_arrays", call_on_arrays, METH_VARARGS, NULL};
    const PyGILState_STATE state = PyGILState_Ensure(); // cffi has released the GIL
    PyObject *function = PyCFunction_NewEx(&definition, NULL, NULL);
    if (!function || PyDict_SetItemString(dict, definition.ml_name, function) < 0) PyErr_WriteUnraisable(NULL);
    Py_DecRef(function);
    PyGILState_Release(state);
}
