/* Calls the C functions that take only 64-bit words: handles, addresses and sizes.
 *
 * Those include every launch and synchronise, where cffi would cost more than a small operator
 * does; docs/architecture.md has the figures. They also include every wait, so that a signal can
 * end one. */
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>

enum { MAX_WORDS = 12, MAX_OUTPUTS = 2 };

typedef uint64_t Word;

/* On x86-64 and AArch64 a pointer is passed as a word is, and the caller pops the arguments, so
 * this type can call a function that takes fewer. */
typedef int WordFunction(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
_Static_assert(sizeof(void *) == sizeof(Word) && sizeof(size_t) == sizeof(Word), "64-bit only");

/* Gives -1, with an exception set, for anything but None or an integer that fits. */
static int read_word(PyObject *object, Word *word) {
    if (object == Py_None) {
        *word = 0;
        return 0;
    }
    PyObject *integer = PyNumber_Index(object);
    if (integer == NULL) {
        return -1;
    }
    *word = PyLong_AsSize_t(integer);
    Py_DECREF(integer);
    return *word == UINT64_MAX && PyErr_Occurred() ? -1 : 0;
}

static PyObject *raise_status(int status) {
    PyObject *library = PyImport_ImportModule("pyacl._bindings.library");
    PyObject *error = library ? PyObject_CallMethod(library, "failure", "i", status) : NULL;
    if (error != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    }
    Py_XDECREF(error);
    Py_XDECREF(library);
    return NULL;
}

/* pyaclSetInterruptCheck, in a library that is loaded later than this one is linked. */
typedef void SetInterruptCheck(bool (*check)(void *), void *data);
static SetInterruptCheck *set_interrupt_check;

static PyObject *allow_interrupts(PyObject *module, PyObject *address) {
    (void)module;
    set_interrupt_check = (SetInterruptCheck *)PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* Runs Python's signal handlers, and leaves an exception of theirs set. */
static bool handler_has_raised(void *thread) {
    PyEval_RestoreThread(thread);
    bool has_raised = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return has_raised;
}

static PyObject *pair(Word first, Word second) {
    PyObject *left = PyLong_FromSize_t(first);
    PyObject *right = left ? PyLong_FromSize_t(second) : NULL;
    PyObject *both = right ? PyTuple_Pack(2, left, right) : NULL;
    Py_XDECREF(left);
    Py_XDECREF(right);
    return both;
}

static PyObject *call(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    Py_ssize_t inputs = count - 2;
    Py_ssize_t outputs = inputs < 0 ? -1 : PyLong_AsSsize_t(arguments[1]);
    if (outputs < 0 || outputs > MAX_OUTPUTS || inputs + outputs > MAX_WORDS) {
        PyErr_SetString(PyExc_ValueError, "call takes at most 12 words, of which 2 are outputs");
        return NULL;
    }
    Word address = PyLong_AsSize_t(arguments[0]);
    Word words[MAX_WORDS] = {0};
    Word results[MAX_OUTPUTS] = {0};
    if (address == UINT64_MAX && PyErr_Occurred()) {
        return NULL;
    }
    for (Py_ssize_t i = 0; i < inputs; i++) {
        if (read_word(arguments[2 + i], &words[i]) < 0) {
            return NULL;
        }
    }
    for (Py_ssize_t i = 0; i < outputs; i++) {
        words[inputs + i] = (uintptr_t)&results[i];
    }

    WordFunction *function = (WordFunction *)address; /* NOLINT(performance-no-int-to-ptr) */
    PyThreadState *thread = PyEval_SaveThread();
    set_interrupt_check(handler_has_raised, thread);
    int status = function(words[0], words[1], words[2], words[3], words[4], words[5], words[6],
                          words[7], words[8], words[9], words[10], words[11]);
    set_interrupt_check(NULL, NULL);
    PyEval_RestoreThread(thread);

    if (PyErr_Occurred()) {
        return NULL;
    }
    if (status != 0) {
        return raise_status(status);
    }
    if (outputs == 0) {
        return Py_NewRef(Py_None);
    }
    return outputs == 1 ? PyLong_FromSize_t(results[0]) : pair(results[0], results[1]);
}

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL,
     "call(address, outputs, /, *words)\n--\n\n"
     "Calls the function at `address` with `words`, then `outputs` pointers to words, and returns\n"
     "what it wrote to those. A status other than 0 raises AclError."},
    {"allow_interrupts", allow_interrupts, METH_O,
     "allow_interrupts(address, /)\n--\n\nGives the address of pyaclSetInterruptCheck, before any "
     "call."},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "pyacl._bindings.words",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit_words(void) {
    return PyModuleDef_Init(&definition);
}
